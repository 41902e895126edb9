// Kernels in the styles that tutorials and students use.
#define KERNEL extern "C" __global__ void
#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)
#define ALL 0xffffffff

__device__ void last_warp(volatile float* s, int t) {
    s[t] += s[t + 32];
    s[t] += s[t + 16];
    s[t] += s[t + 8];
    s[t] += s[t + 4];
    s[t] += s[t + 2];
    s[t] += s[t + 1];
}

template <unsigned B>
__global__ void sum_last_warp(const float* in, float* out, unsigned n) {
    extern __shared__ float partial[];
    unsigned t = threadIdx.x;
    partial[t] = 0;
    for (unsigned i = blockIdx.x * B * 2 + t; i < n; i += B * 2 * gridDim.x)
        partial[t] += in[i] + in[i + B];
    __syncthreads();
    if (B >= 256) {
        if (t < 128) partial[t] += partial[t + 128];
        __syncthreads();
    }
    if (B >= 128) {
        if (t < 64) partial[t] += partial[t + 64];
        __syncthreads();
    }
    if (t < 32) last_warp(partial, t);
    if (t == 0) out[blockIdx.x] = partial[0];
}

KERNEL in_place_sum(int* data, int* sums) {
    int* mine = data + blockIdx.x * blockDim.x;
    for (int stride = 1; stride < blockDim.x; stride *= 2) {
        if (threadIdx.x % (2 * stride) == 0) mine[threadIdx.x] += mine[threadIdx.x + stride];
        __syncthreads();
    }
    if (threadIdx.x == 0) sums[blockIdx.x] = mine[0];
}

KERNEL partial_warp(const int* in, int* total, int n) {
    unsigned mask = __ballot_sync(__activemask(), THREAD < n);
    if (THREAD >= n) return;
    int value = in[THREAD], lane = threadIdx.x % 32;
    for (int step = 16; step; step /= 2) {
        int other = __shfl_down_sync(mask, value, step);
        if (lane + step < __popc(mask)) value += other;
    }
    if (lane == 0) atomicAdd(total, value);
}

KERNEL scan_warps(const long long* in, long long* out) {
    __shared__ long long totals[32];
    int lane = threadIdx.x & 31, warp = threadIdx.x >> 5;
    long long value = in[THREAD];
    for (int d = 1; d < 32; d <<= 1) {
        long long below = __shfl_up_sync(ALL, value, d);
        if (lane >= d) value += below;
    }
    if (lane == 31) totals[warp] = value;
    __syncthreads();
    if (threadIdx.x == 0)
        for (int w = 1; w < blockDim.x / 32; w++) totals[w] += totals[w - 1];
    __syncthreads();
    out[THREAD] = value + (warp ? totals[warp - 1] : 0);
}

KERNEL scan_two_buffers(const float* in, float* out) {
    __shared__ float a[128], b[128];
    float *from = a, *to = b;
    int t = threadIdx.x;
    from[t] = in[THREAD];
    for (int d = 1; d < blockDim.x; d *= 2) {
        __syncthreads();
        to[t] = t >= d ? from[t] + from[t - d] : from[t];
        float* was = from;
        from = to;
        to = was;
    }
    out[THREAD] = from[t];
}

KERNEL matmul_vectors(const float* __restrict__ a, const float* __restrict__ b,
                      float* __restrict__ c, int n) {
    __shared__ __align__(16) float left[8][32], right[8][32];
    int t = threadIdx.x, x = t % 8 * 4, y = t / 8 * 4;
    float sums[4][4] = {};
    for (int start = 0; start < n; start += 8) {
        float4 v = *(const float4*)&a[t / 2 * n + start + t % 2 * 4];
        left[t % 2 * 4][t / 2] = v.x;
        left[t % 2 * 4 + 1][t / 2] = v.y;
        left[t % 2 * 4 + 2][t / 2] = v.z;
        left[t % 2 * 4 + 3][t / 2] = v.w;
        *(float4*)&right[t / 8][x] = *(const float4*)&b[(start + t / 8) * n + x];
        __syncthreads();
        for (int k = 0; k < 8; k++)
            for (int i = 0; i < 16; i++)
                sums[i / 4][i % 4] += left[k][y + i / 4] * right[k][x + i % 4];
        __syncthreads();
    }
    for (int i = 0; i < 4; i++)
        *(float4*)&c[(y + i) * n + x] = make_float4(sums[i][0], sums[i][1], sums[i][2], sums[i][3]);
}

