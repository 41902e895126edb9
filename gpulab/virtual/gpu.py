"""The virtual GPU itself: the host's threads, two copy engines, the SMs, and what watches them."""

import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar, cast

import numpy as np
import simpy
from numpy.typing import NDArray

from gpulab.callsites import calling_site
from gpulab.profile import Profile
from gpulab.trace import COPY_KINDS, Call, Hazard, Kind, Role, Span
from gpulab.trace.host_buffers import Glimpse, glimpse
from gpulab.virtual import hazard_reports
from gpulab.virtual.capture import Captures
from gpulab.virtual.commands import Copy, Footprint, Launch
from gpulab.virtual.guards import Guards, as_bytes
from gpulab.virtual.hazards import THE_HOST, Conflict, DeviceUse, HazardDetector, HostUse
from gpulab.virtual.pinned_ranges import PinnedRanges, address_of
from gpulab.virtual.recording import Recording
from gpulab.virtual.regions import Region
from gpulab.virtual.scheduler import Operation, Queue, Scheduler, Steps
from gpulab.virtual.sharing import SharedBandwidth
from gpulab.virtual.sms import KernelCost, Multiprocessors
from gpulab.virtual.threads import Threads

# The steps after which a user's kernel is taken never to end: about 15 s, in a tight loop.
KERNEL_BUDGET = 10_000_000

State = TypeVar("State")


class HazardWarning(UserWarning):
    """A hazard found while nothing was being recorded."""


@dataclass
class Gauge:
    nbytes: int = 0
    peak: int = 0

    def add(self, nbytes: int) -> None:
        self.nbytes += nbytes
        self.peak = max(self.peak, self.nbytes)

    def restart(self) -> None:
        self.peak = self.nbytes


