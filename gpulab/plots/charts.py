"""Charts for the lessons' measurements. A name that holds "upload", "download", "kernel" or
"host" gets that colour, as on a timeline."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
from numpy.typing import ArrayLike, NDArray

from gpulab.colours import COLOURS, FAINT, INK
from gpulab.plots.picture import Picture, as_text, finish, ink_on, legend_above, new_axes
from gpulab.trace import Trace
from gpulab.trace.accounting import breakdown
from gpulab.units import format_bytes

WORD_COLOURS = {
    "upload": COLOURS["upload"],
    "download": COLOURS["download"],
    "kernel": COLOURS["kernel"],
    "gpu": COLOURS["kernel"],
    "device": COLOURS["kernel"],
    "host": COLOURS["host"],
    "cpu": COLOURS["host"],
}
NEUTRAL = "#4D5B6B"
OVER_LINES = {"facecolor": "white", "edgecolor": "none", "pad": 1}  # a label may cross a ceiling
SHARED_COLOURS = {"host": "host stage", "allocate": "allocating"}  # many parts, one legend entry
LINE_STYLES = ("o-", "s--", "^:", "D-.")


def curves(
    x: ArrayLike,
    lines: Mapping[str, ArrayLike],
    *,
    title: str,
    xlabel: str,
    ylabel: str,
    log: str = "",
    ceilings: Mapping[str, float] | None = None,
    source: str | None = None,
) -> Picture:
    """Lines over one x axis. `log` is "", "x", "y" or "xy"; an `xlabel` with "size" is in bytes.

    >>> figure = plots.curves([1, 2], {"time": [4, 3]}, title="Faster", xlabel="n", ylabel="ms")
    """
    axes, x = new_axes(4.0), np.asarray(x)
    colours: list[str] = []
    for name, y in lines.items():
        colours.append(_colour_of(name))
        style = LINE_STYLES[(colours.count(colours[-1]) - 1) % len(LINE_STYLES)]
        size = 4 if len(x) <= 30 else 0
        axes.plot(x, y, style, color=colours[-1], markersize=size, label=as_text(name))
    for letter in log:
        _use_log_scale(axes, letter)
    if "size" in xlabel:
        axes.xaxis.set_major_locator(LogLocator(base=4))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: format_bytes(value)))
    elif len(x) <= 12:
        axes.set_xticks(x)
    for name, level in (ceilings or {}).items():
        axes.axhline(level, color=INK, linewidth=1, linestyle=(0, (6, 3)), label=as_text(name))
    axes.tick_params(axis="x", which="minor", bottom=False)
    axes.margins(y=0.1)
    if "y" not in log and axes.dataLim.ymin >= 0:
        axes.set_ylim(bottom=0)
    axes.set(xlabel=xlabel, ylabel=ylabel)
    axes.grid(alpha=0.25)
    axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1), fontsize=9)
    details = "; ".join(f"{name} {_course_of(np.asarray(y))}" for name, y in lines.items())
    return finish(axes, title, source, f"{ylabel} against {xlabel}: {details}.")


def bars(
    values: Mapping[str, float],
    *,
    title: str,
    unit: str,
    predicted: Mapping[str, float] | None = None,
    ceilings: Mapping[str, float] | None = None,
    source: str | None = None,
) -> Picture:
    """Horizontal bars. `predicted` puts a diamond beside the bars that it names.

    >>> figure = plots.bars({"pageable": 7, "pinned": 43}, title="Pinning wins", unit="GB/s")
    """
    axes, names = new_axes(1.35 + 0.42 * len(values)), list(values)
    colours = [_colour_of(name) for name in names]
    axes.barh(range(len(names)), list(values.values()), 0.62, color=colours)
    predicted, ceilings = predicted or {}, ceilings or {}
    character_width = 0.016 * max([*values.values(), *ceilings.values()])
    numbers = {name: _number(value) for name, value in values.items()}
    for name, prediction in predicted.items():
        numbers[name] += f" (predicted {_number(prediction)})"
    for row, (name, value) in enumerate(values.items()):
        right = max(value, predicted.get(name, value))
        label_width = character_width * (len(numbers[name]) + 4)
        for ceiling in sorted(ceilings.values()):
            if right < ceiling < right + label_width:  # it would be under the label
                right = ceiling
        label = axes.annotate(numbers[name], (right, row), (8, 0), textcoords="offset points")
        label.set(verticalalignment="center", bbox=OVER_LINES, zorder=4)
    if predicted:
        rows = [names.index(name) for name in predicted]
        marks = list(predicted.values())
        axes.plot(marks, rows, "D", color="white", markeredgecolor=INK, label="predicted")
        axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1), fontsize=9)
    _draw_marks(axes, ceilings)
    axes.set_yticks(range(len(names)), [as_text(name) for name in names])
    axes.set(xlabel=unit, ylim=(len(names) - 0.5, -0.5))
    axes.margins(x=0.45 if predicted else 0.12)
    details = "; ".join(f"{name} {number}" for name, number in numbers.items())
    return finish(axes, title, source, f"Bars, in {unit}: {details}.")


def histogram(
    samples: ArrayLike, *, title: str, xlabel: str, marks: Mapping[str, float]
) -> Picture:
    """Counts of the samples, on a log scale, with a line at each of `marks`.

    >>> figure = plots.histogram([1, 1, 9], title="A tail", xlabel="ms", marks={"median": 1})
    """
    axes, samples = new_axes(3.0), np.asarray(samples)
    axes.hist(samples, bins=60, range=(0, samples.max() * 1.05), color=NEUTRAL, log=True)
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: _number(value)))
    axes.yaxis.set_minor_formatter(NullFormatter())
    _draw_marks(axes, marks)
    axes.set(xlabel=xlabel, ylabel="count (log scale)", xlim=(0, None))
    details = "; ".join(f"{name} at {value:.3g}" for name, value in marks.items())
    return finish(axes, title, None, f"A histogram of {xlabel}: {details}.")


def gains(
    comparisons: Mapping[str, Mapping[str, Any]],
    *,
    title: str,
    worth: float = 0,
    source: str | None = None,
) -> Picture:
    """Each result of `host.compare`, as a dict: its gain, its interval and its verdict.

    >>> result = host.compare(lambda: 2.0, lambda: 1.0)
    >>> figure = plots.gains({"the change": vars(result)}, title="Keep it")
    """
    axes, details = new_axes(1.45 + 0.45 * len(comparisons)), []
    for row, (name, result) in enumerate(comparisons.items()):
        low, gain, high = (100 * result[key] for key in ("low", "gain", "high"))
        axes.errorbar(
            gain, row, xerr=[[gain - low], [high - gain]], fmt="o", color=NEUTRAL, capsize=4
        )
        text = f"{gain:+.0f}%, {result['verdict']}"
        right = max(high, 100 * worth)
        axes.annotate(text, (right, row), (8, 0), textcoords="offset points", va="center")
        details.append(f"{name} {text} ({low:+.0f}% to {high:+.0f}%)")
    axes.axvline(0, color=FAINT, linewidth=1)
    _draw_marks(axes, {"worth having": 100 * worth} if worth else {})
    left, right = axes.get_xlim()
    axes.set_xlim(left, right + 0.3 * (right - left))  # room for the verdicts
    axes.set_yticks(range(len(comparisons)), [as_text(name) for name in comparisons])
    axes.set(xlabel="gain (%), with its 95% interval", ylim=(len(comparisons) - 0.5, -0.5))
    return finish(axes, title, source, f"Gains: {'; '.join(details)}.")


def shares(traces: Mapping[str, Trace], *, title: str) -> Picture:
    """One bar for each trace, cut into the parts of its breakdown.

    >>> figure = plots.shares({"baseline": trace}, title="Where the time goes")
    """
    axes = new_axes(1.6 + 0.5 * len(traces))
    longest_ms = max(trace.ms for trace in traces.values())
    legend = {}
    for row, trace in enumerate(traces.values()):
        left = 0.0
        for part in breakdown(trace):
            colour = COLOURS[part.kind]
            bar = axes.barh(row, part.ms, 0.66, left, color=colour, edgecolor="white", lw=0.6)
            if part.ms > longest_ms / 200:
                legend[SHARED_COLOURS.get(part.kind or "", part.name)] = bar
            label = part.name.removeprefix("host: ")
            if part.ms / longest_ms * 80 > len(label) + 1:
                style = {"ha": "center", "va": "center", "fontsize": 8.5}
                axes.text(left + part.ms / 2, row, as_text(label), style, color=ink_on(part.kind))
            left += part.ms
        axes.annotate(
            f"{left:.3g} ms", (left, row), (5, 0), textcoords="offset points", va="center"
        )
    axes.set_yticks(range(len(traces)), [as_text(name) for name in traces])
    axes.set(xlabel="time (ms)", xlim=(0, longest_ms * 1.13), ylim=(len(traces) - 0.5, -0.5))
    legend_above(axes, legend)
    source = "; ".join(dict.fromkeys(trace.label for trace in traces.values()))
    details = "; ".join(f"{name} {trace.ms:.3g} ms" for name, trace in traces.items())
    return finish(axes, title, source, f"Where the time goes: {details}.")


def images(frames: Mapping[str, Any], *, title: str) -> Picture:
    """Grey uint8 images side by side, each at its true relative size.

    >>> figure = plots.images({"first": frames[0]}, title="A request")
    """
    axes = new_axes(3.1)
    left, tallest = 0, max(frame.shape[0] for frame in frames.values())
    for name, frame in frames.items():
        height, width = frame.shape
        axes.imshow(frame, "gray", vmin=0, vmax=255, extent=(left, left + width, 0, height))
        axes.text(left, -0.09 * tallest, as_text(name), color=FAINT)
        left += width + tallest // 3
    axes.set(xlim=(0, left), ylim=(-0.12 * tallest, tallest))
    axes.set_axis_off()
    return finish(axes, title, "a synthetic test scene", f"Images: {'; '.join(frames)}.")


def _course_of(y: NDArray[Any]) -> str:
    """A line in words: its two ends, and any peak or dip that they would hide."""
    words = f"from {y[0]:.3g} to {y[-1]:.3g}"
    ends = {f"{y[0]:.3g}", f"{y[-1]:.3g}"}
    for name, extreme in (("highest", y.max()), ("lowest", y.min())):
        if f"{extreme:.3g}" not in ends:
            words += f", {name} {extreme:.3g}"
    return words


def _colour_of(name: str) -> str:
    named = (word for word in WORD_COLOURS if re.search(rf"\b{word}", name.lower()))
    return WORD_COLOURS.get(next(named, ""), NEUTRAL)


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"


def _use_log_scale(axes: Axes, letter: str) -> None:
    axes.set(**{f"{letter}scale": "log"})
    axis = axes.xaxis if letter == "x" else axes.yaxis
    axis.set_major_formatter(FuncFormatter(lambda value, _: _number(value)))
    axis.set_minor_formatter(NullFormatter())


def _draw_marks(axes: Axes, marks: Mapping[str, float]) -> None:
    for value in marks.values():
        axes.axvline(value, color=INK, linewidth=1, linestyle=(0, (6, 3)))
    left, right = axes.get_xlim()
    labels: dict[float, str] = {}
    for name, value in sorted(marks.items(), key=lambda mark: mark[1]):
        # Marks that are too close for a label each share one.
        place = next((at for at in labels if value - at < (right - left) / 16), value)
        labels[place] = f"{labels[place]}, {name}" if place in labels else name
    where = ("data", "axes fraction")
    for place, label in labels.items():
        axes.annotate(label, (place, 1), (0, 2), where, "offset points", ha="center", fontsize=9)
