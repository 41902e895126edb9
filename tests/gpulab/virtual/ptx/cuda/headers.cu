// Kernels that lean on CUDA's and CuPy's headers.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cupy/complex.cuh>
namespace cg = cooperative_groups;
#define KERNEL extern "C" __global__ void
#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)
#define ALL 0xffffffff

KERNEL group_sum(const int* in, int* total, int* running) {
    auto tile = cg::tiled_partition<32>(cg::this_thread_block());
    int i = cg::this_grid().thread_rank();
    int sum = cg::reduce(tile, in[i], cg::plus<int>());
    running[i] = cg::inclusive_scan(tile, in[i]);
    if (tile.thread_rank() == 0) atomicAdd(total, sum);
}

KERNEL rms_half(const half2* in, half2* out) {
    float2 x = __half22float2(in[THREAD]);
    float sum = x.x * x.x + x.y * x.y;
    for (int d = 16; d; d /= 2) sum += __shfl_xor_sync(ALL, sum, d);
    out[THREAD] = __hmul2(in[THREAD], __float2half2_rn(rsqrtf(sum / 64)));
}

KERNEL half_maths(const half* in, half* out) {
    half x = in[THREAD];
    half2 p = __half2half2(x);
    out += 10 * THREAD;
    out[0] = hexp(x);
    out[1] = hlog(x);
    out[2] = hsqrt(x);
    out[3] = hsin(x);
    out[4] = hrcp(x);
    out[5] = __low2half(h2exp(p));
    out[6] = __hfma_relu(x, x, -x);
    out[7] = __hmax_nan(x, half(1));
    out[8] = __high2half(__h2div(p, p + p));
    out[9] = __shfl_xor_sync(ALL, x, 1);
}

KERNEL half_atomics(const int* in, half* halves, unsigned short* brains) {
    float x = in[THREAD] & 1;
    atomicAdd(halves, __float2half(x));
    atomicAdd((half2*)halves + 1, __floats2half2_rn(x, 2));
    atomicAdd((__nv_bfloat16*)brains, __float2bfloat16(x));
    atomicAdd((__nv_bfloat162*)brains + 1, __floats2bfloat162_rn(x, 2));
}

KERNEL bfloat_maths(const float* in, float* out) {
    __nv_bfloat16 x = __float2bfloat16_rz(in[THREAD]);
    __nv_bfloat162 p = __bfloat162bfloat162(x);
    out[THREAD] = (float)hexp(x) + __low2float(__hfma2(p, p, p)) + (float)hsqrt(x) +
                  (float)(x / __float2bfloat16(2)) + (float)__int2bfloat16_rn(3);
}

KERNEL complex_numbers(const complex<float>* in, complex<float>* out, float scale) {
    complex<float> z = in[THREAD];
    out[THREAD] = scale * z * conj(z + 1.f) / exp(z) + abs(z) + z.real() + complex<float>(9, 9);
}
