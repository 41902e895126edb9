import io

import matplotlib.image
import numpy as np
import pytest
from matplotlib.colors import to_rgb

from gpulab import plots
from gpulab.colours import COLOURS
from gpulab.plots import timelines
from gpulab.trace import Hazard, Span, Touch
from tests.gpulab.trace.test_accounting import MS, trace_of


def pixels_of(picture, kind):
    image = matplotlib.image.imread(io.BytesIO(picture.png))[..., :3]
    return int((np.abs(image - to_rgb(COLOURS[kind])).sum(axis=-1) < 0.02).sum())


def test_a_timeline_draws_each_kind_to_scale_and_describes_itself():
    picture = plots.timeline(trace_of(10, ("upload", "upload", 0, 2), ("kernel", "kernel", 2, 10)))
    assert pixels_of(picture, "kernel") / pixels_of(picture, "upload") == pytest.approx(4, rel=0.15)
    assert pixels_of(picture, "download") == 0
    assert "Kernels run for 8 ms of 10 ms (80.0%) (measured on Card)" in picture.description


@pytest.mark.parametrize("busy_share", [0.25, 0.5, 0.75, 1])
def test_spans_too_fine_to_draw_get_ink_for_the_time_that_they_fill(busy_share):
    fine = [("upload", "upload", start, start + busy_share) for start in range(2000)]
    picture = plots.timeline(trace_of(2000, *fine, ("kernel", "kernel", 0, 2000)))
    share = pixels_of(picture, "upload") / pixels_of(picture, "kernel")
    assert share == pytest.approx(busy_share, abs=0.06)


@pytest.mark.parametrize("rows", ["streams", "engines"])
def test_hazards_are_marked(rows):
    spans = ("upload", "upload", 0, 2), ("kernel", "kernel", 2, 10)
    touches = Touch("the upload", True, 0, 0, None), Touch("the host", False, None, 5 * MS, None)
    racy = trace_of(10, *spans, hazards=[Hazard("race", "buffer", *touches, "a wait")])
    marked, plain = (plots.timeline(t, "same", rows) for t in (racy, trace_of(10, *spans)))
    assert marked.png != plain.png
    assert "1 hazard" in plots.timeline(racy).description


def loading_on(threads, more_streams=0, **options):
    trace = trace_of(10, ("kernel", "kernel", 0, 10), **options)
    trace.spans.extend(Span("kernel", "k", 0, MS, stream=n + 1) for n in range(more_streams))
    trace.spans.extend(Span("host", "decode", 0, 5 * MS, thread=thread) for thread in threads)
    return trace


def test_stages_that_run_at_once_on_two_threads_are_both_seen():
    one, two = (plots.timeline(loading_on(threads), rows="streams") for threads in ([1], [1, 2]))
    shares = [pixels_of(picture, "host") / pixels_of(picture, "kernel") for picture in (one, two)]
    assert shares == pytest.approx([0.5, 1], abs=0.1)


RACE = Hazard("race", "buffer", *[Touch("this thread", True, None, 0, None)] * 2, "an order")


@pytest.mark.parametrize(
    ("trace", "rows", "host_rows"),
    [
        (loading_on([None, 0, 2, 1]), "streams", ["host", "thread 1", "thread 2"]),
        (loading_on([1, 2]), "auto", ["host", "thread 1", "thread 2"]),
        (loading_on([1, 2], more_streams=16), "auto", ["host"]),
        (loading_on([1, 2]), "engines", ["host"]),
        (loading_on(range(50)), "streams", ["host"]),
        (loading_on([1, 2], hazards=[RACE]), "streams", ["host"]),
    ],
)
def test_which_threads_get_rows(trace, rows, host_rows, monkeypatch):
    monkeypatch.setattr("gpulab.plots.timelines.finish", lambda axes, *words: axes)
    names = [label.get_text() for label in plots.timeline(trace, rows=rows).get_yticklabels()]
    assert [name for name in names if name.startswith(("host", "thread"))] == host_rows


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


def test_a_prediction_is_named_beside_its_bars_number(gpu):
    picture = plots.bars({"a": 40, "b": 98}, title="", unit="ms", predicted={"a": 45})
    assert picture.description.endswith("a 40 (predicted 45); b 98.")


def test_parts_of_one_colour_share_a_legend_entry(gpu, monkeypatch):
    monkeypatch.setattr("gpulab.plots.charts.finish", lambda axes, *words: axes)
    trace = trace_of(9, ("allocate", "pin", 0, 5), ("allocate", "unpin", 5, 9))
    legend = plots.shares({"run": trace}, title="").get_legend()
    assert [text.get_text() for text in legend.texts] == ["allocating"]


def test_a_long_legend_stays_inside_the_figure_and_leaves_the_axis_its_width(monkeypatch):
    monkeypatch.setattr("gpulab.plots.timelines.finish", lambda axes, *words: axes)
    long = [(kind, kind, 0, 100) for kind in ("upload", "kernel")]
    long += [(kind, "on the host", 0, 100) for kind in ("host", "allocate", "wait", "range")]
    fine = [("download", "download", start, start + 0.5) for start in range(1000)]
    touch = Touch("the host", False, None, 0, None)
    race = Hazard("race", "buffer", touch, touch, "a wait")
    axes = plots.timeline(trace_of(1000, *long, *fine, hazards=[race]))
    axes.figure.draw_without_rendering()
    assert len(axes.get_legend().texts) == 8
    assert axes.get_legend().get_window_extent().x1 <= axes.figure.bbox.x1
    assert axes.bbox.width >= timelines.PIXELS_ACROSS  # or the thinnest bars can vanish


def test_a_slider_redraws_and_a_static_picture_stands_beside_it(gpu):
    def draw(factor=2):
        return plots.bars({"time": 8 / factor}, title=f"{factor} times", unit="ms")

    what_if = plots.what_if(draw, factor=[1, 2, 4])
    data, _ = what_if._repr_mimebundle_()
    assert {"image/png", "application/vnd.jupyter.widget-view+json"} <= set(data)
    assert "time 4" in data["text/plain"]
    what_if.sliders["factor"].value = 4
    assert bytes(what_if.image.value) == draw(4).png
