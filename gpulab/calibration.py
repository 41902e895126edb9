"""Measures the real GPU and its host into a profile for the virtual GPU."""

import time
from collections.abc import Callable, Sequence
from dataclasses import fields
from datetime import date
from statistics import median
from typing import Any

import cupy as cp
import cupyx
import numpy as np

from gpulab import workloads
from gpulab.backend import Device
from gpulab.profile import Calls, Compute, Curve, Host, Link, Profile
from gpulab.units import KiB, MiB

LARGEST_COPY = 256 * MiB
# Close together where the host's caches and its allocator change their behaviour.
CURVE_SIZES = [4 * KiB, 64 * KiB, 256 * KiB] + [
    n * MiB for n in (1, 2, 4, 8, 16, 31, 32, 64, 128, 256)
]
DRIVER_BLOCK = 2 * MiB
PASSES = 3
BURST = 200
FLOOR = 0.01  # for a difference of two timings that noise has made negative

Work = Callable[[], object]


def calibrate(device: Device, progress: Callable[[str], object]) -> Profile:
    """Other users of a host can slow it for seconds at a time, so measure it all several times."""
    largest, passes = device.fit(LARGEST_COPY, buffers=4), []
    for number in range(1, PASSES + 1):
        progress(f"pass {number} of {PASSES}")
        calls = _calls()
        compute = _compute(calls, largest)
        passes.append((_link(calls, compute, largest), compute, _host(largest), calls))
    name = device.name.removeprefix("NVIDIA ")
    source = f"gpulab calibrate on {device.name}, CuPy {cp.__version__}, {date.today()}"
    return Profile(name, source, device.card, *map(_median_of, zip(*passes, strict=True)))


def _median_of(readings: Sequence[Any]) -> Any:
    """A dataclass like these, with the median of each number."""
    medians = {
        field.name: np.median([getattr(each, field.name) for each in readings], axis=0).tolist()
        for field in fields(readings[0])
    }
    return type(readings[0])(**medians)


def _seconds(work: Work) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _round_trip_us(work: Work, repeats: int = 7) -> float:
    """From the call until the host knows that the GPU has finished."""
    synchronize = cp.cuda.Device().synchronize
    times = [_seconds(lambda: (work(), synchronize())) for _ in range(repeats + 1)]
    return median(times[1:]) * 1e6


def _call_us(work: Work) -> float:
    """What one call costs the host, when the GPU keeps up."""
    times = []
    for _ in range(9):
        cp.cuda.Device().synchronize()
        start = time.perf_counter()
        for _ in range(BURST):
            work()
        times.append(time.perf_counter() - start)
    return median(times) / BURST * 1e6


def _tidy(value: float) -> float:
    return float(f"{max(value, FLOOR):.4g}")


def _tidied(values: dict[str, float]) -> dict[str, Any]:
    return {name: _tidy(value) for name, value in values.items()}


def _calls() -> Calls:
    array, matrix = cp.ones(16, cp.float32), cp.ones((4, 4), cp.float32)
    longer = cp.ones(2**16, cp.float32)  # long enough that a sum takes its usual two kernels
    pinned = cupyx.zeros_pinned(16, np.float32)
    stream, event = cp.cuda.Stream(non_blocking=True), cp.cuda.Event()
    allocate = _call_us(lambda: cp.empty(16, cp.float32))
    elementwise = _call_us(lambda: cp.add(array, array, out=array))
    copy = _call_us(lambda: array.set(pinned))
    measured = {
        "launch": _call_us(lambda: workloads.busy(0)),
        "elementwise": elementwise,
        "scalar_operand": _call_us(lambda: cp.add(array, 1, out=array)) - elementwise,
        "reduction": _call_us(longer.sum) - allocate,
        "matmul": _call_us(lambda: matrix @ matrix) - allocate,
        "copy": copy,
        "asarray": _call_us(lambda: cp.asarray(pinned)) - copy - allocate,
        "allocate": allocate,
        "view": _call_us(lambda: array[1:3]),
        "create_stream": _call_us(cp.cuda.Stream),
        "create_event": _call_us(cp.cuda.Event),
        "record_event": _call_us(event.record),
        "wait_event": _call_us(lambda: stream.wait_event(event)),
        "synchronize": _call_us(cp.cuda.Device().synchronize),
    }
    return Calls(**_tidied(measured))


