"""The memory that a kernel sees, and which allocation an address belongs to.

Each allocation sits in the middle of its own wide window of addresses. So an index that runs off
one array never lands in another, and the window tells which array it came from.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from gpulab.virtual.ptx.execution.lanes import Lanes
from gpulab.virtual.ptx.instructions.datatypes import Values

WINDOW_BITS = 40
FIRST_WINDOW = 2**8  # addresses below it are real ones, as `array.data.ptr` gives
GLOBAL_WINDOWS = 2**20
FIRST_PRIVATE_WINDOW = 2 * GLOBAL_WINDOWS
# Shared memory has 32-bit addresses. Adding SHARED makes one usable by any load or store.
SHARED, SHARED_WINDOW_BITS = 2**62, 24
WIDEST_ACCESS = 32
LONGEST_TEXT = 4096
# Reads as NaN or -1, so that using what was never written cannot pass by luck.
UNWRITTEN = 0xFF


@dataclass(eq=False)
class Allocation:
    """Shared memory has a copy for each block, and local for each thread, `stride` bytes apart."""

    name: str
    space: str
    address: int
    size: int
    storage: Values
    stride: int = 0
    real_address: int = 0
    is_watched: bool = True  # for races, and for which of its bytes are used

    def elements(self, width: int) -> Values:
        """In one row, which NumPy indexes far faster than a table."""
        dtype = f"u{width}" if width <= 8 else f"V{width}"
        return self.storage[: len(self.storage) // width * width].view(dtype)


class Reach(NamedTuple):
    """The threads whose access falls in one allocation. `places` are bytes into its storage."""

    allocation: Allocation
    lanes: Lanes
    chosen: Any  # picks those threads out of all that ran the instruction
    places: Values

    def load(self, dtype: np.dtype[Any], together: int = 1) -> Values:
        elements = self.allocation.elements(dtype.itemsize * together)
        return (
            elements.take(_divided(self.places, elements.itemsize))
            .view(dtype)
            .reshape(-1, together)
        )

    def store(self, rows: Values) -> None:
        elements = self.allocation.elements(rows.itemsize * rows.shape[1])
        index = _divided(self.lanes.spread(self.places), elements.itemsize)
        elements[index] = np.ascontiguousarray(rows).view(elements.dtype)[:, 0]


def _divided(places: Values, power_of_two: int) -> Values:
    return places >> power_of_two.bit_length() - 1


class Stray(NamedTuple):
    """An access that cannot be made. With no allocation, `offset` is the address itself."""

    thread_id: int
    allocation: Allocation | None
    offset: int


Finder = Callable[[int], Allocation | None]


def window_address(number: int) -> int:
    return (number << WINDOW_BITS) + (1 << WINDOW_BITS - 1)


def global_address(serial: int) -> int:
    """Where a kernel sees the start of the device allocation that has this serial number."""
    return window_address(FIRST_WINDOW + serial)


def window_of(address: int) -> int:
    return address >> (SHARED_WINDOW_BITS if address >= SHARED else WINDOW_BITS)


class Memory:
    """`find` is asked for device allocations, the first time that an address points at one."""

    def __init__(self, find: Finder) -> None:
        self._find = find
        self._windows: dict[int, Allocation] = {}
        self._private_windows = count(FIRST_PRIVATE_WINDOW)

    def add_private(self, name: str, space: str, size: int, copies: int) -> Allocation:
        address = window_address(next(self._private_windows))
        return self._add(name, space, address, size, copies)

    def add_shared(self, name: str, number: int, size: int, blocks: int) -> Allocation:
        address = SHARED + (2 * number + 3 << SHARED_WINDOW_BITS - 1)
        return self._add(name, "shared", address, size, blocks)

    def _add(self, name: str, space: str, address: int, size: int, copies: int) -> Allocation:
        stride = -(-size // WIDEST_ACCESS) * WIDEST_ACCESS
        storage = np.full(stride * copies, UNWRITTEN, np.uint8)
        allocation = Allocation(name, space, address, size, storage, stride if copies > 1 else 0)
        self._windows[window_of(address)] = allocation
        return allocation

    def remove(self, allocation: Allocation) -> None:
        del self._windows[window_of(allocation.address)]

    def reach(
        self, addresses: Values, lanes: Lanes, nbytes: int
    ) -> tuple[list[Reach], list[Stray]]:
        """Nearly always there is one Reach, with every thread in it, and no Stray."""
        allocation, start = self._owner(int(addresses[0]))
        offsets = addresses - start
        if allocation and _all_fit(offsets, allocation, nbytes):
            return [_reach(allocation, lanes, slice(None), offsets)], []

        reaches: list[Reach] = []
        strays: list[Stray] = []
        addresses, waiting = lanes.spread(addresses), np.ones(lanes.count, bool)
        while waiting.any():
            first = waiting.argmax()
            allocation, start = self._owner(int(addresses[first]))
            if allocation is None:
                return reaches, [*strays, Stray(lanes.ids[first], None, int(addresses[first]))]
            offsets = addresses - start
            fitting = waiting & _fit(offsets, allocation, nbytes)
            if fitting.any():
                reaches.append(_reach(allocation, lanes.where(fitting), fitting, offsets[fitting]))
            if not fitting[first]:
                strays.append(Stray(lanes.ids[first], allocation, int(offsets[first])))
                waiting &= addresses >> WINDOW_BITS != addresses[first] >> WINDOW_BITS
            waiting &= ~fitting
        return reaches, strays

    def bytes_from(self, address: int, thread: Lanes) -> bytes:
        """What one thread sees from this address on, as far as printf could need."""
        reaches, _ = self.reach(np.array([address]), thread, 1)
        rests = [each.allocation.storage[each.places[0] :] for each in reaches]
        return b"".join(rest[:LONGEST_TEXT].tobytes() for rest in rests)

    def _owner(self, address: int) -> tuple[Allocation | None, int]:
        """The allocation, and where it starts in the same kind of address."""
        is_real = window_of(address) < FIRST_WINDOW
        allocation = None if is_real else self._windows.get(window_of(address))
        if allocation is None and (found := self._find(address)):
            allocation = self._windows.setdefault(window_of(found.address), found)
        if allocation is None:
            return None, 0
        return allocation, allocation.real_address if is_real else allocation.address


def _fit(offsets: Values, allocation: Allocation, nbytes: int) -> Values:
    """As unsigned, a negative offset is huge."""
    inside = offsets.view(np.uint64) < max(allocation.size - nbytes + 1, 0)
    return inside & (offsets & nbytes - 1 == 0)


def _all_fit(offsets: Values, allocation: Allocation, nbytes: int) -> bool:
    is_inside = int(offsets.view(np.uint64).max()) <= allocation.size - nbytes
    return is_inside and not np.bitwise_or.reduce(offsets) & nbytes - 1


def _reach(allocation: Allocation, lanes: Lanes, chosen: Any, offsets: Values) -> Reach:
    if allocation.stride:
        copies = lanes.blocks if allocation.space == "shared" else lanes.indices
        offsets = offsets + copies * allocation.stride
    return Reach(allocation, lanes, chosen, offsets)
