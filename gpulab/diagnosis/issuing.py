"""Pairs one GPU's work with the calls that issued it, and stands in for calls that are missing."""

from collections import defaultdict

from gpulab.diagnosis.graph import LAUNCH_LAG_NS
from gpulab.trace import COPY_KINDS, GPU_KINDS, Call, Role, Span, Trace
from gpulab.trace.cuda_calls import ISSUING

Issue = tuple[Call, list[Span]]

UNSEEN_THREAD = -1
QUEUED_NS = 12_000  # work that follows other work this closely was waiting behind it
ROLES_OF_SPANS: dict[str, Role] = {
    "wait": "wait",
    "allocate device memory": "allocate",
    "free device memory": "free",
    "pin": "pin",
    "unpin": "unpin",
}


def work_by_gpu(trace: Trace) -> dict[int, list[Span]]:
    work = defaultdict(list)
    for span in trace.select(*GPU_KINDS):
        work[span.device or 0].append(span)
    return dict(sorted(work.items()))


def issues_of(trace: Trace, gpu: int) -> list[Issue]:
    """In order of time, for the threads that gave this GPU work."""
    spans = work_by_gpu(trace)[gpu]
    by_correlation: dict[int | None, list[Span]] = defaultdict(list)
    for span in spans:
        by_correlation[span.correlation].append(span)
    issues: list[Issue] = []
    for call in trace.calls:
        can_issue = call.role in ISSUING and call.correlation is not None
        issues.append((call, by_correlation.pop(call.correlation, []) if can_issue else []))
    threads = {call.thread for call, issued in issues if issued}
    if not threads:
        return _guess_the_calls(spans, trace)
    issues = [(call, issued) for call, issued in issues if call.thread in threads]
    if by_correlation:
        issues += _unseen_launches(spans, issues)
    return sorted(issues, key=lambda issue: issue[0].start_ns)


def _unseen_launches(spans: list[Span], issues: list[Issue]) -> list[Issue]:
    """Such as those made before the profiler began. Each came before the next in its stream."""
    issued_at = {id(span): call.start_ns for call, issued in issues for span in issued}
    next_in_stream: dict[int | None, int] = {}
    unseen = []
    for span in reversed(spans):
        latest_ns = min(span.start_ns, next_in_stream.get(span.stream, span.start_ns) - 1)
        time_ns = next_in_stream[span.stream] = issued_at.get(id(span), latest_ns)
        if id(span) not in issued_at:
            unseen.append((_call_for(span, time_ns, UNSEEN_THREAD), [span]))
    return unseen[::-1]


def _guess_the_calls(spans: list[Span], trace: Trace) -> list[Issue]:
    """For a recording without calls. Queued work was issued early, and other work just in time."""
    on_host = [span for span in trace.spans if span.kind == "host" or _role_of(span)]
    in_order = sorted(spans + on_host, key=lambda s: s.end_ns if s.stream is None else s.start_ns)
    issues: list[Issue] = []
    host_free_ns, gpu_free_ns = 0, -QUEUED_NS
    for span in in_order:
        if span.kind in GPU_KINDS:
            was_queued = span.start_ns - gpu_free_ns < QUEUED_NS
            time_ns = host_free_ns if was_queued else span.start_ns - LAUNCH_LAG_NS
            call = _call_for(span, max(host_free_ns, time_ns), thread=0)
            if span.pinned is False:
                call.end_ns = max(call.end_ns, span.end_ns)
            issues.append((call, [span]))
            host_free_ns, gpu_free_ns = call.end_ns, max(gpu_free_ns, span.end_ns)
            continue
        _move_before(issues, span.start_ns)
        if role := _role_of(span):
            start_ns = max(span.start_ns, issues[-1][0].end_ns if issues else 0)
            call = Call(role, span.name, start_ns, max(start_ns, span.end_ns), site=span.site)
            issues.append((call, []))
        host_free_ns = max(span.end_ns, issues[-1][0].end_ns if issues else 0)
    return issues


def _move_before(issues: list[Issue], time_ns: int) -> None:
    """The host cannot have launched anything in the middle of a wait or a stage."""
    for call, _ in reversed(issues):
        if call.start_ns <= time_ns or call.end_ns > call.start_ns:
            break
        call.start_ns = call.end_ns = time_ns


def _role_of(span: Span) -> Role | None:
    return ROLES_OF_SPANS.get(span.name) if span.kind in ("wait", "allocate") else None


def _call_for(span: Span, time_ns: int, thread: int) -> Call:
    role: Role = "copy" if span.kind in COPY_KINDS else "launch"
    return Call(role, role, time_ns, time_ns, thread, site=span.site)
