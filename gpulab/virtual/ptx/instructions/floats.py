"""Floating-point arithmetic, where PTX's differs from NumPy's.

CUDA's own `exp`, `sin` and `pow` arrive as plain PTX, and depend on these details.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpulab.virtual.ptx.instructions.datatypes import Values

SMALLEST_NORMAL = np.finfo(np.float32).smallest_normal
SPLITTER = 2.0**27 + 1
TO_WHOLE: dict[str, Callable[[Values], Values]] = {
    "rni": np.rint,
    "rzi": np.trunc,
    "rmi": np.floor,
    "rpi": np.ceil,
}


def flushed(values: Values) -> Values:
    """With `ftz`, a float32 that is too small to be normal becomes zero."""
    tiny = np.abs(values) < SMALLEST_NORMAL
    return np.where(tiny, values * 0, values) if tiny.any() else values


def saturated(values: Values) -> Values:
    return np.fmin(np.fmax(values, 0), 1)


def fused_multiply_add(a: Values, b: Values, c: Values) -> Values:
    """With one rounding. A float64 holds the product of two float32 exactly."""
    if a.dtype != np.float64:
        return a.astype(np.float64) * b + c
    return exact_multiply_add(a, b, c)[0]


def exact_multiply_add(a: Values, b: Values, c: Values) -> tuple[Values, Values]:
    """The nearest float64 to `a * b + c`, and what that leaves out."""
    product, product_error = _exact_product(a, b)
    total, total_error = _exact_sum(product, c)
    errors = product_error + total_error
    nearest, error = _exact_sum(total, errors)
    return np.where(np.isfinite(errors) & (errors != 0), nearest, total), error


def _exact_sum(a: Values, b: Values) -> tuple[Values, Values]:
    """Knuth's two-sum."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def _exact_product(a: Values, b: Values) -> tuple[Values, Values]:
    """Dekker's: halves of 26 bits multiply without rounding."""
    (a_high, a_low), (b_high, b_low), product = _halves(a), _halves(b), a * b
    return product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low


def _halves(values: Values) -> tuple[Values, Values]:
    scaled = values * SPLITTER
    high = scaled - (scaled - values)
    return high, values - high


def directed(wide: Values, error: Any, dtype: np.dtype[Any], mode: str) -> Values:
    """Round `wide + error` towards zero (`rz`), down (`rm`) or up (`rp`)."""
    nearest = wide.astype(dtype)
    error = (wide - nearest) + error
    down = (mode == "rm") | ((mode == "rz") & (wide > 0))
    overshot = np.where(down, error < 0, error > 0)
    towards = np.where(down, -np.inf, np.inf).astype(dtype)
    return np.where(overshot, np.nextafter(nearest, towards), nearest)


def to_bfloat16(values: Values, mode: str) -> Values:
    """Round float32 in a direction, to a value that needs only its high 16 bits."""
    away_from_zero = np.where(values < 0, mode == "rm", mode == "rp") & np.isfinite(values)
    bits = values.view(np.uint32) + away_from_zero * np.uint32(0xFFFF)
    return np.asarray(bits >> 16 << 16).view(np.float32)


def to_integer(whole: Values, dtype: np.dtype[Any]) -> Values:
    """A value that does not fit stops at the type's limit."""
    limits, whole = np.iinfo(dtype), whole.astype(np.float64)
    integers = np.where(whole >= limits.max, limits.max, whole.astype(dtype))
    integers = np.where(whole <= limits.min, limits.min, integers)
    not_a_number = np.array(2**63 if dtype.itemsize == 8 else 0, np.uint64).astype(dtype)
    return np.where(np.isnan(whole), not_a_number, integers)
