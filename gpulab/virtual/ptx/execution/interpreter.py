"""Runs one batch of blocks from the kernel's first instruction until every thread has returned."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from gpulab.errors import UnsupportedError
from gpulab.virtual.ptx.compiler.flow import Loop, Run, is_barrier
from gpulab.virtual.ptx.compiler.program import Routine
from gpulab.virtual.ptx.compiler.syntax import Instruction, Register, UnsupportedPtxError
from gpulab.virtual.ptx.execution.barriers import Barriers, Group
from gpulab.virtual.ptx.execution.frames import Batch, Frame, Step
from gpulab.virtual.ptx.execution.lanes import WARP, Lanes
from gpulab.virtual.ptx.instructions import dispatch, library
from gpulab.virtual.ptx.instructions.operands import reader
from gpulab.virtual.ptx.mistakes.loops import Watch

# The budget is in steps. One is a microsecond or two of this interpreter's time, for a few threads.
STEPS_PER_RUN, STEPS_PER_ACCESS = 4, 50
STEPS_AFTER_A_FAULT = 100_000
DEEPEST_CALLS = 200
ENDLESS = "a loop that never ends"


class Interpreter:
    def __init__(self, batch: Batch, kernel: Routine, budget: int) -> None:
        self._batch, self._machine = batch, batch.machine
        self._budget, self._steps = budget, 0
        self._barriers = Barriers(batch)
        self._frames: dict[tuple[int, ...], Frame] = {(): Frame(batch, kernel)}
        self._ready: dict[tuple[int, ...], Group] = {}
        self._asleep: list[Group] = []
        self._watches: dict[tuple[Frame, Run], Watch] = {}
        self._send(Group(self._frames[()], kernel.runs[0], batch.everyone))

    def run(self) -> None:
        while self._ready or self._wake():
            self._advance(self._ready.pop(min(self._ready)))
        self._frames[()].close()

    def _advance(self, group: Group) -> None:
        """Take these threads through their run, and send them on to the next."""
        frame, run, lanes = group
        frame.registers.select(lanes)
        self._steps += STEPS_PER_RUN
        self._machine.warp_instructions += len(run.instructions) * -(-lanes.count // WARP)
        marks = self._batch.unwritten.marks
        for step, cost, instruction in _decoded(run, frame.routine):
            if marks:
                self._follow_marks(frame, instruction)
            try:
                step(frame)
            except UnsupportedPtxError as lack:
                raise self._unsupported(lack, instruction.line or frame.line) from None
            self._steps += cost
        if marks and run.ending:
            self._follow_marks(frame, run.ending)
        try:
            self._move_on(group)
        except UnsupportedPtxError as lack:
            raise self._unsupported(lack, group.line) from None

    def _follow_marks(self, frame: Frame, instruction: Instruction) -> None:
        selects = instruction.opcode == "selp"
        choice = reader(instruction.operands[-1], "pred")(frame) if selects else None
        self._batch.unwritten.follow(frame, instruction, frame.lanes, choice)

    def _wake(self) -> bool:
        """With nobody left to run, those that wait for a barrier or for memory get their turn."""
        asleep, self._asleep = self._asleep, []
        for group in [*self._barriers.release(), *asleep]:
            self._send(group)
        return bool(self._ready)

    def _send(self, group: Group) -> None:
        if there := self._ready.get(group.position):
            everyone = self._batch.everyone
            complete = there.lanes.count + group.lanes.count == everyone.count
            group = group._replace(lanes=everyone if complete else there.lanes.joined(group.lanes))
        self._ready[group.position] = group

    def _go(self, frame: Frame, target: Run, lanes: Lanes) -> None:
        self._watches.pop((frame, target), None)  # if this starts a loop, it starts afresh
        self._send(Group(frame, target, lanes))

    def _move_on(self, group: Group) -> None:
        frame, run, lanes = group
        ending = run.ending
        if run.closes:
            self._end_turn(group, run.closes)
        elif ending is None or (ending.opcode == "bra" and not ending.guard):
            self._go(frame, run.targets[0], lanes)
        elif ending.opcode == "bra":
            for skips, some in _split(lanes, ~reader(ending.guard, "pred")(frame)):
                self._go(frame, run.targets[skips], some)
        elif ending.opcode == "brx":
            for choice, some in _split(lanes, reader(ending.operands[0], "u32")(frame)):
                self._go(frame, run.targets[choice], some)
        elif is_barrier(ending):
            self._barriers.arrive(group)
            for released in self._barriers.release():
                self._go(*released)
        elif ending.opcode == "call":
            self._call(group)
        elif ending.opcode == "ret" and frame.caller:
            self._go(*frame.caller, lanes)
            frame.threads_inside -= lanes.count
            if not frame.threads_inside:
                self._frames.pop(frame.path).close()
        else:
            self._barriers.leave(lanes)

    def _call(self, group: Group) -> None:
        """`call (results), function, (arguments)`, where either list may be left out."""
        frame, operands = group.frame, list(group.ending.operands)
        results = operands.pop(0) if isinstance(operands[0], tuple) else ()
        callee, arguments = operands[0], operands[1] if len(operands) > 1 else ()
        addresses = [frame.address_of(each.name) for each in (*results, *arguments)]
        program = self._machine.program
        if isinstance(callee, Register):
            names = {address: name for name, address in program.function_addresses.items()}
            for address, some in _split(group.lanes, reader(callee, "s64")(frame)):
                self._enter(group._replace(lanes=some), names.get(address, hex(address)), addresses)
        elif callee.name in library.FUNCTIONS:
            library.FUNCTIONS[callee.name](frame, addresses[len(results) :], group.line)
            self._go(frame, group.run.targets[0], group.lanes)
        else:
            self._enter(group, callee.name, addresses)

    def _enter(self, group: Group, name: str, addresses: list[int]) -> None:
        program = self._machine.program
        if name not in program.routines:
            raise UnsupportedPtxError(f"a call to {name}")
        routine, path = program.routines[name], (*group.position, program.function_addresses[name])
        if len(path) > 2 * DEEPEST_CALLS:
            action = f"{self._first_of(group.lanes)} is {DEEPEST_CALLS} calls deep"
            missing = "a case in which the function does not call itself."
            raise self._machine.faults.stop(
                "a recursion that never ends", action, group.line, missing
            )
        if path not in self._frames:
            caller = group.frame, group.run.targets[0]
            frame = self._frames[path] = Frame(self._batch, routine, path, caller, group.line)
            formals = [*routine.function.results, *routine.function.parameters]
            frame.addresses.update(zip((each.name for each in formals), addresses, strict=True))
        self._frames[path].threads_inside += group.lanes.count
        self._go(self._frames[path], routine.runs[0], group.lanes)

    def _end_turn(self, group: Group, loop: Loop) -> None:
        frame, _, lanes = group
        faults, line = self._machine.faults, loop.line or frame.line
        if (frame, loop.head) not in self._watches:
            self._watches[frame, loop.head] = Watch(loop)
        watch = self._watches[frame, loop.head]
        unchanged = watch.unchanged(frame)
        if unchanged is not None and unchanged.any() and not watch.steering.polls:
            action = f"{self._first_of(lanes.where(unchanged))} is just where it was a turn ago"
            raise faults.stop(ENDLESS, action, line, "a step that changes what the loop tests.")
        if self._steps > (STEPS_AFTER_A_FAULT if faults.any else self._budget):
            action = f"{self._first_of(lanes)} is still in this loop when it is stopped"
            missing = (
                "a way out of the loop. If it is only very long, try a smaller input: "
                f"the virtual GPU allows {self._budget:,} steps."
            )
            raise faults.stop(f"{ENDLESS}, or is too long", action, line, missing)

        next_turn = Group(frame, loop.head, lanes)
        if unchanged is not None and unchanged.all():
            self._asleep.append(next_turn)  # so that whoever it waits for can get on
        else:
            self._send(next_turn)

    def _first_of(self, lanes: Lanes) -> str:
        return self._machine.geometry.describe(lanes.ids[0])

    def _unsupported(self, lack: UnsupportedPtxError, line: int) -> UnsupportedError:
        faults = self._machine.faults
        return UnsupportedError(
            f"The virtual GPU cannot run {lack}, from {faults.site(line) or faults.kernel}\n"
            "docs/kernels.md lists what it covers; outside a check, a real GPU has the rest."
        )


@lru_cache(maxsize=20_000)
def _decoded(run: Run, routine: Routine) -> list[tuple[Step, int, Instruction]]:
    """Each instruction with its step and cost. Only code that some thread reaches is decoded."""
    decoded = []
    for instruction in run.instructions:
        try:
            step = dispatch.decode(instruction, routine)
        except UnsupportedPtxError:
            step = _refusal(instruction.unsupported())
        cost = STEPS_PER_ACCESS if instruction.opcode in dispatch.ACCESSES else 1
        decoded.append((step, cost, instruction))
    return decoded


def _refusal(lack: UnsupportedPtxError) -> Step:
    def step(frame: Frame) -> None:
        raise lack

    return step


def _split(lanes: Lanes, choices: np.ndarray) -> Iterator[tuple[int, Lanes]]:
    """The threads that make each choice."""
    if len(choices) == 1 or (choices == choices[0]).all():
        yield int(choices[0]), lanes
        return
    for choice in (False, True) if choices.dtype == bool else np.unique(choices):
        yield int(choice), lanes.where(choices == choice)
