"""Cuts the set-up off the front of a trace."""

from dataclasses import replace
from typing import Any

from gpulab.trace.model import Hazard, Trace


def starting_at(trace: Trace, origin_ns: int) -> Trace:
    """What happened from `origin_ns` on, on a clock that starts there.

    Work that was under way keeps its remainder, since it may be what holds the rest up.
    """

    def since_origin(time_ns: int) -> int:
        return max(0, time_ns - origin_ns)

    def from_origin(parts: list[Any]) -> list[Any]:
        return [
            replace(part, start_ns=since_origin(part.start_ns), end_ns=since_origin(part.end_ns))
            for part in parts
            if part.start_ns >= origin_ns or part.end_ns > origin_ns
        ]

    def moved(hazard: Hazard) -> Hazard:
        first, second = (
            replace(touch, at_ns=since_origin(touch.at_ns))
            for touch in (hazard.first, hazard.second)
        )
        return replace(hazard, first=first, second=second)

    return replace(
        trace,
        spans=from_origin(trace.spans),
        calls=from_origin(trace.calls),
        hazards=[moved(hazard) for hazard in trace.hazards],
        duration_ns=since_origin(trace.duration_ns),
    )


def after_first_allocations(trace: Trace) -> Trace:
    starts_ns = (span.start_ns for span in trace.spans if span.kind != "allocate")
    return starting_at(trace, min(starts_ns, default=0))
