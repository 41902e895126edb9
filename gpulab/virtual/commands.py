"""Launches and copies as values, which `VirtualGPU.issue` can take now, later or many times.

As in a CUDA graph, a command holds addresses and numbers. It keeps no buffer allocated, and it
reads its inputs only when it is issued.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from gpulab.trace import Kind
from gpulab.virtual.regions import Region
from gpulab.virtual.sms import KernelCost


@dataclass(frozen=True)
class Footprint:
    """What one run of a kernel cost and touched, which may depend on its data."""

    cost: KernelCost
    reads: list[Region]
    writes: list[Region]


@dataclass(frozen=True)
class Launch:
    name: str
    run: Callable[[], Footprint]  # computes the kernel's outputs


@dataclass(frozen=True)
class Copy:
    """Between two contiguous arrays that have the same layout."""

    kind: Kind
    device: Region
    host: Region | NDArray[Any]  # a Region if it is pinned
    alone_ns: int  # its length with the link to itself
    blocking: bool = False  # the host waits for it before doing anything else
