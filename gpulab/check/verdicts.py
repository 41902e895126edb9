"""How a check speaks: the error that it raises, and evidence from the student's own lines."""

from collections import defaultdict
from collections.abc import Iterable

from gpulab.check.jobs import Failure
from gpulab.errors import Cause, GpuLabError
from gpulab.notebook import current_shell
from gpulab.trace import DEFAULT_STREAM, GPU_KINDS, Site, Span, Trace, Traffic, lane
from gpulab.trace.accounting import UNEXPLAINED, breakdown
from gpulab.units import KiB, format_bytes

MOST_LINES = 4
NOTABLE_SHARE = 0.08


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


def what_serialises(trace: Trace, has_blocking_streams: bool) -> str:
    """The usual suspects, each only if it accounts for a real share of the time."""
    parts, clues = breakdown(trace), []

    def matters(spans: list[Span]) -> bool:
        return sum(span.ms for span in spans) > NOTABLE_SHARE * trace.ms

    # The last wait is the one at the end, which every answer needs.
    waits, copies = trace.select("wait")[:-1], trace.select("upload", "download")
    # A number that is read back is pageable too, and nobody would pin it.
    pageable = [span for span in copies if not span.pinned and span.nbytes >= KiB]
    if sum(part.ms for part in parts if part.kind == "host") > trace.ms * 0.6:
        return f"\nThe GPU is idle during these host stages:{by_line(trace.select('host'))}"
    streams = {span.stream for span in trace.select(*GPU_KINDS)}
    on_default = [span for span in trace.select("kernel") if span.stream == DEFAULT_STREAM]
    if has_blocking_streams and len(streams) > 1 and len(on_default) > 1:
        clues.append(
            "A stream of yours was made without `non_blocking=True`. This work is on the default "
            f"stream, a barrier to all blocking streams:{by_line(on_default)}"
        )
    if matters(waits):
        clues.append(f"The host waits here, and queues nothing meanwhile:{by_line(waits)}")
    if matters(pageable):
        clues.append(f"These copies use pageable memory:{by_line(pageable)}")
    if trace.select("upload") and parts.share(UNEXPLAINED) > 2 * NOTABLE_SHARE:
        clues.append(
            "cp.asarray first copies a pageable array into a staging buffer, and any new "
            "array from NumPy is pageable. That may be the unexplained time."
        )
    if matters(trace.select("allocate")):
        clues.append(f"Allocating takes time here:{by_line(trace.select('allocate'))}")
    if matters(copies) and not matters(pageable) and len(streams) == 1:
        clues.append("All of the GPU's work is on one stream, so it runs in order.")
    if not clues and (held_up := _held_up_by_events(trace)):
        clues.append(
            "These events hold work up. Does each stand for just the work that is needed, and is "
            f"it waited for only by what needs it?{by_line(held_up)}"
        )
    return "".join(f"\n{clue}" for clue in clues)


def _held_up_by_events(trace: Trace) -> list[Span]:
    """For each `wait_event`, the time for which its stream stood idle because of it."""
    work = {span.correlation: span for span in trace.select(*GPU_KINDS)}
    latest: dict[int | None, Span] = {}  # on each stream, as the calls go by
    marked: dict[int | None, Span | None] = {}  # what each event stands for
    idle = []
    for call in trace.calls:
        if call.correlation in work:
            latest[work[call.correlation].stream] = work[call.correlation]
        elif call.role == "record":
            marked[call.event] = latest.get(call.stream)
        elif call.role == "stream wait" and (awaited := marked.get(call.event)):
            own = latest.get(call.stream)
            free_ns = max(call.end_ns, own.end_ns if own else 0)
            if awaited.end_ns > free_ns:
                name = f"{lane(call.stream or 0)} waits for another's {awaited.kind}"
                idle.append(Span("wait", name, free_ns, awaited.end_ns, site=call.site))
    return idle


def show_timeline(trace: Trace | None, title: str) -> None:
    """Only in a notebook, and only if there is something to see."""
    # What is wrong with a kernel of the answer's own is inside it, where a timeline cannot see.
    if current_shell() and trace is not None and trace.spans and not trace.launches:
        from IPython.display import display

        from gpulab.plots import timeline

        display(timeline(trace, title))
