"""The kernel interpreter with no GPU: its speed beside Numba's simulator, and its counts."""

import time
from collections.abc import Iterator
from statistics import median

from tools.bench.results import OUTPUT, Result, python
from tools.labs import master, points, run_exercise, unwatched
from tools.lessons import ROOT

LAB = "09-cuda-kernels"
# Kept out of the environment, since only this comparison wants it.
NUMBA = ROOT / "build" / "numba"

# Each prints its threads a second, on a padded 32 x 32 tile with blocks of 32 x 8.
OURS = """
import time, numpy as np, gpulab
from gpulab import session
session.start("virtual")
import cupy as cp
from tests.gpulab.virtual.ptx.cases import module
n, kernel = 1024, module("shared").get_function("transpose<1>")
a, b = cp.arange(n * n, dtype=cp.float32).reshape(n, n), cp.empty((n, n), cp.float32)
start = time.perf_counter()
kernel((n // 32, n // 32), (32, 8), (a, b, n, n))
print(n * n / 4 / (time.perf_counter() - start))
assert (b == a.T).all()
"""
THEIRS = """
import time, numpy as np
from numba import cuda, float32

@cuda.jit
def transpose(a, b):
    tile = cuda.shared.array((32, 33), float32)
    x, left, top = cuda.threadIdx.x, cuda.blockIdx.x * 32, cuda.blockIdx.y * 32
    for y in range(cuda.threadIdx.y, 32, 8):
        tile[y, x] = a[top + y, left + x]
    cuda.syncthreads()
    for y in range(cuda.threadIdx.y, 32, 8):
        b[left + y, top + x] = tile[x, y]

n = 128
a, b = np.arange(n * n, dtype=np.float32).reshape(n, n), np.empty((n, n), np.float32)
start = time.perf_counter()
transpose[(n // 32, n // 32), (32, 8)](a, b)
print(n * n / 4 / (time.perf_counter() - start))
assert (b == a.T).all()
"""
GENERATED = """
import time
from gpulab import session
session.start("virtual")
import cupy as cp
kernel = cp.ElementwiseKernel("T x, T y", "T z", "z = exp(-x * x) * y + 1")
x, y = cp.ones((2000, 2000), cp.float32), cp.ones(2000, cp.float32)
kernel(x[:2], y)
start = time.perf_counter()
kernel(x, y)
print(x.size / (time.perf_counter() - start))
"""
AGREEMENT = """
from gpulab import session
session.start("virtual")
from tests.gpulab.virtual.ptx import comparison
comparison.print_table()
"""


def measure() -> Iterator[Result]:
    if not NUMBA.exists():
        install = ["install", "--quiet", "--target", str(NUMBA), "numba>=0.61,<1"]
        python("-m", "pip", *install)
    ours = _typical(OURS)
    theirs = _typical(THEIRS, NUMBA_ENABLE_CUDASIM="1", PYTHONPATH=str(NUMBA))
    name = f"Tiled transpose, threads a second: {ours:,.0f} ÷ Numba's simulator's {theirs:,.0f}"
    yield Result(name, ours / theirs, "×", at_least=1000)
    millions = _typical(GENERATED) / 1e6
    yield Result("ElementwiseKernel, elements a second", millions, " million", at_least=5)

    table = python("-c", AGREEMENT)
    (OUTPUT / "kernels.md").write_text(table, "utf-8")
    rows = table.splitlines()[2:]
    agreeing = sum(row.endswith("| equal | equal |") for row in rows)
    name = f"Of {len(rows)} kernels, those with the H100's values and Nsight Compute's counts"
    yield Result(name, agreeing, "", at_least=25)

    seconds = {exercise: _seconds_to_check(exercise) for exercise in points(LAB)}
    slowest = max(seconds, key=lambda exercise: seconds[exercise])
    yield Result(f"Lab 09's slowest check cell ({slowest})", seconds[slowest], " s", at_most=3)


def _typical(program: str, **variables: str) -> float:
    return median(float(python("-c", program, **variables)) for _ in range(5))


def _seconds_to_check(exercise: str) -> float:
    notebook, start = master(LAB), time.perf_counter()
    with unwatched():
        run_exercise(notebook, exercise, hidden=False)
    return time.perf_counter() - start
