"""Finds races: two threads use the same bytes, one writes, and nothing puts them in order.

In lock-step a racy kernel usually gives the right answer, so this is always on. Every cell of
memory remembers its last writer and two of its readers, each as a stamp: when, and which thread.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from gpulab.trace import Touch
from gpulab.virtual.ptx.execution.lanes import WARP, Geometry, Lanes
from gpulab.virtual.ptx.instructions.datatypes import Values, as_bits
from gpulab.virtual.ptx.memory.allocations import Allocation, Reach
from gpulab.virtual.ptx.mistakes.faults import Faults

# A stamp is one integer: the time, then two bits of Sharing, then the thread.
THREAD = 2**30 - 1
TIME_SHIFT = 32
WIDEST_CELL = 8
# Whether each side of a race writes.
WRITE_THEN_READ, READ_THEN_WRITE, TWO_WRITES = (True, False), (False, True), (True, True)
IN_STEP = (
    "This relies on `volatile` to keep a warp's threads in step, which no GPU since Volta "
    "promises. Put __syncwarp() between each read and each write, or use __shfl_down_sync."
)


class Sharing(IntEnum):
    """With whom an access is meant to overlap. It is no race if both sides mean it."""

    NONE = 0
    IN_WARP = 0b01 << 30
    WITH_ALL = 0b11 << 30


@dataclass
class History:
    """The stamps for one allocation, in cells as wide as the narrowest access so far."""

    cell_bytes: int
    writers: Values
    readers: Values
    other_readers: Values
    is_written: bool = False
    is_read: bool = False
    # The bytes between which it has been used.
    low: int = 2**63
    high: int = 0

    @classmethod
    def blank(cls, nbytes: int, cell_bytes: int) -> "History":
        writers, readers, other_readers = np.zeros((3, -(-nbytes // cell_bytes)), np.int64)
        return cls(cell_bytes, writers, readers, other_readers)

    def cells(self, places: Values, nbytes: int) -> Iterator[Values]:
        if nbytes < self.cell_bytes:
            stamps = self.writers, self.readers, self.other_readers
            split = [np.repeat(each, self.cell_bytes // nbytes) for each in stamps]
            self.cell_bytes, (self.writers, self.readers, self.other_readers) = nbytes, split
        self.low = min(self.low, int(places.min()))
        self.high = max(self.high, int(places.max()) + nbytes)
        first = places >> self.cell_bytes.bit_length() - 1
        return (first + part if part else first for part in range(nbytes // self.cell_bytes))

    def touched(self, writes: bool) -> Values:
        """For each cell from `low` to `high`, whether it was written, or read."""
        stamps = self.writers if writes else self.readers
        return np.asarray(stamps[self.low // self.cell_bytes : self.high // self.cell_bytes] != 0)


class RaceDetector:
    def __init__(self, geometry: Geometry, faults: Faults) -> None:
        self.histories: dict[Allocation, History] = {}
        self._geometry = geometry
        self._faults = faults
        self._lines = [0]  # by time, which moves on with every access
        self._released_at = np.zeros(geometry.blocks, np.int64)

    def start_batch(self, first_block: int, blocks: int) -> None:
        self.histories = {
            a: history for a, history in self.histories.items() if a.space == "global"
        }
        self._first_id = first_block * self._geometry.padded
        self._first_block = first_block
        self._barrier_at, self._acquired_at = np.zeros((2, blocks), np.int64)
        self._warp_met_at = np.zeros(blocks * self._geometry.padded, np.int64)

    @property
    def _now(self) -> int:
        return len(self._lines)

    def pass_barrier(self, blocks: Values) -> None:
        self._barrier_at[blocks] = self._now

    def meet_in_warp(self, lanes: Lanes) -> None:
        self._warp_met_at[lanes.indices] = self._now

    def release(self, lanes: Lanes) -> None:
        """A fence publishes what its block has done, to any block that later polls memory."""
        self._released_at[lanes.blocks + self._first_block] = self._now

    def acquire(self, lanes: Lanes) -> None:
        self._acquired_at[lanes.blocks] = self._now

    def read(self, reach: Reach, nbytes: int, sharing: Sharing, line: int) -> bool:
        """Returns whether this launch has written all that is read."""
        history, stamps = self._begin(reach, nbytes, sharing, line)
        is_all_written = history.is_written
        for cells in history.cells(reach.lanes.spread(reach.places), nbytes):
            if history.is_written:
                writers = history.writers.take(cells)
                is_all_written = is_all_written and bool(writers.all())
                racing = self._unordered(writers, stamps, reach)
                self._report(reach, racing, history.writers, cells, stamps, WRITE_THEN_READ)
            _note_readers(history, cells, stamps)
        history.is_read = True
        return is_all_written

    def write(
        self, reach: Reach, nbytes: int, sharing: Sharing, line: int, rows: Values | None = None
    ) -> None:
        """Call this before storing `rows`. Writing what another thread wrote is harmless."""
        history, stamps = self._begin(reach, nbytes, sharing, line)
        for cells in history.cells(reach.lanes.spread(reach.places), nbytes):
            for readers in (history.readers, history.other_readers) if history.is_read else ():
                racing = self._unordered(readers.take(cells), stamps, reach)
                self._report(reach, racing, readers, cells, stamps, READ_THEN_WRITE)

            racing = self._unordered(history.writers.take(cells), stamps, reach)
            if racing.size and rows is not None:
                before = reach.lanes.spread(reach.load(rows.dtype, rows.shape[1]))
                racing = racing[_differ(rows[racing], before[racing])]
            self._report(reach, racing, history.writers, cells, stamps, TWO_WRITES)

            history.writers[cells] = stamps
            if rows is not None and sharing != Sharing.WITH_ALL:
                # Threads that wrote one cell in this same instruction find another's stamp in it.
                losers = np.flatnonzero(history.writers.take(cells) != stamps)
                winners = np.searchsorted(stamps, history.writers[cells[losers]])
                racing = losers[_differ(rows[losers], rows[winners])]
                self._report(reach, racing, history.writers, cells, stamps, TWO_WRITES)
        history.is_written = True

    def is_unwritten(self, reach: Reach, offset: int = 0) -> Values:
        """For each thread, whether no thread has written the byte at this offset of its access."""
        history = self.histories.get(reach.allocation)
        if history is None:
            return np.ones(reach.lanes.count, bool)
        cells = (reach.lanes.spread(reach.places) + offset) // history.cell_bytes
        return np.asarray(history.writers[cells] == 0)

    def _begin(
        self, reach: Reach, nbytes: int, sharing: Sharing, line: int
    ) -> tuple[History, Values]:
        allocation = reach.allocation
        if allocation not in self.histories:
            cell_bytes = min(nbytes, WIDEST_CELL)
            self.histories[allocation] = History.blank(len(allocation.storage), cell_bytes)
        stamps = reach.lanes.ids + (self._now << TIME_SHIFT | sharing)
        self._lines.append(line)
        return self.histories[allocation], stamps

    def _unordered(self, earlier: Values, stamps: Values, reach: Reach) -> Values:
        """The positions at which nothing puts the earlier access before this one."""
        settled = int(self._barrier_at.min()) if reach.allocation.space == "shared" else 0
        if earlier.max() >> TIME_SHIFT < max(settled, 1):
            return np.empty(0, np.intp)
        by_another = (earlier != 0) & ((earlier ^ stamps) & THREAD != 0)
        both_mean = earlier & stamps & int(Sharing.WITH_ALL)
        suspects = np.flatnonzero(by_another & (both_mean != Sharing.WITH_ALL))
        if not suspects.size:
            return suspects

        time, thread = earlier[suspects] >> TIME_SHIFT, earlier[suspects] & THREAD
        mine, my_block = reach.lanes.indices[suspects], reach.lanes.blocks[suspects]
        theirs, their_block = thread - self._first_id, thread // self._geometry.padded
        in_block = their_block == my_block + self._first_block
        in_warp = theirs // WARP == mine // WARP
        met_at = np.minimum(self._warp_met_at[mine], self._warp_met_at[theirs * in_warp])
        published_at = np.minimum(self._released_at[their_block], self._acquired_at[my_block])
        ordered = in_block & (time < self._barrier_at[my_block])
        ordered |= in_warp & (time < met_at)
        ordered |= time < published_at
        in_step = in_warp & ~ordered & (both_mean[suspects] == Sharing.IN_WARP)
        if in_step.any():
            self._faults.note(self._lines[-1], IN_STEP)
        return suspects[~ordered & ~in_step]

    def _report(
        self,
        reach: Reach,
        racing: Values,
        earlier: Values,
        cells: Values,
        stamps: Values,
        writes: tuple[bool, bool],
    ) -> None:
        if not racing.size:
            return
        pair = int(earlier[cells[racing[0]]]), int(stamps[racing[0]])
        first, second = map(self._touch, pair, writes)
        blocks = {(stamp & THREAD) // self._geometry.padded for stamp in pair}
        kind, missing = _diagnosis(len(blocks) == 1, writes, first.site == second.site)
        self._faults.add(kind, reach.allocation.name, second, missing, first)

    def _touch(self, stamp: int, writes: bool) -> Touch:
        thread, line = self._geometry.describe(stamp & THREAD), self._lines[stamp >> TIME_SHIFT]
        return self._faults.touch(thread, line, writes)


def _note_readers(history: History, cells: Values, stamps: Values) -> None:
    """Keep two different threads if there are two, so that one of them is not the next writer."""
    before = history.readers.take(cells)
    history.readers[cells] = stamps
    after = history.readers.take(cells)
    if not before.any() and (after == stamps).all():
        return
    rival = np.where(after != stamps, stamps, before)
    kept = np.flatnonzero((rival != 0) & ((rival ^ after) & THREAD != 0))[::-1]
    history.other_readers[cells[kept]] = rival[kept]


def _differ(rows: Values, other_rows: Values) -> Values:
    return np.asarray((as_bits(rows) != as_bits(other_rows)).any(axis=1))


def _diagnosis(same_block: bool, writes: tuple[bool, bool], same_line: bool) -> tuple[str, str]:
    own_place = (
        "Check the index and its guard, so that each thread has a place of its own. "
        "To add into one place, use atomicAdd."
    )
    if not same_block:
        return "a race between threads of different blocks", (
            "any order between blocks, which no barrier can give. "
            f"{own_place} If one block needs another's results, use a second launch."
        )
    if same_line and writes == TWO_WRITES:
        return "a race between threads", f"a single writer for these bytes. {own_place}"
    if same_line and writes == WRITE_THEN_READ:
        return "a race between threads, from a missing barrier", (
            "a __syncthreads() between this line's write and its read, outside any `if`. "
            "In a loop, that may be between one turn and the next."
        )
    if same_line:
        return "a race between threads", (
            "an order between this line's read and its write. Read into a variable, call "
            "__syncthreads(), and then write. To add into one place, use atomicAdd."
        )
    return "a race between threads, from a missing barrier", (
        "a __syncthreads() between those two lines, which every thread of the block reaches."
    )
