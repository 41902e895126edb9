"""Finds accesses that a GPU makes as one.

A GPU does not run PTX: an assembler translates it first. Where that can prove that a thread's
shared loads, or stores, fill one aligned stretch of 8 or 16 bytes, it makes a single wide access
of them. It also drops a load that only repeats another. This follows it, so that the counts are
the hardware's.
"""

import operator
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

from gpulab.virtual.ptx.compiler.flow import Run
from gpulab.virtual.ptx.compiler.syntax import Address, Instruction, Register, Symbol

WIDEST = 16
FENCES = ("bar", "membar", "fence")
Remainders = frozenset[int]  # what a value can leave when divided by WIDEST
ANY = frozenset(range(WIDEST))
ARITHMETIC: dict[str, Callable[..., int]] = {
    "mov": lambda a: a,
    "cvt": lambda a: a,
    "add": operator.add,
    "sub": operator.sub,
    "neg": operator.neg,
    "not": operator.invert,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "mul": operator.mul,
    "mad": lambda a, b, c: a * b + c,
}
ON_INTEGERS = frozenset("lo wide b16 s16 u16 b32 s32 u32 b64 s64 u64".split())


def merged_widths(runs: list[Run], offsets: dict[str, int]) -> dict[Instruction, int]:
    """The width that each merged access counts as: one has it all, and the others have 0.

    `offsets` says where each shared variable starts.
    """
    groups = [group for run in runs for group in _neighbours(run) if len(group) > 1]
    known = _remainders(runs, offsets) if groups else {}
    widths = {load: 0 for run in runs for load in _repeated_loads(run)}
    assignments = Counter(name for run in runs for each in run.everything for name in each.written)
    for group, width in product(groups, (WIDEST, WIDEST // 2)):
        base = _address(group[0]).base
        starts = {each % width for each in _of(base, known, offsets)}
        # Of a base that a loop moves on, the assembler knows only whether it is itself aligned.
        in_loop = isinstance(base, Register) and assignments[base.name] > 1
        if len(starts) > 1 or (in_loop and starts != {0}):
            continue
        stretches = defaultdict(list)
        for access in group:
            if access not in widths:
                stretches[(min(starts) + _address(access).offset) // width].append(access)
        for accesses in stretches.values():
            covered = sum({_address(each).offset: each.nbytes for each in accesses}.values())
            # A load may fetch a word that nobody wants. A store may not write one.
            if covered >= (width * 3 / 4 if group[0].opcode == "ld" else width):
                widths |= dict.fromkeys(accesses, 0) | {accesses[0]: width}
    return widths


def _repeated_loads(run: Run) -> Iterator[Instruction]:
    """Global loads of what the thread has just loaded, and cannot have changed."""
    loaded: set[tuple[Address, int]] = set()
    for instruction in run.instructions:
        if instruction.opcode in ("st", *FENCES) or instruction.is_strong:
            loaded.clear()
        elif instruction.opcode == "ld" and instruction.space == "global":
            place = _address(instruction), instruction.nbytes
            if place in loaded:
                yield instruction
            loaded.add(place)
        loaded -= {each for each in loaded if _is_moved(each[0].base, instruction)}


def _neighbours(run: Run) -> Iterator[list[Instruction]]:
    """Loads, or stores, from one base address, with nothing between that keeps them apart."""
    groups: dict[Any, list[Instruction]] = defaultdict(list)
    last_opcode = ""
    for instruction in run.instructions:
        is_shared = instruction.space == "shared" and instruction.opcode != "cvta"
        if is_shared or instruction.opcode in FENCES:
            if instruction.opcode != last_opcode or instruction.is_strong:
                yield from groups.values()
                groups.clear()
            last_opcode = instruction.opcode
        if is_shared and instruction.opcode in ("ld", "st") and not instruction.is_strong:
            base = _address(instruction).base
            if instruction.opcode == "st" and base not in groups:  # it might overlap the others
                yield from groups.values()
                groups.clear()
            groups[base].append(instruction)
        for base in [base for base in groups if _is_moved(base, instruction)]:
            yield groups.pop(base)
    yield from groups.values()


def _is_moved(base: Any, instruction: Instruction) -> bool:
    return isinstance(base, Register) and base.name in instruction.written


def _address(access: Instruction) -> Address:
    address: Address = access.operands[access.opcode == "ld"]
    return address


def _remainders(runs: list[Run], offsets: dict[str, int]) -> dict[str, Remainders]:
    """For each register, every remainder that any of its assignments could give it."""
    known: dict[str, Remainders] = {}
    instructions = [instruction for run in runs for instruction in run.everything]
    before = None
    while known != before:
        before = dict(known)
        for instruction in instructions:
            for name in instruction.written:
                if known.get(name) != ANY:
                    more = _result(instruction, known, offsets)
                    known[name] = known.get(name, frozenset()) | more
    return known


def _result(
    instruction: Instruction, known: dict[str, Remainders], offsets: dict[str, int]
) -> Remainders:
    inputs = [_of(operand, known, offsets) for operand in instruction.operands[1:]]
    amount = instruction.operands[-1]
    if any(isinstance(operand, tuple) for operand in instruction.operands):
        return ANY
    if instruction.opcode == "shl" and isinstance(amount, int):
        return frozenset((each << amount) % WIDEST for each in inputs[0])
    if instruction.opcode not in ARITHMETIC or not ON_INTEGERS.issuperset(instruction.modifiers):
        return ANY
    compute = ARITHMETIC[instruction.opcode]
    return frozenset(compute(*values) % WIDEST for values in product(*inputs))


def _of(operand: Any, known: dict[str, Remainders], offsets: dict[str, int]) -> Remainders:
    if isinstance(operand, Register):
        return known.get(operand.name, frozenset())
    if isinstance(operand, Symbol) and operand.name in offsets:
        return frozenset([offsets[operand.name] % WIDEST])
    return frozenset([operand % WIDEST]) if isinstance(operand, int) else ANY
