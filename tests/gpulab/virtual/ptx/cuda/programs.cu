// Whole kernels of the kind that a course sets, and the accesses that an assembler may merge.
#define KERNEL extern "C" __global__ void
#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)

KERNEL convolve(const float* in, const float* weights, float* out, int width, int height) {
    __shared__ float tile[20][20], filter[25];
    int t = threadIdx.y * 16 + threadIdx.x, left = blockIdx.x * 16, top = blockIdx.y * 16;
    if (t < 25) filter[t] = weights[t];
    for (int i = t; i < 400; i += 256) {
        int x = left + i % 20 - 2, y = top + i / 20 - 2;
        tile[i / 20][i % 20] = x >= 0 && x < width && y >= 0 && y < height ? in[y * width + x] : 0;
    }
    __syncthreads();
    int x = left + threadIdx.x, y = top + threadIdx.y;
    if (x >= width || y >= height) return;
    float sum = 0;
    for (int j = 0; j < 5; j++) {
        for (int i = 0; i < 5; i++) sum += filter[j * 5 + i] * tile[threadIdx.y + j][threadIdx.x + i];
    }
    out[y * width + x] = sum;
}

KERNEL gravity(const float4* bodies, float* potential, int n) {
    extern __shared__ float4 others[];
    float4 me = bodies[THREAD];
    float sum = 0;
    for (int start = 0; start < n; start += blockDim.x) {
        others[threadIdx.x] = bodies[start + threadIdx.x];
        __syncthreads();
        for (int j = 0; j < blockDim.x; j++) {
            float x = others[j].x - me.x, y = others[j].y - me.y, z = others[j].z - me.z;
            sum += others[j].w * rsqrtf(x * x + y * y + z * z + 0.01f);
        }
        __syncthreads();
    }
    potential[THREAD] = sum;
}

template <typename Combine>
__device__ float across_block(float value, float* slots, Combine combine) {
    for (int step = 16; step > 0; step /= 2) {
        value = combine(value, __shfl_xor_sync(0xffffffff, value, step));
    }
    if (threadIdx.x % 32 == 0) slots[threadIdx.x / 32] = value;
    __syncthreads();
    return combine(slots[0], slots[1]);
}

KERNEL softmax(const float* in, float* out, int width) {
    __shared__ float peaks[2], sums[2];
    in += blockIdx.x * width, out += blockIdx.x * width;
    float peak = -1e30f, sum = 0;
    for (int i = threadIdx.x; i < width; i += blockDim.x) peak = fmaxf(peak, in[i]);
    peak = across_block(peak, peaks, [](float a, float b) { return fmaxf(a, b); });
    for (int i = threadIdx.x; i < width; i += blockDim.x) sum += out[i] = expf(in[i] - peak);
    sum = across_block(sum, sums, [](float a, float b) { return a + b; });
    for (int i = threadIdx.x; i < width; i += blockDim.x) out[i] /= sum;
}

KERNEL matrix_vector(const float* a, const float* x, float* y, int columns) {
    __shared__ float cached[96];
    for (int i = threadIdx.x; i < columns; i += blockDim.x) cached[i] = x[i];
    __syncthreads();
    float sum = 0;
    for (int k = 0; k < columns; k++) sum += a[THREAD * columns + k] * cached[k];
    y[THREAD] = sum;
}

KERNEL matmul_dynamic(const float* a, const float* b, float* c, int n) {
    extern __shared__ float left[];
    int side = blockDim.x, x = threadIdx.x, y = threadIdx.y;
    int row = blockIdx.y * side + y, column = blockIdx.x * side + x;
    float *right = left + side * side, sum = 0;
    for (int start = 0; start < n; start += side) {
        left[y * side + x] = a[row * n + start + x];
        right[y * side + x] = b[(start + y) * n + column];
        __syncthreads();
        for (int k = 0; k < side; k++) sum += left[y * side + k] * right[k * side + x];
        __syncthreads();
    }
    c[row * n + column] = sum;
}

KERNEL matmul_blocked(const float* a, const float* b, float* c, int n) {
    __shared__ float left[32][8], right[8][32];
    int x = threadIdx.x, y = threadIdx.y;
    float sums[4][4] = {};
    for (int start = 0; start < n; start += 8) {
        for (int i = 0; i < 4; i++) {
            left[4 * y + i][x] = a[(4 * y + i) * n + start + x];
            right[y][4 * x + i] = b[(start + y) * n + 4 * x + i];
        }
        __syncthreads();
        for (int k = 0; k < 8; k++) {
            for (int i = 0; i < 16; i++) {
                sums[i / 4][i % 4] += left[4 * y + i / 4][k] * right[k][4 * x + i % 4];
            }
        }
        __syncthreads();
    }
    for (int i = 0; i < 16; i++) c[(4 * y + i / 4) * n + 4 * x + i % 4] = sums[i / 4][i % 4];
}

