"""On a real GPU: the lessons' own figures against their references, and the cost of recording."""

import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from statistics import median

import cupy as cp

import gpulab
from gpulab import service
from tools.bench import programs
from tools.bench.results import Result
from tools.lessons import figures_from

# Runs in lesson 02's kernel, on its buffers, taking turns with the lesson's own timer.
BARE_COPIES = """
def bare_ms(target, source, direction):
    start, stop, times = cp.cuda.Event(), cp.cuda.Event(), []
    for _ in range(15):
        start.record()
        cp.cuda.runtime.memcpyAsync(target, source, size, direction, 0)
        stop.record()
        stop.synchronize()
        times.append(cp.cuda.get_elapsed_time(start, stop))
    return np.median(times)
there, here = on_device.data.ptr, on_host.ctypes.data
up = [bare_ms(there, here, 1) / median_ms(lambda: on_device.set(on_host)) for _ in range(3)]
down = [bare_ms(here, there, 2) / median_ms(lambda: on_device.get(out=on_host)) for _ in range(3)]
figures = [size // MiB, np.median(up), np.median(down)]
"""
RESIDENT = "figures = [resident_gain, expected_gain]"
PIPELINES = """
figures = [
    [chunks_ms[best], bounds_ms[best], chunks_ms[1], bounds_ms[1]],
    [streams_ms[3], tighter_ms, chunks_ms[1], bounds_ms[1]],
    [add_ms[4], add_bounds_ms[4], add_ms[1], add_bounds_ms[1]],
]
"""


def measure() -> Iterator[Result]:
    mib, *ratios = figures_from("02-bandwidth", BARE_COPIES)
    for way, ratio in zip(("upload", "download"), ratios, strict=True):
        yield Result(f"Lesson 02's {mib} MiB {way} ÷ bare cudaMemcpyAsync", ratio, "", 0.97)

    gain, predicted = figures_from("03-intensity", RESIDENT)
    yield Result(f"Resident against round trips (predicted {predicted:.2f}×)", gain, "×", 5)

    limits = {
        "Balanced pipeline, over its bound": 3,
        "The same on three streams, over the tighter bound": 3,
        "Vector add in 4 chunks, over its bound": 10,
    }
    for name, figures in zip(limits, figures_from("05-streams", PIPELINES), strict=True):
        ms, bound_ms, whole_ms, whole_bound_ms = figures
        label = f"{name} (gain {whole_ms / ms:.2f}×, predicted {whole_bound_ms / bound_ms:.2f}×)"
        yield Result(label, (ms / bound_ms - 1) * 100, "%", at_most=limits[name])

    pipeline = programs.pipeline(24, 2.2)
    runs: dict[str, Callable[[], object]] = {
        "a service request": _request,
        "three 24-chunk pipelines": lambda: [pipeline() for _ in range(3)],
        "900 small launches": programs.many_launches(),
    }
    for name, work in runs.items():
        plain_ms, recorded_ms = _with_and_without_recording(work)
        label = f"Recording {name} ({plain_ms:.0f} ms) adds"
        yield Result(label, (recorded_ms / plain_ms - 1) * 100, "%", at_most=5)


def _request() -> None:
    service.shrink(service.enhance(cp.asarray(service.to_float(service.decode(0)))).get())


def _with_and_without_recording(work: Callable[[], object]) -> tuple[float, float]:
    """Medians of 41 runs each, taken in turn so that drift affects both alike."""
    times: dict[bool, list[float]] = {False: [], True: []}
    for recording in [False, True] * 41:
        with gpulab.record() if recording else nullcontext():
            start = time.perf_counter()
            work()
            cp.cuda.Device().synchronize()
            times[recording].append((time.perf_counter() - start) * 1000)
    return median(times[False]), median(times[True])
