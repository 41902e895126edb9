"""How a check speaks: the error that it raises, and evidence from the student's own lines."""

from collections import defaultdict
from collections.abc import Iterable

from gpulab.check.jobs import Failure
from gpulab.errors import Cause, GpuLabError
from gpulab.notebook import current_shell
from gpulab.trace import Site, Span, Trace, Traffic
from gpulab.units import format_bytes

MOST_LINES = 4


class CheckFailedError(GpuLabError, AssertionError):
    """An answer does not meet its specification."""

    cause = Cause()


def failed(name: str, diagnosis: str, reread: str) -> CheckFailedError:
    advice = f"\nReread {reread}." if reread else ""
    return CheckFailedError(f"{name} does not pass yet.\n{diagnosis}{advice}")


def did_not_return(name: str, failure: Failure, reread: str, call: str = "") -> CheckFailedError:
    if failure.cause.unanswered:
        error = CheckFailedError(
            f"{name} is not answered yet. "
            "Replace `raise NotImplementedError()` with your code, then run both cells again."
        )
    else:
        where = f"\n  at {failure.site}" if failure.site else ""
        if failure.cause.undefined_name:
            where += "\nIs it spelled right, and has the cell that defines it been run?"
        error = failed(name, f"{call}{failure.message}{where}", reread)
    error.cause = failure.cause
    return error


def first_hazard(trace: Trace) -> str:
    """One missing order often causes several hazards, so the first is the one to mend."""
    if len(trace.hazards) <= 1:
        return "".join(map(str, trace.hazards))
    others = len(trace.hazards) - 1
    return f"{trace.hazards[0]}\nIt has {others} more, which may follow from this. Mend it first."


def by_line(spans: Iterable[Span]) -> str:
    """The lines that these spans came from, the costliest first."""
    groups: dict[tuple[Site | None, str], list[Span]] = defaultdict(list)
    for span in spans:
        groups[span.site, span.name].append(span)
    lines = []
    for (site, name), group in sorted(groups.items(), key=lambda item: -sum(s.ms for s in item[1])):
        nbytes, ms = sum(span.nbytes for span in group), sum(span.ms for span in group)
        size = f"{format_bytes(nbytes)}, " if nbytes else ""
        lines.append(
            f"\n  {site or 'on the way out'}\n      {len(group):,} x {name}: {size}{ms:.3g} ms"
        )
    return "".join(lines[:MOST_LINES])


def wasteful_lines(traffic: Iterable[Traffic]) -> str:
    """The lines of CUDA C that take more than they need, the worst first."""
    wasteful = [line for line in traffic if line.transactions > line.ideal]
    wasteful.sort(key=lambda line: line.ideal - line.transactions)
    return "".join(f"\n  {line.site}\n      {line}" for line in wasteful[:MOST_LINES])


def show_timeline(trace: Trace | None, title: str) -> None:
    """Only in a notebook, and only if there is something to see."""
    # What is wrong with a kernel of the answer's own is inside it, where a timeline cannot see.
    if current_shell() and trace is not None and trace.spans and not trace.launches:
        from IPython.display import display

        from gpulab.plots import timeline

        display(timeline(trace, title))
