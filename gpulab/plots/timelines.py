"""Draws a trace: the host on top, the GPU below, time from left to right."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from gpulab.colours import COLOURS, INK
from gpulab.plots.picture import Picture, as_text, finish, ink_on, legend_above, new_axes
from gpulab.trace import GPU_KINDS, NS_PER_MS, Kind, Span, Trace, covered_ns, lane
from gpulab.units import counted

MOST_STREAM_ROWS, MOST_THREAD_ROWS = 8, 8
CHARACTERS_ACROSS, PIXELS_ACROSS = 116, 700
NARROWEST_ALONE, NARROWEST_CROWD = 0.01, 0.005  # of the time axis
FULLEST_CROWD, PALE = 0.95, 0.25
HOST_ROW, RANGE_ROW = "host", "NVTX ranges"
LEGEND: dict[Kind, str] = {
    "upload": "upload",
    "kernel": "kernel",
    "download": "download",
    "host": "host stage",
    "allocate": "allocating",
    "wait": "host waits",
}

Rows = Literal["auto", "streams", "engines"]


@dataclass
class _Crowd:
    """Short spans whose boxes touch, because none is drawn thinner than a pixel."""

    spans: list[Span]
    start_ms: float
    end_ms: float

    @property
    def busy_share(self) -> float:
        return covered_ns(self.spans) / NS_PER_MS / (self.end_ms - self.start_ms)


def timeline(
    trace: Trace, title: str | None = None, rows: Rows = "auto", until_ms: float | None = None
) -> Picture:
    """`rows` gives the GPU a row for each stream, or for each of upload, kernel and download.

    Each other thread of the host gets a row too, unless "engines" is asked for or streams abound.
    `until_ms` ends the time axis there: zoom in, or give two timelines the same scale.
    Spans too close to tell apart make a pale bar, whose dark part is the share of time they fill.

    >>> figure = plots.timeline(trace, "One request", rows="engines")
    """
    streams = sorted({span.stream for span in trace.spans if span.stream is not None})
    in_detail = rows == "streams" or (rows == "auto" and len(streams) <= MOST_STREAM_ROWS)
    by_stream = rows == "streams" or (in_detail and len(streams) > 1)
    thread_rows = _thread_rows(trace) if in_detail else {}
    names = [RANGE_ROW] * bool(trace.select("range")) + [HOST_ROW, *thread_rows.values()]
    names += [_stream_row(stream) for stream in streams] if by_stream else GPU_KINDS
    end_ms = until_ms or trace.ms or 1

    groups: dict[tuple[str, Kind], list[Span]] = defaultdict(list)
    for span in sorted(trace.spans, key=lambda span: (span.start_ns, -span.end_ns)):
        no_real_wait = span.kind == "wait" and span.ms < end_ms / PIXELS_ACROSS
        if span.start_ns / NS_PER_MS < end_ms and not no_real_wait:
            groups[_row_of(span, by_stream, thread_rows), span.kind].append(span)

    axes = new_axes(1.55 + 0.36 * len(names))
    crowded: dict[str, Artist] = {}
    for (row, kind), spans in groups.items():
        apart, crowds = _find_crowds(spans, end_ms)
        _draw_spans(axes, names.index(row), kind, apart, end_ms)
        _draw_crowds(axes, names.index(row), kind, crowds)
        if crowds:
            crowded["pale: partly idle"] = Patch(color=COLOURS[kind], alpha=PALE, linewidth=0)
    legend: dict[str, Artist] = {
        label: Patch(color=COLOURS[kind])
        for kind, label in LEGEND.items()
        if any(drawn == kind for _, drawn in groups)
    } | crowded
    _mark_hazards(axes, trace, names, by_stream, end_ms)
    if trace.lost:
        axes.text(end_ms / 2, len(names) - 2, "copies and kernels were not recorded", ha="center")

    axes.set_yticks(range(len(names)), names)
    axes.set(xlim=(0, end_ms), ylim=(len(names) - 0.5, -0.5), xlabel="time (ms)")
    axes.grid(axis="x", alpha=0.25)
    if trace.hazards:
        legend["hazard"] = axes.lines[0]
    legend_above(axes, legend)
    return finish(axes, title or _finding(trace), trace.label, _describe(trace))


def _stream_row(stream: int) -> str:
    return lane(stream).removeprefix("the ")


def _thread_rows(trace: Trace) -> dict[int | None, str]:
    """Empty where all must share the host's row. A hazard does not say which thread it is on."""
    spans = trace.select("host", "wait", "allocate")
    others = sorted({span.thread for span in spans if span.thread})
    if trace.hazards or len(others) > MOST_THREAD_ROWS:
        return {}
    return {thread: f"thread {thread}" for thread in others}


def _row_of(span: Span, by_stream: bool, thread_rows: dict[int | None, str]) -> str:
    if span.kind == "range":
        return RANGE_ROW
    if span.stream is None:
        return thread_rows.get(span.thread, HOST_ROW)
    return _stream_row(span.stream) if by_stream else span.kind


