// Kernels whose threads work together through shared memory.
#define KERNEL extern "C" __global__ void
#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)

template <int PAD>
__global__ void transpose(const float* in, float* out, int rows, int columns) {
    __shared__ float tile[32][32 + PAD];
    int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32;
    for (int j = threadIdx.y; j < 32; j += blockDim.y) {
        if (x < columns && y + j < rows) tile[j][threadIdx.x] = in[(y + j) * columns + x];
    }
    __syncthreads();
    x = blockIdx.y * 32 + threadIdx.x, y = blockIdx.x * 32;
    for (int j = threadIdx.y; j < 32; j += blockDim.y) {
        if (x < rows && y + j < columns) out[(y + j) * rows + x] = tile[threadIdx.x][j];
    }
}

template <typename T>
__global__ void reverse(const T* in, T* out) {
    extern __shared__ __align__(16) unsigned char bytes[];
    T* values = reinterpret_cast<T*>(bytes);
    values[threadIdx.x] = in[THREAD];
    __syncthreads();
    out[THREAD] = values[blockDim.x - 1 - threadIdx.x];
}

KERNEL sum_sequential(const float* in, float* sums, int n) {
    extern __shared__ float partial[];
    int t = threadIdx.x;
    partial[t] = THREAD < n ? in[THREAD] : 0;
    __syncthreads();
    for (int step = blockDim.x / 2; step > 0; step /= 2) {
        if (t < step) partial[t] += partial[t + step];
        __syncthreads();
    }
    if (t == 0) sums[blockIdx.x] = partial[0];
}

KERNEL sum_interleaved(const int* in, int* sums) {
    __shared__ int partial[256];
    partial[threadIdx.x] = in[THREAD];
    __syncthreads();
    for (int step = 1; step < blockDim.x; step *= 2) {
        int i = 2 * step * threadIdx.x;
        if (i < blockDim.x) partial[i] += partial[i + step];
        __syncthreads();
    }
    if (threadIdx.x == 0) sums[blockIdx.x] = partial[0];
}

KERNEL sum_volatile(const int* in, int* sums) {
    __shared__ int partial[64];
    int t = threadIdx.x;
    partial[t] = in[THREAD];
    __syncthreads();
    if (t < 32) {
        volatile int* v = partial;
        for (int step = 32; step > 0; step /= 2) v[t] += v[t + step];
    }
    if (t == 0) sums[blockIdx.x] = partial[0];
}

KERNEL sum_syncwarp(const double* in, double* sums) {
    __shared__ double partial[128];
    int t = threadIdx.x;
    partial[t] = in[THREAD];
    for (int step = 16; step > 0; step /= 2) {
        __syncwarp();
        if (t % 32 < step) partial[t] += partial[t + step];
    }
    if (t % 32 == 0) sums[THREAD / 32] = partial[t];
}

KERNEL scan_doubling(const int* in, int* out) {
    __shared__ int buffers[2][128];
    int t = threadIdx.x, from = 0;
    buffers[0][t] = in[THREAD];
    __syncthreads();
    for (int step = 1; step < blockDim.x; step *= 2, from ^= 1) {
        buffers[from ^ 1][t] = buffers[from][t] + (t >= step ? buffers[from][t - step] : 0);
        __syncthreads();
    }
    out[THREAD] = buffers[from][t];
}

KERNEL scan_tree(const int* in, int* out, int n) {
    extern __shared__ int tree[];
    int t = threadIdx.x, step = 1;
    for (int i = t; i < n; i += blockDim.x) tree[i] = in[i];
    for (int active = n / 2; active > 0; active /= 2, step *= 2) {
        __syncthreads();
        if (t < active) tree[step * (2 * t + 2) - 1] += tree[step * (2 * t + 1) - 1];
    }
    if (t == 0) tree[n - 1] = 0;
    for (int active = 1; active < n; active *= 2) {
        step /= 2;
        __syncthreads();
        if (t < active) {
            int left = step * (2 * t + 1) - 1, right = left + step, carried = tree[left];
            tree[left] = tree[right];
            tree[right] += carried;
        }
    }
    __syncthreads();
    for (int i = t; i < n; i += blockDim.x) out[i] = tree[i];
}

KERNEL histogram(const unsigned char* in, unsigned* counts, int n) {
    __shared__ unsigned bins[256];
    for (int i = threadIdx.x; i < 256; i += blockDim.x) bins[i] = 0;
    __syncthreads();
    for (int i = THREAD; i < n; i += gridDim.x * blockDim.x) atomicAdd(&bins[in[i]], 1);
    __syncthreads();
    for (int i = threadIdx.x; i < 256; i += blockDim.x) atomicAdd(&counts[i], bins[i]);
}

KERNEL stencil_halo(const float* in, float* out) {
    __shared__ float line[128 + 6];
    int t = threadIdx.x;
    line[t] = in[THREAD];
    if (t < 6) line[t + 128] = in[THREAD + 128];
    __syncthreads();
    float sum = 0;
    for (int k = 0; k < 7; k++) sum += line[t + k];
    out[THREAD] = sum;
}

template <int TILE, int PAD, typename T>
__global__ void matmul(const T* a, const T* b, T* c, int n) {
    __shared__ T left[TILE][TILE + PAD], right[TILE][TILE + PAD];
    int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
    T sum = 0;
    for (int start = 0; start < n; start += TILE) {
        left[y][x] = row < n && start + x < n ? a[row * n + start + x] : 0;
        right[y][x] = column < n && start + y < n ? b[(start + y) * n + column] : 0;
        __syncthreads();
        for (int k = 0; k < TILE; k++) sum += left[y][k] * right[k][x];
        __syncthreads();
    }
    if (row < n && column < n) c[row * n + column] = sum;
}

KERNEL neighbours(const float* in, float* pairs, float* totals) {
    __shared__ float values[256];
    int t = threadIdx.x;
    values[2 * t] = in[THREAD];
    values[2 * t + 1] = t;
    __syncthreads();
    int other = 127 - t;
    pairs[THREAD] = values[2 * other] - values[2 * other + 1];
    if (t == 0) {
        float total = 0;
        for (int k = 0; k < 15; k++) total += values[k];
        totals[blockIdx.x] = total;
    }
}

KERNEL bitonic(int* keys) {
    __shared__ int sorted[128];
    int t = threadIdx.x;
    sorted[t] = keys[THREAD];
    __syncthreads();
    for (int size = 2; size <= blockDim.x; size *= 2) {
        for (int step = size / 2; step > 0; step /= 2) {
            int other = t ^ step;
            if (other > t && (sorted[t] > sorted[other]) == ((t & size) == 0)) {
                int kept = sorted[t];
                sorted[t] = sorted[other];
                sorted[other] = kept;
            }
            __syncthreads();
        }
    }
    keys[THREAD] = sorted[t];
}

__device__ __noinline__ int from_next_thread(int* slots, int value, int count) {
    slots[threadIdx.x] = value;
    __syncthreads();
    return slots[(threadIdx.x + 1) % count];
}

KERNEL early_return(const int* in, int* out, int count) {
    __shared__ int slots[96];
    if (threadIdx.x >= count) return;
    out[THREAD] = from_next_thread(slots, in[THREAD], count);
}

KERNEL block_votes(const int* in, int* out) {
    __shared__ int found;
    if (threadIdx.x == 0) found = 0;
    int value = in[THREAD], count = __syncthreads_count(value > 0);
    if (value > 900) found = 1;  // many threads may write, and all write the same
    int all = __syncthreads_and(value > -990), any = __syncthreads_or(value > 990);
    out[THREAD] = count * 8 + all * 4 + any * 2 + found;
}
