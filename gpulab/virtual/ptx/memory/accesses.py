"""Loads, stores and atomics. Each is checked for bounds and for races, and counted."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpulab.virtual.ptx.compiler.program import Routine
from gpulab.virtual.ptx.compiler.syntax import Address, Instruction, Register
from gpulab.virtual.ptx.execution.frames import DYNAMIC, Frame, Step
from gpulab.virtual.ptx.instructions.atomics import Atomic
from gpulab.virtual.ptx.instructions.datatypes import BITS, DTYPES, Values
from gpulab.virtual.ptx.instructions.operands import Reader, Writer, parts_of, reader, writer
from gpulab.virtual.ptx.memory.allocations import SHARED, Reach, Stray
from gpulab.virtual.ptx.mistakes.loops import polls
from gpulab.virtual.ptx.mistakes.races import Sharing

WATCHED_SPACES = ("global", "shared")
VERBS = {"load": "reads", "store": "writes", "atomic": "updates"}


def load(instruction: Instruction, routine: Routine) -> Step:
    targets, address = instruction.operands[:2]
    type_name = _as_stored(instruction)
    writers = [writer(target, type_name) for target in parts_of(targets)]
    locate = _locator(instruction, routine, address, "load")
    dtype, sharing = DTYPES[type_name], _sharing(instruction, routine)
    registers = {n: r.name for n, r in enumerate(parts_of(targets)) if isinstance(r, Register)}

    def step(frame: Frame) -> None:
        races, line, loaded = frame.machine.races, instruction.line or frame.line, []
        for reach in locate(frame):
            is_written = _is_watched(reach) and races.read(reach, instruction.nbytes, sharing, line)
            if reach.allocation.space == "shared" and not is_written:
                for number, register in registers.items():
                    if (blank := races.is_unwritten(reach, number * dtype.itemsize)).any():
                        frame.batch.unwritten.loaded(frame, register, reach, blank, line)
            loaded.append((reach, reach.load(dtype, len(writers))))
        if instruction.is_strong:
            races.acquire(frame.lanes)
        _deliver(frame, loaded, dtype, writers)

    return step


def store(instruction: Instruction, routine: Routine) -> Step:
    address, sources = instruction.operands[:2]
    readers = [reader(source, _as_stored(instruction)) for source in parts_of(sources)]
    locate = _locator(instruction, routine, address, "store")
    sharing = _sharing(instruction, routine)

    def step(frame: Frame) -> None:
        races, line = frame.machine.races, instruction.line or frame.line
        rows = _rows(frame, readers)
        if instruction.which("release"):
            races.release(frame.lanes)
        for reach in locate(frame):
            own_rows = rows[reach.chosen]
            if _is_watched(reach):
                races.write(reach, instruction.nbytes, sharing, line, own_rows)
            reach.store(own_rows)

    return step


def atomic(instruction: Instruction, routine: Routine) -> Step:
    """`atom` gives back what was in memory, and `red` does not."""
    returns, stored = instruction.opcode == "atom", _as_stored(instruction)
    address, *sources = instruction.operands[returns:]
    readers = [[reader(part, stored) for part in parts_of(source)] for source in sources]
    targets = parts_of(instruction.operands[0]) if instruction.written & routine.read else ()
    writers = [writer(target, stored) for target in targets]
    update = Atomic(instruction, is_seen=bool(writers))
    locate = _locator(instruction, routine, address, "atomic")

    def step(frame: Frame) -> None:
        races, line, seen = frame.machine.races, instruction.line or frame.line, []
        operands = [_rows(frame, parts) for parts in readers]
        if instruction.which("release", "acq_rel", "exch"):  # exch opens a lock
            races.release(frame.lanes)
        for reach in locate(frame):
            if reach.allocation.space == "shared" and (writers or not instruction.which("exch")):
                for thread_id in reach.lanes.ids[races.is_unwritten(reach)][:1]:
                    frame.batch.unwritten.report(reach.allocation.name, thread_id, line)
            races.write(reach, instruction.nbytes, Sharing.WITH_ALL, line)
            seen.append((reach, update.make(reach, [rows[reach.chosen] for rows in operands])))
        races.acquire(frame.lanes)
        if writers:
            _deliver(frame, seen, DTYPES[stored], writers)

    return step


def _is_watched(reach: Reach) -> bool:
    return reach.allocation.is_watched and reach.allocation.space in WATCHED_SPACES


def _sharing(access: Instruction, routine: Routine) -> Sharing:
    """`volatile` alone keeps only a warp in step. With a fence or a wait, it carries signals."""
    if access.which("volatile") and not (routine.has_fence or polls(routine)):
        return Sharing.IN_WARP
    return Sharing.WITH_ALL if access.is_strong or access in routine.peeks else Sharing.NONE


def _as_stored(instruction: Instruction) -> str:
    """Only the bits move, but a signed load extends its sign."""
    type_name = instruction.types[0]
    return type_name if type_name.startswith("s") else f"b{BITS[type_name]}"


def _rows(frame: Frame, readers: list[Reader]) -> Values:
    """A row for each thread, with a column for each element of a vector."""
    if len(readers) == 1:
        return frame.lanes.spread(readers[0](frame))[:, None]
    return np.stack([frame.lanes.spread(read(frame)) for read in readers], axis=1)


def _deliver(
    frame: Frame, parts: list[tuple[Reach, Values]], dtype: np.dtype[Any], writers: list[Writer]
) -> None:
    """Put rows from memory into registers. A thread whose access was refused gets zero."""
    if len(parts) == 1 and parts[0][0].lanes is frame.lanes:
        rows = parts[0][1]
    else:
        rows = np.zeros((frame.lanes.count, len(writers)), dtype)
        for reach, values in parts:
            rows[reach.chosen] = values
    for write, column in zip(writers, rows.T, strict=True):
        write(frame, np.ascontiguousarray(column))


def _locator(
    instruction: Instruction, routine: Routine, address: Address, verb: str
) -> Callable[[Frame], list[Reach]]:
    read_addresses = _address_reader(instruction, address)
    counted_bytes = routine.merged.get(instruction, instruction.nbytes)

    def locate(frame: Frame) -> list[Reach]:
        machine, line = frame.machine, instruction.line or frame.line
        addresses = read_addresses(frame)
        reaches, strays = machine.memory.reach(addresses, frame.lanes, instruction.nbytes)
        for stray in strays:
            _report(frame, stray, VERBS[verb], instruction.nbytes, line)
        if not machine.counts_traffic:
            return reaches
        spaces = {instruction.space or reach.allocation.space for reach in reaches}
        if len(spaces) == 1 and counted_bytes:
            machine.counter.count(line, spaces.pop(), verb, frame.lanes, addresses, counted_bytes)
        elif counted_bytes:  # one pointer leads some threads to shared memory and some to global
            for reach in reaches:
                space, own = reach.allocation.space, addresses[reach.chosen]
                machine.counter.count(line, space, verb, reach.lanes, own, counted_bytes)
        return reaches

    return locate


def _address_reader(instruction: Instruction, address: Address) -> Reader:
    if instruction.space != "shared":
        return reader(address, "s64")
    short = reader(address, "u32")
    return lambda frame: short(frame) + np.int64(SHARED)


def _report(frame: Frame, stray: Stray, verb: str, nbytes: int, line: int) -> None:
    faults, allocation, offset = frame.machine.faults, stray.allocation, stray.offset
    thread = frame.machine.geometry.describe(stray.thread_id)
    kind, action = "an out-of-bounds access", f"{thread} {verb} {nbytes} bytes at offset {offset:,}"
    if allocation is None:
        action = f"{thread} {verb} address {offset:#x}, which is in no array"
        missing = "a pointer into an array that is on the device and still allocated."
    elif 0 <= offset <= allocation.size - nbytes:
        kind = "a misaligned access"
        missing = f"alignment. An access of {nbytes} bytes must start at a multiple of {nbytes}."
    else:
        action += f", and there are only {allocation.size:,} bytes" if offset >= 0 else ""
        missing = "a guard such as `if (i < n)` around this access, or else the right index."
        if DYNAMIC in allocation.name:
            missing += " Its size is the launch's shared_mem=, in bytes."
    subject = allocation.name if allocation else faults.kernel
    faults.add(kind, subject, faults.touch(action, line), missing)
