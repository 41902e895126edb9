"""cupy.cuda.Graph. It holds addresses and numbers, and keeps no array alive."""

from dataclasses import replace
from typing import Any

from gpulab.callsites import calling_site
from gpulab.trace import Hazard, Touch
from gpulab.virtual.api import device_memory
from gpulab.virtual.api.errors import Partial, not_in_cupy
from gpulab.virtual.api.streams import queue_of
from gpulab.virtual.capture import Capture, Node
from gpulab.virtual.commands import Copy, Footprint, Launch
from gpulab.virtual.gpu import current
from gpulab.virtual.regions import Buffer, Region, moments
from gpulab.virtual.scheduler import Operation, Queue

NODE_NS = 1_300  # seen on an H100: the shortest kernel in a graph, with the gap after it
FREED = (
    "a reference. A graph keeps addresses, not arrays, so keep each array that it uses for as "
    "long as the graph. To change one, write into it: `x[...] = new`, not `x = new`."
)
REUSED = (
    "memory of the graph's own. A temporary of the capture went back to its stream's pool, and "
    "was handed out again ({}). Allocate nothing more on that stream, or capture with `out=`."
)
RELEASED = (
    "the pool that holds its temporaries, which was dropped or emptied. An array does not keep its "
    "pool alive, so keep the pool for as long as the graph, and do not call its free_all_blocks."
)


class Graph(Partial):
    real_name = "cupy.cuda.Graph"
    _capture: Capture
    _made_at: int
    _branches: dict[Queue, Queue]
    _last: Operation | None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise not_in_cupy(
            "currently this class cannot be initiated by the user and must be created via "
            "stream capture"
        )

    @classmethod
    def _of(cls, capture: Capture) -> "Graph":
        graph, scheduler = cls.__new__(cls), current().scheduler
        graph._capture, graph._made_at = capture, next(moments)
        sides = [queue for queue in capture.tails if queue is not capture.origin]
        graph._branches = {q: scheduler.new_queue(False, q.priority, q.sms) for q in sides}
        graph._last = None
        return graph

    def upload(self, stream: Any = None) -> None:
        queue_of(stream)
        current().call(current().calls.launch)

    def launch(self, stream: Any = None) -> None:
        gpu, queue = current(), queue_of(stream)
        gpu.call(gpu.calls.launch)
        if capture := gpu.captures.of(queue):
            capture.fail()
        scheduler, used = gpu.scheduler, list[tuple[Node, Region, bool]]()
        # CUDA also puts each launch of a graph after the one before, whatever their streams.
        start = scheduler.enqueue(queue, "wait", after=self._last)
        issued: list[Operation] = []
        with gpu.as_one_call():
            for node in self._capture.nodes:
                branch = self._branches.get(node.queue, queue)
                for earlier in [issued[index] for index in sorted(node.after)] or [start]:
                    if earlier.queue is not branch:
                        scheduler.enqueue(branch, "wait", after=earlier)
                scheduler.captured_at = node.site
                issued.append(gpu.issue(branch, _for_replay(node, used)))
        for index in sorted(self._capture.tails[self._capture.origin]):
            if issued[index].queue is not queue:
                scheduler.enqueue(queue, "wait", after=issued[index])
        self._last = queue.in_flight[-1]
        gpu.report(self._stale_uses(used))

    def _stale_uses(self, used: list[tuple[Node, Region, bool]]) -> list[Hazard]:
        stale = [each for each in used if each[1].buffer.freed_at is not None]
        newer = (
            [m for m in device_memory.allocated.values() if m.buffer.made_at > self._made_at]
            if stale
            else []
        )
        hazards: dict[Buffer, Hazard] = {}
        for node, region, writes in stale:
            taker = next(
                (m for m in newer if m.ptr < region.high and region.low < m.ptr + m.size), None
            )
            if (region.buffer.freed_at or 0) > self._made_at:
                hazards.setdefault(region.buffer, _hazard(node, region, writes, FREED))
            elif region.buffer.within and region.buffer.within.freed_at is not None:
                hazards.setdefault(region.buffer, _hazard(node, region, writes, RELEASED))
            elif taker:
                is_temporary = region.buffer.made_at > self._capture.began_at
                advice = REUSED.format(taker.buffer.site) if is_temporary else FREED
                hazards.setdefault(region.buffer, _hazard(node, region, writes, advice))
        return list(hazards.values())


def _for_replay(node: Node, used: list[tuple[Node, Region, bool]]) -> Launch | Copy:
    """The node's command, which adds what it reads and writes to `used`."""
    command = node.command
    if isinstance(command, Copy):
        used.append((node, command.device, command.kind == "upload"))
        if isinstance(command.host, Region):
            used.append((node, command.host, command.kind == "download"))
        return command

    def run() -> Footprint:
        footprint = command.run()
        used.extend((node, region, False) for region in footprint.reads)
        used.extend((node, region, True) for region in footprint.writes)
        saved_ns = max(0, round(current().profile.compute.kernel_floor_us * 1000) - NODE_NS)
        block_ns = max(NODE_NS, footprint.cost.block_ns - saved_ns)
        return replace(footprint, cost=replace(footprint.cost, block_ns=block_ns))

    return Launch(command.name, run)


def _hazard(node: Node, region: Region, writes: bool, missing: str) -> Hazard:
    now_ns = current().scheduler.now_ns
    captured = Touch("captured work", writes, None, now_ns, node.site)
    launched = Touch(
        "the graph is launched after that memory was freed", None, None, now_ns, calling_site()
    )
    return Hazard("a graph uses freed memory", str(region.buffer), captured, launched, missing)
