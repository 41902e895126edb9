"""cupyx.profiler and NVTX ranges, on virtual time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import wraps
from math import inf
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gpulab.virtual.api.device import device_synchronize
from gpulab.virtual.api.streams import Event, get_elapsed_time
from gpulab.virtual.entry import entry, stays_outside
from gpulab.virtual.gpu import current


@dataclass(repr=False)
class BenchmarkResult:
    name: str
    cpu_times: NDArray[np.float64]
    gpu_times: NDArray[np.float64]

    def to_str(self, show_gpu: bool = False) -> str:
        parts = [f"CPU: {self.cpu_times.mean() * 1e6:.3f} us"]
        if show_gpu:
            parts.append(f"GPU-0: {self.gpu_times.mean() * 1e6:.3f} us")
        return f"{self.name}: {'    '.join(parts)} (modelled)"

    def __repr__(self) -> str:
        return self.to_str(show_gpu=True)


@stays_outside
def benchmark(
    func: Callable[..., Any],
    args: tuple[Any, ...] = (),
    kwargs: dict[str, Any] | None = None,
    n_repeat: int = 10000,
    *,
    name: str | None = None,
    n_warmup: int = 10,
    max_duration: float = inf,
    devices: tuple[int, ...] | None = None,
) -> BenchmarkResult:
    """Like CuPy's, this puts its events on the current stream and so misses unjoined streams."""
    name = func.__name__ if name is None else name
    if not isinstance(args, tuple):
        raise ValueError("`args` should be of tuple type.")
    now_ns = entry(lambda: current().scheduler.now_ns)
    start, stop = Event(), Event()
    for _ in range(n_warmup):
        func(*args, **kwargs or {})
    start.record()
    start.synchronize()

    host_seconds: list[float] = []
    device_seconds: list[float] = []
    deadline_ns = now_ns() + max_duration * 1e9
    while len(host_seconds) < n_repeat and now_ns() <= deadline_ns:
        start.record()
        called_ns = now_ns()
        func(*args, **kwargs or {})
        host_seconds.append((now_ns() - called_ns) / 1e9)
        stop.record()
        stop.synchronize()
        device_seconds.append(entry(get_elapsed_time)(start, stop) / 1e3)
    return BenchmarkResult(name, np.array(host_seconds), np.array([device_seconds]))


class _OpenRanges(list[tuple[str, int]]):
    """The name and start of each NVTX range that has not ended."""


def range_push(message: str, id_color: int = -1) -> None:
    gpu = current()
    gpu.thread_state(_OpenRanges).append((message, gpu.scheduler.now_ns))


def range_pop() -> None:
    gpu = current()
    if gpu.thread_state(_OpenRanges):
        gpu.host_span("range", *gpu.thread_state(_OpenRanges).pop())


class time_range:  # noqa: N801
    def __init__(
        self,
        message: str | None = None,
        color_id: int | None = None,
        argb_color: int | None = None,
        sync: bool = False,
    ) -> None:
        self.message = message
        self.sync = sync

    def __enter__(self) -> Self:
        if self.message is None:
            raise ValueError("when used as a context manager, the message argument cannot be None")
        if self.sync:
            device_synchronize()
        range_push(self.message)
        return self

    def __exit__(self, *exception: object) -> None:
        if self.sync:
            device_synchronize()
        range_pop()

    def _recreate_cm(self, message: str) -> Self:
        # CuPy's name: a function decorated under real CuPy calls this once it has been pickled.
        self.message = self.message or message
        return self

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def in_range(*args: Any, **kwargs: Any) -> Any:
            with self._recreate_cm(function.__name__):
                return function(*args, **kwargs)

        return in_range


@contextmanager
def profile() -> Iterator[None]:
    """Marks a stretch for an outside profiler. With none attached, CuPy's does nothing either."""
    yield
