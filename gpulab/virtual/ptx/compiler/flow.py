"""Cuts a function into runs of straight-line code, ranked so that threads meet again.

Whichever threads have the lowest-ranked run ahead of them go next. Both sides of an `if` rank
below what follows it, and the whole of a loop below its exits. So threads that part wait for one
another at the first place where they can rejoin, as a warp's threads do.
"""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from math import inf

from gpulab.virtual.ptx.compiler.syntax import Function, Instruction, Register, Symbol

JUMPS = ("bra", "brx", "ret", "exit")


@dataclass(eq=False)
class Run:
    """What compilers call a basic block, since "block" here means a block of threads.

    `ending` is the jump, call or barrier that decides where its threads go next.
    """

    instructions: list[Instruction] = field(default_factory=list)
    ending: Instruction | None = None
    targets: list["Run"] = field(default_factory=list)
    rank: int = 0
    # Set on an empty run that is added to the end of each loop, where a turn's threads gather.
    closes: "Loop | None" = None

    @property
    def everything(self) -> list[Instruction]:
        return [*self.instructions, *filter(None, [self.ending])]


@dataclass(eq=False)
class Loop:
    head: Run
    runs: set[Run]
    line: int


def runs_of(function: Function) -> list[Run]:
    """The runs that can be reached, by rank."""
    order = _forward_order(_cut(function))
    numbers = {run: number for number, run in enumerate(order)}
    loops = _loops(numbers)

    def key(run: Run, last: float) -> list[float]:
        return [*(numbers[loop.head] for loop in loops if run in loop.runs), last]

    keys = {run: key(run, numbers[run]) for run in order}
    for loop in loops:
        gathering = Run(targets=[loop.head], closes=loop)
        keys[gathering] = key(loop.head, inf)
        for run in loop.runs:
            run.targets = [gathering if each is loop.head else each for each in run.targets]
    ranked = sorted(keys, key=lambda run: keys[run])
    for rank, run in enumerate(ranked):
        run.rank = rank
    return ranked


def lasting_registers(runs: list[Run]) -> set[str]:
    """The registers that carry a value from one run into another."""
    lasting: set[str] = set()
    for run in runs:
        written: set[str] = set()
        for instruction in run.everything:
            lasting |= instruction.read - written
            written |= instruction.written
    return lasting


def is_barrier(instruction: Instruction) -> bool:
    return instruction.opcode in ("bar", "barrier") and "warp" not in instruction.modifiers


def _cut(function: Function) -> Run:
    """Returns the first run."""
    labelled: dict[str, Run] = defaultdict(Run)
    tables: dict[str, tuple[Symbol, ...]] = {}
    first = run = Run()
    label = ""
    for item in _with_guards_as_jumps(function.body):
        if isinstance(item, str):
            label = item
            run.targets.append(labelled[label])
            run = labelled[label]
        elif item.opcode == "branchtargets":
            tables[label] = item.operands
        elif item.opcode in (*JUMPS, "call") or is_barrier(item):
            following = Run()
            run.ending = item
            if item.opcode == "bra":
                run.targets = [labelled[item.operands[0].name]]
            elif item.opcode == "brx":
                run.targets = [labelled[each.name] for each in tables[item.operands[1].name]]
            if item.guard or item.opcode not in JUMPS:
                run.targets.append(following)
            run = following
        else:
            run.instructions.append(item)
    run.ending = Instruction("ret")
    return first


def _with_guards_as_jumps(body: list[Instruction | str]) -> list[Instruction | str]:
    """Then only `bra` ever has a guard."""
    plain: list[Instruction | str] = []
    for number, item in enumerate(body):
        if isinstance(item, str) or item.guard is None or item.opcode == "bra":
            plain.append(item)
            continue
        label = f"skip {number}"
        unless = Register(item.guard.name, 1, not item.guard.negated)
        jump = Instruction("bra", (), (Symbol(label),), unless, item.line)
        plain += [jump, replace(item, guard=None), label]
    return plain


def _forward_order(first: Run) -> list[Run]:
    """An order in which only a loop's jump goes backwards: reverse post-order."""
    finished, seen, stack = [], {first}, [(first, iter(first.targets))]
    while stack:
        run, targets = stack[-1]
        following = next((target for target in targets if target not in seen), None)
        if following is None:
            finished.append(run)
            stack.pop()
        else:
            seen.add(following)
            stack.append((following, iter(following.targets)))
    return finished[::-1]


def _loops(numbers: dict[Run, int]) -> list[Loop]:
    """Outer loops come before the loops inside them."""
    sources = defaultdict(list)
    for run in numbers:
        for target in run.targets:
            sources[target].append(run)
    loops = []
    for head, number in numbers.items():
        pending = [run for run in sources[head] if numbers[run] >= number]
        if not pending:
            continue
        loop = Loop(head, {head}, _last_line(pending[-1]) or _last_line(head))
        while pending:
            run = pending.pop()
            if run not in loop.runs and numbers[run] > number:
                loop.runs.add(run)
                pending += sources[run]
        loops.append(loop)
    return loops


def _last_line(run: Run) -> int:
    return run.everything[-1].line if run.everything else 0
