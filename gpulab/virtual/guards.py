"""Catches the host touching a pinned buffer through an array that cannot notice it.

`plain[:] = pinned`, and compiled libraries, go past PinnedArray. So an upload's source is
checksummed until the host has waited, and a download's target holds poison until then.
"""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpulab.trace import Site
from gpulab.virtual.hazards import Conflict, DeviceUse, HostUse
from gpulab.virtual.regions import Region, RegionIndex

# A quiet NaN both as float32 and, doubled, as float64. The low bits say which line it is from.
POISON = 0x7FFA_0000
WORDS_IN_A_ROW = 1021  # odd, so that flipping the top bit of every word changes a row's sum
MOST_GLANCES = 4096
UNSEEN = "the host, on a line that could not be seen,"


@dataclass(eq=False)
class _Guard:
    use: DeviceUse
    checksum: int
    payload: NDArray[np.uint8] | None = None  # what a download will deliver


class Guards:
    def __init__(self, report: Callable[[Conflict], None], now_ns: Callable[[], int]) -> None:
        self._report = report
        self._now_ns = now_ns
        self._uploads: RegionIndex[_Guard] = RegionIndex()
        self._downloads: RegionIndex[_Guard] = RegionIndex()
        self._poisoners: dict[Site | None, tuple[bytes, DeviceUse]] = {}
        self.arrived: dict[Site | None, DeviceUse] = {}  # downloads, until someone clears this

    def guard_upload(self, use: DeviceUse) -> None:
        self._add(_Guard(use, checksum(use.region.values)))

    def guard_download(self, use: DeviceUse, payload: NDArray[Any]) -> None:
        word = (POISON + len(self._poisoners) % 0x10000).to_bytes(4, "little")
        pattern, _ = self._poisoners.setdefault(use.site, (word * 2, use))
        target = as_bytes(use.region.values)
        whole = target.size // 8 * 8
        target[:whole].view(np.uint64).fill(int.from_bytes(pattern, "little"))
        target[whole:] = np.frombuffer(pattern, np.uint8)[: target.size - whole]
        self._add(_Guard(use, checksum(target), as_bytes(payload).copy()))

    def release(self, region: Region, uploads: bool) -> None:
        """Stop guarding these bytes, because a use that the detector can see is next."""
        guards = self._downloads.near(region) + (self._uploads.near(region) if uploads else [])
        for guard in guards:
            if region.overlaps(guard.use.region):
                self._settle(guard)

    def deliver_all(self) -> None:
        """Without a check."""
        for guard in self._downloads:
            if guard.payload is not None:
                as_bytes(guard.use.region.values)[:] = guard.payload

    def search_for_poison(self, array: NDArray[Any]) -> None:
        """Report a download whose poison has been copied into this host array."""
        if not self._poisoners or array.dtype.hasobject:
            return
        flat = array.ravel("K")
        for pattern, use in self._poisoners.values():
            if _holds(flat, pattern):
                at_ns = use.operation.end_ns
                self._report(Conflict(use, HostUse(use.region, False, at_ns, None, UNSEEN)))

    def glance_for_poison(self, array: NDArray[Any], download: DeviceUse) -> None:
        """Quick enough for every wait. It finds the whole download, converted or not, or a part."""
        pattern, _ = self._poisoners[download.site]
        sent = download.region.values
        if array.dtype.kind not in "iuf" or not array.size or sent.dtype.kind not in "iu":
            return  # as a float, poison is NaN, which shows by itself
        poison = np.frombuffer(pattern, sent.dtype)
        step = max(1, sent.size // 2 // poison.size * poison.size, array.size // MOST_GLANCES)
        places = np.arange(0, array.size, 1 if array.size <= MOST_GLANCES else step)
        # One number could be chance, unless it is wide and there are few to choose from.
        is_alone = sent.size == 1 and sent.itemsize >= 4 and array.size <= MOST_GLANCES
        run = poison[:1] if is_alone else np.resize(poison, max(2, poison.size))
        for offset, value in enumerate(run):
            places = places[places + offset < array.size]
            places = places[array.flat[places + offset] == value]
        if places.size:
            use = HostUse(download.region, False, self._now_ns(), None, UNSEEN)
            self._report(Conflict(download, use))

    def _add(self, guard: _Guard) -> None:
        self._index_for(guard).put(guard.use.region, guard, guard)
        guard.use.operation.when_awaited.append(lambda: self._settle(guard))

    def _settle(self, guard: _Guard) -> None:
        region = guard.use.region
        if not self._index_for(guard).discard(region, guard, guard):
            return
        contents = as_bytes(region.values)
        if checksum(contents) != guard.checksum:
            self._report(Conflict(guard.use, HostUse(region, True, self._now_ns(), None, UNSEEN)))
        if guard.payload is not None:
            contents[:] = guard.payload
            guard.payload = None
            self.arrived[guard.use.site] = guard.use

    def _index_for(self, guard: _Guard) -> RegionIndex[_Guard]:
        return self._downloads if guard.use.writes else self._uploads


def _holds(flat: NDArray[Any], pattern: bytes) -> bool:
    if flat.itemsize % 4 == 0:  # the poison is then in whole words, which are quick to look for
        word = int.from_bytes(pattern[:4], "little")
        if not (as_bytes(flat).view("<u4") == word).any():
            return False
    return pattern in flat.tobytes()


def checksum(contiguous: NDArray[Any]) -> int:
    """Of the sums along the rows and the columns of its words, which NumPy finds several times as
    fast as zlib reads. A word that changes or moves alters a row's sum or a column's."""
    contents = as_bytes(contiguous)
    in_rows = contents.size - contents.size % (8 * WORDS_IN_A_ROW)
    words = contents[:in_rows].view(np.uint64).reshape(-1, WORDS_IN_A_ROW)
    sums = [words.sum(axis=0), words.sum(axis=1)] if in_rows else []
    return zlib.crc32(b"".join(part.tobytes() for part in [*sums, contents[in_rows:]]))


def as_bytes(contiguous: NDArray[Any]) -> NDArray[np.uint8]:
    return contiguous.reshape(-1, order="A").view(np.uint8)
