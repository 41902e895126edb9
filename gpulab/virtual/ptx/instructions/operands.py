"""Turns operands into functions that fetch their values, or keep a result."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpulab.virtual.ptx.compiler.syntax import Address, Register, Symbol, UnsupportedPtxError
from gpulab.virtual.ptx.execution.frames import Frame
from gpulab.virtual.ptx.execution.lanes import WARP, Shape, coordinate
from gpulab.virtual.ptx.instructions import datatypes
from gpulab.virtual.ptx.instructions.datatypes import DTYPES, HALVES, Values, as_dtype, constant

Reader = Callable[[Frame], Values]
Writer = Callable[[Frame, Values], None]

CYCLES_PER_NS = 1.755
SHORTEST_TICK_NS = 20


def reader(operand: Any, type_name: str) -> Reader:
    if type_name in HALVES:
        bits = reader(operand, f"b{datatypes.BITS[type_name]}")
        return lambda frame: datatypes.from_half(bits(frame), type_name)
    dtype = DTYPES[type_name]
    if isinstance(operand, Register):
        name = operand.name
        if operand.negated:
            return lambda frame: ~frame.registers[name].view(bool)
        return lambda frame: as_dtype(frame.registers[name], dtype)
    if isinstance(operand, Address):
        base, offset = reader(operand.base, type_name), constant(operand.offset, dtype)
        return (lambda frame: base(frame) + offset) if operand.offset else base
    if isinstance(operand, Symbol) and operand.name in SPECIAL_REGISTERS:
        special = SPECIAL_REGISTERS[operand.name]
        return lambda frame: np.atleast_1d(special(frame)).astype(dtype)
    if isinstance(operand, Symbol):
        return lambda frame: constant(frame.address_of(operand.name), dtype)
    if isinstance(operand, tuple):
        raise UnsupportedPtxError("a vector operand here")
    value = constant(int(operand != 0) if type_name == "pred" else operand, dtype)
    return lambda frame: value


def writer(operand: Any, type_name: str) -> Writer:
    if operand == Symbol("_"):
        return lambda frame, values: None
    if not isinstance(operand, Register):
        raise UnsupportedPtxError("a vector result here")
    dtype, name = DTYPES[type_name], operand.name
    # A narrow result fills a wider register as its own type says: with its sign, or with zeros.
    kind = "i" if dtype.kind == "i" else "u"
    wider = np.dtype(f"{kind}{operand.bits // 8}") if operand.bits > 8 * dtype.itemsize else None

    def write(frame: Frame, values: Values) -> None:
        if type_name in HALVES:
            values = datatypes.to_half(values, type_name)
        else:
            values = values.astype(dtype, copy=False)
        if wider is not None:
            values = values.view(f"{kind}{dtype.itemsize}").astype(wider)
        frame.registers[name] = values

    return write


def parts_of(operand: Any) -> tuple[Any, ...]:
    return operand if isinstance(operand, tuple) else (operand,)


def _clock_ns(frame: Frame) -> int:
    """Time passes only by being read, ever faster, so that a kernel that waits for it ends."""
    frame.batch.clock_ns += max(SHORTEST_TICK_NS, frame.batch.clock_ns // 100)
    return frame.batch.clock_ns


def _block_number(frame: Frame) -> Values:
    return frame.lanes.blocks + frame.batch.first_block


def _along(shape: Shape, axis: int, numbers: Values) -> Any:
    return coordinate(numbers, shape, axis) if shape[axis] > 1 else 0


def _axis_registers(axis: int, letter: str) -> dict[str, Callable[[Frame], Any]]:
    return {
        f"%tid.{letter}": lambda f: _along(f.machine.geometry.block, axis, f.lanes.in_block),
        f"%ctaid.{letter}": lambda f: _along(f.machine.geometry.grid, axis, _block_number(f)),
        f"%ntid.{letter}": lambda f: f.machine.geometry.block[axis],
        f"%nctaid.{letter}": lambda f: f.machine.geometry.grid[axis],
    }


SPECIAL_REGISTERS: dict[str, Callable[[Frame], Any]] = {
    **_axis_registers(0, "x"),
    **_axis_registers(1, "y"),
    **_axis_registers(2, "z"),
    "%laneid": lambda f: f.lanes.in_warp,
    "%warpid": lambda f: f.lanes.in_block // WARP,
    "%lanemask_eq": lambda f: 1 << f.lanes.in_warp,
    "%lanemask_lt": lambda f: (1 << f.lanes.in_warp) - 1,
    "%lanemask_le": lambda f: (2 << f.lanes.in_warp) - 1,
    "%lanemask_ge": lambda f: -1 << f.lanes.in_warp,
    "%lanemask_gt": lambda f: -2 << f.lanes.in_warp,
    "%smid": lambda f: np.take(f.machine.sms, _block_number(f), mode="wrap"),
    "%dynamic_smem_size": lambda f: f.machine.dynamic_shared_bytes,
    "%globaltimer": _clock_ns,
    "%clock": lambda f: round(_clock_ns(f) * CYCLES_PER_NS),
    "%clock64": lambda f: round(_clock_ns(f) * CYCLES_PER_NS),
}
