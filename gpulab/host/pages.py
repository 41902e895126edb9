"""Memory that nothing has touched yet, and what Linux says about where its pages are."""

import mmap
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpulab.errors import GpuLabError
from gpulab.host import abilities

HUGE_PAGE = 2 * 2**20


def fresh_array(nbytes: int, huge: bool = False) -> NDArray[np.uint8]:
    """Bytes in a region of their own, in small pages or huge ones.

    `np.empty` will not do: it may reuse touched memory, and asks for huge pages by itself.

    >>> untouched = host.fresh_array(2**24, huge=True)
    """
    if not abilities.is_linux():
        raise GpuLabError("Only Linux lets a program choose the size of its pages in this way.")
    # Private, because shared memory follows other rules. The margin keeps it from merging
    # with the next region, and lets it start on a huge page's boundary.
    region = mmap.mmap(-1, nbytes + 2 * HUGE_PAGE, flags=mmap.MAP_PRIVATE)
    everything = np.frombuffer(region, np.uint8)
    start = HUGE_PAGE - everything.ctypes.data % HUGE_PAGE
    region.madvise(mmap.MADV_DONTDUMP, start, nbytes)
    if abilities.has_huge_pages():
        region.madvise(mmap.MADV_HUGEPAGE if huge else mmap.MADV_NOHUGEPAGE, start, nbytes)
    return everything[start : start + nbytes]


def numa_maps_line(array: NDArray[Any]) -> str:
    """The line of /proc/self/numa_maps for the region where this array starts.

    >>> line = host.numa_maps_line(host.fresh_array(2**24))
    """
    if not abilities.has_numa_maps():
        raise GpuLabError("This system has no /proc/self/numa_maps.")
    lines = Path("/proc/self/numa_maps").read_text(errors="replace").splitlines()
    return [line for line in lines if int(line.split()[0], 16) <= array.ctypes.data][-1]