def _compute(calls: Calls, nbytes: int) -> Compute:
    one = cp.ones(1, cp.float32)
    idle_us = _round_trip_us(lambda: cp.add(one, one, out=one), repeats=101)
    start, stop = cp.cuda.Event(), cp.cuda.Event()
    workloads.busy(10)  # so that the kernels below are all queued before the first can start
    start.record()
    for _ in range(BURST):
        cp.add(one, one, out=one)
    stop.record()
    stop.synchronize()
    floor_us = cp.cuda.get_elapsed_time(start, stop) * 1000 / BURST

    def busy_ns(work: Work) -> float:
        return max(FLOOR, _round_trip_us(work, repeats=7) - idle_us) * 1000

    def tflops(dtype: Any) -> float:
        n = 4096 if nbytes >= 128 * MiB else 1024
        matrix = cp.random.random((n, n), dtype=dtype)
        return 2 * n**3 / busy_ns(lambda: matrix @ matrix) / 1000

    source = cp.random.random(nbytes // 4, dtype=cp.float32)
    target, part = cp.empty_like(source), source[: source.size // 16]
    small_in, small_out = source.view(cp.uint8)[: source.size], target.view(cp.uint8)[: source.size]
    measured = {
        "memory_gbps": 2 * nbytes / busy_ns(lambda: cp.copyto(target, source)),
        "float32_tflops": tflops(cp.float32),
        "float64_tflops": tflops(cp.float64),
        "element_ps": busy_ns(lambda: cp.add(small_in, small_in, small_out)) * 1000 / source.size,
        "one_block_element_ps": busy_ns(source.var) * 1000 / source.size,
        "sort_element_ps": busy_ns(lambda: cp.sort(part)) * 1000 / part.size,
        "kernel_floor_us": floor_us,
        "launch_delay_us": idle_us - calls.elementwise - calls.synchronize - floor_us,
    }
    return Compute(**_tidied(measured))


def _curve(largest: int, microseconds: Callable[[int], float]) -> Curve:
    return [[size, _tidy(microseconds(size))] for size in CURVE_SIZES if size <= largest]


def _link(calls: Calls, compute: Compute, nbytes: int) -> Link:
    device, other = cp.zeros(nbytes, cp.uint8), cp.zeros(nbytes, cp.uint8)
    pinned, landing = cupyx.zeros_pinned(nbytes, np.uint8), cupyx.zeros_pinned(nbytes, np.uint8)
    pageable = np.ones(nbytes, np.uint8)
    up, down = cp.cuda.Stream(non_blocking=True), cp.cuda.Stream(non_blocking=True)

    def both_ways() -> None:
        device.set(pinned, up)
        other.get(down, out=landing, blocking=False)

    def curve(copy: Callable[[Any, Any], object]) -> Curve:
        def microseconds(size: int) -> float:
            pair = device[:size], pageable[:size]
            return _round_trip_us(lambda: copy(*pair), repeats=3 if size > 32 * MiB else 7)

        return _curve(nbytes, microseconds)

    few, pinned_few = device[:64], pinned[:64]
    fixed_us = calls.copy + compute.launch_delay_us + calls.synchronize
    return Link(
        upload_gbps=_tidy(nbytes / _round_trip_us(lambda: device.set(pinned)) / 1000),
        download_gbps=_tidy(nbytes / _round_trip_us(lambda: device.get(out=landing)) / 1000),
        both_ways_gbps=_tidy(2 * nbytes / _round_trip_us(both_ways) / 1000),
        copy_floor_us=_tidy(_round_trip_us(lambda: few.set(pinned_few), repeats=101) - fixed_us),
        pageable_upload=curve(lambda device, host: device.set(host)),
        pageable_download=curve(lambda device, host: device.get(out=host)),
        fresh_download=curve(lambda device, host: device.get()),
    )


def _host(largest: int) -> Host:
    cp.get_default_pinned_memory_pool().free_all_blocks()
    # As in `cp.asarray`. Pinned pages are small, which makes a copy into them slower.
    source, target = np.ones(largest, np.uint8), cupyx.zeros_pinned(largest, np.uint8)
    runtime = cp.cuda.runtime

    def there_and_back(make: Callable[[int], Any], undo: Callable[[Any], object]) -> list[Curve]:
        making: Curve = []
        undoing: Curve = []
        for size in (size for size in CURVE_SIZES if size <= largest):
            # The driver carves small blocks out of larger ones, so time a whole one's worth.
            count = 1 if make is register_source else max(1, DRIVER_BLOCK // size)
            samples = []
            for _ in range(3 if size <= 32 * MiB else 1):
                start = time.perf_counter()
                made = [make(size) for _ in range(count)]
                middle = time.perf_counter()
                for each in made:
                    undo(each)
                samples.append((middle - start, time.perf_counter() - middle))
            make_us, undo_us = np.median(samples, axis=0) * 1e6 / count
            making.append([size, _tidy(make_us)])
            undoing.append([size, _tidy(undo_us)])
        return [making, undoing]

    def register_source(size: int) -> int:
        runtime.hostRegister(source.ctypes.data, size, 0)
        return int(source.ctypes.data)

    pin, unpin = there_and_back(lambda size: runtime.hostAlloc(size, 0), runtime.freeHost)
    register, unregister = there_and_back(register_source, runtime.hostUnregister)
    device_malloc, _ = there_and_back(runtime.malloc, runtime.free)
    copy = _curve(largest, lambda n: _round_trip_us(lambda: np.copyto(target[:n], source[:n]), 3))
    return Host(copy, pin, unpin, register, unregister, device_malloc)
