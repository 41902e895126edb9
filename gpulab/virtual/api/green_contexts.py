"""cuda.core's device, streams and green contexts, as they behave on a driver for CUDA 13.0."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from gpulab.virtual.api import streams
from gpulab.virtual.api.device import device_synchronize, set_device
from gpulab.virtual.api.errors import absent, refuse
from gpulab.virtual.gpu import current
from gpulab.virtual.scheduler import Queue

REFUSED = "CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION"


class CUDAError(Exception):
    pass


@dataclass
class SMResourceOptions:
    count: int | Sequence[int] | None = None


@dataclass
class ContextOptions:
    resources: Sequence["SMResource"]


@dataclass
class StreamOptions:
    nonblocking: bool = True
    priority: int | None = None


class _Partial:
    def __getattr__(self, name: str) -> Any:
        return absent(f"cuda.core.{type(self).__name__}", name)


class SMResource(_Partial):
    def __init__(self, sms: tuple[int, ...], splittable: bool) -> None:
        self._sms, self._splittable = sms, splittable
        self.sm_count = len(sms)
        major = current().profile.card.compute_capability // 10
        self.coscheduled_alignment = 8 if major >= 9 else 2
        self.min_partition_size = 4 if major == 8 else self.coscheduled_alignment

    def split(
        self, options: SMResourceOptions, *, dry_run: bool = False
    ) -> tuple[list["SMResource"], "SMResource"]:
        if not isinstance(options, SMResourceOptions):
            raise TypeError(f"options must be SMResourceOptions, not {type(options).__name__}")
        counts = options.count if isinstance(options.count, Sequence) else [options.count or 0]
        if len(set(counts)) != 1:
            raise RuntimeError(
                "CUDA 12 SM splitting only supports homogeneous count values; "
                "use CUDA 13.1 or newer for per-group counts"
            )
        if counts[0] < 0:
            raise ValueError(f"count must be non-negative, got {counts[0]}")
        if counts[0] > self.sm_count:
            raise CUDAError(f"{REFUSED}: there are only {self.sm_count} SMs to split")
        if not self._splittable:
            raise CUDAError(
                f"{REFUSED}: the result of a split cannot be split until it is a context"
            )

        step = self.coscheduled_alignment
        size = min(self.sm_count, max(self.min_partition_size, -(-counts[0] // step) * step))
        taken = size * min(len(counts), self.sm_count // size)
        groups = [SMResource(self._sms[at : at + size], False) for at in range(0, taken, size)]
        return groups, SMResource(self._sms[taken:], False)


class DeviceResources:
    def __init__(self, sms: tuple[int, ...] | None) -> None:
        self.sm = SMResource(sms or tuple(range(current().profile.card.sms)), splittable=True)

    @property
    def workqueue(self) -> Any:
        raise RuntimeError(
            "WorkqueueResource requires CUDA driver 13.1 or newer (the virtual GPU models 13.0)"
        )


class Stream(_Partial):
    def __init__(self, queue: Queue) -> None:
        self._queue, self.handle = queue, queue.id
        self.is_nonblocking, self.priority = not queue.blocking, queue.priority
        self.resources = DeviceResources(queue.sms)

    def record(self, event: "Event | None" = None, options: Any = None) -> "Event":
        event = event or Event(options)
        event._event.record(streams.Stream.from_external(self))
        return event

    def wait(self, event_or_stream: Any) -> None:
        is_event = isinstance(event_or_stream, Event)
        event = (
            event_or_stream._event
            if is_event
            else streams.Stream.from_external(event_or_stream).record()
        )
        streams.Stream.from_external(self).wait_event(event)

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self._queue.id

    @property
    def is_closed(self) -> bool:
        return self._queue.closed

    def sync(self) -> None:
        streams.Stream.from_external(self).synchronize()

    def close(self) -> None:
        self._queue.closed = True


def _new_stream(options: StreamOptions | None, sms: tuple[int, ...] | None) -> Stream:
    options = options or StreamOptions()
    return Stream(streams.new_queue(not options.nonblocking, options.priority, sms))


@dataclass
class EventOptions:
    timing_enabled: bool = False
    blocking_sync: bool = False


class Event(_Partial):
    def __init__(self, options: Any = None) -> None:
        options = EventOptions(**options) if isinstance(options, dict) else options
        self._event = streams.Event(disable_timing=not (options and options.timing_enabled))

    @property
    def is_done(self) -> bool:
        return self._event.done

    def sync(self) -> None:
        self._event.synchronize()

    def __sub__(self, earlier: "Event") -> float:
        return streams.get_elapsed_time(earlier._event, self._event)


class Context(_Partial):
    is_green = True

    def __init__(self, sms: tuple[int, ...]) -> None:
        self._sms = sms
        self.resources = DeviceResources(sms)
        self.is_closed = False

    def create_stream(self, options: StreamOptions | None = None) -> Stream:
        if self.is_closed:
            raise RuntimeError("Context has been closed")
        if options is not None and not options.nonblocking:
            raise ValueError("Green context streams must be non-blocking.")
        return _new_stream(options, self._sms)

    def close(self) -> None:
        self.is_closed = True


class Device(_Partial):
    def __init__(self, device_id: int | None = None) -> None:
        self.device_id = device_id or 0
        set_device(self.device_id)

    @property
    def name(self) -> str:
        return f"virtual {current().profile.name}"

    @property
    def compute_capability(self) -> tuple[int, int]:
        return divmod(current().profile.card.compute_capability, 10)

    @property
    def resources(self) -> DeviceResources:
        return DeviceResources(None)

    def set_current(self, ctx: Context | None = None) -> None:
        if ctx is not None:
            refuse("cuda.core.Device.set_current", "(context)")

    def sync(self) -> None:
        device_synchronize()

    @property
    def arch(self) -> str:
        return str(current().profile.card.compute_capability)

    @property
    def default_stream(self) -> Stream:
        return Stream(current().scheduler.default)

    def create_stream(self, obj: Any = None, options: StreamOptions | None = None) -> Stream:
        if obj is None:
            return _new_stream(options, None)
        return Stream(streams.Stream.from_external(obj)._queue)

    def create_event(self, options: Any = None) -> Event:
        return Event(options)

    def create_context(self, options: ContextOptions | None = None) -> Context:
        if options is None or not options.resources:
            raise ValueError("options with device resources must be provided")
        for resource in options.resources:
            if not isinstance(resource, SMResource):
                raise TypeError(f"Unsupported context resource type: {type(resource)}")
            if not resource.sm_count:
                raise CUDAError("CUDA_ERROR_INVALID_RESOURCE_TYPE: that resource has no SMs")
        return Context(tuple(sorted({sm for each in options.resources for sm in each._sms})))
