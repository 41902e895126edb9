"""What a PTX module is made of."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from gpulab.virtual.ptx.instructions.datatypes import BITS

Number = int | np.floating[Any]
SPACES = ("global", "shared", "local", "const", "param")
# Every other instruction writes its first operand.
WITHOUT_RESULT = frozenset("st red bra brx call nanosleep prefetch".split())


@dataclass(frozen=True)
class Register:
    """A predicate has one bit. `negated` is the `!` that may stand before one."""

    name: str
    bits: int
    negated: bool = False


@dataclass(frozen=True)
class Symbol:
    """A variable, a function, a label, or a special register such as `%tid.x`."""

    name: str


@dataclass(frozen=True)
class Address:
    base: Any  # a Register, a Symbol or a number
    offset: int


Operand = Register | Symbol | Address | Number | tuple["Operand", ...]


class UnsupportedPtxError(Exception):
    """Its message names something that the interpreter lacks. The caller adds the line."""


@dataclass(frozen=True, eq=False)
class Instruction:
    """`@%p1 ld.global.f32 %f1, [%rd1]` has a guard, an opcode, two modifiers and two operands.

    `line` is the line of the user's CUDA C that it came from, or 0 inside a library function.
    """

    opcode: str
    modifiers: tuple[str, ...] = ()
    operands: tuple[Any, ...] = ()
    guard: Register | None = None
    line: int = 0

    @property
    def name(self) -> str:
        return ".".join((self.opcode, *self.modifiers))

    @cached_property
    def types(self) -> list[str]:
        types = [modifier for modifier in self.modifiers if modifier in BITS]
        if not types:
            raise self.unsupported()
        return types

    @cached_property
    def space(self) -> str | None:
        """Which memory a load or store names. None means that only its address can tell."""
        return self.which(*SPACES)

    @cached_property
    def nbytes(self) -> int:
        """What one thread loads or stores."""
        elements = int((self.which("v2", "v4") or "v1")[1:])
        return elements * BITS[self.types[0]] // 8

    @cached_property
    def is_strong(self) -> bool:
        """Whether it is atomic or volatile, and so meant for memory that other threads change."""
        marked = self.which("volatile", "relaxed", "acquire", "release")
        return self.opcode in ("atom", "red") or marked is not None

    @cached_property
    def written(self) -> set[str]:
        return set(_registers_in(self.operands[:1] if self._has_result else ()))

    @cached_property
    def read(self) -> set[str]:
        return set(_registers_in((self.guard, *self.operands[self._has_result :])))

    @property
    def _has_result(self) -> bool:
        if self.opcode in ("bar", "barrier"):
            return "red" in self.modifiers
        return self.opcode not in WITHOUT_RESULT

    def which(self, *choices: str) -> str | None:
        """The first of its modifiers that is among the choices."""
        return next((modifier for modifier in self.modifiers if modifier in choices), None)

    def unsupported(self) -> UnsupportedPtxError:
        return UnsupportedPtxError(f"the instruction {self.name}")


@dataclass(frozen=True)
class Variable:
    """`size` is None for dynamic shared memory. `initial` holds numbers and addresses."""

    name: str
    space: str
    type: str
    size: int | None
    alignment: int
    is_array: bool
    initial: tuple[Operand, ...] = ()


@dataclass(eq=False)
class Function:
    """`body` holds instructions, and the names of labels between them."""

    name: str
    is_kernel: bool
    parameters: list[Variable]
    results: list[Variable]
    most_threads: int | None
    variables: dict[str, Variable] = field(default_factory=dict)
    body: list[Instruction | str] = field(default_factory=list)

    @property
    def instructions(self) -> list[Instruction]:
        return [item for item in self.body if isinstance(item, Instruction)]


@dataclass
class Module:
    functions: dict[str, Function] = field(default_factory=dict)
    variables: dict[str, Variable] = field(default_factory=dict)


def _registers_in(operand: Any) -> Iterator[str]:
    if isinstance(operand, Register):
        yield operand.name
    elif isinstance(operand, Address):
        yield from _registers_in(operand.base)
    elif isinstance(operand, tuple):
        for part in operand:
            yield from _registers_in(part)
