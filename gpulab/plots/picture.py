"""The look that all figures share, and the finished picture that a notebook shows."""

import io
import math
from base64 import b64encode
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gpulab.colours import FAINT, INK
from gpulab.session import backend
from gpulab.trace import Kind

WIDTH_INCHES, DOTS_PER_INCH = 8.6, 100
LEGEND_SHARE = 0.97  # of the width: the rest is margins and ticks


@dataclass(frozen=True, repr=False)
class Picture:
    png: bytes
    description: str

    def save(self, path: str | Path) -> None:
        Path(path).write_bytes(self.png)

    def __repr__(self) -> str:
        return self.description

    def _repr_mimebundle_(self, **kwargs: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        data = {"image/png": b64encode(self.png).decode(), "text/plain": self.description}
        data["text/html"] = described_image(data)
        return data, {"image/png": {"alt": self.description}}


def described_image(data: dict[str, str]) -> str:
    """JupyterLab and the site give a plain PNG no alt text, so a figure also comes as HTML."""
    source = f"data:image/png;base64,{data['image/png'].strip()}"
    return f'<img alt="{escape(data["text/plain"])}" src="{source}" style="max-width: 100%">'


def new_axes(height_inches: float) -> Axes:
    figure = Figure(figsize=(WIDTH_INCHES, height_inches), layout="constrained")
    axes = figure.add_subplot()
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_axisbelow(True)
    return axes


def finish(axes: Axes, title: str, source: str | None, details: str) -> Picture:
    """`source` says where the numbers came from; by default, from the device in use."""
    source = source or backend().device.label
    figure = axes.get_figure(root=True)
    assert figure is not None
    figure.suptitle(as_text(title), x=0.01, ha="left", fontweight="bold", color=INK, wrap=True)
    figure.supxlabel(as_text(source), x=0.99, ha="right", fontsize=8.5, color=FAINT)
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=DOTS_PER_INCH, metadata={"Software": None})
    return Picture(png.getvalue(), f"Figure: {title} ({source}). {details}")


def legend_above(axes: Axes, entries: dict[str, Any]) -> None:
    """In as few rows as fit to the right of the row names, so call it once they are set."""
    labels = [as_text(label) for label in entries]
    row_names = max(name.get_window_extent().width for name in axes.get_yticklabels())
    room = axes.figure.bbox.width * LEGEND_SHARE - row_names
    style = {"frameon": False, "fontsize": 8.5, "handlelength": 1.4, "columnspacing": 1.4}
    for rows in range(1, len(labels) + 1):
        columns = math.ceil(len(labels) / rows)
        legend = axes.legend(entries.values(), labels, loc="lower left", ncols=columns, **style)
        legend.set_bbox_to_anchor((-0.01, 0.97))
        if legend.get_window_extent().width <= room:
            break


def as_text(words: str) -> str:
    """Matplotlib reads text between dollar signs as mathematics."""
    return words.replace("$", r"\$")


def ink_on(kind: Kind | None) -> str:
    return "white" if kind in ("upload", "kernel", "allocate") else INK
