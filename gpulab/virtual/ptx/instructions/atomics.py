"""What an atomic leaves in memory when many threads make it at once."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpulab.virtual.ptx.compiler.syntax import Instruction
from gpulab.virtual.ptx.instructions.datatypes import (
    DTYPES,
    HALVES,
    PAIRS,
    Values,
    from_half,
    to_half,
)
from gpulab.virtual.ptx.memory.allocations import Reach

Update = Callable[..., Any]  # from what was in memory, and the operands
UPDATES: dict[str, Update] = {
    "add": operator.add,
    "min": min,
    "max": max,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "exch": lambda old, new: new,
    "cas": lambda old, expected, new: new if old == expected else old,
    "inc": lambda old, limit: 0 if old >= limit else old + 1,
    "dec": lambda old, limit: limit if old == 0 or old > limit else old - 1,
}
# When nobody looks at what was there, NumPy can make these for all threads at once.
ALL_AT_ONCE: dict[str, np.ufunc] = {"add": np.add, "min": np.minimum, "max": np.maximum}


class Atomic:
    """A vector, or a pair of halves, is updated element by element."""

    def __init__(self, instruction: Instruction, is_seen: bool) -> None:
        kind, type_name = instruction.which(*UPDATES), instruction.types[0]
        if kind is None:
            raise instruction.unsupported()
        element = PAIRS.get(type_name, type_name)
        if element in HALVES:
            self._dtype, self._update = DTYPES["b16"], _on_halves(UPDATES[kind], element)
        else:
            self._dtype, self._update = DTYPES[element], UPDATES[kind]
        self._all_at_once = None if is_seen or element in HALVES else ALL_AT_ONCE.get(kind)

    def make(self, reach: Reach, operands: Sequence[Values]) -> Values:
        """Each operand has a row for each thread. So has the result, which is what it saw."""
        inputs = [rows.view(self._dtype) for rows in operands]
        memory = reach.allocation.elements(self._dtype.itemsize).view(self._dtype)
        firsts = reach.lanes.spread(reach.places) // self._dtype.itemsize
        index = firsts[:, None] + np.arange(inputs[0].shape[1])
        if self._all_at_once:
            self._all_at_once.at(memory, index.ravel(), inputs[0].ravel())
            return operands[0]  # any rows will do, since nobody looks
        seen = self._one_at_a_time(memory, index.ravel(), [each.ravel() for each in inputs])
        return seen.reshape(index.shape).view(operands[0].dtype)

    def _one_at_a_time(self, memory: Values, index: Values, inputs: list[Values]) -> Values:
        """Threads may go to the same place, so each must see the one before."""
        held = dict(zip(index.tolist(), memory[index].tolist(), strict=True))
        seen = []
        for place, *operands in zip(*(each.tolist() for each in (index, *inputs)), strict=True):
            seen.append(held[place])
            held[place] = self._update(held[place], *operands)
        memory[list(held)] = _wrapped(list(held.values()), self._dtype)
        return _wrapped(seen, self._dtype)


def _on_halves(update: Update, type_name: str) -> Update:
    """It takes and gives bits, and so rounds after every thread."""

    def on_bits(*bits: int) -> int:
        result = update(*from_half(np.array(bits, np.uint16), type_name))
        return int(to_half(np.array([result]), type_name)[0])

    return on_bits


def _wrapped(numbers: list[Any], dtype: np.dtype[Any]) -> Values:
    if dtype.kind == "f":
        return np.array(numbers).astype(dtype)
    return np.array([number % 2**64 for number in numbers], np.uint64).astype(dtype)
