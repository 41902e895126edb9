"""Makes a `Trace` of what the reader of another profiler's file has collected."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from typing import NamedTuple

from gpulab.trace.cuda_calls import ISSUING, plain_call_name, role_of, without_inner_calls
from gpulab.trace.intervals import Interval, Intervals, outermost
from gpulab.trace.model import LOADER, Call, Kind, Role, Site, Span, Trace

LOADER_RANGE, OPTIMISER_RANGE, STEP_RANGE = "enumerate(DataLoader)", "Optimizer.", "ProfilerStep"
PINNING_OPERATORS = ("aten::pin_memory", "aten::_pin_memory")
LONG_GAP_NS = 100_000
COUNTER = re.compile(r"\d+")
SPANS_OF_CALLS: dict[Role, tuple[Kind, str]] = {  # as our own recorder names them
    "wait": ("wait", "wait"),
    "copy": ("wait", "copy call"),
    "allocate": ("allocate", "allocate device memory"),
    "free": ("allocate", "free device memory"),
    "pin": ("allocate", "pin"),
    "unpin": ("allocate", "unpin"),
}


class GpuWork(NamedTuple):
    """The first fields of its span, and where it came from."""

    kind: Kind
    name: str
    start_ns: int
    end_ns: int
    stream: int
    nbytes: int
    pinned: bool | None
    device: int
    correlation: int | None


@dataclass
class Thread:
    calls: list[tuple[int, int, str, int | None]] = field(default_factory=list)
    operators: list[Interval[str]] = field(default_factory=list)
    ranges: list[Interval[str]] = field(default_factory=list)
    frames: list[Interval[Site]] = field(default_factory=list)  # of the user's own functions


@dataclass
class Collected:
    """Times are in nanoseconds on the file's own clock."""

    source: str
    framework: str
    work: list[GpuWork] = field(default_factory=list)
    threads: dict[Hashable, Thread] = field(default_factory=partial(defaultdict, Thread))
    gpus: dict[int, str] = field(default_factory=dict)
    began_ns: int | None = None  # when the profiler did

    def to_trace(self) -> Trace:
        times = list(self._extents())
        origin_ns = min((start_ns for start_ns, _ in times), default=0)
        origin_ns = origin_ns if self.began_ns is None else min(origin_ns, self.began_ns)
        duration_ns = max((end_ns for _, end_ns in times), default=origin_ns) - origin_ns
        gpus = {index: self.gpus.get(index, "an unnamed GPU") for index in self._devices()}
        device = next(iter(gpus.values()), "no GPU")
        trace = Trace(device, True, duration_ns, gpus=gpus)
        trace.source, trace.framework = self.source, self.framework

        # The busiest in Python comes first. A thread for backward has no frames, and borrows its.
        threads = sorted(self.threads.values(), key=lambda t: (-len(t.frames), -len(t.ranges)))
        main_frames = Intervals(threads[0].frames if threads else ())
        issued = {work.correlation for work in self.work} - {None}
        for number, thread in enumerate(threads):
            frames = Intervals(thread.frames) if number and thread.frames else main_frames
            calls = _calls_of(thread, number, issued)
            _describe(calls, thread, frames, origin_ns)
            trace.calls += calls
            trace.spans += _named_spans(thread, number, origin_ns)
        for call in trace.calls:
            call.start_ns, call.end_ns = call.start_ns - origin_ns, call.end_ns - origin_ns
        trace.spans += _gpu_spans(self.work, trace.calls, origin_ns)
        trace.spans += _spans_of_calls(trace.calls)
        trace.calls.sort(key=lambda call: call.start_ns)
        trace.spans.sort(key=lambda span: span.start_ns)
        return trace

    def _devices(self) -> list[int]:
        return sorted({work.device for work in self.work})

    def _extents(self) -> Iterator[tuple[int, int]]:
        if self.work:
            yield min(w.start_ns for w in self.work), max(w.end_ns for w in self.work)
        for thread in self.threads.values():
            for parts in (thread.calls, thread.operators, thread.ranges):
                if parts:
                    yield min(part[0] for part in parts), max(part[1] for part in parts)


