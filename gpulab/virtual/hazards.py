"""Finds hazards: two uses of the same bytes, one a write, with no order between them.

Only uses that some thread has not waited for are kept. All later work is issued by a thread, so
it follows whatever every thread knows to have ended.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

from gpulab.trace import Site
from gpulab.virtual.regions import Region, RegionIndex
from gpulab.virtual.scheduler import Clock, Operation, Wait

THE_HOST = "the host"


@dataclass(eq=False, slots=True)
class DeviceUse:
    """While there are other threads, a thread's own use is kept as one of these too."""

    region: Region
    writes: bool
    operation: Operation

    @property
    def key(self) -> Hashable:
        # A stream's newest use of a region stands for its older ones, which end sooner.
        return (self.operation.queue, self.region.layout)

    @property
    def site(self) -> Site | None:
        return self.operation.site


@dataclass(eq=False, slots=True)
class HostUse:
    """`how` says what the host did; `site` is None when the line could not be seen."""

    region: Region
    writes: bool
    at_ns: int
    site: Site | None
    how: str = THE_HOST


@dataclass(frozen=True)
class Conflict:
    first: DeviceUse
    second: DeviceUse | HostUse
    last_wait: Wait | None = None
    between_threads: bool = False  # some other thread knows that the first has ended


class HazardDetector:
    def __init__(self, report: Callable[[Conflict], None]) -> None:
        self._report = report
        self._reads: RegionIndex[DeviceUse] = RegionIndex()
        self._writes: RegionIndex[DeviceUse] = RegionIndex()

    def device_uses(self, operation: Operation, reads: list[Region], writes: list[Region]) -> None:
        uses = [DeviceUse(region, False, operation) for region in reads if region.values.size]
        uses += [DeviceUse(region, True, operation) for region in writes if region.values.size]
        for use in uses:
            for earlier in self._rivals(use):
                if not earlier.operation.is_before(operation.clock):
                    if use.region.overlaps(earlier.region):
                        wait, is_known = operation.queue.last_wait, earlier.operation.was_awaited
                        self._report(Conflict(earlier, use, wait, is_known))
                elif use.writes and use.region.covers(earlier.region):
                    # Whatever would race with the earlier use must race with this write too.
                    self.forget(earlier)
        self.remember(operation, uses)

    def remember(self, operation: Operation, uses: list[DeviceUse]) -> None:
        for use in uses:
            self._index_for(use).put(use.region, use.key, use)
        operation.when_retired = lambda: self.forget(*uses)

    def host_uses(self, use: HostUse, known: Clock) -> bool:
        """Report what is still in flight on these bytes, and say whether there was any."""
        unordered = [rival for rival in self._rivals(use) if not rival.operation.is_before(known)]
        rivals = [rival for rival in unordered if use.region.overlaps(rival.region)]
        for rival in rivals:
            self._report(Conflict(rival, use, between_threads=rival.operation.was_awaited))
        return bool(rivals)

    def reads_near(self, region: Region) -> list[DeviceUse]:
        return self._reads.near(region)

    def forget(self, *uses: DeviceUse) -> None:
        for use in uses:
            self._index_for(use).discard(use.region, use.key, use)

    def _rivals(self, use: DeviceUse | HostUse) -> list[DeviceUse]:
        rivals = self._writes.near(use.region)
        if use.writes:
            rivals += self._reads.near(use.region)
        # A pool has a lock, so memory that one thread was done with is safe for the next.
        buffer = use.region.buffer
        rivals = [r for r in rivals if r.region.buffer is buffer or not r.operation.was_awaited]
        # Addresses differ between runs, so the index's own order must not reach a report.
        # A race on this buffer comes first, as it explains any with the bytes' last owner.
        return sorted(
            rivals,
            key=lambda r: (r.region.buffer is not buffer, r.operation.queue.id, r.operation.number),
        )

    def _index_for(self, use: DeviceUse) -> RegionIndex[DeviceUse]:
        return self._writes if use.writes else self._reads
