"""Correct kernels, each with a launch. A real GPU and the virtual one must agree on them."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

SOURCES = Path(__file__).parent / "cuda"
rng = np.random.default_rng(9)
i32, f32 = np.int32, np.float32
ELEMENTS = {"short": np.int16, "int": i32, "long long": np.int64, "double": float}


@dataclass(frozen=True)
class Case:
    file: str
    kernel: str
    grid: tuple
    block: tuple
    arguments: tuple
    shared: int = 0
    rtol: float = 2e-6

    def run(self):
        """The arrays that the kernel changed, by their position among the arguments."""
        import cupy as cp

        placed = [cp.asarray(a) if is_array(a) else a for a in self.arguments]
        kernel = module(self.file).get_function(self.kernel)
        kernel(self.grid, self.block, tuple(placed), shared_mem=self.shared)
        after = {i: array.get() for i, array in enumerate(placed) if isinstance(array, cp.ndarray)}
        return {i: a for i, a in after.items() if a.tobytes() != self.arguments[i].tobytes()}


CASES = {}


def is_array(argument):
    return isinstance(argument, np.ndarray) and argument.dtype.names is None


def module(file):
    import cupy as cp

    return cp.RawModule(code=(SOURCES / f"{file}.cu").read_text(), name_expressions=templates(file))


@cache
def templates(file):
    return sorted({c.kernel for c in CASES.values() if c.file == file and "<" in c.kernel}) or None


def cases_in(file):
    def add(kernel, grid, block, *arguments, variant="", **options):
        shapes = [shape if isinstance(shape, tuple) else (shape,) for shape in (grid, block)]
        CASES[f"{kernel} {variant}".strip()] = Case(file, kernel, *shapes, arguments, **options)

    return add


def floats(count, dtype=f32, low=0.5, high=2):
    return rng.uniform(low, high, count).astype(dtype)


def ints(count, dtype=i32, low=-1000, high=1000):
    return rng.integers(low, high, count).astype(dtype)


def any_bits(count, dtype):
    return rng.integers(0, 2**64, count, np.uint64).astype(dtype)


def zeros(count, dtype=f32):
    return np.zeros(count, dtype)


add = cases_in("access")
add("saxpy", 4, 256, floats(1000), floats(1000), f32(2.5), 1000)
for stride, offset in [(1, 1), (2, 0), (3, 5), (32, 0), (0, 7)]:
    numbers = i32(stride), i32(offset)
    add("strided", 2, 96, floats(6200), zeros(192), *numbers, variant=f"{stride} from {offset}")
order = rng.permutation(500).astype(i32)
add("gather_scatter", 4, 128, ints(500), order, zeros(500, i32), zeros(500, i32), 500)
add("grid_stride", 2, 100, floats(1111, float), zeros(1111, float), 1111, rtol=1e-12)
add("vectors", 3, 64, floats(4 * 150), zeros(2 * 150), 150)
add("grey", (3, 2), (16, 12), any_bits(4 * 45 * 20, np.uint8), zeros(900, np.uint8), 45, 20)
add("structs", 2, 128, floats(3 * 200), zeros(200), 200)
layout = np.dtype([("scale", "f8"), ("table", "i4", 5), ("shift", "i2"), ("sign", "i1")], True)
options = np.array([(0.25, [1, -2, 3, -4, 5], -300, -2)], layout)
add("by_value", 1, 64, options, np.complex64(1 + 2j), True, zeros(64, float))
add("stencil_3d", (3, 3, 3), (8, 4, 2), floats(20 * 9 * 6), zeros(20 * 9 * 6), 20, 9, 6)
add("tables", 3, 128, floats(300), zeros(300), 300)
add("local_sort", 2, 64, ints(140), zeros(128, i32), 9)
add("matmul_naive", (2, 2), (16, 16), floats(27 * 27), floats(27 * 27), zeros(27 * 27), 27)
starts = np.cumsum(ints(101, low=0, high=12), dtype=i32)
add("sparse_rows", 2, 64, starts, ints(1300, low=0, high=400), floats(400), zeros(100), 100)
add("binary_search", 2, 64, np.sort(ints(777)), ints(128), zeros(128, i32), 777)
add("branches", 2, 128, ints(256), zeros(256, i32), zeros(512, i32))
add("first_warp_only", 2, 128, floats(256), zeros(256))

add = cases_in("shared")
for pad in (0, 1, 2):
    add(f"transpose<{pad}>", (2, 2), (32, 8), floats(64 * 64), zeros(64 * 64), 64, 64)
add("transpose<1>", (3, 2), (32, 4), floats(37 * 70), zeros(37 * 70), 37, 70, variant="ragged")
for name, size in [("char", 1), ("short", 2), ("double", 8), ("int4", 16)]:
    data = any_bits(192 * size, np.uint8).view(ELEMENTS.get(name, np.uint8))
    add(f"reverse<{name}>", 2, 96, data, np.zeros_like(data), shared=96 * size)
add("sum_sequential", 4, 256, floats(1000), zeros(4), 1000, shared=1024)
add("sum_interleaved", 2, 256, ints(512), zeros(2, i32))
add("sum_volatile", 3, 64, ints(192), zeros(3, i32))
add("sum_syncwarp", 2, 128, floats(256, float), zeros(8, float), rtol=1e-14)
add("scan_doubling", 2, 128, ints(256), zeros(256, i32))
add("scan_tree", 1, 128, ints(256), zeros(256, i32), 256, shared=1024)
add("histogram", 3, 128, any_bits(3000, np.uint8), zeros(256, np.uint32), 3000)
add("stencil_halo", 3, 128, floats(390), zeros(384))
for tile, pad, name, n in [(16, 0, "float", 32), (16, 1, "float", 27), (32, 0, "float", 32)]:
    matrices = floats(n * n), floats(n * n), zeros(n * n)
    add(f"matmul<{tile}, {pad}, {name}>", (32 // tile,) * 2, (tile, tile), *matrices, n)
matrices = floats(256, float), floats(256, float), zeros(256, float)
add("matmul<8, 0, double>", (2, 2), (8, 8), *matrices, 16, rtol=1e-14)
add("neighbours", 2, 128, floats(256), zeros(256), zeros(2))
add("bitonic", 2, 128, ints(256))
add("early_return", 2, 96, ints(192), zeros(192, i32), 41)
add("block_votes", 4, 80, ints(320), zeros(320, i32))

add = cases_in("teamwork")
add("sum_shuffle", 4, 256, floats(1000), zeros(1), 1000)
add("shuffles", 2, 64, ints(128, np.int64) << 30, zeros(128, np.int64))
add("votes", 2, 64, ints(128), zeros(5 * 128, np.uint32))
add("votes_by_halves", 2, 64, ints(128), zeros(128, np.uint32))
add("atomics", 3, 128, ints(384), zeros(16, i32), zeros(1, np.uint64), zeros(4, float))
add("compact", 3, 128, ints(384), zeros(1, i32), zeros(384, i32))
add("compact", 1, 32, ints(32), zeros(1, i32), zeros(32, i32), variant="one warp")
add("float_maximum", 3, 64, floats(192), zeros(1))
add("locked", 2, 40, ints(80), zeros(1, i32), zeros(1, i32))
add("last_block_sums", 9, 32, ints(288), zeros(9, i32), zeros(1, np.uint32), zeros(1, i32))
add("groups", 2, 64, ints(128), zeros(8, i32))

add = cases_in("arithmetic")
for name, dtype, rtol in [("float", f32, 2e-6), ("double", float, 1e-14)]:
    operands = floats(64, dtype, -8, 8), floats(64, dtype, -3, 3)
    add(f"maths<{name}>", 1, 64, *operands, zeros(32 * 64, dtype), rtol=rtol)
operands = floats(64, f32, -8, 8), floats(64, f32, -3, 3)
add("fast_maths", 1, 64, *operands, zeros(8 * 64))
add("roundings", 1, 64, *operands, zeros(15 * 64, i32))
for name, dtype in [
    ("signed char", np.int8),
    ("unsigned char", np.uint8),
    ("short", np.int16),
    ("int", np.int32),
    ("unsigned", np.uint32),
    ("long long", np.int64),
    ("unsigned long long", np.uint64),
]:
    add(f"integers<{name}>", 1, 32, any_bits(32, dtype), any_bits(32, dtype), zeros(512, dtype))
add("bits", 1, 64, any_bits(64, i32), any_bits(64, i32), zeros(22 * 64, i32))
operands = floats(64, np.float16, -8, 8), floats(64, np.float16, -3, 3)
add("halves", 1, 64, *operands, np.float16(0.3), zeros(16 * 64))
add("mandelbrot", 8, 32, zeros(256, i32), 60)
add("loops", 2, 64, ints(128), zeros(128, i32))
for name in ("calls", "call_by_pointer", "recursion"):
    add(name, 1, 64, ints(64), zeros(64, i32))

add = cases_in("banks")
lane = np.arange(32)
PLACES = {
    "in order": lane,
    "one place": lane * 0,
    "stride 2": lane * 2,
    "stride 32": lane * 32,
    "pairs": lane // 2,
    "pairs, stride 4": lane // 2 * 4,
    "alternate pairs": lane // 4 * 2 + lane % 2,
    "halves alike": lane % 16,
    "quarters alike": lane % 8,
    "one for each half": lane // 16 * 16,
    "two kinds of pair": np.where(lane < 16, lane // 2, lane // 4 * 2 + lane % 2),
    "first half": np.where(lane < 16, lane, -1),
    "first quarter": np.where(lane < 8, lane, -1),
    "first three": np.where(lane < 3, lane, -1),
    "first lane": np.where(lane < 1, lane, -1),
    "even lanes": np.where(lane % 2, -1, lane // 2),
    "two far lanes": np.where(lane % 16, -1, lane // 16),
    "first half, stride 16": np.where(lane < 16, lane * 16, -1),
    "random": rng.integers(0, 200, 32),
    "random, few": np.where(rng.random(32) < 0.3, rng.integers(0, 64, 32), -1),
}
for name, size in [("char", 1), ("int", 4), ("long long", 8), ("int4", 16)]:
    for variant, places in PLACES.items():
        values = np.resize(np.arange(251, dtype=np.uint8), 1056 * size)
        values = values.view(ELEMENTS.get(name, np.uint8))
        add(f"banks<{name}>", 1, 32, places.astype(i32), values, variant=variant)

add = cases_in("programs")
add("convolve", (3, 2), (16, 16), floats(40 * 30), floats(25), zeros(40 * 30), 40, 30)
add("gravity", 2, 64, floats(4 * 128), zeros(128), 128, shared=1024, rtol=1e-5)
add("softmax", 5, 64, floats(5 * 150), zeros(5 * 150), 150, rtol=1e-5)
add("matrix_vector", 2, 64, floats(128 * 96), floats(96), zeros(128), 96)
add("matmul_dynamic", (2, 2), (16, 16), floats(1024), floats(1024), zeros(1024), 32, shared=2048)
add("matmul_blocked", 1, (8, 8), floats(1024), floats(1024), zeros(1024), 32)
add("sum_unrolled<256>", 2, 256, floats(2000), zeros(2), 2000)
add("arg_max", 3, 128, floats(384), zeros(3, i32))
add("life", (2, 2), (16, 8), ints(512, np.uint8, 0, 2), zeros(512, np.uint8), 32, 16)
add("hash_keys", 2, 64, any_bits(128, np.uint64), zeros(128, np.uint64))
for pattern in range(10):
    add(f"merge_rule<{pattern}>", 1, 32, floats(1024), zeros(32), 3)
add("rare_instructions", 1, 64, any_bits(64, i32), any_bits(64, i32), zeros(16 * 64, i32))

add = cases_in("tutorials")
add("sum_last_warp<256>", 2, 256, floats(2048), zeros(2), 2048, shared=1024)
add("in_place_sum", 3, 128, ints(384), zeros(3, i32))
add("partial_warp", 3, 50, ints(140), zeros(1, i32), 140)
add("scan_warps", 2, 128, ints(256, np.int64) << 31, zeros(256, np.int64))
add("scan_two_buffers", 2, 128, floats(256), zeros(256))
add("matmul_vectors", 1, 64, floats(1024), floats(1024), zeros(1024), 32)
add("heat", (2, 2), (16, 16), floats(900), zeros(900), 30)
add("sobel", (2, 3), (16, 8), ints(600, np.uint8, 0, 80), zeros(600, np.uint8), 30, 20)
add("median", 2, 64, ints(108, np.int16), zeros(100, np.int16), 108)
add("packed_pixels", 2, 64, any_bits(900, np.uint8), zeros(300, np.uint8), 300)
add("weighted_histogram", 3, 64, floats(1000), zeros(16), 1000, 16, shared=64, rtol=1e-5)
add("histogram_by_peers", 3, 64, ints(192), zeros(8, np.uint64))
add("online_softmax", 2, 64, floats(400), zeros(400), 100, rtol=1e-5)
add("layer_norm", 3, 64, floats(450), zeros(450), 150, rtol=1e-5)
add("odd_even_sort", 1, 32, floats(64))
add("warp_sort", 2, 64, ints(128))
add("radix_sort", 2, 32, ints(64, np.uint32, 0, 256))
add("merge_path", 1, 50, np.sort(ints(100)), np.sort(ints(100)), zeros(200, i32), 100)
add(
    "atomic_kinds",
    1,
    64,
    ints(64),
    zeros(2, np.int64),
    np.uint32([0, 2**32 - 1, 0, 0]),
    zeros(2, np.uint16),
    zeros(2),
)
add("device_counter", 2, 48, ints(96), zeros(96))
add("switch_table", 2, 64, ints(128), zeros(128))
add("virtual_calls", 1, 64, floats(64), zeros(64))
add("particles", 2, 32, zeros(64 * 24, np.uint8), floats(64), zeros(64, float))
add("fft", 1, 32, floats(128), zeros(128))
add("collatz", 4, 64, zeros(256, i32))
add("local_counts", 2, 40, any_bits(1600, np.uint8), zeros(80, i32), 20)
add("carved_shared", 2, 48, ints(96), zeros(96, float), shared=624)
add("permute_3d", (3, 2, 2), (5, 3, 3), ints(260, np.int16), zeros(260, np.int16), 13, 5, 4)
add("transpose_swizzled", (2, 2), (32, 8), floats(4096), zeros(4096), 64)
add("wide_copy", 2, 48, floats(384, float), zeros(192, float))
add("edit_distance", 1, 32, ints(32, np.int8, 0, 3), ints(32, np.int8, 0, 3), zeros(1, i32))
add("running_maximum", 2, 64, ints(128))
add("packed_bytes", 1, 32, any_bits(32, np.uint32), any_bits(32, np.uint32), zeros(256, np.uint32))
add("by_zero", 1, 32, ints(32), zeros(128, i32), 0)
add("carries", 1, 32, any_bits(32, np.uint32), zeros(96, np.uint32))

add = cases_in("headers")
add("group_sum", 2, 64, ints(128), zeros(1, i32), zeros(128, i32))
add("rms_half", 2, 64, floats(256, np.float16), zeros(256, np.float16), rtol=1e-3)
add("half_maths", 1, 32, floats(32, np.float16), zeros(320, np.float16), rtol=1e-3)
add("half_atomics", 2, 32, ints(64), zeros(4, np.float16), zeros(4, np.uint16))
add("bfloat_maths", 1, 32, floats(32), zeros(32), rtol=1e-2)
add("complex_numbers", 1, 32, floats(64), zeros(64), f32(2))