class VirtualGPU:
    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self.calls = profile.calls
        self.scheduler = Scheduler(round(profile.compute.launch_delay_us * 1000))
        self.threads = Threads(self.scheduler, self.note)
        self.pinned_ranges = PinnedRanges()
        self.recording: Recording | None = None
        self.device_reserved = Gauge()
        self.pinned_held = Gauge()
        self.kernel_budget = KERNEL_BUDGET
        # Each is told of every command that is issued, with the regions that it wrote.
        self.listeners: list[Callable[[Launch | Copy, list[Region]], None]] = []
        self.on_arrival: Callable[[list[DeviceUse]], None] | None = None  # of downloads
        self._deferred: deque[Callable[[], None]] = deque()
        self._per_gpu: dict[Callable[[], Any], Any] = {}
        self._per_thread = threading.local()
        self._start_idle()

    def _start_idle(self) -> None:
        self.captures = Captures(self.scheduler.default)
        self.fusing: list[Launch | Copy] | None = None
        self._graph_call: Call | None = None
        self.detector = HazardDetector(self._report)
        self.guards = Guards(self._report, lambda: self.scheduler.now_ns)
        env, profile, link = self.scheduler.env, self.profile, self.profile.link
        one_way = max(link.upload_gbps, link.download_gbps)
        self._link = SharedBandwidth(env, max(link.both_ways_gbps, one_way))
        self._engines = {kind: simpy.Resource(env) for kind in COPY_KINDS}
        if profile.card.copy_engines == 1:
            self._engines["download"] = self._engines["upload"]
        self._sms = Multiprocessors(env, profile)

    def recover(self) -> None:
        """After an interrupt at any moment. Values are computed at issue, so none is lost."""
        self.scheduler.start_afresh()
        self.threads.let_go()
        self.guards.deliver_all()
        self._start_idle()

    def state(self, make: Callable[[], State]) -> State:
        """State that the CuPy layer keeps for this GPU, made on first use."""
        if make not in self._per_gpu:
            self._per_gpu[make] = make()
        return cast(State, self._per_gpu[make])

    def thread_state(self, make: Callable[[], State]) -> State:
        """The same, for this thread."""
        states = vars(self._per_thread).setdefault("states", {})
        if make not in states:
            states[make] = make()
        return cast(State, states[make])

    def defer(self, cleanup: Callable[[], None]) -> None:
        """Finalizers can fire anywhere, even inside the simulation, so their work waits."""
        self._deferred.append(cleanup)

    def call(self, microseconds: float = 0) -> None:
        """Every call from the host starts here and pays its cost."""
        if self.fusing is not None:
            return
        while self._deferred:
            self._deferred.popleft()()
        self.threads.spend_in_python(round(microseconds * 1000))

    def host_work(self, kind: Kind, name: str, nanoseconds: int, nbytes: int = 0) -> None:
        start_ns = self.scheduler.now_ns
        self.scheduler.spend(nanoseconds)
        self.host_span(kind, name, start_ns, nbytes=nbytes)

    def host_span(self, kind: Kind, name: str, start_ns: int, **details: Any) -> None:
        """Note something that the host did from `start_ns` until now."""
        end_ns = self.scheduler.now_ns
        if self.recording is not None and end_ns > start_ns:
            details |= {"site": calling_site(), "thread": self.threads.number}
            self.recording.spans.append(Span(kind, name, start_ns, end_ns, **details))

    def note(self, words: str) -> None:
        if self.recording is not None:
            self.recording.notes[words] = None

    def note_call(self, role: Role, start_ns: int | None = None, **details: Any) -> Call | None:
        """For `diagnose`. The call ends now, and what launching costs has been spent before it."""
        if self.recording is None:
            return None
        now_ns = self.scheduler.now_ns
        times = now_ns if start_ns is None else start_ns, now_ns
        call = Call(role, role, *times, self.threads.number, **details)
        call.site = call.site or calling_site()
        self.recording.calls.append(call)
        return call

    def note_source(self, upload: Operation, source: NDArray[Any], staging_ns: int) -> None:
        """The upload that was just issued had been staged from `source`."""
        if self.recording is not None and upload.call and upload.correlation is not None:
            upload.call.staging_ns = staging_ns
            self.recording.glimpses[upload.correlation] = _glimpse(source)

    def wait_for(
        self, operations: Iterable[Operation], role: Role = "wait", **awaited: Any
    ) -> None:
        start_ns = self.scheduler.now_ns
        self.learn_of(operations)
        self.host_span("wait", "wait", start_ns)
        self.note_call(role, start_ns, **awaited)

    def learn_of(self, operations: Iterable[Operation]) -> None:
        self.scheduler.wait_for(operations)
        if self.guards.arrived and self.on_arrival:
            self.on_arrival(list(self.guards.arrived.values()))
        self.guards.arrived.clear()

    def synchronize(self, role: Role = "wait") -> None:
        self.wait_for(self.scheduler.everything(), role)

    def host_uses(self, region: Region, writes: bool, how: str = THE_HOST) -> None:
        use = HostUse(region, writes, self.scheduler.now_ns, calling_site(), how)
        if not region.values.size:
            return
        if self.detector.host_uses(use, self.scheduler.host.known):
            self.guards.release(region, uploads=writes)  # or they would report it again
        if self.threads.modelled:
            act = self.scheduler.host_acts()
            self.detector.remember(act, [DeviceUse(region, writes, act)])

    def submit(self, queue: Queue, command: Launch | Copy, ran: Footprint | None = None) -> None:
        """Issue the command, unless it is being collected for a fused kernel or for a graph."""
        if self.fusing is not None:
            self.fusing.append(command)
        elif capture := self.captures.of(queue):
            capture.add(queue, command)
            for region in ran.writes if ran else ():
                region.values[...] = (
                    np.nan if region.values.dtype.kind in "fc" else 0
                )  # not yet run
        else:
            self.issue(queue, command, ran)

    @contextmanager
    def as_one_call(self) -> Iterator[None]:
        """What is issued inside is a graph's, and has no calls of its own."""
        correlation = self.recording.count_operation() if self.recording else None
        try:
            self._graph_call = self.note_call("graph", correlation=correlation)
            yield
        finally:
            self._graph_call = self.scheduler.captured_at = None

    def issue(
        self, queue: Queue, command: Launch | Copy, ran: Footprint | None = None
    ) -> Operation:
        """Compute the command's values now, and queue it for its time and its order.

        `ran` is for a kernel that has had to be run already, to learn the shape of its result.
        """
        if isinstance(command, Copy):
            operation = self._copy(queue, command)
            if self.recording is not None and operation.correlation is not None:
                host = command.host.values if isinstance(command.host, Region) else command.host
                self.recording.glimpses[operation.correlation] = _glimpse(host)
            return operation
        footprint = ran or command.run()
        work = partial(self._kernel_steps, command.name, footprint.cost)
        name = f"kernel {command.name}"
        return self._enqueue(queue, command, name, work, footprint.reads, footprint.writes)

    def _copy(self, queue: Queue, copy: Copy) -> Operation:
        pinned = [copy.host] if isinstance(copy.host, Region) else []
        on_host = copy.host.values if isinstance(copy.host, Region) else copy.host
        work = partial(self._copy_steps, copy.kind, on_host.nbytes, copy.alone_ns, bool(pinned))
        for region in pinned:
            self.guards.release(region, uploads=copy.kind == "download")

        if copy.kind == "upload":
            as_bytes(copy.device.values)[:] = as_bytes(on_host)
            operation = self._enqueue(queue, copy, "upload", work, pinned, [copy.device])
            for region in pinned:
                self.guards.guard_upload(DeviceUse(region, False, operation))
            return operation

        operation = self._enqueue(queue, copy, "download", work, [copy.device], pinned)
        if pinned and not copy.blocking:
            self.guards.guard_download(DeviceUse(pinned[0], True, operation), copy.device.values)
        else:
            as_bytes(on_host)[:] = as_bytes(copy.device.values)
        return operation

    def _enqueue(
        self,
        queue: Queue,
        command: Launch | Copy,
        name: str,
        work: Callable[[Operation], Steps],
        reads: list[Region],
        writes: list[Region],
    ) -> Operation:
        correlation = self.recording.count_operation() if self.recording else None
        operation = self.scheduler.enqueue(queue, name, work)
        role: Role = "copy" if isinstance(command, Copy) else "launch"
        call = self._graph_call or self.note_call(
            role, correlation=correlation, site=operation.site
        )
        operation.call, operation.correlation = call, call.correlation if call else None
        self.detector.device_uses(operation, reads, writes)
        for listener in self.listeners:
            listener(command, writes)
        return operation

    def _kernel_steps(self, name: str, cost: KernelCost, operation: Operation) -> Steps:
        grid = self._sms.run(cost, operation.queue.priority, operation.queue.sms)
        yield grid.done
        operation.start_ns = grid.start_ns or operation.start_ns
        self._gpu_span("kernel", name, operation)

    def _copy_steps(
        self, kind: Kind, nbytes: int, alone_ns: int, pinned: bool, operation: Operation
    ) -> Steps:
        with self._engines[kind].request() as turn:
            yield turn
            operation.start_ns = self.scheduler.now_ns
            yield self._link.move(nbytes, alone_ns)
        self._gpu_span(kind, kind, operation, nbytes=nbytes, pinned=pinned)

    def _gpu_span(self, kind: Kind, name: str, op: Operation, **details: Any) -> None:
        if self.recording is not None:
            details |= {"site": op.site, "device": 0, "correlation": op.correlation}
            span = Span(kind, name, op.start_ns, self.scheduler.now_ns, op.queue.id, **details)
            self.recording.spans.append(span)

    def _report(self, conflict: Conflict) -> None:
        if self.recording is not None:
            self.recording.add_conflict(conflict)
        else:
            _warn(hazard_reports.describe(conflict, 1, lambda queue: queue.id, 0))

    def report(self, faults: list[Hazard]) -> None:
        """The mistakes that were found inside one launch."""
        for hazard in faults:
            (_warn if self.recording is None else self.recording.add_fault)(hazard)


def _glimpse(array: NDArray[Any]) -> Glimpse:
    return glimpse(address_of(array), array.nbytes)


def _warn(hazard: Hazard) -> None:
    warnings.warn_explicit(str(hazard), HazardWarning, "virtual GPU", 0, registry=_warned)


_warned: dict[Any, Any] = {}
_current: VirtualGPU | None = None


def power_on(profile: Profile) -> VirtualGPU:
    global _current
    _current = VirtualGPU(profile)
    return _current


def current() -> VirtualGPU:
    if _current is None:
        raise RuntimeError("The virtual GPU is off: call gpulab.setup() first.")
    return _current
