"""Instructions in which the threads of a warp exchange values: shuffles, votes and reductions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpulab.virtual.ptx.compiler.syntax import Instruction, UnsupportedPtxError
from gpulab.virtual.ptx.execution.frames import Frame, Step
from gpulab.virtual.ptx.execution.lanes import WARP, Lanes
from gpulab.virtual.ptx.instructions.datatypes import Values
from gpulab.virtual.ptx.instructions.operands import parts_of, reader, writer

LANE_BITS = np.uint32(1) << np.arange(WARP, dtype=np.uint32)
REDUCTIONS: dict[str, Any] = {
    "add": np.add,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}


def meeting(instruction: Instruction) -> Step:
    """Any instruction whose last operand is the mask of the threads that meet at it.

    A thread in the mask that never comes, because it returns or does not exist, gives zero.
    """
    exchange = EXCHANGES[instruction.opcode](instruction)
    read_members = reader(instruction.operands[-1], "u32")

    def step(frame: Frame) -> None:
        members = read_members(frame)
        _require_own_bit(frame, members, instruction.line or frame.line)
        _require_one_branch(frame, members)
        exchange(frame)
        frame.machine.races.meet_in_warp(frame.lanes)

    return step


def _require_own_bit(frame: Frame, members: Values, line: int) -> None:
    lanes, faults = frame.lanes, frame.machine.faults
    left_out = members & LANE_BITS[lanes.in_warp] == 0
    if left_out.any():
        thread = frame.machine.geometry.describe(lanes.ids[left_out][0])
        action = f"{thread} gives the mask {lanes.spread(members)[left_out][0]:#x}"
        missing = (
            "the caller's own bit in the mask. Use 0xffffffff if the whole warp comes here, "
            "or else call it only from the threads that the mask names."
        )
        kind = "a mask that leaves out its caller"
        faults.add(kind, faults.kernel, faults.touch(action, line), missing)


def _require_one_branch(frame: Frame, members: Values) -> None:
    """A GPU lets threads meet from different branches. Here the first would have gone on."""
    lanes, awaited = frame.lanes, frame.batch.awaited
    if lanes is frame.batch.everyone:
        awaited[:] = 0
        return
    warps, present = lanes.indices // WARP, _active(lanes)
    if (present & ~awaited[warps] == 0).any():
        raise UnsupportedPtxError("a warp's shuffle, vote or __syncwarp that is split by a branch")
    awaited[warps] = members & ~present


def _shuffle(instruction: Instruction) -> Step:
    results, *sources = instruction.operands
    read_value, read_choice, read_limits = (reader(each, "s32") for each in sources[:3])
    writers = [writer(*pair) for pair in zip(parts_of(results), ("s32", "pred"), strict=False)]
    mode = instruction.which("up", "down", "bfly", "idx")

    def step(frame: Frame) -> None:
        lanes, choice, limits = frame.lanes, read_choice(frame) & 31, read_limits(frame)
        own = lanes.in_warp
        # A warp may be cut into segments. `fixed` has the bits that say which a thread is in.
        fixed = limits >> 8 & 31
        edge = own & fixed | limits & 31 & ~fixed
        source = {
            "up": own - choice,
            "down": own + choice,
            "bfly": own ^ choice,
            "idx": own & fixed | choice & ~fixed,
        }[str(mode)]
        in_range = source >= edge if mode == "up" else source <= edge
        source = np.where(in_range, source, own)
        taken = lanes.by_warp(read_value(frame), 0)[lanes.rows, source]
        for write, values in zip(writers, (taken, in_range), strict=False):
            write(frame, values)

    return step


def _vote(instruction: Instruction) -> Step:
    result, predicate, members = instruction.operands
    read_predicate, read_members = reader(predicate, "pred"), reader(members, "u32")
    write, mode = writer(result, instruction.types[0]), instruction.modifiers[1]

    def step(frame: Frame) -> None:
        voters = _active(frame.lanes) & read_members(frame)
        ayes = _ballot(frame.lanes, read_predicate(frame)) & voters
        unanimous = (ayes == voters) | (ayes == 0)
        write(frame, {"ballot": ayes, "any": ayes, "all": ayes == voters, "uni": unanimous}[mode])

    return step


def _match(instruction: Instruction) -> Step:
    results, value, members = instruction.operands
    read_value, read_members = reader(value, instruction.types[0]), reader(members, "u32")
    writers = [writer(*pair) for pair in zip(parts_of(results), ("u32", "pred"), strict=False)]

    def step(frame: Frame) -> None:
        lanes, values = frame.lanes, read_value(frame)
        taking_part = _active(lanes) & read_members(frame)
        alike = _as_mask(lanes.by_warp(values, 0)[lanes.rows] == values[:, None]) & taking_part
        all_alike = alike == taking_part
        mask = alike * all_alike if "all" in instruction.modifiers else alike
        for write, result in zip(writers, (mask, all_alike), strict=False):
            write(frame, result)

    return step


def _reduce(instruction: Instruction) -> Step:
    result, value, members = instruction.operands
    type_name, combine = instruction.types[0], REDUCTIONS[instruction.modifiers[1]]
    read_value, read_members = reader(value, type_name), reader(members, "u32")
    write = writer(result, type_name)

    def step(frame: Frame) -> None:
        lanes, values = frame.lanes, read_value(frame)
        taking_part = (_active(lanes) & read_members(frame))[:, None] & LANE_BITS != 0
        extremes = {np.minimum: values.max(), np.maximum: values.min()}
        neutral = extremes.get(combine, combine.identity)
        start = np.array(neutral).astype(values.dtype)
        offered = np.where(taking_part, lanes.by_warp(values, 0)[lanes.rows], start)
        write(frame, combine.reduce(offered, axis=1))

    return step


def active_mask(instruction: Instruction) -> Step:
    write = writer(instruction.operands[0], "u32")
    return lambda frame: write(frame, _active(frame.lanes))


def _active(lanes: Lanes) -> Values:
    return _ballot(lanes, np.ones(1, bool))


def _ballot(lanes: Lanes, holds: Values) -> Values:
    """For each thread, a bit for every thread of its warp for which this holds."""
    return _as_mask(lanes.by_warp(holds, False))[lanes.rows]


def _as_mask(rows: Values) -> Values:
    return np.packbits(rows, axis=1, bitorder="little").view(np.uint32)[:, 0]


EXCHANGES: dict[str, Callable[[Instruction], Step]] = {
    "shfl": _shuffle,
    "vote": _vote,
    "match": _match,
    "redux": _reduce,
    # This is __syncwarp. A whole block's barrier ends its run, and never comes here.
    "bar": lambda instruction: lambda frame: None,
}