KERNEL heat(const float* in, float* out, int n) {
    __shared__ float tile[18][18];
    int x = blockIdx.x * 16 + threadIdx.x, y = blockIdx.y * 16 + threadIdx.y, i = threadIdx.x + 1,
        j = threadIdx.y + 1;
    auto at = [&](int y, int x) {
        return __ldg(&in[min(max(y, 0), n - 1) * n + min(max(x, 0), n - 1)]);
    };
    tile[j][i] = at(y, x);
    if (threadIdx.x == 0) {
        tile[j][0] = at(y, x - 1);
        tile[j][17] = at(y, x + 16);
    }
    if (threadIdx.y == 0) {
        tile[0][i] = at(y - 1, x);
        tile[17][i] = at(y + 16, x);
    }
    __syncthreads();
    if (x < n && y < n)
        out[y * n + x] =
            0.25f * (tile[j - 1][i] + tile[j + 1][i] + tile[j][i - 1] + tile[j][i + 1]);
}

__constant__ signed char SOBEL[3][3] = {{-1, 0, 1}, {-2, 0, 2}, {-1, 0, 1}};

KERNEL sobel(const unsigned char* in, unsigned char* out, int w, int h) {
    int x = THREAD, y = blockIdx.y * blockDim.y + threadIdx.y, across = 0, down = 0;
    if (x < 1 || y < 1 || x > w - 2 || y > h - 2) return;
    for (int j = 0; j < 3; j++)
        for (int i = 0; i < 3; i++) {
            int p = in[(y + j - 1) * w + x + i - 1];
            across += p * SOBEL[j][i];
            down += p * SOBEL[i][j];
        }
    out[y * w + x] = min(abs(across) + abs(down), 255);
}

KERNEL median(const short* in, short* out, int n) {
    int i = THREAD;
    if (i + 9 > n) return;
    short w[9];
    for (int k = 0; k < 9; k++) {
        int j = k;
        short v = in[i + k];
        while (j > 0 && w[j - 1] > v) {
            w[j] = w[j - 1];
            j--;
        }
        w[j] = v;
    }
    out[i] = w[4];
}

KERNEL packed_pixels(const uchar3* in, unsigned char* out, size_t n) {
    for (size_t i = THREAD; i < n; i += (size_t)gridDim.x * blockDim.x) {
        uchar3 p = in[i];
        out[i] = (77 * p.x + 150 * p.y + 29 * p.z) >> 8;
    }
}

KERNEL weighted_histogram(const float* in, float* weights, int n, int bins) {
    extern __shared__ float own[];
    for (int b = threadIdx.x; b < bins; b += blockDim.x) own[b] = 0;
    __syncthreads();
    for (int i = THREAD; i < n; i += gridDim.x * blockDim.x)
        atomicAdd(&own[min((int)(in[i] * 8), bins - 1)], in[i]);
    __syncthreads();
    for (int b = threadIdx.x; b < bins; b += blockDim.x) atomicAdd(&weights[b], own[b]);
}

KERNEL histogram_by_peers(const int* in, unsigned long long* bins) {
    int bin = in[THREAD] & 7;
    unsigned peers = __match_any_sync(ALL, bin);
    if (threadIdx.x % 32 == __ffs(peers) - 1)
        atomicAdd(&bins[bin], (unsigned long long)__popc(peers));
}

