"""Faults in how the bytes cross the link. Each search mends the graph that it is given."""

from collections.abc import Iterator
from statistics import median

from gpulab.diagnosis.fault import Fault, Run, cost_of_call_ns, duration, sites_of_calls
from gpulab.diagnosis.graph import LAUNCH_LAG_NS, WORK_GAP_NS, Graph
from gpulab.diagnosis.host_faults import host_waits
from gpulab.diagnosis.round_trips import find_trips
from gpulab.trace import COPY_KINDS, Span, covered_ns
from gpulab.units import counted, format_bytes

FIXED_COST_NS = 15_000  # of one copy, with the library's part
PAGEABLE_GBPS = 10
SHORTEST_BURST = 3
KERNELS_WITHIN_A_BURST = 2  # such as a cast of each piece
BOTH_WAYS = 1.25  # the two directions together against one, as measured on the H100


def small_copies(graph: Graph, run: Run) -> Fault | None:
    bursts = [burst for burst in _bursts(graph, run) if len(burst) >= SHORTEST_BURST]
    copies = {index: span for burst in bursts for index, span in burst}
    if not copies:
        return None
    nbytes = median(span.nbytes for span in copies.values())
    each_ns = median(
        sum(cost_of_call_ns(graph, each) for each in [index, *graph.companions(index)])
        for index in copies
    )
    size = f" of about {format_bytes(nbytes)}" if nbytes else ""
    evidence = (
        f"{len(copies):,} copies{size}, in {counted(len(bursts), 'burst')}. "
        f"Each costs about {duration(each_ns)}, nearly all of it fixed."
    )
    fault = Fault(len(copies), evidence, sites_of_calls(graph, copies))
    for burst in bursts:
        for index, span in burst[1:]:
            graph.remove_copy(index, leaving_ns=_bytes_ns(span, run))
    return fault


def _bursts(graph: Graph, run: Run) -> Iterator[list[tuple[int, Span]]]:
    """Small copies in one direction, with next to nothing between them.

    Kernels between downloads make them a loop's results, unless each answers a small upload.
    """
    bursts: dict[str, list[tuple[int, Span]]] = {kind: [] for kind in COPY_KINDS}
    others = dict.fromkeys(bursts, 0)  # pieces of work since each burst's last copy
    last_kind = None
    for index, step in graph.remaining():
        span = graph.copy_of(step)
        if span is None or not _is_small(span, run):
            others = {kind: count + len(step.work) for kind, count in others.items()}
            continue
        if others[span.kind] > KERNELS_WITHIN_A_BURST * ("upload" in (span.kind, last_kind)):
            yield bursts[span.kind]
            bursts[span.kind] = []
        bursts[span.kind].append((index, span))
        others[span.kind], last_kind = 0, span.kind
    yield from bursts.values()


def pageable_copies(graph: Graph, run: Run) -> Fault | None:
    pageable = {
        index: span
        for index, step in graph.remaining()
        if (span := graph.copy_of(step))
        and (span.pinned is False or step.staging_ns)
        and span.nbytes / PAGEABLE_GBPS >= FIXED_COST_NS
    }
    costs = {index: cost_of_call_ns(graph, index) for index in pageable}
    blamed = run.worth_blaming(graph, costs)
    if not blamed:
        return None
    nbytes = sum(pageable[index].nbytes for index in blamed)
    gbps = nbytes / max(1, sum(costs[index] for index in blamed))
    kinds = [pageable[index].kind for index in blamed]
    copies = " and ".join(counted(kinds.count(kind), kind) for kind in dict.fromkeys(kinds))
    evidence = (
        f"{copies} with pageable memory: {format_bytes(nbytes)} at {gbps:.2g} GB/s. "
        f"From pinned memory the link carries {run.link}."
    )
    if any(graph.steps[index].staging_ns for index in blamed):
        evidence += " `cp.asarray` first copies such an array into a pinned buffer of its own."
    fault = Fault(len(blamed), evidence, sites_of_calls(graph, blamed))
    for index in blamed:
        _make_pinned(graph, index, run.link.pinned_ns(pageable[index].nbytes))
    return fault


