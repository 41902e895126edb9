"""cupy.cuda.runtime's calls on streams, events and memory, which name each by a number."""

from typing import Any

from gpulab.virtual.api.device_memory import Memory
from gpulab.virtual.api.errors import CUDA_ERRORS, CUDARuntimeError
from gpulab.virtual.api.pinned_memory import PinnedMemory
from gpulab.virtual.api.streams import (
    Event,
    ExternalStream,
    Stream,
    event_with_handle,
    get_elapsed_time,
)
from gpulab.virtual.gpu import current

NON_BLOCKING, DISABLE_TIMING = 1, 2
VERSION = 13_000
NOT_READY, _ = CUDA_ERRORS["cudaErrorNotReady"]


class _Held(dict[int, Any]):
    """What the program has made by hand, until it destroys it."""


def _hold(made: Any) -> int:
    current().state(_Held)[made.ptr] = made
    return int(made.ptr)


def release(handle: int) -> None:
    if handle and current().state(_Held).pop(handle, None) is None:
        raise CUDARuntimeError("cudaErrorInvalidValue")
    current().call()


def version() -> int:
    return VERSION


def nothing(*args: Any) -> None:
    """For what only an outside profiler would notice."""


def malloc(size: int) -> int:
    return _hold(Memory(size))


def host_alloc(size: int, flags: int) -> int:
    return _hold(PinnedMemory(size, flags))


def stream_create(flags: int = 0, priority: int = 0) -> int:
    return Stream(non_blocking=flags == NON_BLOCKING, priority=priority).ptr


def stream_destroy(stream: int) -> None:
    ExternalStream(stream)._queue.closed = True


def stream_synchronize(stream: int) -> None:
    ExternalStream(stream).synchronize()


def stream_query(stream: int) -> int:
    return 0 if ExternalStream(stream).done else NOT_READY


def stream_wait_event(stream: int, event: int, flags: int = 0) -> None:
    ExternalStream(stream).wait_event(event_with_handle(event))


def stream_get_flags(stream: int) -> int:
    return int(ExternalStream(stream).is_non_blocking)


def stream_get_priority(stream: int) -> int:
    return ExternalStream(stream).priority


def stream_is_capturing(stream: int) -> bool:
    return ExternalStream(stream).is_capturing()


def event_create(flags: int = 0) -> int:
    return _hold(Event(disable_timing=bool(flags & DISABLE_TIMING)))


def event_record(event: int, stream: int) -> None:
    event_with_handle(event).record(ExternalStream(stream))


def event_synchronize(event: int) -> None:
    event_with_handle(event).synchronize()


def event_query(event: int) -> int:
    return 0 if event_with_handle(event).done else NOT_READY


def event_elapsed_time(start: int, end: int) -> float:
    return get_elapsed_time(event_with_handle(start), event_with_handle(end))
