"""Plain columns for a terminal. A cell is never wrapped or cut, so commands can be copied."""

from collections.abc import Sequence

from gpulab.units import printable


def columns(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    table = [[printable(cell) for cell in row] for row in (headings, *rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
    return "\n".join(lines)