def _make_pinned(graph: Graph, index: int, pinned_ns: int) -> None:
    step = graph.steps[index]
    work = graph.work[step.work[0]]
    length_ns = work.length_ns if work.span.pinned else min(work.length_ns, pinned_ns)
    lag_ns, gap_ns = min(work.lag_ns, LAUNCH_LAG_NS), min(work.gap_ns, WORK_GAP_NS)
    graph.edit_work(step.work[0], length_ns=length_ns, lag_ns=lag_ns, gap_ns=gap_ns)
    # The call itself no longer waits. If the library adds a wait, that is a step of its own.
    call_ns = min(max(step.call_ns, 0), FIXED_COST_NS)
    still_waits = work.span.kind == "download" and not graph.companions(index)
    graph.edit_step(index, staging_ns=0, call_ns=call_ns, awaits=step.awaits * still_waits)


def no_overlap(graph: Graph, run: Run) -> Fault | None:
    needed_at_once = {index for trip in find_trips(graph) for index in trip}
    copies = {
        index: step.work[0]
        for index, step in graph.remaining()
        if (span := graph.copy_of(step))
        and step.in_loop
        and not _is_small(span, run)
        and index not in needed_at_once
    }
    kernels = [work.span for work in graph.work if work.span.kind == "kernel"]
    spans = [graph.work[piece].span for piece in copies.values()]
    copying_ns, computing_ns = _covered_ns(spans), _covered_ns(kernels)
    exposed_ns = _covered_ns(spans + kernels) - computing_ns
    if not kernels or exposed_ns <= copying_ns / 2:
        return None
    evidence = (
        f"{len(copies):,} copies ran for {duration(exposed_ns)} while no kernel did, "
        f"and the GPU has {duration(computing_ns)} of other work to do meanwhile."
    )
    fault = Fault(len(copies), evidence, sites_of_calls(graph, copies))
    host_waits(graph, run)  # a host that waits cannot start the next copy early
    _give_streams_of_their_own(graph, set(copies.values()))
    on_the_link_ns = sum(work.length_ns for work in graph.work if work.span.kind in COPY_KINDS)
    graph.floor_ns = max(graph.floor_ns, round(on_the_link_ns / BOTH_WAYS))
    return fault


def _give_streams_of_their_own(graph: Graph, moved: set[int]) -> None:
    """A kernel still follows its upload, and a download its kernel. No other order is kept."""
    last_copy: dict[str, int] = {}  # by direction, which they still take turns in
    passed_on: dict[int, list[int]] = {}  # what work that came after a moved copy now comes after
    for index, work in enumerate(graph.work):
        inherited = {each for earlier in work.after for each in passed_on.get(earlier, [earlier])}
        after, kind = sorted(inherited), work.span.kind
        if index in moved:
            unmoved = [each for each in after if each not in moved][-4:]
            passed_on[index] = [*unmoved, index] if kind == "upload" else unmoved
            after = [] if kind == "upload" else after
        if kind in COPY_KINDS:
            ended_first = (
                kind in last_copy and graph.work[last_copy[kind]].span.end_ns <= work.span.start_ns
            )
            after += [last_copy[kind]] if ended_first else []
            last_copy[kind] = index
        if tuple(after) != work.after:
            graph.edit_work(index, after=tuple(after))


def _covered_ns(spans: list[Span]) -> int:
    return covered_ns(sorted(spans, key=lambda span: span.start_ns))


def _bytes_ns(span: Span, run: Run) -> int:
    gbps = run.link.gbps if span.pinned else min(PAGEABLE_GBPS, run.link.gbps)
    return round(span.nbytes / gbps)


def _is_small(span: Span, run: Run) -> bool:
    """AMD's profiler gives no sizes, so there the time has to tell."""
    return (_bytes_ns(span, run) if span.nbytes else span.end_ns - span.start_ns) < FIXED_COST_NS
