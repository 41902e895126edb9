"""A generated kernel's parameters, such as "raw T x, float32 y", and the values given for them."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpulab.virtual.api import raw, raw_launching
from gpulab.virtual.api.array import ndarray
from gpulab.virtual.api.device_memory import Memory
from gpulab.virtual.api.launching import require_device
from gpulab.virtual.pinned_ranges import address_of
from gpulab.virtual.ptx.compiler import program
from gpulab.virtual.ptx.execution.lanes import Geometry
from gpulab.virtual.ptx.mistakes.signature import Argument
from gpulab.virtual.regions import Region

THREADS = 128
C_TYPES = {
    "bool": "bool",
    "int8": "signed char",
    "int16": "short",
    "int32": "int",
    "int64": "long long",
    "uint8": "unsigned char",
    "uint16": "unsigned short",
    "uint32": "unsigned int",
    "uint64": "unsigned long long",
    "float16": "float16",
    "float32": "float",
    "float64": "double",
    "complex64": "complex<float>",
    "complex128": "complex<double>",
}


@dataclass(frozen=True)
class Parameter:
    """With no `dtype`, `ctype` is a letter that stands for whichever type it is given."""

    name: str
    ctype: str
    dtype: np.dtype[Any] | None
    raw: bool


def parse(text: str) -> tuple[Parameter, ...]:
    return tuple(_parameter(each) for each in text.split(",")) if text.strip() else ()


def _parameter(text: str) -> Parameter:
    if len(words := text.split()) < 2:
        raise Exception(f"Syntax error: {text}")
    *keywords, spelt, name = words
    for keyword in set(keywords) - {"raw"}:
        raise Exception(f'Unknown keyword "{keyword}"')
    dtype = None if len(spelt) == 1 else np.dtype(spelt)
    return Parameter(name, spelt if dtype is None else C_TYPES[dtype.name], dtype, bool(keywords))


def as_text(parameters: Sequence[Any]) -> str:
    """The reverse of `parse`, for real CuPy's parameters too."""
    return ", ".join(
        f"{'raw ' * p.raw}{p.ctype if p.dtype is None else np.dtype(p.dtype)} {p.name}"
        for p in parameters
    )


def require_name(name: str) -> None:
    if not (name.isascii() and name.isidentifier()):
        raise ValueError(f'Invalid kernel name: "{name}"')


def dtypes_of(parameters: Sequence[Parameter], args: Sequence[Any]) -> list[np.dtype[Any]]:
    """Only arrays decide what a letter stands for. A letter that none decides is a KeyError."""
    letters: dict[str, np.dtype[Any]] = {}
    for parameter, argument in zip(parameters, args, strict=False):
        require_device(argument, scalars=True)
        if isinstance(argument, ndarray):
            wanted = parameter.dtype
            wanted = (
                letters.setdefault(parameter.ctype, argument.dtype) if wanted is None else wanted
            )
            if argument.dtype != wanted:
                raise TypeError(f"Type is mismatched. {parameter.name} {argument.dtype} {wanted}")
    return [letters[each.ctype] if each.dtype is None else each.dtype for each in parameters]


def loop_shapes(parameters: Sequence[Parameter], args: Sequence[Any]) -> list[tuple[int, ...]]:
    pairs = zip(parameters, args, strict=False)
    return [each.shape for p, each in pairs if isinstance(each, ndarray) and not p.raw]


def outputs(
    parameters: Sequence[Parameter],
    given: Sequence[Any],
    dtypes: Sequence[np.dtype[Any]],
    shape: tuple[int, ...],
    has_size: bool = False,
) -> list[ndarray]:
    """Those that were given, or else new ones."""
    if not given:
        if not has_size and any(each.raw for each in parameters):
            raise ValueError("Output array size is Undecided")
        return [ndarray(shape, dtype) for dtype in dtypes]
    for parameter, array in zip(parameters, given, strict=True):
        if not isinstance(array, ndarray):
            raise TypeError("Output arguments type must be cupy.ndarray")
        if not parameter.raw and array.shape != shape:
            raise ValueError("Out shape is mismatched")
    return list(given)


@dataclass
class Operand:
    """A parameter with its value: a scalar, or a view of a device array."""

    parameter: Parameter
    values: NDArray[Any]
    memory: Memory | None = None  # a copy, which keeps nothing allocated
    region: Region | None = None

    @classmethod
    def of(cls, parameter: Parameter, argument: Any, dtype: np.dtype[Any]) -> "Operand":
        if isinstance(argument, ndarray):
            return cls(parameter, argument._values, copy(argument._memory), argument._region)
        return cls(parameter, np.array(argument).astype(dtype))

    @property
    def is_looped_over(self) -> bool:
        return self.memory is not None and not self.parameter.raw

    @property
    def declaration(self) -> str:
        ctype, name = self.parameter.ctype, self.parameter.name
        if self.memory is None:
            return f"const {ctype} {name}"
        layout = f"{max(1, self.values.ndim)}, {str(self.values.flags.c_contiguous).lower()}"
        return f"CArray<{ctype}, {layout}> {'_raw_' * self.is_looped_over}{name}"

    def element(self, index: str, is_input: bool) -> str:
        """The line that gives the user's code this operand's element."""
        ctype, name = self.parameter.ctype, self.parameter.name
        line = f"{'const ' * is_input}{ctype}& {name} = _raw_{name}[{index}];"
        return line if self.is_looped_over else ""

    @property
    def argument(self) -> Argument:
        if self.memory is None:
            return Argument(self.values.reshape(1))
        start = raw_launching.address_of(self.memory) + address_of(self.values) - self.memory.ptr
        values = np.atleast_1d(self.values)
        return record_of(start, values.size, *values.shape, *values.strides)


def record_of(*numbers: int) -> Argument:
    words = np.array(numbers, np.int64)
    return Argument(words.view(f"V{words.nbytes}"))


def indexer(shape: tuple[int, ...]) -> Argument:
    extents = shape or (1,)
    return record_of(int(np.prod(extents)), *extents, *[0] * len(extents))


def build(body: str, operands: Sequence[Operand], options: Sequence[str]) -> raw.LoadedModule:
    letters = {
        each.parameter.ctype: C_TYPES[each.values.dtype.name]
        for each in operands
        if each.parameter.dtype is None
    }
    source = "".join(f"typedef {ctype} {letter};\n" for letter, ctype in letters.items()) + body
    complex_numbers = "#include <cupy/complex.cuh>\n" * ("complex" in source)  # slow to compile
    source = f"{complex_numbers}#include <cupy/carray.cuh>\n{source}"
    return raw.load(program.build(source, tuple(options)))


def bind(
    module: raw.LoadedModule,
    name: str,
    threads: int,
    operands: Sequence[Operand],
    others: Sequence[Argument],
    block_size: int = THREADS,
) -> raw_launching.Bound:
    geometry = Geometry((-(-threads // block_size), 1, 1), (block_size, 1, 1))
    arguments = [*(each.argument for each in operands), *others]
    memories = [each.memory for each in operands if each.memory]
    kernel = module.program.routines[name]
    return raw_launching.Bound(kernel, module.addresses, geometry, arguments, memories)


def unwatched(operands: Sequence[Operand]) -> set[int]:
    """Only a raw array can be used in a way that its shape does not tell."""
    raw_serials = {each.memory.serial for each in operands if each.memory and each.parameter.raw}
    return {each.memory.serial for each in operands if each.memory} - raw_serials


def regions_of(operands: Sequence[Operand]) -> list[Region]:
    return [each.region for each in operands if each.region and each.is_looped_over]
