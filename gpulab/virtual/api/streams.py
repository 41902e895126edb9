"""cupy.cuda.Stream and Event."""

import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from typing import Any, ClassVar, Self

from gpulab.callsites import calling_site
from gpulab.trace import DEFAULT_STREAM
from gpulab.virtual.api.errors import CUDARuntimeError, Partial, advised, not_in_cupy
from gpulab.virtual.capture import Mark
from gpulab.virtual.entry import stays_outside
from gpulab.virtual.gpu import current
from gpulab.virtual.scheduler import Operation, Queue, Wait

LEGACY, PER_THREAD = 1, 2  # CUDA's handles for those streams
RELAXED = 2  # the mode of capture in which memory may be allocated


class _Events(weakref.WeakValueDictionary[int, "Event"]):
    """By handle."""


class Event:
    def __init__(
        self, block: bool = False, disable_timing: bool = False, interprocess: bool = False
    ) -> None:
        if interprocess and not disable_timing:
            raise ValueError("Timing must be disabled for interprocess events")
        current().call(current().calls.create_event)
        self.ptr = id(self)
        self._timed = not disable_timing
        self._recording: Operation | None = None
        self._mark: Mark | None = None  # in place of a recording, during a capture
        self._number = -1  # of its latest recording
        current().state(_Events)[self.ptr] = self

    def record(self, stream: "Stream | None" = None) -> None:
        gpu = current()
        gpu.call(gpu.calls.record_event)
        if capture := gpu.captures.of(queue := queue_of(stream)):
            capture.require_valid()
            self._recording, self._mark = None, Mark(capture, capture.tails[queue])
            return
        self._recording, self._mark = gpu.scheduler.enqueue(queue, "event"), None
        self._number = next(gpu.state(count))
        gpu.note_call("record", stream=queue_of(stream).id, event=self._number)

    @property
    def done(self) -> bool:
        return _query(self._pending)

    def synchronize(self) -> None:
        _wait(self._pending(), event=self._number)

    def _pending(self) -> list[Operation]:
        if self._mark and self._mark.capture in current().captures.active:
            self._mark.capture.fail("cudaErrorCapturedEvent")
        if self._mark:
            raise CUDARuntimeError("cudaErrorInvalidValue")
        return [] if self._recording is None else [self._recording]


class Stream(Partial):
    null: ClassVar["Stream"]
    ptds: ClassVar["Stream"]
    real_name = "cupy.cuda.Stream"

    def __init__(
        self,
        null: bool = False,
        non_blocking: bool = False,
        ptds: bool = False,
        priority: int | None = None,
    ) -> None:
        self._is_per_thread = ptds and not null
        self.device_id = -1 if null or ptds else 0
        self._own_queue: Queue | None = None
        if not null and not ptds:
            self._own_queue = new_queue(not non_blocking, priority)

    @classmethod
    def from_external(cls, obj: Any) -> Self:
        if not hasattr(obj, "__cuda_stream__"):
            raise TypeError(
                f"Object of type {type(obj).__name__} does not implement the CUDA stream protocol "
                "(__cuda_stream__ method)"
            )
        stream = cls(null=True)
        stream._own_queue = queue_with_handle(obj.__cuda_stream__()[1])
        vars(stream)["_foreign_stream_ref"] = obj
        return stream

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.ptr

    @property
    def _queue(self) -> Queue:
        if self._is_per_thread:
            return queue_with_handle(PER_THREAD)
        if self._own_queue is not None and self._own_queue.closed:
            raise RuntimeError(
                "This stream has been closed, perhaps at the end of a `with` block that made it. "
                "On a real GPU, using it now gives an invalid handle or a crash."
            )
        return self._own_queue or current().scheduler.default

    @property
    def ptr(self) -> int:
        if self._is_per_thread:
            return PER_THREAD
        return DEFAULT_STREAM if self._own_queue is None else self._own_queue.id

    @property
    def is_non_blocking(self) -> bool:
        return not self._queue.blocking

    @property
    def priority(self) -> int:
        return self._queue.priority

    @property
    def done(self) -> bool:
        return _query(self._pending)

    def synchronize(self) -> None:
        _wait(self._pending(), stream=self._queue.id)

    def _pending(self) -> list[Operation]:
        if capture := current().captures.of(self._queue):
            capture.fail()
        return current().scheduler.awaited_by(self._queue)

    def record(self, event: Event | None = None) -> Event:
        event = Event() if event is None else _as_event(event)
        event.record(self)
        return event

    def wait_event(self, event: Event) -> None:
        gpu = current()
        gpu.call(gpu.calls.wait_event)
        # The wait binds to the latest recording, now; recording again later changes nothing.
        recording = _as_event(event)._recording
        if event._mark:
            gpu.captures.wait(self._queue, event._mark)
            return
        if capture := gpu.captures.of(self._queue):
            if recording:
                capture.fail("cudaErrorStreamCaptureIsolation")
            return
        self._queue.last_wait = Wait(calling_site(), recording)
        gpu.scheduler.enqueue(self._queue, "wait", after=recording)
        gpu.note_call("stream wait", stream=self._queue.id, event=event._number)

    def begin_capture(self, mode: int | None = None) -> None:
        gpu = current()
        if self._queue is gpu.scheduler.default:
            raise RuntimeError("cannot capture on the default (legacy) stream")
        gpu.call(gpu.calls.record_event)
        gpu.captures.begin(self._queue, is_relaxed=mode in (None, RELAXED))

    def end_capture(self) -> Any:
        from gpulab.virtual.api.graphs import Graph

        gpu = current()
        capture, start_ns = gpu.captures.end(self._queue), gpu.scheduler.now_ns
        gpu.call(gpu.calls.launch * len(capture.nodes))  # an estimate of instantiating it
        gpu.note_call("load", start_ns)
        return Graph._of(capture)

    def is_capturing(self) -> bool:
        if capture := current().captures.of(self._queue):
            capture.require_valid()
        return capture is not None

    def use(self) -> Self:
        current().thread_state(_Selection).stream = self
        return self

    def __enter__(self) -> Self:
        current().thread_state(_Selection).entered.append(self)
        return self.use()

    @stays_outside
    def __exit__(self, *exception: object) -> None:
        selection = current().thread_state(_Selection)
        while len(selection.entered) > 1 and selection.entered.pop() is not self:
            pass  # an interrupt has kept an inner block from ending
        selection.stream = selection.entered[-1]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Stream) and self._queue is other._queue

    def __hash__(self) -> int:
        return self.ptr

    def __repr__(self) -> str:
        return f"<Stream {self.ptr} (device {self.device_id})>"


