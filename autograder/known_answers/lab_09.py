"""Known answers for lab 09. These imports are the lab's own."""

from math import ceil

import cupy as cp
import numpy as np


def working_threads(rows, columns, registers, grid, block):
    """The lab supplies this."""


# %% least_padding | right | by the rule for odd multiples
def least_padding(width, across):
    down = 32 // across
    return (down - width) % (2 * down)


# %% least_padding | wrong | makes the row odd | is 1, and should be 2
def least_padding(width, across):
    return 1 - width % 2


# %% least_padding | wrong | always pads | is 2, and should be 0
def least_padding(width, across):
    t = np.arange(32)
    for padding in range(1, 33):
        if len(set((t % across * (width + padding) + t // across) % 32)) == 32:
            return padding


# %% white_balance | right | a loop over the grid, with the factors on the device
balance_kernel = cp.RawKernel(
    r"""
    extern "C" __global__ void balance(const float3* in, const float* k, float3* out, long long n) {
        for (long long i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += 8 * blockDim.x) {
            out[i] = make_float3(in[i].x * k[0], in[i].y * k[1], in[i].z * k[2]);
        }
    }""",
    "balance",
)


def white_balance(pixels, red, green, blue, out):
    factors = cp.array([red, green, blue], cp.float32)
    balance_kernel((8,), (128,), (pixels, factors, out, len(pixels)))


# %% white_balance | wrong | no guard | an out-of-bounds access
def white_balance(pixels, red, green, blue, out):
    code = """extern "C" __global__ void f(const float* in, float* out, float r, float g, float b) {
        int i = 3 * (blockIdx.x * blockDim.x + threadIdx.x);
        out[i] = r * in[i], out[i + 1] = g * in[i + 1], out[i + 2] = b * in[i + 2];
    }"""
    factors = np.float32([red, green, blue])
    cp.RawKernel(code, "f")((ceil(len(pixels) / 256),), (256,), (pixels, out, *factors))


# %% white_balance | wrong | passes Python floats | `float r` is given the float64 1.25
def white_balance(pixels, red, green, blue, out):
    code = """extern "C" __global__ void f(const float* in, float* out, float r, float g, float b) {
        int i = 3 * blockIdx.x;
        out[i] = r * in[i], out[i + 1] = g * in[i + 1], out[i + 2] = b * in[i + 2];
    }"""
    cp.RawKernel(code, "f")((len(pixels),), (1,), (pixels, out, red, green, blue))


# %% white_balance | wrong | multiplies in place, then copies | so write only to `out`
def white_balance(pixels, red, green, blue, out):
    code = """extern "C" __global__ void f(float* in, float* out, float r, float g, float b) {
        int i = 3 * blockIdx.x;
        in[i] *= r, in[i + 1] *= g, in[i + 2] *= b;
        out[i] = in[i], out[i + 1] = in[i + 1], out[i + 2] = in[i + 2];
    }"""
    factors = np.float32([red, green, blue])
    cp.RawKernel(code, "f")((len(pixels),), (1,), (pixels, out, *factors))


# %% white_balance | wrong | leaves it to CuPy | CuPy's own kernels run here
def white_balance(pixels, red, green, blue, out):
    cp.multiply(pixels, cp.array([red, green, blue], cp.float32), out=out)


# %% white_balance | wrong | multiplies in NumPy | launches no kernel of its own
def white_balance(pixels, red, green, blue, out):
    out.set(pixels.get() * np.float32([red, green, blue]))


# %% white_balance_coalesced | right | four floats a thread, with a tail
def white_balance_coalesced(pixels, red, green, blue, out):
    code = """extern "C" __global__ void f(float* in, float* out, float r, float g, float b, int n)
    {
        float k[3] = {r, g, b};
        int t = blockIdx.x * blockDim.x + threadIdx.x, i = 4 * t;
        if (i + 4 <= n) {
            float4 v = ((float4*)in)[t];
            v.x *= k[i % 3], v.y *= k[(i + 1) % 3], v.z *= k[(i + 2) % 3], v.w *= k[i % 3];
            ((float4*)out)[t] = v;
        } else {
            for (; i < n; i++) out[i] = in[i] * k[i % 3];
        }
    }"""
    factors, n = np.float32([red, green, blue]), pixels.size
    cp.RawKernel(code, "f")((ceil(n / 512),), (128,), (pixels, out, *factors, n))


# %% white_balance_coalesced | wrong | still a thread for each pixel | want only 33% of the bytes
def white_balance_coalesced(pixels, red, green, blue, out):
    code = """extern "C" __global__ void f(float* in, float* out, float r, float g, float b, int n)
    {
        int i = 3 * (blockIdx.x * blockDim.x + threadIdx.x);
        if (i < n) out[i] = r * in[i], out[i + 1] = g * in[i + 1], out[i + 2] = b * in[i + 2];
    }"""
    factors = np.float32([red, green, blue])
    cp.RawKernel(code, "f")((ceil(len(pixels) / 256),), (256,), (pixels, out, *factors, out.size))


# %% white_balance_coalesced | wrong | blocks of one thread | want only 13% of the bytes
def white_balance_coalesced(pixels, red, green, blue, out):
    code = """extern "C" __global__ void f(float* in, float* out, float r, float g, float b) {
        int i = blockIdx.x;
        out[i] = (i % 3 == 0 ? r : i % 3 == 1 ? g : b) * in[i];
    }"""
    cp.RawKernel(code, "f")((out.size,), (1,), (pixels, out, *np.float32([red, green, blue])))


# %% white_balance_coalesced | wrong | a branch for each channel | want only 33% of the bytes
def white_balance_coalesced(pixels, red, green, blue, out):
    code = """extern "C" __global__ void f(float* in, float* out, float r, float g, float b, int n)
    {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i >= n) return;
        if (i % 3 == 0) out[i] = r * in[i];
        if (i % 3 == 1) out[i] = g * in[i];
        if (i % 3 == 2) out[i] = b * in[i];
    }"""
    factors, n = np.float32([red, green, blue]), pixels.size
    cp.RawKernel(code, "f")((ceil(n / 256),), (256,), (pixels, out, *factors, n))


# %% transpose_naive | right | one row of threads, over the output
def transpose_naive(a, out):
    code = """extern "C" __global__ void f(const float* in, float* out, int rows, int columns) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < rows * columns) out[i] = in[i % rows * columns + i / rows];
    }"""
    cp.RawKernel(code, "f")((a.size // 128 + 1,), (128,), (a, out, *a.shape))


# %% transpose_naive | wrong | the lesson's kernel | an out-of-bounds access
def transpose_naive(a, out):
    code = """extern "C" __global__ void naive(const float* in, float* out, int n) {
        int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
        out[x * n + y] = in[y * n + x];
    }"""
    n = max(a.shape)
    cp.RawKernel(code, "naive")((n // 32, n // 8), (32, 8), (a, out, np.int32(n)))


# %% transpose_naive | wrong | guards the flat index only | an out-of-bounds access
def transpose_naive(a, out):
    code = """extern "C" __global__ void f(const float* in, float* out, int rows, int columns) {
        int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
        int from = y * columns + x, to = x * rows + y;
        if (from < rows * columns) out[to] = in[from];
    }"""
    grid = ceil(a.shape[1] / 32), ceil(a.shape[0] / 8)
    cp.RawKernel(code, "f")(grid, (32, 8), (a, out, *a.shape))


# %% transpose_naive | wrong | indexes as in NumPy | a pointer takes one index
def transpose_naive(a, out):
    code = r"""
    extern "C" __global__ void naive(const float* in, float* out, int rows, int columns) {
        int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
        if (x < columns && y < rows) out[x, y] = in[y, x];
    }
    """
    rows, columns = a.shape
    grid = ceil(columns / 32), ceil(rows / 8)
    cp.RawKernel(code, "naive")(grid, (32, 8), (a, out, rows, columns))


# %% transpose_tiled | right | 16 x 16 tiles, in dynamic shared memory
def transpose_tiled(a, out):
    code = """extern "C" __global__ void f(const float* in, float* out, int rows, int columns) {
        extern __shared__ float tile[];
        int x = threadIdx.x, y = threadIdx.y, left = blockIdx.x * 16, top = blockIdx.y * 16;
        if (top + y < rows && left + x < columns)
            tile[y * 16 + x] = in[(top + y) * columns + left + x];
        __syncthreads();
        if (left + y < columns && top + x < rows)
            out[(left + y) * rows + top + x] = tile[x * 16 + y];
    }"""
    grid = ceil(a.shape[1] / 16), ceil(a.shape[0] / 16)
    cp.RawKernel(code, "f")(grid, (16, 16), (a, out, *a.shape), shared_mem=1024)


# %% transpose_tiled | wrong | no barrier | a __syncthreads() between those two lines
def transpose_tiled(a, out):
    code = """extern "C" __global__ void f(const float* in, float* out, int rows, int columns) {
        __shared__ float tile[32][32];
        int x = threadIdx.x, y = threadIdx.y, left = blockIdx.x * 32, top = blockIdx.y * 32;
        if (top + y < rows && left + x < columns) tile[y][x] = in[(top + y) * columns + left + x];
        if (left + y < columns && top + x < rows) out[(left + y) * rows + top + x] = tile[x][y];
    }"""
    grid = ceil(a.shape[1] / 32), ceil(a.shape[0] / 32)
    cp.RawKernel(code, "f")(grid, (32, 32), (a, out, *a.shape))


# %% transpose_tiled | wrong | returns early if it has nothing to load | is wrong in
def transpose_tiled(a, out):
    code = """extern "C" __global__ void f(const float* in, float* out, int rows, int columns) {
        __shared__ float tile[32][32];
        int x = threadIdx.x, y = threadIdx.y, left = blockIdx.x * 32, top = blockIdx.y * 32;
        if (top + y >= rows || left + x >= columns) return;
        tile[y][x] = in[(top + y) * columns + left + x];
        __syncthreads();
        if (left + y < columns && top + x < rows) out[(left + y) * rows + top + x] = tile[x][y];
    }"""
    grid = ceil(a.shape[1] / 32), ceil(a.shape[0] / 32)
    cp.RawKernel(code, "f")(grid, (32, 32), (a, out, *a.shape))


# %% transpose_tiled | wrong | a tile that turns nothing round | global stores want only 13%
def transpose_tiled(a, out):
    code = """extern "C" __global__ void f(const float* in, float* out, int rows, int columns) {
        __shared__ float tile[32][32];
        int x = threadIdx.x, y = threadIdx.y, left = blockIdx.x * 32, top = blockIdx.y * 32;
        bool inside = top + y < rows && left + x < columns;
        if (inside) tile[y][x] = in[(top + y) * columns + left + x];
        __syncthreads();
        if (inside) out[(left + x) * rows + top + y] = tile[y][x];
    }"""
    grid = ceil(a.shape[1] / 32), ceil(a.shape[0] / 32)
    cp.RawKernel(code, "f")(grid, (32, 32), (a, out, *a.shape))


# %% transpose_frames | right | skews the tile instead of padding it, and loops over frames
def transpose_frames(frames, out):
    code = """extern "C" __global__ void f(float* in, float* out, int count, int h, int w) {
        __shared__ float tile[32][32];
        int x = threadIdx.x, y = threadIdx.y, left = blockIdx.x * 32, top = blockIdx.y * 32;
        for (int k = 0; k < count; k++, in += h * w, out += h * w) {
            if (top + y < h && left + x < w) tile[y][x ^ y] = in[(top + y) * w + left + x];
            __syncthreads();
            if (left + y < w && top + x < h) out[(left + y) * h + top + x] = tile[x][x ^ y];
            __syncthreads();
        }
    }"""
    grid = ceil(frames.shape[2] / 32), ceil(frames.shape[1] / 32)
    cp.RawKernel(code, "f")(grid, (32, 32), (frames, out, *frames.shape))


# %% transpose_frames | wrong | pads the wrong side | Bank conflicts make its shared loads
def transpose_frames(frames, out):
    code = """extern "C" __global__ void f(float* in, float* out, int h, int w) {
        __shared__ float tile[33][32];
        in += blockIdx.z * h * w, out += blockIdx.z * h * w;
        int x = threadIdx.x, y = threadIdx.y, left = blockIdx.x * 32, top = blockIdx.y * 32;
        if (top + y < h && left + x < w) tile[y][x] = in[(top + y) * w + left + x];
        __syncthreads();
        if (left + y < w && top + x < h) out[(left + y) * h + top + x] = tile[x][y];
    }"""
    count, h, w = frames.shape
    cp.RawKernel(code, "f")((ceil(w / 32), ceil(h / 32), count), (32, 32), (frames, out, h, w))


# %% transpose_frames | wrong | refills the tile while it is being read | from a missing barrier
def transpose_frames(frames, out):
    code = """extern "C" __global__ void f(float* in, float* out, int count, int h, int w) {
        __shared__ float tile[32][33];
        int x = threadIdx.x, y = threadIdx.y, left = blockIdx.x * 32, top = blockIdx.y * 32;
        for (int k = 0; k < count; k++, in += h * w, out += h * w) {
            if (top + y < h && left + x < w) tile[y][x] = in[(top + y) * w + left + x];
            __syncthreads();
            if (left + y < w && top + x < h) out[(left + y) * h + top + x] = tile[x][y];
        }
    }"""
    grid = ceil(frames.shape[2] / 32), ceil(frames.shape[1] / 32)
    cp.RawKernel(code, "f")(grid, (32, 32), (frames, out, *frames.shape))


# %% edges | right | whole numbers and hypotf, over a flat grid
def edges(frame, out):
    code = """extern "C" __global__ void f(unsigned char* in, unsigned char* out, int w, int n) {
        int i = blockIdx.x * blockDim.x + threadIdx.x, j = i + i / (w - 1);
        if (i < n) out[i] = min(255, (int)hypotf(in[j + 1] - in[j], in[j + w] - in[j]));
    }"""
    cp.RawKernel(code, "f")((ceil(out.size / 256),), (256,), (frame, out, frame.shape[1], out.size))


# %% edges | wrong | forgets the limit of 255 | is wrong in
def edges(frame, out):
    code = """extern "C" __global__ void f(unsigned char* in, unsigned char* out, int w, int n) {
        int i = blockIdx.x * blockDim.x + threadIdx.x, j = i + i / (w - 1);
        if (i < n) out[i] = hypotf(in[j + 1] - in[j], in[j + w] - in[j]);
    }"""
    cp.RawKernel(code, "f")((ceil(out.size / 256),), (256,), (frame, out, frame.shape[1], out.size))


# %% edges | wrong | converts to floats first | CuPy's own kernels run here
def edges(frame, out):
    code = """extern "C" __global__ void f(float* in, unsigned char* out, int w, int n) {
        int i = blockIdx.x * blockDim.x + threadIdx.x, j = i + i / (w - 1);
        if (i < n) out[i] = fminf(255, hypotf(in[j + 1] - in[j], in[j + w] - in[j]));
    }"""
    x = frame.astype(cp.float32)
    cp.RawKernel(code, "f")((ceil(out.size / 256),), (256,), (x, out, frame.shape[1], out.size))


# %% launch_shape | right | the first shape that is good enough, by area
def launch_shape(rows, columns, registers):
    scores = {}
    for y in range(1, 129):
        for x in range(8, 1024 // y + 1, 8):
            shape = (-(-columns // x), -(-rows // y)), (x, y)
            scores[shape] = working_threads(rows, columns, registers, *shape)
    good = [shape for shape, score in scores.items() if score >= 0.98 * max(scores.values())]
    return min(good, key=lambda shape: np.prod(shape[1]))


# %% launch_shape | wrong | always 32 x 8 | 75% are idle
def launch_shape(rows, columns, registers):
    return (ceil(columns / 32), ceil(rows / 8)), (32, 8)


# %% launch_shape | wrong | gives the grid as a NumPy shape | The grid covers only
def launch_shape(rows, columns, registers):
    return (ceil(rows / 8), ceil(columns / 32)), (32, 8)


# %% launch_shape | wrong | tries only widths that are powers of two | and 1,920 are possible
def launch_shape(rows, columns, registers):
    blocks = [(x, y) for x in (8, 16, 32, 64, 128, 256) for y in range(1, 1024 // x + 1)]
    shapes = [((ceil(columns / x), ceil(rows / y)), (x, y)) for x, y in blocks]
    return max(shapes, key=lambda shape: working_threads(rows, columns, registers, *shape))


# %% least_padding | wrong | never pads by more than the width | should be 31
def least_padding(width, across):
    for padding in range(width):
        if len({(t % across * (width + padding) + t // across) % 32 for t in range(32)}) == 32:
            return padding


# %% white_balance_coalesced | wrong | launches at most a million threads | is wrong in
def white_balance_coalesced(pixels, red, green, blue, out):
    code = """extern "C" __global__ void f(float* in, float* to, float r, float g, float b, int n) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n) to[i] = in[i] * (i % 3 == 0 ? r : i % 3 == 1 ? g : b);
    }"""
    blocks, factors = min(1024, ceil(out.size / 1024)), np.float32([red, green, blue])
    cp.RawKernel(code, "f")((blocks,), (1024,), (pixels, out, *factors, out.size))


# %% transpose_naive | wrong | gives a block a whole column | 1,024
def transpose_naive(a, out):
    code = """extern "C" __global__ void f(float* in, float* out) {
        out[blockIdx.x * blockDim.x + threadIdx.x] = in[threadIdx.x * gridDim.x + blockIdx.x];
    }"""
    cp.RawKernel(code, "f")((a.shape[1],), (a.shape[0],), (a, out))


# %% edges | wrong | gives a block a whole row | 1,024
def edges(frame, out):
    code = """extern "C" __global__ void f(unsigned char* in, unsigned char* out, int w) {
        int i = blockIdx.x * blockDim.x + threadIdx.x, j = i + blockIdx.x;
        out[i] = fminf(255, hypotf(in[j + 1] - in[j], in[j + w] - in[j]));
    }"""
    cp.RawKernel(code, "f")((out.shape[0],), (out.shape[1],), (frame, out, frame.shape[1]))


# %% launch_shape | wrong | tries no block wider than the image | and 1,728 are possible
def launch_shape(rows, columns, registers):
    widths = range(8, min(columns, 1024) + 1, 8)
    blocks = [(x, y) for x in widths for y in range(1, 1024 // x + 1)]
    shapes = [((ceil(columns / x), ceil(rows / y)), (x, y)) for x, y in blocks]
    return max(shapes, key=lambda shape: working_threads(rows, columns, registers, *shape))


# %% white_balance_coalesced | wrong | no barrier, in one line | this line's write and its read
def white_balance_coalesced(pixels, red, green, blue, out):
    code = r"""
    extern "C" __global__ void balance(float* in, float* out, float r, float g, float b, int n) {
        __shared__ float f[3];
        int i = blockIdx.x * blockDim.x + threadIdx.x, t = threadIdx.x;
        if (t < 3) f[t] = t == 0 ? r : t == 1 ? g : b; if (i < n) out[i] = in[i] * f[i % 3];
    }
    """
    arguments = pixels, out, *np.float32([red, green, blue]), pixels.size
    cp.RawKernel(code, "balance")((ceil(pixels.size / 256),), (256,), arguments)