def _calls_of(thread: Thread, number: int, issued: set[int | None]) -> list[Call]:
    calls = []
    for start_ns, end_ns, name, correlation in thread.calls:
        # A profiler that is older than the driver does not know the names of newer calls.
        role = role_of(name) or ("launch" if correlation in issued else None)
        if role:
            calls.append(Call(role, plain_call_name(name), start_ns, end_ns, number, correlation))
    loader = Intervals(each for each in thread.ranges if each[2].startswith(LOADER_RANGE))
    for start_ns, end_ns, name in thread.operators:
        if name in PINNING_OPERATORS and not loader.at(start_ns):
            calls.append(Call("pin", name, start_ns, end_ns, number))
    return without_inner_calls(calls)


def _describe(calls: list[Call], thread: Thread, frames: Intervals[Site], origin_ns: int) -> None:
    """Gives each call its site, and says what the thread did before it."""
    outer = outermost(thread.operators)
    operators = Intervals(outer)
    ranges = Intervals(_without_counters(thread.ranges))
    issue_times = [call.start_ns for call in calls if call.role in ISSUING]
    launching = Intervals(
        [each for each in thread.ranges if each[2].startswith(OPTIMISER_RANGE)]
        + [o for o in outer if bisect_left(issue_times, o[0]) < bisect_left(issue_times, o[1])]
    )
    site_of = cache(_site)
    previous_ns = origin_ns
    for call in calls:
        now_ns = (call.start_ns + call.end_ns) // 2
        operator = operators.at(now_ns) or call.name
        call.site = site_of(frames.at(now_ns), ranges.at(now_ns), operator)
        if call.start_ns - previous_ns > LONG_GAP_NS:
            gap = previous_ns, call.start_ns
            call.operator_ns = launching.covered_ns(*gap)
            half_ns = (call.start_ns - previous_ns) // 2
            in_range = ranges.longest(*gap) if ranges.covered_ns(*gap) > half_ns else None
            in_operator = operators.longest(*gap) if operators.covered_ns(*gap) > half_ns else None
            doing = in_operator or (None if in_range else f"before {operator}")
            call.gap_site = site_of(frames.longest(*gap), in_range, doing)
        previous_ns = call.end_ns


def _without_counters(ranges: list[Interval[str]]) -> Iterator[Interval[str]]:
    """The ranges "batch 1" and "batch 2" are one place in the program, "batch N"."""
    patterns = {name: COUNTER.sub("N", name) for name in {name for _, _, name in ranges}}
    uses = Counter(patterns.values())
    for start_ns, end_ns, name in ranges:
        if name.startswith(LOADER_RANGE):
            yield start_ns, end_ns, f"a {LOADER}" + " with no workers" * ("SingleProcess" in name)
        elif not name.startswith(STEP_RANGE):
            yield start_ns, end_ns, patterns[name] if uses[patterns[name]] > 1 else name


def _site(frame: Site | None, in_range: str | None, operator: str | None) -> Site:
    around = [operator, in_range, frame and frame.text]
    text = ", in ".join(name for name in around if name)
    return Site(frame.file, frame.line, text) if frame else Site("", 0, text)


def _named_spans(thread: Thread, number: int, origin_ns: int) -> Iterator[Span]:
    for start_ns, end_ns, name in thread.ranges:
        times = start_ns - origin_ns, end_ns - origin_ns
        if name.startswith(LOADER_RANGE):
            yield Span("host", LOADER, *times, thread=number)
        else:
            yield Span("range", name, *times, thread=number)


def _gpu_spans(work: list[GpuWork], calls: list[Call], origin_ns: int) -> Iterator[Span]:
    sites = {call.correlation: call.site for call in calls} | {None: None}
    for kind, name, start_ns, end_ns, stream, nbytes, pinned, device, correlation in work:
        times, site = (start_ns - origin_ns, end_ns - origin_ns), sites.get(correlation)
        yield Span(kind, name, *times, stream, nbytes, pinned, site, device, None, correlation)


def _spans_of_calls(calls: list[Call]) -> Iterator[Span]:
    for call in calls:
        if call.role in SPANS_OF_CALLS:
            kind, name = SPANS_OF_CALLS[call.role]
            yield Span(kind, name, call.start_ns, call.end_ns, site=call.site, thread=call.thread)