def _find_crowds(spans: list[Span], end_ms: float) -> tuple[list[Span], list[_Crowd]]:
    """The spans that can be drawn one by one, and the crowds that would then look solid."""
    apart: list[Span] = []
    touching: list[_Crowd] = []
    for span in spans:
        start_ms = span.start_ns / NS_PER_MS
        drawn_to_ms = start_ms + max(span.ms, end_ms / PIXELS_ACROSS)
        if span.ms > end_ms * NARROWEST_ALONE:
            apart.append(span)
        elif touching and start_ms <= touching[-1].end_ms:
            touching[-1].spans.append(span)
            touching[-1].end_ms = max(touching[-1].end_ms, drawn_to_ms)
        else:
            touching.append(_Crowd([span], start_ms, drawn_to_ms))

    crowds = []
    for crowd in touching:
        is_wide = crowd.end_ms - crowd.start_ms > end_ms * NARROWEST_CROWD
        if is_wide and crowd.busy_share < FULLEST_CROWD:
            crowds.append(crowd)
        else:
            apart += crowd.spans
    return apart, crowds


def _height_of(kind: Kind) -> float:
    return 0.3 if kind == "wait" else 0.72


def _draw_crowds(axes: Axes, row: int, kind: Kind, crowds: list[_Crowd]) -> None:
    height = _height_of(kind)
    for crowd in crowds:
        box = [(crowd.start_ms, crowd.end_ms - crowd.start_ms)]
        for share, alpha in ((1, PALE), (crowd.busy_share, 1)):
            from_the_bottom = (row + height / 2, -height * share)
            axes.broken_barh(box, from_the_bottom, color=COLOURS[kind], alpha=alpha, linewidth=0)


def _draw_spans(axes: Axes, row: int, kind: Kind, spans: list[Span], end_ms: float) -> None:
    thinnest_ms = end_ms / PIXELS_ACROSS  # so that nothing vanishes
    boxes = [(span.start_ns / NS_PER_MS, max(span.ms, thinnest_ms)) for span in spans]
    height = _height_of(kind)
    axes.broken_barh(boxes, (row - height / 2, height), color=COLOURS[kind], linewidth=0)
    if kind == "wait":
        return
    labelled_until_ms = 0.0
    for span, (start_ms, length_ms) in zip(spans, boxes, strict=True):
        visible_ms = min(length_ms, end_ms - start_ms)
        if visible_ms > end_ms * NARROWEST_ALONE:
            axes.vlines(start_ms, row - height / 2, row + height / 2, "white", linewidth=0.8)
        room = visible_ms / end_ms * CHARACTERS_ACROSS
        label = next((text for text in _labels(span) if len(text) + 2 <= room), None)
        if label and start_ms >= labelled_until_ms:
            style = {"ha": "center", "va": "center", "fontsize": 8.5, "color": ink_on(kind)}
            axes.text(start_ms + visible_ms / 2, row, as_text(label), style)
            labelled_until_ms = start_ms + visible_ms * 0.99


def _labels(span: Span) -> list[str]:
    """From the fullest to the shortest; the first that fits is drawn."""
    if span.pinned is None:
        return [f"{span.name}, {span.ms:.3g} ms", span.name]
    memory = "pinned" if span.pinned else "pageable"
    return [f"{memory}, {span.ms:.3g} ms", f"{span.ms:.3g} ms"]


def _mark_hazards(
    axes: Axes, trace: Trace, names: list[str], by_stream: bool, end_ms: float
) -> None:
    for hazard in trace.hazards:
        times, rows = [], []
        for touch in (hazard.first, hazard.second):
            if touch.stream is None:
                row = HOST_ROW
            elif by_stream:
                row = _stream_row(touch.stream)
            else:
                row = touch.action.split()[1]  # "the upload", "the kernel enhance"
            if row in names:
                times.append(touch.at_ns / NS_PER_MS)
                rows.append(names.index(row))
        (mark,) = axes.plot(times, rows, "X--", color=INK, markersize=9, markeredgecolor="white")
        mark.set_clip_on(max(times, default=0) > end_ms)  # a cross at the very end stays whole


def _finding(trace: Trace) -> str:
    if trace.lost:
        return f"The run took {trace.ms:.3g} ms"
    if trace.hazards:
        return f"{counted(len(trace.hazards), 'hazard')} in a run of {trace.ms:.3g} ms"
    kernel_ms = trace.busy_ms("kernel")
    share = kernel_ms / (trace.ms or 1)
    return f"Kernels run for {kernel_ms:.3g} ms of {trace.ms:.3g} ms ({share:.1%})"


def _describe(trace: Trace) -> str:
    parts = [
        f"{counted(len(trace.select(kind)), kind)} in {trace.busy_ms(kind):.3g} ms"
        for kind in GPU_KINDS
    ]
    return f"A timeline of {trace.ms:.3g} ms. {trace.lost or ', '.join(parts) + '.'}"