KERNEL online_softmax(const float* in, float* out, int width) {
    int row = THREAD / 32, lane = THREAD % 32;
    float peak = -3e38f, sum = 0;
    for (int i = lane; i < width; i += 32) {
        float x = in[row * width + i], next = fmaxf(peak, x);
        sum = sum * __expf(peak - next) + __expf(x - next);
        peak = next;
    }
    for (int d = 16; d; d /= 2) {
        float p = __shfl_xor_sync(ALL, peak, d), s = __shfl_xor_sync(ALL, sum, d),
              next = fmaxf(peak, p);
        sum = sum * __expf(peak - next) + s * __expf(p - next);
        peak = next;
    }
    for (int i = lane; i < width; i += 32)
        out[row * width + i] = __expf(in[row * width + i] - peak) / sum;
}

struct Moments {
    float count, mean, squares;
};

__device__ Moments joined(Moments a, Moments b) {
    float n = a.count + b.count, d = b.mean - a.mean;
    return {n, a.mean + d * b.count / n, a.squares + b.squares + d * d * a.count * b.count / n};
}

KERNEL layer_norm(const float* in, float* out, int width) {
    __shared__ Moments all[64];
    int t = threadIdx.x;
    in += blockIdx.x * width, out += blockIdx.x * width;
    Moments mine = {0, 0, 0};
    for (int i = t; i < width; i += 64) mine = joined(mine, {1, in[i], 0});
    all[t] = mine;
    for (int d = 32; d; d /= 2) {
        __syncthreads();
        if (t < d) all[t] = joined(all[t], all[t + d]);
    }
    __syncthreads();
    for (int i = t; i < width; i += 64)
        out[i] = 4 + (in[i] - all[0].mean) * rsqrtf(all[0].squares / width + 1e-5f);
}

KERNEL odd_even_sort(float* data) {
    __shared__ float s[64];
    int t = threadIdx.x;
    s[t] = data[t];
    s[t + 32] = data[t + 32];
    for (int phase = 0; phase < 64; phase++) {
        __syncthreads();
        int i = 2 * t + phase % 2;
        if (i < 63 && s[i] > s[i + 1]) {
            float was = s[i];
            s[i] = s[i + 1];
            s[i + 1] = was;
        }
    }
    __syncthreads();
    data[t] = s[t];
    data[t + 32] = s[t + 32];
}

KERNEL warp_sort(int* data) {
    int value = data[THREAD], lane = threadIdx.x % 32;
    for (int k = 2; k <= 32; k *= 2)
        for (int j = k / 2; j; j /= 2) {
            int other = __shfl_xor_sync(ALL, value, j);
            value = !(lane & k) == !(lane & j) ? min(value, other) : max(value, other);
        }
    data[THREAD] = value;
}

KERNEL radix_sort(unsigned* data) {
    __shared__ unsigned s[32];
    unsigned value = data[THREAD], below = (1u << threadIdx.x) - 1;
    for (int bit = 0; bit < 8; bit++) {
        unsigned ones = __ballot_sync(ALL, value >> bit & 1);
        s[value >> bit & 1 ? __popc(~ones) + __popc(ones & below) : __popc(~ones & below)] = value;
        __syncwarp();
        value = s[threadIdx.x];
        __syncwarp();
    }
    data[THREAD] = value;
}

KERNEL merge_path(const int* a, const int* b, int* out, int n) {
    int k = THREAD * 4, low = max(0, k - n), high = min(k, n);
    while (low < high) {
        int mid = (low + high) / 2;
        if (a[mid] <= b[k - mid - 1])
            low = mid + 1;
        else
            high = mid;
    }
    for (int i = low, j = k - low, end = k + 4; k < end; k++)
        out[k] = j >= n || (i < n && a[i] <= b[j]) ? a[i++] : b[j++];
}

KERNEL atomic_kinds(const int* in, long long* wide, unsigned* words, unsigned short* narrow,
                    float* pair) {
    int v = in[THREAD];
    atomicMin(&wide[0], (long long)v << 33);
    atomicMax(&wide[1], (long long)v << 33);
    atomicSub(&words[0], v);
    atomicAnd(&words[1], ~(1u << (v & 15)));
    atomicMax_block(&words[2], v);
    atomicAdd_system(&words[3], 1);
    atomicCAS(narrow, (unsigned short)0, (unsigned short)7);
    atomicAdd((float2*)pair, make_float2(v, 1));
}

