"""The breakdown, the pictures, and CUPTI's records."""

import ctypes
import io
import struct

import matplotlib.image
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.colors import to_rgb

from gpulab import breakdown, plots
from gpulab.hardware import cupti
from gpulab.plots.picture import COLOURS
from gpulab.trace import Hazard, Span, Touch, Trace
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


def pixels_of(picture, kind):
    image = matplotlib.image.imread(io.BytesIO(picture.png))[..., :3]
    return int((np.abs(image - to_rgb(COLOURS[kind])).sum(axis=-1) < 0.02).sum())


def test_a_timeline_draws_each_kind_to_scale_and_describes_itself():
    picture = plots.timeline(trace_of(10, ("upload", "upload", 0, 2), ("kernel", "kernel", 2, 10)))
    assert pixels_of(picture, "kernel") / pixels_of(picture, "upload") == pytest.approx(4, rel=0.15)
    assert pixels_of(picture, "download") == 0
    assert "Kernels run for 8 ms of 10 ms (80.0%) (measured on Card)" in picture.description


@pytest.mark.parametrize("rows", ["streams", "engines"])
def test_hazards_are_marked(rows):
    spans = ("upload", "upload", 0, 2), ("kernel", "kernel", 2, 10)
    touches = Touch("the upload", True, 0, 0, None), Touch("the host", False, None, 5 * MS, None)
    racy = trace_of(10, *spans, hazards=[Hazard("race", "buffer", *touches, "a wait")])
    marked, plain = (plots.timeline(t, "same", rows) for t in (racy, trace_of(10, *spans)))
    assert marked.png != plain.png
    assert "1 hazard" in plots.timeline(racy).description


def test_odd_traces_and_names_still_draw():
    assert "0 ms" in plots.timeline(trace_of(0)).description
    odd = trace_of(9, ("range", r"cost $\nosuch$ <b>", 0, 9))
    assert pixels_of(plots.timeline(odd, "$_$"), "range") > 1000
    assert pixels_of(plots.shares({"$^$": odd}, title="x"), "range") > 1000


@pytest.mark.parametrize(("p99", "labels"), [(5, ["median, p99"]), (9, ["median", "p99"])])
def test_marks_that_would_overprint_share_a_label(p99, labels, gpu, monkeypatch):
    monkeypatch.setattr("gpulab.plots.charts.finish", lambda axes, *words: axes)
    axes = plots.histogram([5, 9], title="", xlabel="", marks={"median": 5, "p99": p99})
    assert [text.get_text() for text in axes.texts] == labels


@pytest.mark.parametrize(
    ("y", "words"),
    [
        ([1, 2, 3], "line from 1 to 3."),
        ([5, 18, 5], "line from 5 to 5, highest 18."),
        ([2, 0.5, 3], "line from 2 to 3, lowest 0.5."),
    ],
)
def test_a_curves_description_has_any_peak_or_dip(y, words, gpu):
    picture = plots.curves([1, 2, 3], {"line": y}, title="", xlabel="x", ylabel="y")
    assert picture.description.endswith(words)


def test_a_bars_number_stands_beyond_a_ceiling_that_it_would_touch(gpu, monkeypatch):
    monkeypatch.setattr("gpulab.plots.charts.finish", lambda axes, *words: axes)
    axes = plots.bars({"far": 40, "close": 98}, title="", unit="", ceilings={"bound": 100})
    assert [label.xy[0] for label in axes.texts[:2]] == [40, 100]


def test_parts_of_one_colour_share_a_legend_entry(gpu, monkeypatch):
    monkeypatch.setattr("gpulab.plots.charts.finish", lambda axes, *words: axes)
    trace = trace_of(9, ("allocate", "pin", 0, 5), ("allocate", "unpin", 5, 9))
    legend = plots.shares({"run": trace}, title="").get_legend()
    assert [text.get_text() for text in legend.texts] == ["allocating"]


def test_a_slider_redraws_and_a_static_picture_stands_beside_it(gpu):
    def draw(factor=2):
        return plots.bars({"time": 8 / factor}, title=f"{factor} times", unit="ms")

    what_if = plots.what_if(draw, factor=[1, 2, 4])
    data, _ = what_if._repr_mimebundle_()
    assert {"image/png", "application/vnd.jupyter.widget-view+json"} <= set(data)
    assert "time 4" in data["text/plain"]
    what_if.sliders["factor"].value = 4
    assert bytes(what_if.image.value) == draw(4).png


def record(kind, fields):
    """A raw record, with each field at its offset in cupti_activity.h."""
    raw = bytearray(128)
    for offset, (code, value) in {0: ("I", kind), **fields}.items():
        struct.pack_into(f"<{code}", raw, offset, value)
    return memoryview(raw)


def test_cupti_records_become_spans():
    names = [ctypes.create_string_buffer(n) for n in (b"_ZN3cub6detail6ReduceIfEEvPT_", b"mine")]
    kernel_name, range_name = map(ctypes.addressof, names)
    times = {16: ("Q", 10), 24: ("Q", 30)}
    copy = {8: ("Q", 4096), 40: ("I", 7), **times}
    records = [
        record(1, {4: ("B", 1), 5: ("B", 2), 6: ("B", 3), **copy}),
        record(1, {4: ("B", 2), 5: ("B", 3), 6: ("B", 1), **copy}),
        record(10, {48: ("I", 13), 104: ("Q", kernel_name), **times}),
        record(12, {4: ("I", 2), 8: ("Q", 5), 16: ("I", 1), 40: ("Q", range_name)}),
        record(12, {4: ("I", 4), 8: ("Q", 50), 16: ("I", 1)}),
        record(5, {4: ("I", 27), 8: ("Q", 1), 16: ("Q", 2)}),
        record(5, {4: ("I", 99), 8: ("Q", 1), 16: ("Q", 2)}),
        record(38, {4: ("I", 2), 8: ("Q", 3), 16: ("Q", 4)}),
        record(38, {4: ("I", 3), 8: ("Q", 3), 16: ("Q", 4)}),
    ]
    assert list(cupti.decode(iter(records), {27: ("allocate", "pin")})) == [
        Span("upload", "upload", 10, 30, 7, 4096, True),
        Span("download", "download", 10, 30, 7, 4096, False),
        Span("kernel", "Reduce", 10, 30, 13),
        Span("range", "mine", 5, 50),
        Span("allocate", "pin", 1, 2),
        Span("wait", "wait", 3, 4),
    ]
