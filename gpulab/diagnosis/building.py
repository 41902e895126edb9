"""Builds one GPU's graph from a trace.

Every measured delay is kept on the edge that caused it, so the unedited graph gives back the
measured time. Where the file does not say what waited for what, the times do: nothing waits for
work that ends after it has gone on.
"""

from bisect import bisect_right
from collections import defaultdict

from gpulab.diagnosis.graph import LAUNCH_LAG_NS, WORK_GAP_NS, Graph, Step, Work
from gpulab.diagnosis.host_time import SHORT_GAP_NS, divide_host_time
from gpulab.diagnosis.issuing import Issue, issues_of
from gpulab.trace import COPY_KINDS, Call, Span, Trace

CLOCK_ERROR_NS = 5_000  # between the GPU's times and the host's
NOTICEABLE_NS, AT_ONCE_NS = 10_000, 30_000
STAGED_AT_ONCE_BYTES = 64 * 1024  # a pageable upload of this size never waits for the GPU
MOST_CANDIDATES, MOST_THREADS = 8, 32


def build(trace: Trace, gpu: int) -> Graph:
    issues = issues_of(trace, gpu)
    builder = _Builder([span for _, spans in issues for span in spans])
    for issue in [*issues, _end_of_run(trace, issues)]:
        builder.add(*issue)
    divide_host_time(builder.graph, trace)
    return builder.graph


def _end_of_run(trace: Trace, issues: list[Issue]) -> Issue:
    last = max((call for call, _ in issues), key=lambda call: call.end_ns)
    gpu_done_ns = max(span.end_ns for _, spans in issues for span in spans)
    end_ns = max(trace.duration_ns, last.end_ns)
    start_ns = end_ns if end_ns - gpu_done_ns > SHORT_GAP_NS else last.end_ns
    return Call("wait", "the end of the run", start_ns, end_ns, last.thread), []


