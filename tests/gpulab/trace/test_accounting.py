"""The breakdown."""

from hypothesis import given
from hypothesis import strategies as st

from gpulab import breakdown
from gpulab.trace import Span, Trace
from gpulab.trace.accounting import PRECEDENCE

MS = 1_000_000


def trace_of(duration_ms, *spans, **options):
    made = [
        Span(kind, name, start * MS, end * MS, 0 if name == kind else None)
        for kind, name, start, end in spans
    ]
    return Trace("Card", True, duration_ms * MS, made, **options)


OVERLAPPING = trace_of(
    20,
    ("range", "request", 0, 18),
    ("range", "reply", 15, 17),
    ("host", "decode", 0, 4),
    ("upload", "upload", 3, 7),
    ("kernel", "kernel", 5, 10),
    ("kernel", "kernel", 6, 8),
    ("download", "download", 9, 12),
    ("allocate", "pin", 12, 14),
)


def test_each_instant_goes_to_one_part():
    parts = breakdown(OVERLAPPING)
    assert {part.name: part.ms for part in parts} == {
        "kernel": 5,
        "upload": 2,
        "download": 2,
        "host: decode": 3,
        "host: pin": 2,
        "host: request": 2,
        "host: reply": 2,
        "unexplained": 2,
    }
    assert (parts.overlap_ms, parts.share("kernel"), OVERLAPPING.busy_ms("upload")) == (3, 0.25, 4)
    assert "measured on Card" in repr(parts)


@given(st.lists(st.tuples(st.sampled_from(PRECEDENCE), st.integers(0, 30), st.integers(0, 9))))
def test_the_parts_always_add_up_to_the_wall_time(spans):
    trace = trace_of(40, *[(kind, "x", start, start + length) for kind, start, length in spans])
    parts = breakdown(trace)
    assert sum(part.ms for part in parts) == 40
    assert parts["kernel"] == trace.busy_ms("kernel")


def test_what_was_not_recorded_is_not_called_idle():
    parts = breakdown(trace_of(5, lost="CUPTI is missing"))
    assert (parts["not recorded"], parts["unexplained"]) == (5, 0)
    assert "CUPTI is missing" in repr(parts)
