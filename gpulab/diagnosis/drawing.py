"""Draws a replay as SVG. A column shows how busy each row was, so any number of spans fits."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from math import floor, log10

import numpy as np

from gpulab.colours import COLOURS, FAINT, INK
from gpulab.diagnosis.graph import Graph
from gpulab.trace import GPU_KINDS, NS_PER_MS
from gpulab.trace.cuda_calls import ALLOCATING

COLUMNS, MARGIN, ROW, BAR, TITLE, AXIS = 760, 80, 26, 22, 24, 40  # in pixels
HOST_PARTS = {
    "own code": COLOURS["host"],
    "allocating": COLOURS["allocate"],
    "launching": "#56B4E9",
    "waiting": COLOURS["wait"],
}
ROWS = {"host": HOST_PARTS} | {kind: {kind: COLOURS[kind]} for kind in GPU_KINDS}
PANEL = TITLE + ROW * len(ROWS)


class Timeline:
    """When each part of the host, and each of the GPU's engines, is busy in a graph's replay."""

    def __init__(self, graph: Graph) -> None:
        self.replay = graph.replay()
        busy = defaultdict(list)
        for work, times in zip(graph.work, self.replay.work, strict=True):
            busy[str(work.span.kind)].append(times)
        for step, (start_ns, end_ns) in zip(graph.steps, self.replay.calls, strict=True):
            launching_ns = start_ns - step.launching_ns - step.staging_ns
            busy["own code"].append((launching_ns - step.own_ns, launching_ns))
            busy["launching"].append((launching_ns, start_ns))
            in_call = "waiting" if step.awaits else "launching"
            busy["allocating" if step.call.role in ALLOCATING else in_call].append(
                (start_ns, end_ns)
            )
        self._busy = {part: np.array(times, float) for part, times in busy.items()}

    def shares(self, part: str, edges_ns: np.ndarray) -> np.ndarray:
        """For each column, the share of its time in which this part was busy."""
        if part not in self._busy:
            return np.zeros(len(edges_ns) - 1)
        starts, ends = self._busy[part][self._busy[part][:, 0].argsort()].T
        reached = np.maximum.accumulate(np.maximum(starts, ends))
        starts = np.maximum(starts, [starts[0], *reached[:-1]])  # so that no two overlap
        total_after = np.cumsum(reached - starts)
        corners = np.column_stack([starts, reached]).ravel()
        totals = np.column_stack([total_after - (reached - starts), total_after]).ravel()
        return np.diff(np.interp(edges_ns, corners, totals)) / np.diff(edges_ns)


@dataclass(frozen=True)
class View:
    title: str
    timeline: Timeline
    start_ns: int = 0


def as_svg(views: list[View], length_ns: int) -> str:
    """One above the other, on the same scale."""
    length_ns = max(1, length_ns)
    width, height = MARGIN + COLUMNS + 30, PANEL * len(views) + AXIS + TITLE
    parts = [f'<rect width="{width}" height="{height}" fill="white"/>', *_legend()]
    for number, view in enumerate(views):
        parts += _panel(view, length_ns, top=TITLE + number * PANEL)
    parts += _axis(length_ns, top=height - AXIS)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12">'
        f"{''.join(parts)}</svg>"
    )


def _panel(view: View, length_ns: int, top: int) -> Iterator[str]:
    yield _text(MARGIN, top + 17, view.title, 'font-weight="bold"')
    edges_ns = view.start_ns + np.linspace(0, length_ns, COLUMNS + 1)
    lasts = min(1, (view.timeline.replay.total_ns - view.start_ns) / length_ns)
    for number, (name, parts) in enumerate(ROWS.items()):
        bottom = top + TITLE + number * ROW + BAR
        yield _text(MARGIN - 8, bottom - 7, name, 'text-anchor="end"')
        yield _box(MARGIN, bottom - BAR, lasts * COLUMNS, BAR, "#F3F3F3")
        shares = np.array([view.timeline.shares(part, edges_ns) for part in parts])
        stacked = shares.cumsum(axis=0) / np.maximum(1, shares.sum(axis=0))  # threads may overlap
        for colour, heights in reversed(list(zip(parts.values(), stacked * BAR, strict=True))):
            yield _skyline(bottom, heights, colour)


def _skyline(bottom: int, heights: np.ndarray, colour: str) -> str:
    pixels = np.ceil(heights - 1e-3).astype(int)  # rounded up, so that nothing vanishes
    changes = np.flatnonzero(np.diff(pixels, prepend=0))
    path = "".join(f"H{MARGIN + column}V{bottom - pixels[column]}" for column in changes)
    return f'<path d="M{MARGIN} {bottom}{path}H{MARGIN + COLUMNS}V{bottom}Z" fill="{colour}"/>'


def _legend() -> Iterator[str]:
    yield _text(MARGIN - 8, 16, "the host is", 'text-anchor="end"')
    for number, (name, colour) in enumerate(HOST_PARTS.items()):
        yield _box(MARGIN + 110 * number, 6, 12, 12, colour)
        yield _text(MARGIN + 110 * number + 17, 16, "in its code" if name == "own code" else name)


def _axis(length_ns: int, top: int) -> Iterator[str]:
    length_ms = length_ns / NS_PER_MS
    decade = 10.0 ** floor(log10(length_ms / 8))
    tick_ms = next(decade * size for size in (1, 2, 5, 10) if length_ms / (decade * size) <= 8)
    for number in range(int(length_ms / tick_ms) + 1):
        x = MARGIN + number * tick_ms / length_ms * COLUMNS
        yield _box(x, top, 1, 5, FAINT)
        yield _text(x, top + 18, f"{number * tick_ms:,g}", 'text-anchor="middle"')
    yield _text(MARGIN + COLUMNS / 2, top + 34, "time (ms)", 'text-anchor="middle"')


def _box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{height}" fill="{colour}"/>'


def _text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y}" fill="{INK}" {style}>{escape(words)}</text>'