__device__ unsigned launches = 3;
__device__ float SCALES[4] = {1, 2, 3, 4};

struct Line {
    float slope;
    int shift;
};

__constant__ Line LINES[2] = {{0.5f, 1}, {2, -3}};

KERNEL device_counter(const int* in, float* out) {
    Line line = LINES[in[THREAD] & 1];
    out[THREAD] = SCALES[in[THREAD] & 3] * line.slope + line.shift;
    atomicAdd(&launches, 1);
}

KERNEL switch_table(const int* in, float* out) {
    float x = in[THREAD];
    switch (in[THREAD] & 15) {
        case 0:
            x += 1;
            break;
        case 1:
            x *= 2;
            break;
        case 2:
            x = -x;
            break;
        case 3:
            x = fabsf(x);
            break;
        case 4:
        case 5:
            x /= 4;
            break;
        case 6:
            return;
        case 7:
            x = x * x;
            break;
        case 8:
            x = 8;
            break;
        case 9:
            x -= 9;
            break;
        default:
            x = 0.5f;
    }
    out[THREAD] = x;
}

struct Shape {
    __device__ virtual float area() const = 0;
};

struct Square : Shape {
    float side;

    __device__ Square(float s) : side(s) {
    }

    __device__ float area() const override {
        return side * side;
    }
};

struct Disc : Shape {
    float radius;

    __device__ Disc(float r) : radius(r) {
    }

    __device__ float area() const override {
        return 3 * radius * radius;
    }
};

KERNEL virtual_calls(const float* in, float* out) {
    Square square(in[THREAD]);
    Disc disc(in[THREAD]);
    const Shape* shape = in[THREAD] > 1 ? (Shape*)&square : &disc;
    out[THREAD] = shape->area();
}

struct Particle {
    double mass;
    float3 at;
    short kind;
    bool alive;
};

KERNEL particles(unsigned char* bytes, const float* in, double* out) {
    Particle* all = (Particle*)bytes;
    all[THREAD] = {in[THREAD], make_float3(1, 2, in[THREAD]), (short)-THREAD, THREAD % 2 == 0};
    __syncthreads();
    Particle p = all[THREAD ^ 1];
    out[THREAD] = p.alive ? p.mass * p.at.z : p.kind;
}

KERNEL fft(const float2* in, float2* out) {
    __shared__ float2 s[64];
    int t = threadIdx.x;
    s[__brev(t) >> 26] = in[t];
    s[__brev(t + 32) >> 26] = in[t + 32];
    for (int span = 1; span < 64; span *= 2) {
        __syncthreads();
        int k = t % span, i = t / span * 2 * span + k;
        float c, n;
        sincospif(-(float)k / span, &n, &c);
        float2 a = s[i], b = s[i + span], w = {b.x * c - b.y * n, b.x * n + b.y * c};
        s[i] = {a.x + w.x, a.y + w.y};
        s[i + span] = {a.x - w.x, a.y - w.y};
    }
    __syncthreads();
    out[t] = {s[t].x + 100, s[t].y + 100};
    out[t + 32] = {s[t + 32].x + 100, s[t + 32].y + 100};
}

KERNEL collatz(int* steps) {
    unsigned long long n = THREAD + 1;
    int count = 0;
    while (n != 1) {
        n = n % 2 ? 3 * n + 1 : n / 2;
        count++;
    }
    steps[THREAD] = count;
}

KERNEL local_counts(const unsigned char* in, int* out, int n) {
    int counts[16] = {};
    for (int i = 0; i < n; i++) counts[in[THREAD * n + i] % 16]++;
    int best = 0;
    for (int b = 1; b < 16; b++)
        if (counts[b] > counts[best]) best = b;
    out[THREAD] = best;
}

