// Shuffles, votes, atomics, fences and locks.
#include <cooperative_groups.h>
#define KERNEL extern "C" __global__ void
#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)
#define ALL 0xffffffff

KERNEL sum_shuffle(const float* in, float* total, int n) {
    __shared__ float sums[32];
    float value = THREAD < n ? in[THREAD] : 0;
    for (int step = 16; step > 0; step /= 2) value += __shfl_down_sync(ALL, value, step);
    if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = value;
    __syncthreads();
    if (threadIdx.x >= 32) return;
    value = threadIdx.x < blockDim.x / warpSize ? sums[threadIdx.x] : 0;
    for (int step = 16; step > 0; step /= 2) value += __shfl_xor_sync(ALL, value, step);
    if (threadIdx.x == 0) atomicAdd(total, value);
}

KERNEL shuffles(const long long* in, long long* out) {
    long long value = in[THREAD];
    for (int step = 1; step < 8; step *= 2) {
        long long before = __shfl_up_sync(ALL, value, step, 8);
        if (threadIdx.x % 8 >= step) value += before;
    }
    out[THREAD] = value + __shfl_sync(ALL, value, 19, 16) - __shfl_down_sync(ALL, value, 3, 4);
}

KERNEL votes(const int* in, unsigned* out) {
    int value = in[THREAD];
    unsigned* mine = out + 5 * THREAD;
    unsigned positive = __ballot_sync(ALL, value > 0);
    mine[0] = positive;
    mine[1] = __all_sync(ALL, value > -980) + 2 * __any_sync(ALL, value > 980);
    mine[2] = __match_any_sync(ALL, value & 3);
    mine[3] = __reduce_add_sync(ALL, value);
    if (value > 0) mine[4] = __reduce_min_sync(positive, value);
}

KERNEL votes_by_halves(const int* in, unsigned* out) {
    out[THREAD] = __ballot_sync(threadIdx.x % 32 < 16 ? 0xffff : 0xffff0000, in[THREAD] & 1);
}

KERNEL atomics(const int* in, int* out, unsigned long long* wide, double* sums) {
    int value = in[THREAD], bin = value & 3;
    atomicAdd(&out[bin], value);
    atomicMin(&out[4 + bin], value);
    atomicMax(&out[8 + bin], value);
    atomicOr(&out[12], 1 << (value & 15));
    atomicXor(&out[13], value);
    atomicInc((unsigned*)&out[14], 100);
    atomicDec((unsigned*)&out[15], 50);
    atomicAdd(wide, (unsigned long long)value << 20);
    atomicAdd(&sums[bin], value * 0.5);
}

KERNEL compact(const int* in, int* count, int* places_taken) {
    if (in[THREAD] > 0) places_taken[atomicAdd(count, 1)] = 1;
}

KERNEL float_maximum(const float* in, float* largest) {
    float value = in[THREAD];
    int seen = *(int*)largest, expected;
    do {
        expected = seen;
        int wanted = __float_as_int(fmaxf(value, __int_as_float(expected)));
        seen = atomicCAS((int*)largest, expected, wanted);
    } while (seen != expected);
}

KERNEL locked(const int* in, int* lock, int* total) {
    while (atomicCAS(lock, 0, 1) != 0) {}
    __threadfence();
    *total += in[THREAD];
    __threadfence();
    atomicExch(lock, 0);
}

KERNEL last_block_sums(const int* in, int* partial, unsigned* finished, int* total) {
    __shared__ bool last;
    int sum = __reduce_add_sync(ALL, in[THREAD]);
    if (threadIdx.x == 0) {
        partial[blockIdx.x] = sum;
        __threadfence();
        last = atomicAdd(finished, 1) == gridDim.x - 1;
    }
    __syncthreads();
    if (last && threadIdx.x < gridDim.x) atomicAdd(total, partial[threadIdx.x]);
}

KERNEL groups(const int* in, int* out) {
    auto block = cooperative_groups::this_thread_block();
    auto tile = cooperative_groups::tiled_partition<16>(block);
    int value = in[THREAD];
    for (int step = tile.size() / 2; step > 0; step /= 2) value += tile.shfl_down(value, step);
    block.sync();
    if (tile.thread_rank() == 0) out[THREAD / 16] = value;
}
