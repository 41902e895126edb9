"""Finds data that comes down and goes up again.

A service also alternates downloads and uploads, which may be of one size. But there each upload is
the next request, and is what a turn of the loop begins with.
"""

from collections import deque
from collections.abc import Iterator

from gpulab.diagnosis.fault import Fault, Run, sites_of_calls
from gpulab.diagnosis.graph import Graph
from gpulab.trace import Site, Span
from gpulab.trace.host_buffers import SMALLEST_WATCHED
from gpulab.units import counted, format_bytes

LARGEST_SCALAR_BYTES = 16
REMEMBERED_DOWNLOADS = 16


def round_trips(graph: Graph, run: Run) -> Fault | None:
    trips = list(find_trips(graph))
    if not trips:
        return None
    nbytes = sum(graph.work[graph.steps[up].work[0]].span.nbytes for _, up in trips)
    is_certain = all(graph.steps[up].call.came_down for _, up in trips)
    sites = sites_of_calls(graph, [index for trip in trips for index in trip])
    for down, up in trips:
        graph.remove_copy(down)
        graph.remove_copy(up)
    for index in _steps_inside(trips):  # what the host did with the data moves to the GPU too
        graph.edit_step(index, own_ns=graph.steps[index].stage_ns)
    how = (
        "They are the same bytes." if is_certain else "That is inferred from their sizes and order."
    )
    evidence = (
        f"{counted(len(trips), 'download')}, {format_bytes(nbytes)} in all, "
        f"with an upload of as much after each. {how}"
    )
    return Fault(len(trips), evidence, sites)


def find_trips(graph: Graph) -> Iterator[tuple[int, int]]:
    """The steps of each download, and of the upload that sends it back."""
    copies = [
        (index, span)
        for index, step in graph.remaining()
        if (span := graph.copy_of(step)) and span.nbytes > LARGEST_SCALAR_BYTES
    ]
    inputs = _inputs(copies)
    last_stage = _last_stage_by_step(graph)
    downloads: deque[tuple[int, Span]] = deque(maxlen=REMEMBERED_DOWNLOADS)
    for up, upload in copies:
        if upload.kind == "download":
            downloads.append((up, upload))
            continue
        match = next(
            (each for each in reversed(downloads) if each[1].nbytes == upload.nbytes), None
        )
        if match is None:
            continue
        came_down = graph.steps[up].call.came_down
        # With no addresses, stages that each go up and come down look just like requests.
        could_be_stages = (
            came_down is None
            and upload.nbytes >= SMALLEST_WATCHED
            and not upload.pinned
            and last_stage[up] <= match[0]
        )
        if came_down or could_be_stages or (upload.site, upload.nbytes) not in inputs:
            downloads.remove(match)
            yield match[0], up


def _inputs(copies: list[tuple[int, Span]]) -> set[tuple[Site | None, int]]:
    """Uploads that begin before any download of their size, where a download has the last word."""
    last_kind = {span.nbytes: span.kind for _, span in copies}
    downloaded, inputs = set(), set()
    for _, span in copies:
        if span.kind == "download":
            downloaded.add(span.nbytes)
        elif span.nbytes not in downloaded and last_kind[span.nbytes] == "download":
            inputs.add((span.site, span.nbytes))
    return inputs


def _last_stage_by_step(graph: Graph) -> list[int]:
    latest, found = -1, []
    for index, step in enumerate(graph.steps):
        latest = index if step.stage else latest
        found.append(latest)
    return found


def _steps_inside(trips: list[tuple[int, int]]) -> Iterator[int]:
    reached = 0
    for down, up in sorted(trips):
        yield from range(max(reached, down + 1), up + 1)
        reached = max(reached, up + 1)
