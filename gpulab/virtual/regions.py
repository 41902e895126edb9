"""Stretches of memory, and an index that finds overlapping ones without looking at them all."""

import weakref
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.typing import NDArray

from gpulab.trace import Site
from gpulab.units import format_bytes

Item = TypeVar("Item")


moments = count()  # these put allocating, freeing and capturing in order


@dataclass(eq=False)
class Buffer:
    """One allocation. When a pool hands the same bytes out again, that is a new Buffer."""

    memory: str
    nbytes: int
    site: Site | None
    made_at: int = field(default_factory=moments.__next__)
    freed_at: int | None = None
    within: "Buffer | None" = None  # what a pool took from the driver, and cut this from
    pooled_for: int | None = None  # the stream whose part of a pool it came from

    def ends_with(self, owner: object, cleanup: Callable[[], object]) -> None:
        weakref.finalize(owner, self._end, cleanup).atexit = False

    def _end(self, cleanup: Callable[[], object]) -> None:
        self.freed_at = next(moments)
        cleanup()

    def __str__(self) -> str:
        made = f" made at {self.site}" if self.site else ""
        return f"the {format_bytes(self.nbytes)} {self.memory} buffer{made}"


class Region:
    """The bytes of one array or slice. Holding it does not keep the buffer allocated."""

    __slots__ = ("buffer", "high", "low", "values")

    def __init__(self, values: NDArray[Any], buffer: Buffer) -> None:
        self.values = values
        self.buffer = buffer
        self.low, self.high = byte_bounds(values)

    @property
    def solid(self) -> bool:
        return bool(self.values.flags.forc)

    @property
    def layout(self) -> Hashable:
        if self.solid:
            return (self.low, self.high)
        return (self.low, self.high, self.values.shape, self.values.strides)

    def overlaps(self, other: "Region") -> bool:
        if self.high <= other.low or other.high <= self.low:
            return False
        if isinstance(self, Scattered):
            return self.meets(other)
        if isinstance(other, Scattered):
            return other.meets(self)
        # Strided slices, such as two columns, can interleave without sharing a byte.
        return (self.solid and other.solid) or np.shares_memory(self.values, other.values)

    def covers(self, other: "Region") -> bool:
        return self.solid and self.low <= other.low and other.high <= self.high


class Scattered(Region):
    """The elements of an array that a mask, or arrays of indices, pick out."""

    __slots__ = ("addresses",)

    def __init__(self, whole: Region, key: Any) -> None:
        self.values, self.buffer = whole.values, whole.buffer
        self.addresses = _addresses(whole.values, key)
        self.low = self.high = whole.low
        if self.addresses.size:
            self.low, self.high = int(self.addresses[0]), int(self.addresses[-1])
            self.high += whole.values.itemsize

    @property
    def solid(self) -> bool:
        return False

    @property
    def layout(self) -> Hashable:
        return (self.low, self.high, hash(self.addresses.tobytes()))

    def meets(self, other: Region) -> bool:
        if other.solid:
            starts, length = np.array([other.low]), other.high - other.low
        else:
            scattered = other if isinstance(other, Scattered) else Scattered(other, ...)
            starts, length = scattered.addresses, other.values.itemsize
        first = np.searchsorted(self.addresses, starts - self.values.itemsize, side="right")
        return bool((first < np.searchsorted(self.addresses, starts + length)).any())


def as_view_key(parts: tuple[Any, ...]) -> tuple[Any, ...]:
    """With an ellipsis, NumPy returns a 0-d view where it would return a scalar."""
    return parts if any(part is Ellipsis for part in parts) else (*parts, ...)


def _addresses(values: NDArray[Any], key: Any) -> NDArray[np.int64]:
    """Where each selected element starts, in order, without listing the whole array."""
    addresses = np.broadcast_to(values.__array_interface__["data"][0], values.shape)[key]
    grids: tuple[NDArray[np.int64], ...] = np.indices(values.shape, sparse=True)
    for positions, stride in zip(grids, values.strides, strict=True):
        addresses = addresses + np.broadcast_to(positions * stride, values.shape)[key]
    return np.sort(addresses, axis=None)


class RegionIndex(Generic[Item]):
    """Files each region in a grid whose cells are just larger than the region.

    A region then starts in one cell and ends in that one or the next, so a search looks at only
    a few cells of each grid.
    """

    def __init__(self) -> None:
        self._grids: dict[int, dict[int, dict[Hashable, tuple[Region, Item]]]] = {}

    def __iter__(self) -> Iterator[Item]:
        for grid in self._grids.values():
            for entries in grid.values():
                yield from (item for _, item in entries.values())

    def put(self, region: Region, key: Hashable, item: Item) -> None:
        """File an item, replacing any with the same bounds and key."""
        level, cell = _place(region)
        self._grids.setdefault(level, {}).setdefault(cell, {})[key] = (region, item)

    def discard(self, region: Region, key: Hashable, item: Item) -> bool:
        level, cell = _place(region)
        grid = self._grids.get(level, {})
        if key not in grid.get(cell, {}) or grid[cell][key][1] is not item:
            return False
        del grid[cell][key]
        if not grid[cell]:
            del grid[cell]
        if not grid:
            del self._grids[level]
        return True

    def near(self, region: Region) -> list[Item]:
        """Items whose bounds meet the region's."""
        return [
            item
            for entries in self._cells_near(region)
            for other, item in entries.values()
            if other.low < region.high and region.low < other.high
        ]

    def _cells_near(self, region: Region) -> Iterator[dict[Hashable, tuple[Region, Item]]]:
        for level, grid in self._grids.items():
            cells = range((region.low >> level) - 1, (region.high >> level) + 1)
            if len(cells) < len(grid):
                yield from (grid[cell] for cell in cells if cell in grid)
            else:
                yield from (entries for cell, entries in grid.items() if cell in cells)


def _place(region: Region) -> tuple[int, int]:
    level = (region.high - region.low).bit_length()
    return level, region.low >> level
