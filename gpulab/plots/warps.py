"""Draws what one warp's access touches: sectors of global memory, or banks of shared memory."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle
from numpy.typing import ArrayLike

from gpulab.colours import COLOURS, FAINT
from gpulab.plots.picture import WIDTH_INCHES, Picture, as_text, finish
from gpulab.units import counted

WARP = BANKS = 32
WORD_BYTES, WORDS_PER_SECTOR = 4, 8
WANTED, WAITING, UNUSED = COLOURS["kernel"], COLOURS["allocate"], COLOURS[None]
ROW_INCHES, PANEL_INCHES = 0.14, 0.85

Memory = Literal["global", "shared"]


class Panel(NamedTuple):
    """`cells` gives the threads at each column and row. `columns` has the columns' labels."""

    memory: Memory
    finding: str
    cells: dict[tuple[int, int], list[int]]
    columns: list[str]
    rows: int


def warp(accesses: Mapping[str, tuple[Memory, ArrayLike]], *, title: str) -> Picture:
    """A panel for each access: its memory, and the index of each of 32 threads' 4-byte element.

    >>> figure = plots.warp({"stride 8": ("global", 8 * np.arange(32))}, title="Wasteful")
    """
    panels = {name: _panel(memory, indices) for name, (memory, indices) in accesses.items()}
    rows = [panel.rows for panel in panels.values()]
    height = 0.9 + sum(PANEL_INCHES + ROW_INCHES * count for count in rows)
    figure = Figure(figsize=(WIDTH_INCHES, height), layout="constrained")
    all_axes = figure.subplots(len(panels), squeeze=False, height_ratios=rows)[:, 0]
    for axes, (name, panel) in zip(all_axes, panels.items(), strict=True):
        axes.set_title(as_text(f"{name}: {panel.finding}"), loc="left", fontsize=10)
        _draw(axes, panel)
    _add_legend(figure, list(panels.values()))
    details = "; ".join(f"{name}: {panel.finding}" for name, panel in panels.items())
    return finish(all_axes[0], title, "computed from the addresses", f"One warp. {details}.")


def _panel(memory: Memory, indices: ArrayLike) -> Panel:
    words = np.asarray(indices)
    if words.shape != (WARP,) or words.dtype.kind not in "iu" or words.min() < 0:
        raise ValueError(f"a warp needs {WARP} whole indices from 0 up, one for each thread")
    threads_at: dict[int, list[int]] = defaultdict(list)
    for thread, word in enumerate(words.tolist()):
        threads_at[word].append(thread)
    return {"global": _sectors, "shared": _banks}[memory](threads_at)


def _sectors(threads_at: dict[int, list[int]]) -> Panel:
    sectors = sorted({word // WORDS_PER_SECTOR for word in threads_at})
    cells = {
        (sectors.index(word // WORDS_PER_SECTOR), word % WORDS_PER_SECTOR): threads
        for word, threads in threads_at.items()
    }
    share = len(cells) / (len(sectors) * WORDS_PER_SECTOR)
    finding = f"{counted(len(sectors), 'sector')}, and {share:.0%} of their bytes are wanted"
    starts = [f"{sector * WORDS_PER_SECTOR * WORD_BYTES:,}" for sector in sectors]
    return Panel("global", finding, cells, starts, WORDS_PER_SECTOR)


def _banks(threads_at: dict[int, list[int]]) -> Panel:
    cells, queues = {}, [0] * BANKS
    for word, threads in threads_at.items():
        cells[word % BANKS, queues[word % BANKS]] = threads
        queues[word % BANKS] += 1
    finding = (
        f"{counted(max(queues), 'wavefront')}, from {counted(BANKS - queues.count(0), 'bank')}"
    )
    return Panel("shared", finding, cells, [str(bank) for bank in range(BANKS)], max(queues))


def _draw(axes: Axes, panel: Panel) -> None:
    is_global, columns = panel.memory == "global", range(len(panel.columns))
    if is_global:
        axes.bar(columns, panel.rows, 0.86, -0.5, color=UNUSED)
    else:
        axes.barh(range(panel.rows), BANKS, 0.86, -0.5, color=UNUSED)
    for (column, row), threads in panel.cells.items():
        colour = WANTED if is_global or row == 0 else WAITING
        axes.add_patch(Rectangle((column - 0.43, row - 0.46), 0.86, 0.92, color=colour, lw=0))
        label = f"{threads[0]}+" if len(threads) > 1 else str(threads[0])
        axes.text(column, row + 0.06, label, ha="center", va="center", fontsize=7.5, color="white")

    widest_label = max(map(len, panel.columns))
    if widest_label < 3:
        labelled = columns
    elif widest_label == 3:
        labelled = columns[::2]
    else:
        labelled = columns[::4]
    axes.set_xticks(labelled, [panel.columns[column] for column in labelled])
    axes.set(xlim=(-0.6, WARP - 0.4), ylim=(panel.rows - 0.5, -0.5))
    if is_global:
        axes.set_yticks([0, 4], ["+0", "+16"])
        words = "each column is a 32-byte sector, labelled with the address at which it starts"
        axes.set_ylabel("byte", fontsize=9)
    else:
        ticks = sorted({0, *range(7, panel.rows, 8), panel.rows - 1})
        axes.set_yticks(ticks, [str(tick + 1) for tick in ticks])
        words = "each column is a bank, and each row a wavefront"
    axes.set_xlabel(words, loc="left", fontsize=9, color=FAINT)
    axes.tick_params(length=0, labelsize=8)
    axes.spines[:].set_visible(False)


def _add_legend(figure: Figure, panels: Sequence[Panel]) -> None:
    entries = {"a thread's 4 bytes, with its number": WANTED}
    if any(panel.memory == "shared" and panel.rows > 1 for panel in panels):
        entries["waits for its bank"] = WAITING
    entries["wasted"] = UNUSED
    patches = [Patch(color=colour, label=label) for label, colour in entries.items()]
    figure.legend(
        handles=patches, loc="lower left", ncols=3, frameon=False, fontsize=8.5, borderaxespad=0
    )
