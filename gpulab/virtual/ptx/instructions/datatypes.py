"""PTX's types. A register holds only bits, and each instruction says how to read them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# One element for each thread, or a single element if all threads have the same value.
Values = NDArray[Any]

PAIRS = {"f16x2": "f16", "bf16x2": "bf16"}
HALVES = ("f16", "bf16", *PAIRS)
DTYPES: dict[str, np.dtype[Any]] = {
    **{
        f"{letter}{bits}": np.dtype(f"{kind}{bits // 8}")
        for letter, kind in {"b": "u", "u": "u", "s": "i"}.items()
        for bits in (8, 16, 32, 64)
    },
    **{f"f{bits}": np.dtype(f"f{bits // 8}") for bits in (16, 32, 64)},
    "bf16": np.dtype("u2"),
    **{name: np.dtype("u4") for name in PAIRS},
    "pred": np.dtype(bool),
}
BITS = {name: 1 if name == "pred" else dtype.itemsize * 8 for name, dtype in DTYPES.items()}
_UNSIGNED = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}


def is_float(type_name: str) -> bool:
    return type_name.startswith(("f", "bf"))


def as_bits(values: Values) -> Values:
    return values.view(_UNSIGNED[values.itemsize])


def as_dtype(values: Values, dtype: np.dtype[Any]) -> Values:
    """The low bits of the values, read as this type."""
    if values.itemsize != dtype.itemsize:
        values = as_bits(values).astype(_UNSIGNED[dtype.itemsize])
    return values.view(dtype)


def constant(number: Any, dtype: np.dtype[Any]) -> Values:
    if isinstance(number, int):
        return as_dtype(np.array([number % 2**64], np.uint64), dtype)
    return np.array([number], dtype) if dtype.kind == "f" else as_dtype(np.array([number]), dtype)


def from_half(bits: Values, type_name: str) -> Values:
    """Half precision is worked on as float32. A pair gets a second axis."""
    if type_name in PAIRS:
        bits = np.ascontiguousarray(bits).view(np.uint16).reshape(-1, 2)
    if type_name.startswith("bf"):
        return (bits.astype(np.uint32) << 16).view(np.float32)
    return bits.view(np.float16).astype(np.float32)


def to_half(values: Values, type_name: str) -> Values:
    """Round to nearest, and pack."""
    if type_name.startswith("bf"):
        wide = values.astype(np.float32).view(np.uint32)
        rounded = (wide + 0x7FFF + (wide >> 16 & 1)) >> 16  # ties go to the even neighbour
        bits = np.where(np.isnan(values), 0x7FFF, rounded).astype(np.uint16)
    else:
        bits = values.astype(np.float16).view(np.uint16)
    return bits.view(np.uint32).reshape(-1) if type_name in PAIRS else bits
