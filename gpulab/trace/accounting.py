"""Accounts for all of a trace's wall time, giving each instant to exactly one part."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from gpulab.trace.model import GPU_KINDS, NS_PER_MS, Kind, Span, Trace

# When several things happen at once, the first of these gets the time. So a copy is charged only
# while no kernel runs, and the host only while the GPU is idle.
PRECEDENCE: tuple[Kind, ...] = ("kernel", "upload", "download", "host", "allocate", "wait", "range")
UNEXPLAINED = "unexplained"
NOT_RECORDED = "not recorded"


@dataclass(frozen=True)
class Part:
    name: str
    kind: Kind | None
    ms: float


@dataclass(frozen=True)
class Breakdown:
    """`breakdown["upload"]` is that part's milliseconds. The parts add up to `total_ms`.

    `overlap_ms` is the time when at least two of upload, kernel and download were running.
    """

    label: str
    total_ms: float
    parts: tuple[Part, ...]
    overlap_ms: float
    lost: str = ""

    def __getitem__(self, name: str) -> float:
        return sum(part.ms for part in self.parts if part.name == name)

    def __iter__(self) -> Iterator[Part]:
        return iter(self.parts)

    def share(self, name: str) -> float:
        return self[name] / self.total_ms if self.total_ms else 0.0

    def __repr__(self) -> str:
        rows = [(part.name, part.ms) for part in self.parts] + [("total", self.total_ms)]
        width = max(len(name) for name, _ in rows)
        lines = [
            f"{name:<{width}} {ms:10.3f} ms {ms / (self.total_ms or 1):7.1%}" for name, ms in rows
        ]
        return "\n".join([*lines, f"({self.label})", self.lost]).strip()


def breakdown(trace: Trace) -> Breakdown:
    """Where the wall time went. Idle time that no stage or range names is `unexplained`.

    >>> upload_ms = gpulab.breakdown(trace)["upload"]
    """
    totals: Counter[tuple[str, Kind | None]] = Counter()
    overlap_ns = 0
    nobody = NOT_RECORDED if trace.lost else UNEXPLAINED
    for length_ns, running in _slices(trace):
        kind = next((kind for kind in PRECEDENCE if running[kind]), None)
        if kind is None:
            totals[nobody, None] += length_ns
        else:
            innermost = next(reversed(running[kind].values()))
            totals[_part_name(innermost), kind] += length_ns
        if sum(bool(running[kind]) for kind in GPU_KINDS) > 1:
            overlap_ns += length_ns

    order = [*PRECEDENCE, None]
    parts = [Part(name, kind, ns / NS_PER_MS) for (name, kind), ns in totals.items()]
    parts.sort(key=lambda part: order.index(part.kind))
    return Breakdown(trace.label, trace.ms, tuple(parts), overlap_ns / NS_PER_MS, trace.lost)


def _part_name(span: Span) -> str:
    if span.kind in GPU_KINDS:
        return span.kind
    return "in CUDA calls" if span.kind == "wait" else f"host: {span.name}"


def _slices(trace: Trace) -> Iterator[tuple[int, dict[Kind, dict[int, Span]]]]:
    """Cut the run wherever a span starts or ends; give each slice's length and what ran in it."""
    spans = sorted(trace.spans, key=lambda span: (span.start_ns, -span.end_ns))
    starts = [(span.start_ns, False, index) for index, span in enumerate(spans)]
    ends = [(span.end_ns, True, index) for index, span in enumerate(spans)]
    running: dict[Kind, dict[int, Span]] = {kind: {} for kind in PRECEDENCE}
    reached_ns = 0
    for time_ns, is_end, index in sorted(starts + ends):
        if time_ns > reached_ns:
            yield time_ns - reached_ns, running
            reached_ns = time_ns
        if is_end:
            del running[spans[index].kind][index]
        else:
            running[spans[index].kind][index] = spans[index]
    if trace.duration_ns > reached_ns:
        yield trace.duration_ns - reached_ns, running
