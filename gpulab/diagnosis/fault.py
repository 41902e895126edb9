"""What every search for a fault is given, and what it gives back."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from gpulab.diagnosis.graph import Graph
from gpulab.diagnosis.link import Link
from gpulab.trace import NS_PER_MS, Site

ONE_OFF_SHARE = 0.25
MOST_SITES = 4


@dataclass(frozen=True)
class Run:
    wall_ns: int
    link: Link
    whole_program: bool  # and so not one step that stands for many

    def worth_blaming(self, graph: Graph, costs: dict[int, int]) -> list[int]:
        """Of these steps. Every program sets up, so what happens once counts only if large."""
        once_ns = sum(cost for index, cost in costs.items() if not graph.steps[index].in_loop)
        is_large = not self.whole_program and once_ns >= ONE_OFF_SHARE * self.wall_ns
        return [index for index in costs if is_large or graph.steps[index].in_loop]


@dataclass
class Fault:
    count: int
    evidence: str
    sites: list[Site]


# It mends the graph in place. None means that the run does not have this fault.
Search = Callable[[Graph, Run], Fault | None]


def costliest(costs: Iterable[tuple[Site | None, int]]) -> list[Site]:
    totals: Counter[Site] = Counter()
    for site, cost_ns in costs:
        if site:
            totals[site] += max(1, cost_ns)
    most = totals.most_common(MOST_SITES)
    return [site for site, cost_ns in most if cost_ns >= most[0][1] / 20]


def sites_of_calls(graph: Graph, indices: Iterable[int]) -> list[Site]:
    """Call it before they are mended."""
    return costliest((graph.steps[i].call.site, cost_of_call_ns(graph, i)) for i in indices)


def cost_of_call_ns(graph: Graph, index: int) -> int:
    step = graph.steps[index]
    on_gpu_ns = graph.work[step.work[0]].length_ns if graph.copy_of(step) else 0
    return step.launching_ns + step.staging_ns + step.call_ns + on_gpu_ns


def duration(nanoseconds: float) -> str:
    if nanoseconds < NS_PER_MS:
        return (
            f"{nanoseconds / 1000:,.0f} µs"
            if nanoseconds >= 9950
            else f"{nanoseconds / 1000:.1f} µs"
        )
    milliseconds = nanoseconds / NS_PER_MS
    return f"{milliseconds:,.0f} ms" if milliseconds >= 99.5 else f"{milliseconds:.3g} ms"
