"""Collects spans and conflicts while a recording is on, and turns them into a Trace."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace

from gpulab.errors import GpuLabError
from gpulab.trace import DEFAULT_STREAM, Call, Hazard, KernelLaunch, Span, Trace
from gpulab.trace.host_buffers import Glimpse, mark_returns
from gpulab.virtual import hazard_reports, scheduler
from gpulab.virtual.hazards import Conflict


@dataclass
class Recording:
    origin_ns: int
    spans: list[Span] = field(default_factory=list)
    operations: int = 0
    conflicts: dict[Hashable, tuple[Conflict, int]] = field(default_factory=dict)
    launches: list[KernelLaunch] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    glimpses: dict[int, Glimpse] = field(default_factory=dict)
    notes: dict[str, None] = field(default_factory=dict)  # each once, in order
    _faults: dict[Hashable, Hazard] = field(default_factory=dict)
    _last_culprits: dict[Hashable, object] = field(default_factory=dict)

    def count_operation(self) -> int:
        """Returns its number in this recording."""
        self.operations += 1
        if self.operations > scheduler.MOST_OPERATIONS:
            raise GpuLabError(
                f"A recording on the virtual GPU holds at most {scheduler.MOST_OPERATIONS:,} "
                "copies and kernels. Record a shorter run."
            )
        return self.operations

    def add_conflict(self, conflict: Conflict) -> None:
        """A loop repeats one mistake many times: keep the first, and count the rest."""
        key = tuple((use.site, use.writes) for use in (conflict.first, conflict.second))
        first, count = self.conflicts.get(key, (conflict, 0))
        # One kernel can meet the same rival through two of its operands.
        culprit = getattr(conflict.second, "operation", conflict.second)
        if self._last_culprits.get(key) is not culprit:
            self._last_culprits[key] = culprit
            self.conflicts[key] = (first, count + 1)

    def add_fault(self, hazard: Hazard) -> None:
        """A mistake inside a kernel. Each launch that repeats it adds to its count."""
        first, second = (
            replace(touch, at_ns=touch.at_ns - self.origin_ns)
            for touch in (hazard.first, hazard.second)
        )
        key = (hazard.kind, hazard.buffer, first.site, second.site)
        known = self._faults.get(key, replace(hazard, first=first, second=second, count=0))
        self._faults[key] = replace(known, count=known.count + 1)

    def to_trace(self, device: str, end_ns: int) -> Trace:
        # Streams are numbered in order of creation, among those that this recording saw.
        used = {span.stream for span in self.spans if span.stream is not None}
        numbers = {queue_id: n for n, queue_id in enumerate(sorted(used | {DEFAULT_STREAM}))}

        def number(queue: scheduler.Queue) -> int:
            return numbers.setdefault(queue.id, len(numbers))

        spans = [
            replace(
                span,
                start_ns=max(0, span.start_ns - self.origin_ns),
                end_ns=span.end_ns - self.origin_ns,
                stream=None if span.stream is None else numbers[span.stream],
            )
            for span in sorted(self.spans, key=lambda span: span.start_ns)
        ]
        hazards = [
            hazard_reports.describe(conflict, count, number, self.origin_ns)
            for conflict, count in self.conflicts.values()
        ]
        hazards = [*self._faults.values(), *hazards]
        for call in self.calls:
            call.start_ns -= self.origin_ns
            call.end_ns -= self.origin_ns
            if call.stream is not None:
                call.stream = numbers.setdefault(call.stream, len(numbers))
        mark_returns(self.calls, spans, self.glimpses)
        duration_ns = end_ns - self.origin_ns
        trace = Trace(device, False, duration_ns, spans, hazards, "", self.launches, self.calls)
        trace.notes = list(self.notes)
        return trace
