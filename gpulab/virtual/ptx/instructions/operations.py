"""What each instruction means that only computes: the types that it reads, and a NumPy function."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gpulab.virtual.ptx.compiler.syntax import Instruction
from gpulab.virtual.ptx.instructions import floats, integers
from gpulab.virtual.ptx.instructions.datatypes import BITS, DTYPES, HALVES, PAIRS, Values, is_float

Compute = Callable[..., Any]
Table = dict[str, tuple[Compute, list[str]]]  # by opcode: the function, and its inputs' types
SAME = "the instruction's own type"


@dataclass(frozen=True)
class Operation:
    result: str
    inputs: Sequence[str]
    compute: Compute


LOGIC: dict[str, Compute] = {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
ANY_TYPE: Table = {
    "neg": (np.negative, [SAME]),
    "abs": (np.abs, [SAME]),
    "add": (np.add, [SAME] * 2),
    "sub": (np.subtract, [SAME] * 2),
    "min": (np.fmin, [SAME] * 2),
    "max": (np.fmax, [SAME] * 2),
    "selp": (lambda a, b, first: np.where(first, a, b), [SAME, SAME, "pred"]),
}
ON_INTEGERS: Table = ANY_TYPE | {
    **{name: (compute, [SAME] * 2) for name, compute in LOGIC.items()},
    "not": (np.invert, [SAME]),
    "cnot": (np.logical_not, [SAME]),
    "div": (integers.divide, [SAME] * 2),
    "rem": (integers.remainder, [SAME] * 2),
    "sad": (lambda a, b, c: np.maximum(a, b) - np.minimum(a, b) + c, [SAME] * 3),
    "shl": (integers.shift_left, [SAME, "u32"]),
    "shr": (integers.shift_right, [SAME, "u32"]),
    "brev": (integers.reverse_bits, [SAME]),
    "bfe": (integers.extract_field, [SAME, "u32", "u32"]),
    "bfi": (integers.insert_field, [SAME, SAME, "u32", "u32"]),
    "prmt": (integers.permute_bytes, [SAME] * 3),
    "lop3": (integers.any_logic, [SAME] * 4),
}
ON_FLOATS: Table = ANY_TYPE | {
    "mul": (np.multiply, [SAME] * 2),
    "div": (np.divide, [SAME] * 2),
    "fma": (floats.fused_multiply_add, [SAME] * 3),
    "mad": (floats.fused_multiply_add, [SAME] * 3),
    "copysign": (lambda sign, size: np.copysign(size, sign), [SAME] * 2),
    "rcp": (np.reciprocal, [SAME]),
    "sqrt": (np.sqrt, [SAME]),
    "rsqrt": (lambda x: 1 / np.sqrt(x), [SAME]),
    "sin": (np.sin, [SAME]),
    "cos": (np.cos, [SAME]),
    "tanh": (np.tanh, [SAME]),
    "ex2": (np.exp2, [SAME]),
    "lg2": (np.log2, [SAME]),
}
# Each gives a float64 result and its rounding error, from which any other rounding follows.
ONE, NOTHING = np.ones(1), np.array([-0.0])
WITH_ERROR: dict[str, Compute] = {
    "add": lambda a, b: floats.exact_multiply_add(a, ONE, b),
    "sub": lambda a, b: floats.exact_multiply_add(a, ONE, -b),
    "mul": lambda a, b: floats.exact_multiply_add(a, b, NOTHING),
    "fma": floats.exact_multiply_add,
    "div": lambda a, b: (a / b, floats.fused_multiply_add(-(a / b), b, a) / b),
    "rcp": lambda b: WITH_ERROR["div"](ONE, b),
    "sqrt": lambda a: (np.sqrt(a), floats.fused_multiply_add(-np.sqrt(a), np.sqrt(a), a)),
}
COMPARISONS: dict[str, Compute] = {
    "eq": np.equal,
    "ne": lambda a, b: (a < b) | (a > b),
    **dict.fromkeys(["lt", "lo"], np.less),
    **dict.fromkeys(["le", "ls"], np.less_equal),
    **dict.fromkeys(["gt", "hi"], np.greater),
    **dict.fromkeys(["ge", "hs"], np.greater_equal),
    # These are also true if either side is NaN.
    "equ": lambda a, b: ~((a < b) | (a > b)),
    "neu": np.not_equal,
    "ltu": lambda a, b: ~(a >= b),
    "leu": lambda a, b: ~(a > b),
    "gtu": lambda a, b: ~(a <= b),
    "geu": lambda a, b: ~(a < b),
    "nan": lambda a, b: np.isnan(a) | np.isnan(b),
    "num": lambda a, b: ~(np.isnan(a) | np.isnan(b)),
}
TESTS: dict[str, Compute] = {"finite": np.isfinite, "infinite": np.isinf, "notanumber": np.isnan}
DIRECTIONS = ("rz", "rm", "rp")
UNDERSTOOD = {
    *(*BITS, *LOGIC, *COMPARISONS, *TESTS, *DIRECTIONS, *floats.TO_WHOLE),
    *"rn approx full ftz sat relu NaN wide l r wrap clamp shiftamt".split(),
}


def meaning_of(instruction: Instruction) -> Operation:
    if not UNDERSTOOD.issuperset(instruction.modifiers):
        raise instruction.unsupported()
    if instruction.opcode in SPECIAL:
        return SPECIAL[instruction.opcode](instruction)
    own = instruction.types[0]
    if is_float(own):
        return _on_floats(instruction)
    if instruction.opcode in ("mul", "mad", "mul24", "mad24"):
        return _integer_product(instruction)
    if instruction.opcode not in ON_INTEGERS or "sat" in instruction.modifiers:
        raise instruction.unsupported()
    compute, inputs = ON_INTEGERS[instruction.opcode]
    return Operation(own, [own if each == SAME else each for each in inputs], compute)


def _on_floats(instruction: Instruction) -> Operation:
    own, direction = instruction.types[0], instruction.which(*DIRECTIONS)
    if instruction.opcode not in (WITH_ERROR if direction else ON_FLOATS):
        raise instruction.unsupported()
    to_nearest, inputs = ON_FLOATS[instruction.opcode]

    def in_direction(*values: Values) -> Values:
        wide, error = WITH_ERROR[instruction.opcode](*(v.astype(np.float64) for v in values))
        return floats.directed(wide, error, DTYPES[own], str(direction))

    compute = _finished(instruction, in_direction if direction else to_nearest)
    return Operation(own, [own if each == SAME else each for each in inputs], compute)


def _finished(instruction: Instruction, compute: Compute) -> Compute:
    """Applies the modifiers that act on a floating-point result."""
    if "sat" in instruction.modifiers:
        return lambda *values: floats.saturated(compute(*values))
    if "relu" in instruction.modifiers:
        return lambda *values: np.maximum(compute(*values), 0)
    if "NaN" in instruction.modifiers:  # min and max otherwise prefer a number
        return lambda a, b: np.where(np.isnan(a) | np.isnan(b), np.nan, compute(a, b))
    if "ftz" in instruction.modifiers and instruction.types[0] == "f32":
        return lambda *values: floats.flushed(compute(*values).astype(np.float32, copy=False))
    return compute


def _integer_product(instruction: Instruction) -> Operation:
    own, part = instruction.types[0], instruction.which("lo", "hi", "wide")
    products: dict[str | None, Compute] = (
        {"lo": integers.product_24}
        if instruction.opcode.endswith("24")
        else {"lo": np.multiply, "hi": integers.high_product, "wide": integers.wide_product}
    )
    if part not in products or "sat" in instruction.modifiers:
        raise instruction.unsupported()
    product, result = products[part], f"{own[0]}{2 * BITS[own]}" if part == "wide" else own
    if instruction.opcode.startswith("mul"):
        return Operation(result, [own, own], product)
    return Operation(result, [own, own, result], lambda a, b, c: product(a, b) + c)


def _convert(instruction: Instruction) -> Operation:
    if len(instruction.types) != 2:
        raise instruction.unsupported()
    target, source = instruction.types
    dtype, direction = DTYPES[target], instruction.which(*DIRECTIONS)
    to_whole = floats.TO_WHOLE.get(str(instruction.which(*floats.TO_WHOLE)), np.asarray)
    if direction and (target, source) == ("bf16", "f32"):
        return Operation(target, [source], lambda x: floats.to_bfloat16(x, direction))
    if direction and target not in ("f16", "f32", "f64"):
        raise instruction.unsupported()
    if target in PAIRS:
        return Operation(target, [source] * 2, _finished(instruction, _paired))
    if direction:
        return Operation(target, [source], lambda x: _round(x, dtype, direction))
    if is_float(target):
        return Operation(target, [source], _finished(instruction, to_whole))
    if is_float(source):
        return Operation(target, [source], lambda x: floats.to_integer(to_whole(x), dtype))
    if "sat" in instruction.modifiers:
        limits = np.iinfo(dtype)
        return Operation(target, [source], lambda x: np.clip(x, limits.min, limits.max))
    return Operation(target, [source], np.asarray)


def _paired(high: Values, low: Values) -> Values:
    return np.stack(np.broadcast_arrays(low, high), axis=1)


def _round(values: Values, dtype: np.dtype[Any], direction: str) -> Values:
    wide = values.astype(np.float64)
    lost = 0 if values.dtype.kind == "f" else (values - wide.astype(values.dtype)).astype(np.int64)
    return floats.directed(wide, lost, dtype, direction)


def _compare(instruction: Instruction) -> Operation:
    compare, own = COMPARISONS[instruction.modifiers[0]], instruction.types[-1]
    if combine := LOGIC.get(str(instruction.which(*LOGIC))):
        return Operation("pred", [own, own, "pred"], lambda a, b, c: combine(compare(a, b), c))
    return Operation("pred", [own, own], compare)


def _compare_to_number(instruction: Instruction) -> Operation:
    """True is 1.0 as a float, and all ones as an integer."""
    comparison, result = _compare(instruction), instruction.types[0]

    def compute(*values: Values) -> Values:
        holds = comparison.compute(*values)
        if is_float(result):
            return holds.astype(np.float32)
        if instruction.types[-1] in PAIRS:
            return (holds * np.uint16(0xFFFF)).view(np.uint32).reshape(-1)
        return -holds.astype(np.int64)

    return Operation(result, comparison.inputs, compute)


def _test(instruction: Instruction) -> Operation:
    if instruction.modifiers[0] not in TESTS or instruction.types[0] in HALVES:
        raise instruction.unsupported()
    return Operation("pred", instruction.types, TESTS[instruction.modifiers[0]])


def _funnel_shift(instruction: Instruction) -> Operation:
    left, wrap = ("l" in instruction.modifiers), ("wrap" in instruction.modifiers)
    return Operation("b32", ["b32"] * 3, partial(integers.funnel_shift, left=left, wrap=wrap))


def _find_top_bit(instruction: Instruction) -> Operation:
    compute = partial(integers.find_top_bit, as_shift="shiftamt" in instruction.modifiers)
    return Operation("u32", instruction.types, compute)


def _dot_halves(instruction: Instruction) -> Operation:
    compute = partial(integers.dot_halves, high="hi" in instruction.modifiers)
    return Operation("u32", [*instruction.types, "u32"], compute)


SPECIAL: dict[str, Callable[[Instruction], Operation]] = {
    "cvt": _convert,
    "setp": _compare,
    "set": _compare_to_number,
    "testp": _test,
    "shf": _funnel_shift,
    "bfind": _find_top_bit,
    "popc": lambda instruction: Operation("u32", instruction.types, np.bitwise_count),
    "clz": lambda instruction: Operation("u32", instruction.types, integers.leading_zeros),
    "dp2a": _dot_halves,
    "dp4a": lambda instruction: Operation("u32", [*instruction.types, "u32"], integers.dot_bytes),
}
