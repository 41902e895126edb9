"""Notices a loop whose threads are getting nowhere, long before the step budget would."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from gpulab.virtual.ptx.compiler.flow import Loop
from gpulab.virtual.ptx.compiler.program import Routine
from gpulab.virtual.ptx.compiler.syntax import Instruction, Symbol
from gpulab.virtual.ptx.execution.frames import Frame
from gpulab.virtual.ptx.execution.lanes import Lanes
from gpulab.virtual.ptx.instructions.datatypes import Values, as_bits

CLOCKS = {Symbol("%clock"), Symbol("%clock64"), Symbol("%globaltimer")}
FROM_OTHER_THREADS = frozenset("shfl vote match redux activemask bar barrier".split())
CHANGE_MEMORY = frozenset("st atom red call bar barrier".split())


@dataclass(frozen=True)
class Steering:
    """The registers on which a loop's jumps depend, and what else those depend on."""

    registers: frozenset[str]
    polls: bool  # it waits for another thread to change memory
    is_self_contained: bool  # the same registers must give the same turn again


@lru_cache(maxsize=1024)
def steering_of(loop: Loop) -> Steering:
    body = [instruction for run in loop.runs for instruction in run.everything]
    registers = {name for each in body if each.opcode in ("bra", "brx") for name in each.read}
    sources: set[Instruction] = set()
    while more := {each for each in body if each.written & registers} - sources:
        sources |= more
        registers.update(*(each.read for each in more))

    opcodes = {each.opcode for each in sources}
    waits = any(each.is_strong for each in sources)
    outside = (
        waits
        or opcodes & FROM_OTHER_THREADS
        or any(CLOCKS.intersection(each.operands) for each in sources)
        or ("ld" in opcodes and any(each.opcode in CHANGE_MEMORY for each in body))
    )
    return Steering(frozenset(registers), waits, not outside)


def polls(routine: Routine) -> bool:
    return any(steering_of(run.closes).polls for run in routine.runs if run.closes)


class Watch:
    """Compares one turn of a loop with the next, now and then."""

    def __init__(self, loop: Loop) -> None:
        self.steering = steering_of(loop)
        self._turns = 0
        self._before: tuple[Lanes, list[Values]] | None = None

    def unchanged(self, frame: Frame) -> Values | None:
        """Call at the end of each turn. For each thread, whether it is just where it was."""
        self._turns += 1
        before, self._before = self._before, None
        is_power_of_two = self._turns & self._turns - 1 == 0
        keep = self.steering.polls or (self.steering.is_self_contained and is_power_of_two)
        if not (keep or before):
            return None
        names = sorted(self.steering.registers & frame.routine.lasting)
        now = [as_bits(frame.registers[name]) for name in names]
        if keep:
            self._before = frame.lanes, now
        if before is None or not np.array_equal(before[0].indices, frame.lanes.indices):
            return None
        same = np.ones(frame.lanes.count, bool)
        for old, new in zip(before[1], now, strict=True):
            same &= old == new
        return same
