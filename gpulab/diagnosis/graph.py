"""A run as a graph of host calls and GPU work, and the replay that gives its time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from msgspec import Struct, structs

from gpulab.trace import COPY_KINDS, Call, Site, Span

# What it takes for work to begin after its launch, and after the work before it. They stand in
# where the trace shows only that something else came later.
LAUNCH_LAG_NS, WORK_GAP_NS = 3_000, 1_500
UNSEEN_WORK_NS = 200_000  # work that began this late was behind something that the file lacks


class Work(Struct, gc=False):
    """A copy or a kernel. It begins `lag_ns` after its call, or `gap_ns` after all of `after`."""

    span: Span
    length_ns: int
    lag_ns: int
    gap_ns: int
    after: tuple[int, ...]


class Step(Struct, gc=False):
    """One CUDA call, with what its thread did since the call before."""

    call: Call
    after: tuple[int, ...]  # its thread's last step, and one of a thread that handed over to it
    work: range
    awaits: tuple[int, ...] = ()  # work, which may be its own
    # Before the call:
    startup_ns: int = 0
    own_ns: int = 0  # the program's own code
    launching_ns: int = 0  # the library's, on the way to this call
    staging_ns: int = 0
    # In the call, once there is nothing more to wait for:
    call_ns: int = 0
    startup_call_ns: int = 0
    stage: Site | None = None  # a named stage, which took `stage_ns` of `own_ns`
    stage_ns: int = 0
    in_loop: bool = False
    removed: bool = False

    @property
    def blocks_on_its_work(self) -> bool:
        return bool(self.work) and self.work[0] in self.awaits


@dataclass
class Replay:
    """When each step's call and each piece of work begins and ends."""

    calls: list[tuple[int, int]]
    work: list[tuple[int, int]]
    total_ns: int


@dataclass
class Graph:
    """Both lists are in the order of issue, so an edge is an index of something earlier."""

    steps: list[Step]
    work: list[Work]
    floor_ns: int = 0  # no order of the work could beat this

    def copy(self) -> "Graph":
        return replace(self, steps=self.steps.copy(), work=self.work.copy())

    def edit_step(self, index: int, **changes: Any) -> None:
        self.steps[index] = structs.replace(self.steps[index], **changes)

    def edit_work(self, index: int, **changes: Any) -> None:
        self.work[index] = structs.replace(self.work[index], **changes)

    def remove_call(self, index: int) -> None:
        """The host's part only. Its work still runs, as part of something else's."""
        self.edit_step(index, launching_ns=0, staging_ns=0, call_ns=0, awaits=(), removed=True)
        for piece in self.steps[index].work:
            work = self.work[piece]
            if max(work.lag_ns, work.gap_ns) < UNSEEN_WORK_NS:
                self.edit_work(piece, lag_ns=0, gap_ns=min(work.gap_ns, WORK_GAP_NS))

    def remove_copy(self, index: int, leaving_ns: int = 0) -> None:
        """With the wait or the event that the library adds to a copy."""
        for each in [index, *self.companions(index)]:
            self.remove_call(each)
        for piece in self.steps[index].work:
            self.edit_work(piece, length_ns=min(self.work[piece].length_ns, leaving_ns), gap_ns=0)

    def companions(self, index: int) -> list[int]:
        """The waits and records that follow a step at once."""
        found = [index]
        for later in range(index + 1, min(index + 4, len(self.steps) - 1)):
            step = self.steps[later]
            if step.call.thread == self.steps[index].call.thread:
                if step.call.role not in ("wait", "record") or step.own_ns:
                    break
                found.append(later)
        return found[1:]

    def remaining(self) -> Iterator[tuple[int, Step]]:
        return ((index, step) for index, step in enumerate(self.steps) if not step.removed)

    def copy_of(self, step: Step) -> Span | None:
        """The upload or download that this step issued, if that is what it did."""
        span = self.work[step.work[0]].span if len(step.work) == 1 else None
        return span if span and span.kind in COPY_KINDS and step.call.role == "copy" else None

    def replay(self) -> Replay:
        """The longest path, in one pass."""
        calls: list[tuple[int, int]] = []
        times: list[tuple[int, int]] = []

        def issue(step: Step, issued_ns: int) -> None:
            for index in step.work:
                work = self.work[index]
                start_ns = issued_ns + work.lag_ns
                for earlier in work.after:
                    start_ns = max(start_ns, times[earlier][1] + work.gap_ns)
                times.append((start_ns, start_ns + work.length_ns))

        for step in self.steps:
            start_ns = 0
            for earlier in step.after:
                start_ns = max(start_ns, calls[earlier][1])
            start_ns += step.startup_ns + step.own_ns + step.launching_ns + step.staging_ns
            blocks = step.awaits and step.blocks_on_its_work
            if blocks:
                issue(step, start_ns)
            end_ns = start_ns
            for awaited in step.awaits:
                end_ns = max(end_ns, times[awaited][1])
            end_ns += step.call_ns + step.startup_call_ns
            if not blocks:
                issue(step, end_ns)
            calls.append((start_ns, end_ns))
        total_ns = max(end_ns for _, end_ns in calls + times)
        return Replay(calls, times, max(total_ns, self.floor_ns))
