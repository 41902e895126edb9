"""Faults in what the host does. Each search mends the graph that it is given."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean

from gpulab.diagnosis.fault import Fault, Run, costliest, duration, sites_of_calls
from gpulab.diagnosis.graph import Graph, Step
from gpulab.trace import Role, Site
from gpulab.trace.host_buffers import SMALLEST_WATCHED
from gpulab.units import counted

SHORTEST_GRAPH = 3  # launches
CAPTURED = ("launch", "record", "stream wait")


def repeated_pinning(graph: Graph, run: Run) -> Fault | None:
    return _do_once(graph, "pin", "unpin", "pinned")


def repeated_allocation(graph: Graph, run: Run) -> Fault | None:
    """A pool that only grows is doing its job, so there must be frees in the loop."""
    if not any(step.in_loop and step.call.role == "free" for step in graph.steps):
        return None
    return _do_once(graph, "allocate", "free", "allocated on the device")


def _do_once(graph: Graph, role: Role, undoing: Role, words: str) -> Fault | None:
    occasions = _occasions(graph, role)
    if len(occasions) < 2 or graph.steps[occasions[-1][0]].work.start < len(graph.work) / 3:
        return None  # a pool fills up early in a run
    again = [index for occasion in occasions[1:] for index in occasion]
    undone = [index for occasion in _occasions(graph, undoing)[:-1] for index in occasion]
    cost_ns = sum(graph.steps[index].call_ns for index in again + undone)
    count = len(again) + len(occasions[0])
    evidence = f"Memory is {words} {count:,} times, all through the run. "
    if undone:
        evidence += (
            f"With freeing it, that takes {duration(cost_ns)}, and a free waits for the GPU."
        )
    else:
        evidence += f"That takes {duration(cost_ns)}."
    # The line that frees may cost nothing itself, and still be the one to change.
    sites = [*sites_of_calls(graph, again + undone), *sites_of_calls(graph, undone)[:1]]
    fault = Fault(count, evidence, list(dict.fromkeys(sites)))
    for index in again + undone:
        graph.remove_call(index)
    return fault


def _occasions(graph: Graph, role: Role) -> list[list[int]]:
    """The steps with this role, in groups that have GPU work between them."""
    groups: dict[int, list[int]] = {}
    for index, step in graph.remaining():
        if step.call.role == role:
            groups.setdefault(step.work.start, []).append(index)
    return list(groups.values())


def host_waits(graph: Graph, run: Run) -> Fault | None:
    """A number that is read on the host is mended by keeping it on the device."""
    waits, numbers = [], []
    for index, step in graph.remaining():
        if not step.in_loop or step.work.stop == len(graph.work):
            continue
        copy = graph.copy_of(step)
        if copy and copy.kind == "download" and _is_a_number(graph, index):
            numbers.append(index)
        elif step.call.role == "wait" or (copy and copy.pinned and step.blocks_on_its_work):
            waits.append(index)
    # One line's copy and its wait are one wait.
    count = len({graph.steps[index].work.stop for index in waits + numbers})
    if not count:
        return None
    calls = [graph.steps[index].call for index in waits + numbers]
    waiting_ns = sum(call.end_ns - call.start_ns for call in calls)
    read = f", {len(numbers):,} of them to read a small result" if numbers else ""
    evidence = (
        f"The host waits for the GPU {counted(count, 'time')} in its loop{read}, "
        f"for {duration(waiting_ns)} in all. After each, the GPU has nothing to do."
    )
    sites = costliest((call.site, call.end_ns - call.start_ns) for call in calls)
    for index in numbers:
        graph.remove_copy(index)
    for index in waits:
        graph.remove_call(index)
    return Fault(count, evidence, sites)


def _is_a_number(graph: Graph, index: int) -> bool:
    step = graph.steps[index]
    is_awaited = step.awaits or any(graph.steps[i].awaits for i in graph.companions(index))
    return bool(is_awaited) and graph.work[step.work[0]].span.nbytes < SMALLEST_WATCHED


def launch_bound(graph: Graph, run: Run) -> Fault | None:
    stretches = [
        stretch
        for stretch in _stretches_of_launches(graph, run)
        if sum(len(graph.steps[index].work) for index in stretch) >= SHORTEST_GRAPH
    ]
    launches = [graph.steps[index] for stretch in stretches for index in stretch]
    short = [step for step in launches if step.work and _kernel_ns(graph, step) < _launch_ns(step)]
    if not short:
        return None
    on_gpu_ns = fmean(_kernel_ns(graph, step) for step in short)
    evidence = (
        f"{len(short):,} launches took the host {duration(fmean(map(_launch_ns, short)))} each "
        f"on average, and kept the GPU busy for {duration(on_gpu_ns)}."
    )
    sites = costliest((step.call.site, _launch_ns(step)) for step in short)
    for stretch in stretches:
        for index in stretch[1:]:  # the first stands for the graph's own launch
            graph.remove_call(index)
    return Fault(len(short), evidence, sites)


def _stretches_of_launches(graph: Graph, run: Run) -> Iterator[list[int]]:
    """What one graph could hold: no wait, no copy and none of the program's own code."""
    costs = {i: _launch_ns(step) for i, step in graph.remaining() if _can_capture(graph, step)}
    captured = set(run.worth_blaming(graph, costs))
    stretch: list[int] = []
    for index, step in graph.remaining():
        if step.own_ns or index not in captured:
            yield stretch
            stretch = []
        if index in captured:
            stretch.append(index)
    yield stretch


def _can_capture(graph: Graph, step: Step) -> bool:
    is_on_device = step.call.role == "copy" and bool(step.work) and not graph.copy_of(step)
    return is_on_device or step.call.role in CAPTURED


def _kernel_ns(graph: Graph, step: Step) -> int:
    return graph.work[step.work[0]].length_ns


def _launch_ns(step: Step) -> int:
    return step.launching_ns + step.call_ns


def host_work(graph: Graph, run: Run) -> Fault | None:
    """What comes after the last work was issued cannot be done ahead, unless it ends every turn."""
    stages = Counter(step.stage for step in graph.steps if step.stage)
    recurring = [i for i, step in enumerate(graph.steps) if step.stage and stages[step.stage] > 1]
    costs = {
        index: step.own_ns
        for index, step in enumerate(graph.steps)
        if step.own_ns and step.work.start < len(graph.work)
    }
    blamed = {i: graph.steps[i] for i in sorted({*run.worth_blaming(graph, costs), *recurring})}
    steps = [step for step in blamed.values() if step.own_ns]
    if not steps:
        return None
    own_ns = sum(step.own_ns for step in steps)
    evidence = (
        f"The program's own code runs for {duration(own_ns)}, in {len(steps):,} "
        f"{'stretch' if len(steps) == 1 else 'stretches'}, and the GPU runs out of work meanwhile."
    )
    sites = costliest((_site_of_own_code(step), step.own_ns) for step in steps)
    for index in blamed:
        graph.edit_step(index, own_ns=0)
    return Fault(len(steps), evidence, sites)


def _site_of_own_code(step: Step) -> Site | None:
    if step.stage and step.stage.line and 2 * step.stage_ns >= step.own_ns:
        return step.stage
    next_call = step.call.site and replace(step.call.site, text=f"before {step.call.site.text}")
    return step.call.gap_site or step.stage or next_call
