"""Says what the host's time between calls went on: start-up, launching, or its own code.

No profiler marks where a library ends and the program's own code begins, so length decides. No
launch takes half a millisecond, and hardly any takes a tenth of one.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable
from statistics import median_low

from gpulab.diagnosis.graph import Graph, Step
from gpulab.diagnosis.issuing import UNSEEN_THREAD
from gpulab.trace import Site, Trace
from gpulab.trace.intervals import Intervals

SHORT_GAP_NS, LONG_GAP_NS = 100_000, 500_000
LONGEST_OPERATOR_NS = 2_000_000  # past this, it is computing on the host
FIRST_TIME_ROLES = ("load", "allocate", "pin", "free")


def divide_host_time(graph: Graph, trace: Trace) -> None:
    """Each step comes with its whole gap in `launching_ns`."""
    steps = [step for step in graph.steps if step.call.thread != UNSEEN_THREAD]
    _find_stages(steps, trace)
    _find_own_code(steps)
    alike = _steps_alike(graph, steps)
    _find_loops(graph, alike)
    _find_lazy_loading(graph, steps)
    _find_startup(graph, alike, trace)
    if trace.whole_program:
        _leave_out_set_up(steps, alike)


def _find_stages(steps: list[Step], trace: Trace) -> None:
    named = defaultdict(list)
    for span in trace.select("host"):
        site = span.site or Site("", 0, span.name)
        named[span.thread or 0].append((span.start_ns, span.end_ns, site))
    stages = {thread: Intervals(intervals) for thread, intervals in named.items()}
    for step in steps:
        if step.call.thread in stages:
            gap = step.call.start_ns - step.launching_ns, step.call.start_ns
            step.stage_ns = step.own_ns = max(0, stages[step.call.thread].covered_ns(*gap))
            step.stage = stages[step.call.thread].longest(*gap) if step.stage_ns else None
            step.launching_ns -= step.stage_ns
        step.staging_ns = max(0, min(step.call.staging_ns, step.launching_ns))
        step.launching_ns -= step.staging_ns


def _find_own_code(steps: list[Step]) -> None:
    """Gaps of middling length are the program's own if they outweigh the launching."""
    unexplained = [step.launching_ns - _in_operators_ns(step) for step in steps]
    middling_ns = sum(each for each in unexplained if SHORT_GAP_NS < each <= LONG_GAP_NS)
    launching_ns = sum(
        step.launching_ns - (each if each > SHORT_GAP_NS else 0) + min(step.call_ns, SHORT_GAP_NS)
        for step, each in zip(steps, unexplained, strict=True)
    )
    longest_launch_ns = SHORT_GAP_NS if middling_ns > launching_ns else LONG_GAP_NS
    for step, unexplained_ns in zip(steps, unexplained, strict=True):
        if unexplained_ns > longest_launch_ns:
            step.own_ns += unexplained_ns
            step.launching_ns -= unexplained_ns


def _in_operators_ns(step: Step) -> int:
    """Our own recorder sees no operators. For it, that is time on the line that launches."""
    call = step.call
    on_its_line = call.role == "launch" and call.site and call.gap_site == call.site
    inside_ns = min(step.launching_ns, call.operator_ns or step.launching_ns * bool(on_its_line))
    return inside_ns if inside_ns <= LONGEST_OPERATOR_NS else 0


def _steps_alike(graph: Graph, steps: list[Step]) -> list[list[Step]]:
    """Groups the steps that are one call in the program, made again and again."""
    groups: dict[Hashable, list[Step]] = defaultdict(list)
    for step in steps:
        name = graph.work[step.work[0]].span.name if step.work else step.call.name
        groups[step.call.role, step.call.site, name].append(step)
    return list(groups.values())


def _find_loops(graph: Graph, alike: list[list[Step]]) -> None:
    """A call is in a loop if it recurs with other work between. Uploading a model is not."""
    for group in alike:
        issued_between = group[-1].work.start - group[0].work.start
        if issued_between > sum(len(step.work) for step in group[:-1]) or (
            len(group) > 1 and group[0].call.role in ("launch", "graph")
        ):
            for step in group:
                step.in_loop = True


def _find_lazy_loading(graph: Graph, steps: list[Step]) -> None:
    """A kernel's code is loaded inside its first launch."""
    launches = [step for step in steps if step.call.role == "launch" and step.work]
    firsts = {graph.work[step.work[0]].span.name: step for step in reversed(launches)}
    for step in firsts.values():
        if step.call_ns > LONG_GAP_NS:
            _to_startup(step, step.own_ns, SHORT_GAP_NS)


def _find_startup(graph: Graph, alike: list[list[Step]], trace: Trace) -> None:
    """It is what the first times cost beyond the later ones, and what comes before any kernel."""
    began_cold = trace.whole_program or any(c.role in ("load", "allocate") for c in trace.calls)
    first = alike[0][0]
    first_kernel = next((i for i, w in enumerate(graph.work) if w.span.kind == "kernel"), 0)
    for group in alike:
        early, later = group[: len(group) // 2 or 1], group[len(group) // 2 or 1 :]
        if group[0].call.role == "load":
            for step in group:
                _to_startup(step, step.stage_ns, 0)
        elif later and group[0].in_loop:
            _trim_outliers(early if began_cold else [s for s in early if s is first], later)
        elif began_cold or trace.source != "gpulab":
            for step in group:
                is_first_use = step.call.role in FIRST_TIME_ROLES
                is_early = step.work.start <= first_kernel if began_cold else step is first
                if began_cold and is_first_use:
                    _to_startup(step, step.stage_ns, 0)
                elif is_early or (began_cold and step.call_ns > LONG_GAP_NS and step.work):
                    is_copy = step.call.role == "copy"
                    _to_startup(step, step.stage_ns, step.call_ns if is_copy else SHORT_GAP_NS)


def _leave_out_set_up(steps: list[Step], alike: list[list[Step]]) -> None:
    """A script's own code before and after its loop, such as loading data and saving results."""
    looping = {id(step) for group in alike if len(group) > 2 for step in group if step.in_loop}
    stages = Counter(step.stage for step in steps)
    places = [index for index, step in enumerate(steps) if id(step) in looping and step.work]
    for step in steps[: places[0]] + steps[places[-1] + 1 :] if places else ():
        if id(step) not in looping:
            _to_startup(step, step.stage_ns * (stages[step.stage] > 1), step.call_ns)


def _trim_outliers(early: list[Step], later: list[Step]) -> None:
    own, calls = [step.own_ns for step in later], [step.call_ns for step in later]
    most_own_ns, most_call_ns = (2 * max(costs) + LONG_GAP_NS for costs in (own, calls))
    usual_own_ns, usual_call_ns = median_low(own), median_low(calls)
    most_launching_ns = max(SHORT_GAP_NS // 2, *(step.launching_ns for step in later))
    for step in early:
        if step.own_ns > most_own_ns or step.call_ns > most_call_ns:
            _to_startup(step, usual_own_ns, usual_call_ns)
        if step.launching_ns > 2 * most_launching_ns:
            step.startup_ns += step.launching_ns - most_launching_ns
            step.launching_ns = most_launching_ns


def _to_startup(step: Step, most_own_ns: int, most_call_ns: int) -> None:
    own_ns = min(step.own_ns, most_own_ns)
    call_ns = min(step.call_ns, most_call_ns)
    step.startup_ns += step.own_ns - own_ns
    step.startup_call_ns += step.call_ns - call_ns
    step.own_ns, step.call_ns, step.stage_ns = own_ns, call_ns, min(step.stage_ns, own_ns)