template <int THREADS>
__global__ void sum_unrolled(const float* in, float* sums, int n) {
    __shared__ float partial[THREADS];
    int t = threadIdx.x;
    partial[t] = 0;
    for (int i = THREAD; i < n; i += THREADS * gridDim.x) partial[t] += in[i];
#pragma unroll
    for (int step = THREADS / 2; step > 0; step /= 2) {
        __syncthreads();
        if (t < step) partial[t] += partial[t + step];
    }
    if (t == 0) sums[blockIdx.x] = partial[0];
}

KERNEL arg_max(const float* in, int* places) {
    __shared__ float values[128];
    __shared__ int indices[128];
    int t = threadIdx.x;
    values[t] = in[THREAD], indices[t] = THREAD;
    for (int step = blockDim.x / 2; step > 0; step >>= 1) {
        __syncthreads();
        if (t < step && values[t + step] > values[t]) {
            values[t] = values[t + step], indices[t] = indices[t + step];
        }
    }
    if (t == 0) places[blockIdx.x] = indices[0];
}

KERNEL life(const unsigned char* in, unsigned char* out, int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    int around = 0;
    for (int j = -1; j <= 1; j++) {
        for (int i = -1; i <= 1; i++) {
            if (i || j) around += in[(y + j + height) % height * width + (x + i + width) % width];
        }
    }
    out[y * width + x] = around == 3 || (around == 2 && in[y * width + x]);
}

KERNEL hash_keys(const unsigned long long* keys, unsigned long long* out) {
    unsigned long long key = keys[THREAD];
    for (int round = 0; round < 3; round++) key = (key ^ key >> 29) * 0xbf58476d1ce4e5b9ull + round;
    out[THREAD] = key % 1000000007ull + (key << 17 | key >> 47);
}

template <int PATTERN>
__global__ void merge_rule(const float* in, float* out, int count) {
    __shared__ float words[1024];
    __shared__ unsigned char bytes[1024];
    int t = threadIdx.x;
    for (int i = t; i < 1024; i += 32) PATTERN == 7 ? bytes[i] = in[i] * 99 : words[i] = in[i];
    __syncthreads();
    float sum = 0;
    if (PATTERN == 0) sum = words[2 * t] * words[2 * t + 1];
    if (PATTERN == 1) sum = words[2 * t + 1] / words[2 * t];
    if (PATTERN == 2) sum = words[2 * (31 - t)] * words[2 * (31 - t) + 1];
    if (PATTERN == 3) sum = words[4 * t] * words[4 * t + 2];
    if (PATTERN == 4) sum = words[4 * t + 1] * words[4 * t + 2];
    if (PATTERN == 5) sum = words[4 * t] * words[4 * t + 1] + words[4 * t + 3];
    if (PATTERN == 6) sum = words[4 * t + 1] * words[4 * t + 2] + words[4 * t + 3];
    if (PATTERN == 7) sum = bytes[4 * t] * bytes[4 * t + 1] + bytes[4 * t + 2] * bytes[4 * t + 3];
    if (PATTERN == 8) sum = words[2 * t * count] * words[2 * t * count + 1];
    if (PATTERN == 9) {
#pragma unroll 1
        for (int k = 0; k < count; k++) sum += words[2 * t + 64 * k] * words[2 * t + 64 * k + 1];
    }
    out[t] = sum;
}

// Instructions that the compiler chooses only now and then, here asked for by name.
#define PTX(text, ...) asm volatile(text : "=r"(result) : __VA_ARGS__); *out++ = result

KERNEL rare_instructions(const int* xs, const int* ys, int* out) {
    int x = xs[THREAD], y = ys[THREAD], result;
    out += 16 * THREAD;
    PTX("bfe.s32 %0, %1, %2, 7;", "r"(x), "r"(y & 15));
    PTX("bfe.u32 %0, %1, 3, %2;", "r"(x), "r"(y & 31));
    PTX("bfind.s32 %0, %1;", "r"(x >> (y & 31)));
    PTX("lop3.b32 %0, %1, %2, 0x0f0f3355, 0xca;", "r"(x), "r"(y));
    PTX("prmt.b32 %0, %1, %2, %2;", "r"(x), "r"(y));
    PTX("cvt.sat.s8.s32 %0, %1;", "r"(x >> 22));
    PTX("cnot.b32 %0, %1;", "r"(x & 1));
    PTX("mad24.lo.s32 %0, %1, %2, 9;", "r"(x), "r"(y));
    PTX("dp2a.hi.s32.u32 %0, %1, %2, 1;", "r"(x), "r"(y));
    PTX("set.lt.u32.s32 %0, %1, %2;", "r"(x), "r"(y));
    PTX("{ .reg .pred p; testp.finite.f32 p, %1; selp.b32 %0, 1, 2, p; }", "f"(x * 4e29f));
    PTX("{ .reg .pred p; setp.lt.s32 p, %1, 0; mov.b32 %0, 5; @!p add.s32 %0, %0, 9; }", "r"(x));
    PTX("{ table: .branchtargets one, two; brx.idx %1, table;\n"
        "one: mov.b32 %0, 11; bra done; two: mov.b32 %0, 22; done: }", "r"(x & 1));
    int alike;
    *out++ = __match_all_sync(0xffffffff, THREAD < 40, &alike) + 2 * alike;
    *out++ = __uni_sync(0xffffffff, THREAD < 40);
}