Stream.null, Stream.ptds = Stream(null=True), Stream(ptds=True)


class ExternalStream(Stream):
    def __init__(self, ptr: int, device_id: int = -1) -> None:
        super().__init__(null=True)
        self._own_queue, self.device_id = queue_with_handle(int(ptr)), device_id


def queue_with_handle(handle: int) -> Queue:
    gpu = current()
    if handle == PER_THREAD:
        return gpu.thread_state(_per_thread_queue)
    queue = gpu.scheduler.queues.get(DEFAULT_STREAM if handle == LEGACY else handle)
    if queue is None or queue.closed:
        raise CUDARuntimeError("cudaErrorInvalidResourceHandle")
    return queue


def _per_thread_queue() -> Queue:
    return current().scheduler.new_queue(True, 0, None)


def event_with_handle(handle: int) -> Event:
    if event := current().state(_Events).get(handle):
        return event
    raise CUDARuntimeError("cudaErrorInvalidResourceHandle")


def forbid_in_capture(library: str) -> None:
    if current().captures.of(queue_of()):
        raise not_in_cupy(f"calling {library} API during stream capture is currently unsupported")


@dataclass
class _Selection:
    stream: Stream = Stream.null
    entered: list[Stream] = field(default_factory=lambda: [Stream.null])


def new_queue(blocking: bool, priority: int | None, sms: tuple[int, ...] | None = None) -> Queue:
    gpu = current()
    gpu.call(gpu.calls.create_stream)
    highest = 1 - gpu.profile.card.priority_levels
    return gpu.scheduler.new_queue(blocking, min(0, max(highest, priority or 0)), sms)


def leave_all_streams() -> None:
    vars(current().thread_state(_Selection)).update(vars(_Selection()))


def get_current_stream(device_id: int = -1) -> Stream:
    return current().thread_state(_Selection).stream


def queue_of(stream: Any = None) -> Queue:
    if stream is not None and not isinstance(stream, Stream):
        raise TypeError(f"stream must be a cupy.cuda.Stream, not {type(stream).__name__}")
    return (get_current_stream() if stream is None else stream)._queue


def get_elapsed_time(start_event: Event, end_event: Event) -> float:
    start, end = _as_event(start_event)._recording, _as_event(end_event)._recording
    if start is None or end is None or not (start_event._timed and end_event._timed):
        error = CUDARuntimeError("cudaErrorInvalidResourceHandle")
        raise advised(error, "Both events must have been recorded, with timing on.")
    if not _poll([start, end]):
        raise CUDARuntimeError("cudaErrorNotReady")
    return (end.end_ns - start.end_ns) / 1e6


def _as_event(event: Any) -> Event:
    if not isinstance(event, Event):
        raise TypeError(f"expected a cupy.cuda.Event, not {type(event).__name__}")
    return event


def _wait(operations: list[Operation], **awaited: int) -> None:
    gpu = current()
    gpu.wait_for(operations, "wait", **awaited)
    gpu.call(gpu.calls.synchronize)


@dataclass
class _Polling:
    began_ns: int = 0
    last_ns: int = -1


def poll_cost() -> None:
    """Asking costs time, so that a polling loop ends.

    A loop that does nothing else takes longer steps as it goes on: each is a thousandth of the
    time polled so far, which bounds both the error and the number of turns.
    """
    gpu = current()
    polling = gpu.thread_state(_Polling)
    if gpu.scheduler.now_ns != polling.last_ns:
        polling.began_ns = gpu.scheduler.now_ns
    polled_us = (gpu.scheduler.now_ns - polling.began_ns) / 1000
    gpu.call(max(gpu.calls.wait_event, polled_us / 1000))
    polling.last_ns = gpu.scheduler.now_ns


def _query(pending: Callable[[], list[Operation]]) -> bool:
    """CuPy's `done` takes any error for "not yet"."""
    try:
        return _poll(pending())
    except CUDARuntimeError:
        return False


def _poll(operations: list[Operation]) -> bool:
    poll_cost()
    if not all(operation.has_ended for operation in operations):
        return False
    current().learn_of(operations)
    return True