class _Builder:
    def __init__(self, spans: list[Span]) -> None:
        self.graph = Graph([], [])
        self._spans = spans  # in the order that they will be added
        self._by_end = sorted(range(len(spans)), key=lambda index: spans[index].end_ns)
        self._last_step: dict[int, int] = {}  # by thread
        self._last_stream: dict[int, int | None] = {}  # by thread
        self._last_copy: dict[str, int] = {}  # by direction
        # The work that anything new in a stream comes after, and that each event stands for.
        self._streams: dict[int | None, tuple[int, ...]] = defaultdict(tuple)
        self._events: dict[int | None, tuple[int, ...]] = {}

    def add(self, call: Call, spans: list[Span]) -> None:
        steps, first = self.graph.steps, len(self.graph.work)
        step = Step(call, self._steps_before(call), range(first, first + len(spans)))
        ready_ns = max((steps[index].call.end_ns for index in step.after), default=0)
        step.launching_ns = call.start_ns - ready_ns  # until `divide_host_time` has looked at it

        blocks = len(spans) == 1 and _is_blocking(call, spans[0])
        step.awaits = (first,) if blocks else self._awaited_by(call, spans)
        ends = [self._spans[index].end_ns for index in step.awaits]
        step.call_ns = call.end_ns - max([call.start_ns, *ends])
        for span in spans:
            self._add_work(span, call.start_ns if blocks else call.end_ns)
            self._last_stream[call.thread] = span.stream
        self._follow_events(call)
        self._last_step[call.thread] = len(steps)
        steps.append(step)

    def _steps_before(self, call: Call) -> tuple[int, ...]:
        """A thread that was silent while another made calls was waiting for it, as in backward."""
        steps, own = self.graph.steps, self._last_step.get(call.thread)
        silent_since_ns = 0 if own is None else steps[own].call.end_ns
        before = () if own is None else (own,)
        was_silent = own is None or call.start_ns - silent_since_ns > SHORT_GAP_NS
        for index in reversed(range(len(steps))[-MOST_THREADS:]) if was_silent else ():
            if silent_since_ns < steps[index].call.end_ns <= call.start_ns:
                return (*before, index)
        return before

    def _awaited_by(self, call: Call, spans: list[Span]) -> tuple[int, ...]:
        by_ns = call.end_ns + CLOCK_ERROR_NS
        if call.role not in ("wait", "free", "unpin"):
            # The driver's queue holds about a thousand launches, and the next waits for room.
            is_slow = call.end_ns - call.start_ns > SHORT_GAP_NS
            is_queued = spans and spans[0].start_ns > call.end_ns + SHORT_GAP_NS
            return self._ended_between(call.start_ns, by_ns) if is_slow and is_queued else ()
        if call.event in self._events:
            candidates = self._events[call.event]
        elif call.stream is not None:
            candidates = self._streams[call.stream]
        elif "Stream" in call.name:
            candidates = self._streams[self._last_stream.get(call.thread)]
        elif "Event" in call.name:
            candidates = ()
        else:
            candidates = tuple(index for last in self._streams.values() for index in last)
        awaited = tuple(index for index in candidates if self._spans[index].end_ns <= by_ns)
        since_ns = max([call.start_ns, *(self._spans[index].end_ns for index in awaited)])
        if call.role == "wait" and call.end_ns - since_ns > NOTICEABLE_NS:
            awaited += self._ended_between(since_ns, by_ns)
        return awaited

    def _add_work(self, span: Span, issued_ns: int) -> None:
        spans, index = self._spans, len(self.graph.work)
        after = tuple(i for i in self._streams[span.stream] if spans[i].start_ns <= span.start_ns)
        if span.kind in COPY_KINDS:  # they share the link, whatever their streams
            other = self._last_copy.get(span.kind)
            if other is not None and other not in after and spans[other].end_ns <= span.start_ns:
                after += (other,)
            self._last_copy[span.kind] = index
        ready_ns = max([issued_ns, *(spans[i].end_ns for i in after)])
        if span.start_ns - ready_ns > NOTICEABLE_NS:
            after += self._ended_between(max(ready_ns, span.start_ns - AT_ONCE_NS), span.start_ns)

        lag_ns = span.start_ns - issued_ns
        gap_ns = span.start_ns - max((spans[i].end_ns for i in after), default=0)
        if not after or lag_ns - LAUNCH_LAG_NS <= gap_ns - WORK_GAP_NS:
            gap_ns = min(gap_ns, WORK_GAP_NS)
        else:
            lag_ns = min(lag_ns, LAUNCH_LAG_NS)
        self.graph.work.append(Work(span, span.end_ns - span.start_ns, lag_ns, gap_ns, after))
        self._streams[span.stream] = (index,)

    def _follow_events(self, call: Call) -> None:
        if call.stream is None or call.event is None:
            return
        if call.role == "record":
            self._events[call.event] = self._streams[call.stream]
        elif call.role == "stream wait":
            both = sorted({*self._streams[call.stream], *self._events.get(call.event, ())})
            self._streams[call.stream] = tuple(both[-MOST_CANDIDATES:])

    def _ended_between(self, start_ns: int, end_ns: int) -> tuple[int, ...]:
        """The last work to do so, of that which has been issued. None, or one."""
        place = bisect_right(self._by_end, end_ns, key=lambda index: self._spans[index].end_ns)
        for index in reversed(self._by_end[max(0, place - MOST_CANDIDATES) : place]):
            if index < len(self.graph.work) and self._spans[index].end_ns > start_ns:
                return (index,)
        return ()


def _is_blocking(call: Call, span: Span) -> bool:
    if call.role != "copy" or span.kind not in COPY_KINDS or call.end_ns <= span.start_ns:
        return False
    if span.pinned:
        return "Async" not in call.name and call.end_ns >= span.end_ns
    return span.kind == "download" or not 0 < span.nbytes <= STAGED_AT_ONCE_BYTES
