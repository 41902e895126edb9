"""Plain CuPy programs for comparing the model with a real GPU. Calibration uses none of them.

Each prepares its data and returns the work to time. As a script, this times them all on the
device that GPULAB_DEVICE names, and prints the milliseconds as JSON.
"""

import json
import os
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any

import numpy as np

import gpulab
from gpulab import session
from gpulab.units import KiB, MiB
from gpulab.workloads import busy, enhance, host_work

if __name__ == "__main__":
    session.start(os.environ.get("GPULAB_DEVICE", ""))

import cupy as cp
import cupyx

Work = Callable[[], object]


def floats(nbytes: int, pinned: bool = True) -> tuple[Any, Any]:
    """A host array and a device array of this size."""
    host = (cupyx.empty_pinned if pinned else np.empty)(nbytes // 4, np.float32)
    host[:] = 0.5
    return host, cp.ones(nbytes // 4, cp.float32)


def streams(count: int, non_blocking: bool = True) -> list[Any]:
    return [cp.cuda.Stream(non_blocking=non_blocking) for _ in range(count)]


def uploads(nbytes: int, times: int, pinned: bool = True) -> Work:
    host, device = floats(nbytes, pinned)
    return lambda: [device.set(host) for _ in range(times)]


def downloads(nbytes: int, times: int, pinned: bool = True) -> Work:
    host, device = floats(nbytes, pinned)
    return lambda: [device.get(out=host) for _ in range(times)]


def asarrays(nbytes: int, times: int) -> Work:
    host, _ = floats(nbytes, pinned=False)
    return lambda: [cp.asarray(host) for _ in range(times)]


def fresh_download() -> Work:
    return partial(cp.asnumpy, floats(100 * MiB, pinned=False)[1])


def many_launches() -> Work:
    start = cp.ones(1000, cp.float32)

    def work() -> None:
        x = start
        for _ in range(300):
            x = cp.sqrt(x * 1.5 + start)

    return work


def small_ufuncs(as_graph: bool) -> Work:
    x, (stream,) = cp.ones(1000, cp.float32), streams(1)

    def work() -> None:
        for _ in range(200):
            cp.sqrt(x, out=x)

    work()
    cp.cuda.Device().synchronize()
    with stream:
        stream.begin_capture()
        work()
        graph = stream.end_capture()
    return (lambda: (graph.launch(), x)) if as_graph else work  # which keeps x allocated


def generated(kind: str, size: int, times: int) -> Work:
    x, y = cp.ones(size, cp.float32), cp.ones(size, cp.float32)
    kernel = {
        "elementwise": cp.ElementwiseKernel("T x, T y", "T z", "z = (x - y) * (x + y)"),
        "reduction": cp.ReductionKernel("T x, T y", "T z", "x * y", "a + b", "z = a", "0"),
        "fuse": cp.fuse(kernel_name="fused")(lambda x, y: (x - y) * (x + y)),
    }[kind]
    return lambda: [kernel(x, y).shape for _ in range(times)]


def scalar_read_backs() -> Work:
    x = cp.ones(100_000, cp.float32)
    return lambda: [float(x.max()) for _ in range(200)]


def elementwise_chain() -> Work:
    x = cp.ones(40_000_000, cp.float32)
    return lambda: cp.tanh(x * x + 1) - x


def large_sums() -> Work:
    x = cp.ones(50_000_000, cp.float32)
    return lambda: [x.sum() for _ in range(10)]


def matmuls(n: int, times: int) -> Work:
    x, out = cp.ones((n, n), cp.float32), cp.empty((n, n), cp.float32)
    return lambda: [cp.matmul(x, x, out=out) for _ in range(times)]


def round_trips() -> Work:
    host, device = floats(24 * MiB)

    def work() -> None:
        for _ in range(5):
            device.set(host)
            cp.sqrt(device, out=device)
            device.get(out=host)

    return work


def pipeline(chunks: int, kernel_ms: float) -> Work:
    (source, device), (target, _) = floats(96 * MiB), floats(96 * MiB)
    up, compute, down = streams(3)
    pieces = [np.split(source, chunks), cp.split(device, chunks), np.split(target, chunks)]

    def work() -> None:
        for host_in, on_gpu, host_out in zip(*pieces, strict=True):
            on_gpu.set(host_in, up)
            compute.wait_event(up.record())
            with compute:
                enhance(on_gpu, out=on_gpu, ms=kernel_ms / chunks)
            down.wait_event(compute.record())
            on_gpu.get(down, out=host_out, blocking=False)

    return work


def two_uploads() -> Work:
    pairs = [(*floats(80 * MiB), stream) for stream in streams(2)]
    return lambda: [device.set(host, stream) for host, device, stream in pairs]


def unequal_directions() -> Work:
    (source, one), (target, other), (up, down) = floats(160 * MiB), floats(48 * MiB), streams(2)
    return lambda: (one.set(source, up), other.get(down, out=target, blocking=False))


def kernels_on_streams(share: float) -> Work:
    queues = streams(3)

    def work() -> None:
        for stream in queues:
            with stream:
                busy(2, share)

    return work


def default_stream_between(non_blocking: bool) -> Work:
    (host, device), small = floats(64 * MiB), cp.ones(8, cp.float32)
    copier, worker = streams(2, non_blocking)

    def work() -> None:
        device.set(host, copier)
        cp.sqrt(small, out=small)
        with worker:
            busy(1.5)

    return work


def host_behind_gpu() -> Work:
    def work() -> None:
        for _ in range(6):
            busy(1)
            host_work(0.7)

    return work


PROGRAMS: dict[str, Callable[[], Work]] = {
    "500 pinned uploads of 2 KiB": partial(uploads, 2 * KiB, 500),
    "100 pinned uploads of 600 KiB": partial(uploads, 600 * KiB, 100),
    "pinned upload of 150 MiB": partial(uploads, 150 * MiB, 1),
    "300 pinned downloads of 10 KiB": partial(downloads, 10 * KiB, 300),
    "5 pinned downloads of 12 MiB": partial(downloads, 12 * MiB, 5),
    "50 pageable uploads of 400 KiB": partial(uploads, 400 * KiB, 50, pinned=False),
    "pageable upload of 100 MiB": partial(uploads, 100 * MiB, 1, pinned=False),
    "pageable download of 48 MiB": partial(downloads, 48 * MiB, 1, pinned=False),
    "get() of 100 MiB into a new array": fresh_download,
    "400 asarray calls of 3 KiB": partial(asarrays, 3 * KiB, 400),
    "asarray of 100 MiB": partial(asarrays, 100 * MiB, 1),
    "900 small launches": many_launches,
    "200 small ufuncs": partial(small_ufuncs, as_graph=False),
    "the same, as a graph": partial(small_ufuncs, as_graph=True),
    "100 small ElementwiseKernels": partial(generated, "elementwise", 1000, 100),
    "100 small ReductionKernels": partial(generated, "reduction", 1000, 100),
    "100 small fused kernels": partial(generated, "fuse", 1000, 100),
    "2 ElementwiseKernels on 120 MB": partial(generated, "elementwise", 30_000_000, 2),
    "ReductionKernel on 4 MB": partial(generated, "reduction", 1_000_000, 1),
    "3 fused kernels on 160 MB": partial(generated, "fuse", 40_000_000, 3),
    "200 scalar read-backs": scalar_read_backs,
    "4 ufuncs on 160 MB": elementwise_chain,
    "10 sums of 200 MB": large_sums,
    "matmul, n = 3000": partial(matmuls, 3000, 1),
    "3 matmuls, n = 2200": partial(matmuls, 2200, 3),
    "10 matmuls, n = 1536": partial(matmuls, 1536, 10),
    "5 round trips of 24 MiB": round_trips,
    "pipeline, 3 chunks, balanced": partial(pipeline, 3, 2.2),
    "pipeline, 24 chunks, balanced": partial(pipeline, 24, 2.2),
    "pipeline, 12 chunks, long kernel": partial(pipeline, 12, 8.0),
    "two uploads on two streams": two_uploads,
    "160 MiB up beside 48 MiB down": unequal_directions,
    "3 full kernels on 3 streams": partial(kernels_on_streams, 1.0),
    "3 quarter kernels on 3 streams": partial(kernels_on_streams, 0.25),
    "default stream between blocking streams": partial(default_stream_between, False),
    "default stream between non-blocking streams": partial(default_stream_between, True),
    "host work behind kernels": host_behind_gpu,
}


def milliseconds(work: Work, repeats: int) -> float:
    times = []
    for _ in range(repeats + 1):
        cp.cuda.Device().synchronize()
        start = gpulab.clock()
        work()
        cp.cuda.Device().synchronize()
        times.append((gpulab.clock() - start) * 1000)
    return median(times[1:])


if __name__ == "__main__":
    repeats = 15 if session.backend().device.measured else 1
    print(json.dumps({name: milliseconds(make(), repeats) for name, make in PROGRAMS.items()}))
