"""`__syncthreads()` and its kin. A thread that has returned counts as having arrived."""

from collections.abc import Callable, Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from gpulab.trace import Touch
from gpulab.virtual.ptx.compiler.flow import Run
from gpulab.virtual.ptx.compiler.syntax import Instruction
from gpulab.virtual.ptx.execution.frames import Batch, Frame
from gpulab.virtual.ptx.execution.lanes import Lanes
from gpulab.virtual.ptx.instructions.datatypes import Values
from gpulab.virtual.ptx.instructions.operands import reader, writer

# From how many of a block's threads said yes, and how many there are.
TALLIES: dict[str, Callable[[Values, Values], Values]] = {
    "popc": lambda ayes, voters: ayes,
    "and": lambda ayes, voters: ayes == voters,
    "or": lambda ayes, voters: ayes > 0,
}


class Group(NamedTuple):
    """Threads that are at the same place in the program."""

    frame: Frame
    run: Run
    lanes: Lanes

    @property
    def position(self) -> tuple[int, ...]:
        return (*self.frame.path, self.run.rank)

    @property
    def ending(self) -> Instruction:
        assert self.run.ending is not None
        return self.run.ending

    @property
    def line(self) -> int:
        return self.ending.line or self.frame.line


class Barriers:
    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._alive = np.full(batch.blocks, batch.machine.geometry.threads)
        self._arrived, self._ayes = np.zeros((2, batch.blocks), np.int64)
        self._waiting: list[Group] = []

    def leave(self, lanes: Lanes) -> None:
        self._alive -= self._by_block(lanes)

    def arrive(self, group: Group) -> None:
        barrier, lanes = group.ending, group.lanes
        tallies = "red" in barrier.modifiers
        if barrier.which("arrive", "cluster") or len(barrier.operands) != (3 if tallies else 1):
            raise barrier.unsupported()
        if tallies:
            ayes = lanes.spread(reader(barrier.operands[2], "pred")(group.frame))
            self._ayes += self._by_block(lanes.where(ayes))
        self._arrived += self._by_block(lanes)
        self._waiting.append(group)

    def release(self) -> Iterator[Group]:
        """The threads of every block whose threads have all arrived, each at its next run."""
        complete = (self._arrived == self._alive) & (self._arrived > 0)
        if not complete.any():
            return
        waiting, self._waiting, going = self._waiting, [], []
        for group in waiting:
            goes = complete[group.lanes.blocks]
            if goes.all():
                going.append(group)
                continue
            self._waiting.append(group._replace(lanes=group.lanes.where(~goes)))
            if goes.any():
                going.append(group._replace(lanes=group.lanes.where(goes)))

        self._require_one_barrier(going)
        self._batch.machine.races.pass_barrier(complete)
        for group in going:
            self._note_absentees(group)
            self._give_tally(group)
            yield group._replace(run=group.run.targets[0])
        self._arrived[complete] = self._ayes[complete] = 0

    def _by_block(self, lanes: Lanes) -> Values:
        edges = np.arange(self._batch.blocks + 1) * self._batch.machine.geometry.padded
        return np.diff(np.searchsorted(lanes.indices, edges))

    def _note_absentees(self, group: Group) -> None:
        machine = self._batch.machine
        threads = machine.geometry.threads
        if (
            self._alive.min() < threads
            and (there := self._alive[group.lanes.blocks].min()) < threads
        ):
            machine.faults.note(
                group.line,
                f"{threads - there} of {threads} threads in a block skip this barrier. An H100 "
                "counts a thread that has returned as arrived, but others may hang. Let every "
                "thread reach it, and put the `if` around the work.",
            )

    def _give_tally(self, group: Group) -> None:
        if kind := group.ending.which(*TALLIES):
            tally = TALLIES[kind](self._ayes, self._arrived)[group.lanes.blocks]
            group.frame.registers.select(group.lanes)
            writer(group.ending.operands[0], group.ending.types[0])(group.frame, tally)

    def _require_one_barrier(self, groups: list[Group]) -> None:
        """Only cooperative groups' `barrier` lets one block's threads meet at different places."""
        faults = self._batch.machine.faults
        for one, other in combinations([g for g in groups if g.ending.opcode == "bar"], 2):
            if one.position == other.position:
                continue
            for block in np.intersect1d(one.lanes.blocks, other.lanes.blocks)[:1]:
                first, second = self._waiter(one, block), self._waiter(other, block)
                kind = "a barrier that not every thread reaches"
                missing = "one __syncthreads() for the whole block. Move it out of the branch."
                faults.add(kind, faults.kernel, second, missing, first)

    def _waiter(self, group: Group, block: int) -> Touch:
        machine, thread_id = self._batch.machine, group.lanes.ids[group.lanes.blocks == block][0]
        action = f"{machine.geometry.describe(thread_id)} waits at a barrier"
        return machine.faults.touch(action, group.line)
