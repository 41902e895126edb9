"""Finds a kernel using shared memory that no thread has written.

Reading it is harmless if the value is then dropped, as beyond a tile's edge. So a register that
holds such a value is marked, the mark follows the arithmetic, and only a use is reported.
"""

from collections.abc import Hashable

import numpy as np

from gpulab.virtual.ptx.compiler.syntax import Instruction
from gpulab.virtual.ptx.execution.lanes import Geometry, Lanes
from gpulab.virtual.ptx.instructions.datatypes import Values
from gpulab.virtual.ptx.memory.allocations import Reach
from gpulab.virtual.ptx.mistakes.faults import Faults

USES = frozenset("ld ldu st atom red bra brx bar barrier shfl vote match redux".split())
MISSING = (
    "a write to these bytes first. Shared memory starts with whatever was left in it, so read "
    "only the elements that were written before the barrier. Are this read's index and guard right?"
)


class UnwrittenValues:
    """For one batch. A mark is 0, or one more than the index of the read that it came from."""

    def __init__(self, geometry: Geometry, blocks: int, faults: Faults) -> None:
        self._geometry, self._faults, self._width = geometry, faults, blocks * geometry.padded
        self._reads: dict[tuple[str, int], int] = {}  # by the array's name and the line
        self.marks: dict[tuple[Hashable, str], Values] = {}  # by function call and register

    def loaded(self, call: Hashable, register: str, reach: Reach, blank: Values, line: int) -> None:
        mark = self._reads.setdefault((reach.allocation.name, line), len(self._reads) + 1)
        self._put(call, register, reach.lanes, blank * mark)

    def follow(
        self, call: Hashable, instruction: Instruction, lanes: Lanes, choice: Values | None
    ) -> None:
        """Call this before each instruction. `choice` is the predicate of one that selects."""
        read = {name: self._of(call, name, lanes) for name in instruction.read}
        if choice is not None:
            first, second, own = (
                read.get(getattr(o, "name", ""), 0) for o in instruction.operands[1:]
            )
            marks = np.maximum(np.where(choice, first, second), own)
        else:
            marks = np.max([np.zeros(lanes.count, int), *read.values()], axis=0)
        if instruction.opcode in USES and marks.any():
            name, line = list(self._reads)[marks[marks != 0][0] - 1]
            self.report(name, lanes.ids[marks != 0][0], line)
            marks[:] = 0
        for name in instruction.written:
            self._put(call, name, lanes, marks)

    def report(self, array: str, thread_id: int, line: int) -> None:
        action = f"{self._geometry.describe(thread_id)} reads bytes that no thread has written"
        touch = self._faults.touch(action, line)
        self._faults.add("a read of unwritten shared memory", array, touch, MISSING)

    def _of(self, call: Hashable, register: str, lanes: Lanes) -> Values:
        marks = self.marks.get((call, register))
        return np.zeros(lanes.count, int) if marks is None else marks[lanes.indices]

    def _put(self, call: Hashable, register: str, lanes: Lanes, marks: Values) -> None:
        key = call, register
        if key in self.marks or marks.any():
            self.marks.setdefault(key, np.zeros(self._width, int))[lanes.indices] = marks
            if not self.marks[key].any():
                del self.marks[key]
