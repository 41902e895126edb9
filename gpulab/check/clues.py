"""Why an answer is slow, or overlaps too little: the causes that its trace points to."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from itertools import accumulate

from gpulab.check.verdicts import by_line
from gpulab.trace import DEFAULT_STREAM, GPU_KINDS, Span, Trace, lane
from gpulab.trace.accounting import UNEXPLAINED, breakdown
from gpulab.units import KiB
from gpulab.virtual.threads import ON_ONE_CLOCK

NOTABLE_SHARE, NEGLIGIBLE_SHARE = 0.08, 0.01
UNMODELLED_THREADS = (
    "Its threads are not modelled, so their calls took turns, in an order that can vary. Use one "
    "thread, or a ThreadPoolExecutor whose tasks share no lock, queue or threading.Event."
)


def what_serialises(trace: Trace, has_blocking_streams: bool) -> str:
    """The usual suspects, each only if it accounts for a real share of the time."""
    if ON_ONE_CLOCK in trace.notes:  # which makes every other clue doubtful
        return f"\n{UNMODELLED_THREADS}"
    parts, clues = breakdown(trace), []

    def matters(spans: list[Span]) -> bool:
        return sum(span.ms for span in spans) > NOTABLE_SHARE * trace.ms

    waits, copies = _waits_that_stall(trace), trace.select("upload", "download")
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
    if matters(copies) and not matters(pageable) and not matters(_off_the_busiest_stream(trace)):
        clues.append("The GPU's work is on one stream, so it runs in order.")
    if not clues and (held_up := _held_up_by_events(trace)):
        clues.append(
            "These events hold work up. Does each stand for just the work that is needed, and is "
            f"it waited for only by what needs it?{by_line(held_up)}"
        )
    return "".join(f"\n{clue}" for clue in clues)


def _waits_that_stall(trace: Trace) -> list[Span]:
    """Not those at the end, which every answer needs, nor those while other threads queue work."""
    called_ns = {call.correlation: call.start_ns for call in trace.calls}
    called_ns.pop(None, None)
    issued = sorted((called_ns.get(s.correlation, 0), s.ms) for s in trace.select(*GPU_KINDS))
    times_ns = [at_ns for at_ns, _ in issued]
    queued_ms = list(accumulate((ms for _, ms in issued), initial=0.0))

    def stalls(wait: Span) -> bool:
        before, after = bisect_right(times_ns, wait.start_ns), bisect_left(times_ns, wait.end_ns)
        still_to_come_ms = queued_ms[-1] - queued_ms[after]
        return before >= after and still_to_come_ms > NEGLIGIBLE_SHARE * queued_ms[-1]

    return [wait for wait in trace.select("wait") if stalls(wait)]


def _off_the_busiest_stream(trace: Trace) -> list[Span]:
    work = trace.select(*GPU_KINDS)
    busy_ms: dict[int | None, float] = defaultdict(float)
    for span in work:
        busy_ms[span.stream] += span.ms
    busiest = max(busy_ms, key=lambda stream: busy_ms[stream], default=None)
    return [span for span in work if span.stream != busiest]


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
