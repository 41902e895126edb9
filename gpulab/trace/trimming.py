"""Cuts the set-up off the front of a trace."""

from dataclasses import replace
from typing import Any

from gpulab.trace.model import Trace


def starting_at(trace: Trace, origin_ns: int) -> Trace:
    """The spans and calls that began at `origin_ns` or later, on a clock that starts there."""

    def from_origin(parts: list[Any]) -> list[Any]:
        return [
            replace(part, start_ns=part.start_ns - origin_ns, end_ns=part.end_ns - origin_ns)
            for part in parts
            if part.start_ns >= origin_ns
        ]

    spans, calls = from_origin(trace.spans), from_origin(trace.calls)
    return replace(trace, spans=spans, calls=calls, duration_ns=trace.duration_ns - origin_ns)
