"""Arithmetic on whole numbers and on bits, where PTX's differs from NumPy's."""

from functools import reduce

import numpy as np

from gpulab.virtual.ptx.instructions.datatypes import Values, as_bits

LOW_HALF = 0xFFFFFFFF


def width(values: Values) -> int:
    return values.itemsize * 8


def widened(values: Values) -> Values:
    return values.astype(f"{values.dtype.kind}{2 * values.itemsize}")


def wide_product(a: Values, b: Values) -> Values:
    return widened(a) * widened(b)


def high_product(a: Values, b: Values) -> Values:
    if width(a) < 64:
        return (wide_product(a, b) >> width(a)).astype(a.dtype)
    # NumPy has no 128 bits, so multiply by halves, as on paper.
    x, y = as_bits(a), as_bits(b)
    x_low, x_high, y_low, y_high = x & LOW_HALF, x >> 32, y & LOW_HALF, y >> 32
    middle = x_high * y_low + (x_low * y_low >> 32)
    other_middle = x_low * y_high + (middle & LOW_HALF)
    high = (x_high * y_high + (middle >> 32) + (other_middle >> 32)).view(a.dtype)
    return high - np.where(a < 0, b, 0) - np.where(b < 0, a, 0)


def product_24(a: Values, b: Values) -> Values:
    return (a << 8 >> 8) * (b << 8 >> 8)


def divide(a: Values, b: Values) -> Values:
    """Towards zero, as in C. Dividing by zero gives all ones."""
    if a.dtype.kind == "u" and b.all():
        return a // (b[0] if len(b) == 1 else b)  # NumPy divides by one number much faster
    return np.where(b == 0, ~b, (a - np.fmod(a, b)) // b)


def remainder(a: Values, b: Values) -> Values:
    return np.where(b == 0, ~b, np.fmod(a, b))


def add_with_carry(a: Values, b: Values, carry: Values) -> tuple[Values, Values]:
    total = a + b + carry
    return total, (total < a) | (carry & (total == a))


def shift_left(a: Values, amount: Values) -> Values:
    return a << np.minimum(amount, width(a)).astype(a.dtype)


def shift_right(a: Values, amount: Values) -> Values:
    return a >> np.minimum(amount, width(a)).astype(a.dtype)


def funnel_shift(low: Values, high: Values, amount: Values, left: bool, wrap: bool) -> Values:
    both, amount = widened(high) << 32 | low, amount & 31 if wrap else np.minimum(amount, 32)
    return both << amount >> 32 if left else both >> amount


def bit_length(a: Values) -> Values:
    filled = as_bits(a)
    for step in (1, 2, 4, 8, 16, 32):
        filled = filled | filled >> step
    return np.bitwise_count(filled).astype(np.int32)


def leading_zeros(a: Values) -> Values:
    return width(a) - bit_length(a)


def find_top_bit(a: Values, as_shift: bool) -> Values:
    place = bit_length(np.where(a < 0, ~a, a)) - 1
    return np.where(place < 0, -1, width(a) - 1 - place) if as_shift else place


def reverse_bits(a: Values) -> Values:
    return np.packbits(np.unpackbits(a.byteswap().view(np.uint8)), bitorder="little").view(a.dtype)


def _ones(like: Values, length: Values) -> Values:
    return ~shift_left(np.full(1, -1).astype(like.dtype), length & 255)


def extract_field(a: Values, start: Values, length: Values) -> Values:
    ones = _ones(a, length)
    field = shift_right(a, start & 255) & ones
    if a.dtype.kind == "u":
        return field
    negative = shift_right(field, (length & 255) - 1) & 1
    return np.where(negative, field | ~ones, field)


def insert_field(field: Values, into: Values, start: Values, length: Values) -> Values:
    place = shift_left(_ones(into, length), start & 255)
    return into & ~place | shift_left(field, start & 255) & place


def permute_bytes(low: Values, high: Values, choices: Values) -> Values:
    both, result = widened(high) << 32 | low, np.zeros(1, np.uint64)
    for place in range(4):
        choice = choices >> 4 * place
        byte = both >> 8 * (choice & 7) & 255
        result = result | np.where(choice & 8, (byte >> 7) * 255, byte) << 8 * place
    return result


def any_logic(a: Values, b: Values, c: Values, table: Values) -> Values:
    """The function of three inputs whose truth table is given."""
    terms = [
        (a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c)
        for row in range(8)
        if table[0] >> row & 1
    ]
    return reduce(np.bitwise_or, terms, a & 0)


def dot_bytes(a: Values, b: Values, total: Values) -> Values:
    return (_pieces(a, 1) * _pieces(b, 1)).sum(axis=1) + total


def dot_halves(a: Values, b: Values, total: Values, high: bool) -> Values:
    """The two halves of `a`, with the high or the low two bytes of `b`."""
    b_bytes = _pieces(b, 1)[:, 2:] if high else _pieces(b, 1)[:, :2]
    return (_pieces(a, 2) * b_bytes).sum(axis=1) + total


def _pieces(words: Values, nbytes: int) -> Values:
    pieces = words.copy().view(f"{words.dtype.kind}{nbytes}")
    return pieces.reshape(len(words), -1).astype(np.int64)
