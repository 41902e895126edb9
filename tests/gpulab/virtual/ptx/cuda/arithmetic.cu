// Arithmetic and control flow. Each kernel writes its results as rows of one array.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#define KERNEL extern "C" __global__ void
#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)
#define PUT(value) (out[THREAD] = (value), out += gridDim.x * blockDim.x)

template <typename T>
__global__ void maths(const T* xs, const T* ys, T* out) {
    T x = xs[THREAD], y = ys[THREAD], size = fabs(x) + T(0.01);
    PUT(exp(x)); PUT(log(size)); PUT(sin(x)); PUT(cos(x * T(1e6))); PUT(tan(x)); PUT(tanh(x));
    PUT(pow(size, y)); PUT(sqrt(size)); PUT(rsqrt(size)); PUT(cbrt(x)); PUT(x / y); PUT(1 / y);
    PUT(atan2(x, y)); PUT(asin(x / 9)); PUT(erf(x)); PUT(hypot(x, y)); PUT(log1p(size));
    PUT(expm1(x)); PUT(exp2(x)); PUT(log10(size)); PUT(lgamma(size)); PUT(fmod(x, y));
    PUT(floor(x)); PUT(ceil(x)); PUT(round(x)); PUT(rint(x)); PUT(trunc(x)); PUT(copysign(x, y));
    PUT(fmin(x, sqrt(y))); PUT(isnan(sqrt(y))); PUT(isinf(exp(x * 200))); PUT(sin(x * T(1e15)));
}

KERNEL fast_maths(const float* xs, const float* ys, float* out) {
    float x = xs[THREAD], y = ys[THREAD];
    PUT(__expf(x)); PUT(__logf(fabsf(x) + 2)); PUT(__sinf(x / 4) + 2); PUT(__fdividef(x, y));
    PUT(__saturatef(x)); PUT(__powf(fabsf(x), 1.5f)); PUT(__frcp_rn(y)); PUT(x * 1e-30f * 1e-10f * y);
}

KERNEL roundings(const float* xs, const float* ys, int* out) {
    float x = xs[THREAD], y = ys[THREAD];
    PUT(__float_as_int(__fadd_rd(x, y))); PUT(__float_as_int(__fmul_ru(x, y)));
    PUT(__float_as_int(__fmaf_rz(x, y, x))); PUT(__float_as_int(__fdiv_rd(x, y)));
    PUT(__double2loint(__dadd_ru(x / 3.0, y))); PUT(__float_as_int(__double2float_rz(x / 3.0)));
    PUT((int)(x * 1e9f)); PUT((unsigned)(x * 1e9f)); PUT((int)sqrtf(y)); PUT(__float2int_rn(x));
    PUT((long long)(x * 1e19f) >> 32); PUT((unsigned char)fabsf(x * 30)); PUT(__float2int_rd(x));
    PUT(__float_as_int(__int2float_rz(__float_as_int(x)))); PUT(__double2loint(fma(x / 3.0, 3.0, -1.0 * x)));
}

template <typename T>
__global__ void integers(const T* xs, const T* ys, T* out) {
    T x = xs[THREAD], y = ys[THREAD] | 1;
    PUT(x + y); PUT(x - y); PUT(x * y); PUT(x / y); PUT(x % y); PUT(x / 7); PUT(x % 10);
    PUT(x >> (y & 7)); PUT(x << (y & 7)); PUT(~x ^ (y & 85)); PUT(x < y ? x : y); PUT(-x);
    PUT(x / ((y & 63) + 1)); PUT((T)((float)(x / 4) * 0.5f)); PUT(x >= y); PUT((signed char)x);
}

KERNEL bits(const int* xs, const int* ys, int* out) {
    int x = xs[THREAD], y = ys[THREAD];
    long long wide = (long long)x * y;
    PUT(__popc(x)); PUT(__clz(x >> (y & 31))); PUT(__ffs(x & y)); PUT(__brev(x)); PUT(abs(x));
    PUT(__byte_perm(x, y, x & 0x7777)); PUT(__mulhi(x, y)); PUT(__umulhi(x, y)); PUT(__mul24(x, y));
    PUT(__funnelshift_l(x, y, y)); PUT(__funnelshift_rc(x, y, y & 63)); PUT(__sad(x, y, 5));
    PUT(__popcll(wide)); PUT(__clzll(wide)); PUT(__mul64hi(wide, wide * 31) >> 7); PUT(__hadd(x, y));
    PUT(__umul64hi(wide, ~wide)); PUT((x >> 5) & 1023); PUT((x << 7) >> 20); PUT(__dp4a(x, y, 3));
    PUT(__brevll(wide) >> 9); PUT(((unsigned)x << 13) | ((unsigned)x >> 19));
}

KERNEL halves(const __half* xs, const __half* ys, __half scale, float* out) {
    __half x = xs[THREAD], y = ys[THREAD];
    __half2 pair = __hfma2(__halves2half2(x, y), __floats2half2_rn(1.5f, -2), __half2half2(y));
    __nv_bfloat16 b = __float2bfloat16(__half2float(x));
    PUT(x + y); PUT(__hmul(x, scale)); PUT(__hfma(x, y, x)); PUT(x > y); PUT(__hmax(x, __hneg(y)));
    PUT(__low2float(pair)); PUT(__high2float(pair)); PUT(__half2int_rn(x)); PUT(hfloor(x));
    PUT(__habs(x)); PUT(__high2float(__hlt2(pair, __half2half2(x)))); PUT(__int2half_rn(THREAD));
    PUT(b); PUT(b * b); PUT(b + __float2bfloat16(0.3f)); PUT(x / y);
}

KERNEL mandelbrot(int* out, int limit) {
    int cx = (int)threadIdx.x * 400 - 8192, cy = (int)blockIdx.x * 500 - 2000, x = 0, y = 0, turn = 0;
    for (; turn < limit && x * x + y * y < 4 << 24; turn++) {
        int next = ((x * x - y * y) >> 12) + cx;
        y = (x * y >> 11) + cy;
        x = next;
    }
    PUT(turn);
}

KERNEL loops(const int* in, int* out) {
    int value = abs(in[THREAD]) + 1, total = 0;
    for (int i = 0; i < 20; i++) {
        if ((value + i) % 3 == 0) continue;
        for (int j = 0; j < value % 7; j++) {
            if (i * j > 40) goto done;
            if (j == i) break;
            total += i ^ j;
        }
        switch ((value + i) % 9) {
            case 0: total += 5; break;
            case 1: total *= 3;
            case 2: total -= value; break;
            case 4: total ^= 77; break;
            case 5: total /= 2; break;
            case 7: total %= 1000; break;
            default: total++;
        }
    }
done:
    PUT(total);
}

struct Pair { int whole; double part; char sign; };

__device__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
__device__ __noinline__ Pair split(Pair p, int* calls) {
    ++*calls;
    return {p.whole / 8, p.part + p.whole % 8, (char)-p.sign};
}
__device__ __noinline__ int twice(int x) { return 2 * x; }
__device__ __noinline__ int square(int x) { return x * x; }
__device__ int (*OPERATIONS[2])(int) = {twice, square};

KERNEL calls(const int* in, int* out) {
    int value = in[THREAD], count = 0;
    Pair pair = split(split({value, 0.5, 1}, &count), &count);
    PUT(pair.whole + (int)(pair.part * 2) * pair.sign + count);
}

KERNEL call_by_pointer(const int* in, int* out) { PUT(OPERATIONS[in[THREAD] & 1](in[THREAD])); }

KERNEL recursion(const int* in, int* out) { PUT(fibonacci(in[THREAD] & 7)); }
