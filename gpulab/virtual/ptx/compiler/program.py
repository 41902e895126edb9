"""A compiled module, with what can be worked out about it before any launch."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from gpulab.virtual.ptx.compiler import flow, nvrtc, parser
from gpulab.virtual.ptx.compiler.syntax import Address, Function, Instruction, Symbol, Variable
from gpulab.virtual.ptx.counting.merging import WIDEST, merged_widths
from gpulab.virtual.ptx.instructions.datatypes import DTYPES, Values, constant

# Code often looks at a value with a plain load, and then changes it with one of these atomics.
CONDITIONAL_ATOMICS = ("cas", "exch", "min", "max", "and", "or")
FIRST_FUNCTION_ADDRESS = 0x1000


@dataclass(eq=False)
class Routine:
    """A kernel or a device function, ready to run."""

    function: Function
    program: "Program"

    @cached_property
    def runs(self) -> list[flow.Run]:
        return flow.runs_of(self.function)

    @cached_property
    def lasting(self) -> set[str]:
        return flow.lasting_registers(self.runs)

    @cached_property
    def read(self) -> set[str]:
        return {name for instruction in self.function.instructions for name in instruction.read}

    @cached_property
    def merged(self) -> dict[Instruction, int]:
        return merged_widths(self.runs, self._shared_offsets())

    @cached_property
    def peeks(self) -> set[Instruction]:
        """Loads that an atomic may follow up, and that therefore do not race with atomics."""
        peeks: set[Instruction] = set()
        loads = []
        for instruction in self.function.instructions:
            if instruction.opcode == "ld":
                loads.append(instruction)
            elif instruction.opcode in ("atom", "red") and instruction.which(*CONDITIONAL_ATOMICS):
                peeks.update(each for each in loads if _may_overlap(each, instruction))
        return peeks

    @cached_property
    def has_fence(self) -> bool:
        return any(each.opcode in ("membar", "fence") for each in self.function.instructions)

    def _shared_offsets(self) -> dict[str, int]:
        """Static variables are packed in order of declaration. Dynamic memory follows, aligned."""
        operands = [each for item in self.function.instructions for each in item.operands]
        named = {each.base if isinstance(each, Address) else each for each in operands}
        offsets, end = {}, 0
        for name, variable in self.program.module.variables.items():
            if variable.space == "shared" and Symbol(name) in named:
                start = -(-end // variable.alignment) * variable.alignment
                offsets[name] = WIDEST if variable.size is None else start
                end = end if variable.size is None else start + variable.size
        return offsets


def _may_overlap(one: Instruction, other: Instruction) -> bool:
    return one.space == other.space or None in (one.space, other.space)


class Program:
    def __init__(self, source: str, compiled: nvrtc.Compiled) -> None:
        self.source = source
        self.compiled = compiled
        self.module = parser.parse(compiled.ptx)
        self.routines = {name: Routine(f, self) for name, f in self.module.functions.items()}
        self.function_addresses = {
            name: FIRST_FUNCTION_ADDRESS + number for number, name in enumerate(self.routines)
        }

    @property
    def kernels(self) -> list[str]:
        return [name for name, function in self.module.functions.items() if function.is_kernel]

    def spelling(self, kernel: str) -> str:
        """A kernel's name as the user wrote it."""
        written = {lowered: name for name, lowered in self.compiled.lowered_names.items()}
        return written.get(kernel, kernel)

    @property
    def device_variables(self) -> list[Variable]:
        """Those that last as long as the module: `__device__`, `__constant__`, and strings."""
        return [each for each in self.module.variables.values() if each.space != "shared"]

    def initial_bytes(self, variable: Variable, addresses: dict[str, int]) -> Values:
        def number(item: Any) -> Any:
            if isinstance(item, Address):
                return number(item.base) + item.offset
            if isinstance(item, Symbol):
                return (addresses | self.function_addresses)[item.name]
            return item

        elements = [constant(number(item), DTYPES[variable.type]) for item in variable.initial]
        return np.frombuffer(b"".join(each.tobytes() for each in elements), np.uint8)


@lru_cache(maxsize=256)
def build(
    source: str, options: tuple[str, ...] = (), name_expressions: tuple[str, ...] = ()
) -> Program:
    return Program(source, nvrtc.compile_source(source, options, name_expressions))


def plain_name(symbol: str) -> str:
    """A variable's name in the C++, from such as `_ZZ9transposeE4tile`."""
    names = (
        match[2]
        for match in re.finditer(r"(?=(?<!\d)(\d+)([A-Za-z_]\w*?)(?:_\d+|E)?$)", symbol)
        if len(match[2]) == int(match[1])
    )
    return next(names, symbol) if symbol.startswith("_Z") else symbol
