"""Threads as positions in NumPy arrays."""

from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from gpulab.virtual.ptx.instructions.datatypes import Values

WARP = 32
Shape = tuple[int, int, int]


@dataclass(frozen=True)
class Geometry:
    """A launch's shape. Thread ids count through the grid, with blocks padded to whole warps."""

    grid: Shape
    block: Shape

    @cached_property
    def blocks(self) -> int:
        return prod(self.grid)

    @cached_property
    def threads(self) -> int:
        return prod(self.block)

    @cached_property
    def padded(self) -> int:
        return -(-self.threads // WARP) * WARP

    def describe(self, thread_id: Any) -> str:
        block, thread = divmod(int(thread_id), self.padded)
        return f"thread {_place(thread, self.block)} of block {_place(block, self.grid)}"


def coordinate(number: Any, shape: Shape, axis: int) -> Any:
    """x varies fastest."""
    if (faster := prod(shape[:axis])) > 1:
        number = number // faster
    return number if prod(shape[axis + 1 :]) == 1 else number - number // shape[axis] * shape[axis]


def without_trailing_ones(shape: Shape) -> tuple[int, ...]:
    return shape if shape[2] > 1 else shape[:2] if shape[1] > 1 else shape[:1]


def _place(number: int, shape: Shape) -> str:
    place = [coordinate(number, shape, axis) for axis in range(len(without_trailing_ones(shape)))]
    return str(place[0] if len(place) == 1 else tuple(place))


class Lanes:
    """Some of a batch's threads, in order. `indices` count from the batch's first thread."""

    def __init__(self, indices: Values, padded: int, first_block: int) -> None:
        self.indices = indices
        self.count = len(indices)
        self._padded = padded
        self._first_block = first_block

    def where(self, chosen: Values) -> "Lanes":
        return Lanes(self.indices[chosen], self._padded, self._first_block)

    def joined(self, other: "Lanes") -> "Lanes":
        indices = np.sort(np.concatenate([self.indices, other.indices]), kind="stable")
        return Lanes(indices, self._padded, self._first_block)

    def spread(self, values: Values) -> Values:
        """One value for each thread, even if all have the same."""
        return values if len(values) == self.count else np.repeat(values, self.count, axis=0)

    @cached_property
    def ids(self) -> Values:
        return self.indices + self._first_block * self._padded

    @cached_property
    def blocks(self) -> Values:
        """Each thread's block, counted from the batch's first."""
        return self.indices // self._padded

    @cached_property
    def in_block(self) -> Values:
        return self.indices - self.blocks * self._padded

    @cached_property
    def in_warp(self) -> Values:
        return self.indices & (WARP - 1)

    @cached_property
    def rows(self) -> Values:
        """Each thread's row in `by_warp`."""
        warps = self.indices // WARP
        return np.concatenate([[0], np.cumsum(warps[1:] != warps[:-1])])

    def by_warp(self, values: Values, absent: Any) -> Values:
        """A row of 32 for each warp that has any of these threads."""
        values, warps = self.spread(values), self.rows[-1] + 1
        if warps * WARP == self.count:
            return values.reshape(-1, WARP)
        table = np.full(warps * WARP, absent, values.dtype)
        table[self._places] = values
        return table.reshape(-1, WARP)

    @cached_property
    def _places(self) -> Values:
        return self.rows * WARP + self.in_warp
