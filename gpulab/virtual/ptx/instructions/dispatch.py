"""Turns an instruction into a step: a function that runs it for all of a frame's threads."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from gpulab.virtual.ptx.compiler.program import Routine
from gpulab.virtual.ptx.compiler.syntax import Instruction, Register
from gpulab.virtual.ptx.execution.frames import Frame, Step
from gpulab.virtual.ptx.instructions import integers, operations, warps
from gpulab.virtual.ptx.instructions.datatypes import BITS, DTYPES, PAIRS
from gpulab.virtual.ptx.instructions.operands import parts_of, reader, writer
from gpulab.virtual.ptx.memory import accesses
from gpulab.virtual.ptx.memory.allocations import FIRST_PRIVATE_WINDOW, SHARED, WINDOW_BITS

CARRY = Register("carry", 1)
ACCESSES = {
    "ld": accesses.load,
    "ldu": accesses.load,
    "st": accesses.store,
    "atom": accesses.atomic,
    "red": accesses.atomic,
}


def decode(instruction: Instruction, routine: Routine) -> Step:
    if instruction.opcode in ACCESSES:
        return ACCESSES[instruction.opcode](instruction, routine)
    if instruction.opcode in ("addc", "subc", "madc") or "cc" in instruction.modifiers:
        return _with_carry(instruction)
    return OTHERS.get(instruction.opcode, _compute)(instruction)


def _compute(instruction: Instruction) -> Step:
    operation = operations.meaning_of(instruction)
    result, *sources = instruction.operands
    if len(sources) != len(operation.inputs):
        raise instruction.unsupported()
    readers = [reader(*pair) for pair in zip(sources, operation.inputs, strict=True)]
    writers = [writer(part, operation.result) for part in parts_of(result)]
    compute, write = operation.compute, writers[0]
    if len(writers) == 1:
        return lambda frame: write(frame, compute(*[read(frame) for read in readers]))
    if instruction.types[0] not in PAIRS:
        raise instruction.unsupported()

    def compare_pairs(frame: Frame) -> None:
        holds = compute(*[read(frame) for read in readers])
        for write_half, half in zip(writers, holds.T, strict=True):
            write_half(frame, half.copy())

    return compare_pairs


def _move(instruction: Instruction) -> Step:
    """With a vector on one side, it packs narrow registers into a wide one, or unpacks them."""
    targets, sources = map(parts_of, instruction.operands)
    own, parts = instruction.types[0], max(len(targets), len(sources))
    if parts == 1:
        read, write = reader(sources[0], own), writer(targets[0], own)
        return lambda frame: write(frame, read(frame))

    bits = BITS[own] // parts
    readers = [reader(each, own if len(sources) == 1 else f"b{bits}") for each in sources]
    writers = [writer(each, own if len(targets) == 1 else f"b{bits}") for each in targets]

    def step(frame: Frame) -> None:
        pieces = (read(frame).astype(DTYPES[own]) << bits * n for n, read in enumerate(readers))
        whole = reduce(np.bitwise_or, pieces)
        for n, write in enumerate(writers):
            write(frame, whole >> bits * n)

    return step


def _with_carry(instruction: Instruction) -> Step:
    """One link of a sum that is wider than a register. A GPU takes `a - b` as `a + ~b + 1`."""
    result, *sources = instruction.operands
    own, bits = instruction.types[0], f"b{BITS[instruction.types[0]]}"
    *factors, last = [reader(source, own) for source in sources]
    multiply = integers.high_product if "hi" in instruction.modifiers else np.multiply
    subtracts = instruction.opcode.startswith("sub")
    read_carry = reader(CARRY if instruction.opcode.endswith("c") else int(subtracts), "pred")
    write, write_carry = writer(result, bits), writer(CARRY, "pred")

    def step(frame: Frame) -> None:
        first = reduce(multiply, [read(frame) for read in factors]).view(DTYPES[bits])
        second = (~last(frame) if subtracts else last(frame)).view(DTYPES[bits])
        total, carry = integers.add_with_carry(first, second, read_carry(frame))
        write(frame, total)
        if "cc" in instruction.modifiers:
            write_carry(frame, carry)

    return step


def _convert_address(instruction: Instruction) -> Step:
    """Only shared memory has addresses of its own."""
    result, source = instruction.operands
    read, write = reader(source, "s64"), writer(result, instruction.types[0])
    shift = (instruction.space == "shared") * (-SHARED if "to" in instruction.modifiers else SHARED)
    return lambda frame: write(frame, read(frame) + shift if shift else read(frame))


def _is_in_space(instruction: Instruction) -> Step:
    read, write = reader(instruction.operands[1], "s64"), writer(instruction.operands[0], "pred")
    private = FIRST_PRIVATE_WINDOW << WINDOW_BITS
    ranges = {"global": (0, private), "local": (private, SHARED), "shared": (SHARED, 2**63 - 1)}
    if instruction.space not in ranges:
        raise instruction.unsupported()
    low, high = ranges[instruction.space]
    return lambda frame: write(frame, (low <= read(frame)) & (read(frame) < high))


def _trap(instruction: Instruction) -> Step:
    def step(frame: Frame) -> None:
        action = f"{frame.machine.geometry.describe(frame.lanes.ids[0])} aborts the kernel"
        line = instruction.line or frame.line
        raise frame.machine.faults.stop("a trap", action, line, "whatever that line requires.")

    return step


def _fence(instruction: Instruction) -> Step:
    return lambda frame: frame.machine.races.release(frame.lanes)


def _hint(instruction: Instruction) -> Step:
    return lambda frame: None


OTHERS: dict[str, Callable[[Instruction], Step]] = {
    "mov": _move,
    "cvta": _convert_address,
    "isspacep": _is_in_space,
    "trap": _trap,
    "membar": _fence,
    "fence": _fence,
    "nanosleep": _hint,
    "prefetch": _hint,
    "activemask": warps.active_mask,
    **dict.fromkeys(warps.EXCHANGES, warps.meeting),
}
