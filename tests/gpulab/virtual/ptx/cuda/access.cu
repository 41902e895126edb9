// Patterns of access to global, constant and local memory.
#define KERNEL extern "C" __global__ void
#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)

KERNEL saxpy(const float* x, float* y, float a, int n) {
    int i = THREAD;
    if (i < n) y[i] = a * x[i] + y[i];
}

KERNEL strided(const float* in, float* out, int stride, int offset) {
    out[THREAD] = in[THREAD * stride + offset];
}

KERNEL gather_scatter(const int* in, const int* order, int* gathered, int* scattered, int n) {
    int i = THREAD;
    if (i >= n) return;
    gathered[i] = in[order[i]];
    scattered[order[i]] = i;
}

KERNEL grid_stride(const double* __restrict__ in, double* __restrict__ out, long long n) {
    for (long long i = THREAD; i < n; i += (long long)gridDim.x * blockDim.x) {
        out[i] = in[i] * in[i] - 1.0;
    }
}

KERNEL vectors(const float4* in, float2* out, int n) {
    int i = THREAD;
    if (i < n) {
        float4 v = in[i];
        out[i] = make_float2(v.x + v.y, v.z * v.w);
    }
}

KERNEL grey(const uchar4* pixels, unsigned char* out, int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < width && y < height) {
        uchar4 p = pixels[y * width + x];
        out[y * width + x] = (77 * p.x + 150 * p.y + 29 * p.z + p.w) >> 8;
    }
}

struct Particle { float x, y, z; };

KERNEL structs(const Particle* particles, float* lengths, int n) {
    int i = THREAD;
    if (i < n) {
        Particle p = particles[i];
        lengths[i] = sqrtf(p.x * p.x + p.y * p.y + p.z * p.z);
    }
}

struct Options { double scale; int table[5]; short shift; char sign; };

KERNEL by_value(Options options, float2 ends, bool flip, double* out) {
    int i = THREAD;
    double value = options.scale * options.table[i % 5] + options.shift * options.sign;
    out[i] = value + (flip ? ends.x : ends.y);
}

KERNEL stencil_3d(const float* in, float* out, int nx, int ny, int nz) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    int z = blockIdx.z * blockDim.z + threadIdx.z;
    if (x < 1 || y < 1 || z < 1 || x > nx - 2 || y > ny - 2 || z > nz - 2) return;
    int i = (z * ny + y) * nx + x;
    out[i] = in[i - 1] + in[i + 1] + in[i - nx] + in[i + nx] + in[i - nx * ny] + in[i + nx * ny];
}

__constant__ float WEIGHTS[5] = {0.0625f, 0.25f, 0.375f, 0.25f, 0.0625f};
__device__ int PRIMES[8] = {2, 3, 5, 7, 11, 13, 17, 19};

KERNEL tables(const float* in, float* out, int n) {
    int i = THREAD;
    if (i >= n) return;
    float sum = PRIMES[i % 8];
    for (int k = 0; k < 5; k++) sum += WEIGHTS[k] * in[min(max(i + k - 2, 0), n - 1)];
    out[i] = sum;
}

KERNEL local_sort(const int* in, int* medians, int count) {
    int window[9];
    for (int k = 0; k < count; k++) {
        int value = in[THREAD + k], j = k;
        for (; j > 0 && window[j - 1] > value; j--) window[j] = window[j - 1];
        window[j] = value;
    }
    medians[THREAD] = window[count / 2];
}

KERNEL matmul_naive(const float* a, const float* b, float* c, int n) {
    int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    if (row >= n || column >= n) return;
    float sum = 0;
    for (int k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + column];
    c[row * n + column] = sum;
}

KERNEL sparse_rows(const int* starts, const int* columns, const float* x, float* y, int rows) {
    int row = THREAD;
    if (row >= rows) return;
    float sum = 0;
#pragma unroll 1
    for (int j = starts[row]; j < starts[row + 1]; j++) sum += x[columns[j]];
    y[row] = sum;
}

KERNEL binary_search(const int* sorted, const int* keys, int* places, int n) {
    int low = 0, high = n, key = keys[THREAD];
    while (low < high) {
        int middle = (low + high) / 2;
        if (sorted[middle] < key) low = middle + 1;
        else high = middle;
    }
    places[THREAD] = low;
}

KERNEL branches(const int* in, int* odd, int* even) {
    int i = THREAD, value = in[i];
    if (value % 2) odd[i] = value * 3;
    else if (value % 3 == 0) even[2 * i] = value / 2;
}

KERNEL first_warp_only(const float* in, float* out) {
    float value = 1;
    if (threadIdx.x < 20) value = in[THREAD];
    out[THREAD] = value;
}