KERNEL carved_shared(const int* in, double* out) {
    extern __shared__ char bytes[];
    double* halves = (double*)bytes;
    int* whole = (int*)&halves[blockDim.x];
    char* signs = (char*)&whole[blockDim.x];
    int t = threadIdx.x, other = blockDim.x - 1 - t;
    halves[t] = in[THREAD] / 2.0;
    whole[t] = in[THREAD];
    signs[t] = in[THREAD] > 0;
    __syncthreads();
    out[THREAD] = halves[other] + whole[other] * signs[other];
}

KERNEL permute_3d(const short* in, short* out, int nx, int ny, int nz) {
    int x = THREAD, y = blockIdx.y * blockDim.y + threadIdx.y,
        z = blockIdx.z * blockDim.z + threadIdx.z;
    if (x < nx && y < ny && z < nz) out[(x * nz + z) * ny + y] = in[(z * ny + y) * nx + x];
}

KERNEL transpose_swizzled(const float* in, float* out, int n) {
    __shared__ float tile[32][32];
    int x = threadIdx.x, left = blockIdx.x * 32, top = blockIdx.y * 32;
    for (int y = threadIdx.y; y < 32; y += 8)
        tile[y][x ^ y] = __ldcs(&in[(top + y) * n + left + x]);
    __syncthreads();
    for (int y = threadIdx.y; y < 32; y += 8)
        __stcs(&out[(left + y) * n + top + x], tile[x][x ^ y]);
}

KERNEL wide_copy(const double4* in, double2* out) {
    double4 v = in[THREAD];
    out[THREAD] = make_double2(v.x + v.y, v.z * v.w);
}

KERNEL edit_distance(const char* a, const char* b, int* distance) {
    __shared__ int d[33][33];
    int t = threadIdx.x;
    d[0][t + 1] = d[t + 1][0] = t + 1;
    d[0][0] = 0;
    for (int diagonal = 0; diagonal < 63; diagonal++) {
        __syncthreads();
        int j = diagonal - t;
        if (j < 0 || j > 31) continue;
        d[t + 1][j + 1] = min(min(d[t][j + 1], d[t + 1][j]) + 1, d[t][j] + (a[t] != b[j]));
    }
    if (t == 31) *distance = d[32][32];
}

KERNEL running_maximum(int* data) {
    __shared__ int s[64];
    __shared__ bool changed;
    int t = threadIdx.x;
    s[t] = data[THREAD];
    do {
        __syncthreads();
        int left = s[max(t - 1, 0)];
        changed = false;
        __syncthreads();
        if (left > s[t]) {
            s[t] = left;
            changed = true;
        }
        __syncthreads();
    } while (changed);
    data[THREAD] = s[t];
}

KERNEL packed_bytes(const unsigned* a, const unsigned* b, unsigned* out) {
    unsigned x = a[THREAD], y = b[THREAD];
    out += 8 * THREAD;
    out[0] = __vadd4(x, y);
    out[1] = __vaddus4(x, y);
    out[2] = __vsubus4(x, y);
    out[3] = __vmaxu4(x, y);
    out[4] = __dp4a(x, y, 0u);
    out[5] = __vcmpgtu4(x, y);
    out[6] = __vminu4(x, y);
    out[7] = __vavgu4(x, y);
}

// C leaves this undefined, but the compiler divides so when it unrolls a loop whose step is 0.
KERNEL by_zero(const int* in, int* out, int zero) {
    int x = in[THREAD];
    out += 4 * THREAD;
    out[0] = x / zero;
    out[1] = x % zero;
    out[2] = (unsigned)x / zero;
    out[3] = (unsigned)x % zero;
}

KERNEL carries(const unsigned* in, unsigned* out) {
    unsigned* mine = out + 3 * THREAD;
    asm("sub.cc.u32 %0, %3, %4; subc.cc.u32 %1, %4, %3; addc.u32 %2, 0, 0;"
        : "=r"(mine[0]), "=r"(mine[1]), "=r"(mine[2])
        : "r"(in[THREAD] & 3), "r"(in[THREAD] >> 30));
}
