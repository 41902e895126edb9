"""Copies over the link, and how each kind of host memory holds up the host."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpulab.profile import Curve, curve_ns
from gpulab.trace import Kind
from gpulab.units import MiB
from gpulab.virtual.api import pinned_memory
from gpulab.virtual.api.errors import advised, refuse
from gpulab.virtual.api.pinned_array import PinnedArray
from gpulab.virtual.commands import Copy
from gpulab.virtual.gpu import VirtualGPU, current
from gpulab.virtual.guards import as_bytes
from gpulab.virtual.regions import Region
from gpulab.virtual.scheduler import Operation, Queue

# Seen on an H100: up to this size, the driver takes its own copy and returns without waiting.
DRIVER_STAGING_BYTES = 1 * MiB


def upload(target: Region, source: NDArray[Any], queue: Queue) -> Operation:
    """Copy between two contiguous arrays that have the same layout."""
    gpu = current()
    forbid_if_collected(queue, "H2D")
    gpu.call(gpu.calls.copy)
    pinned = gpu.pinned_ranges.region_of(source)
    if pinned is None:
        return _upload_pageable(gpu, target, np.asarray(source), queue)
    alone_ns = _pinned_ns(gpu, source.nbytes, gpu.profile.link.upload_gbps)
    return gpu.issue(queue, Copy("upload", target, pinned, alone_ns))


def upload_through_pool(target: Region, source: NDArray[Any], queue: Queue) -> None:
    """What `cp.asarray` does: a pageable source is first copied into a pooled pinned buffer."""
    gpu = current()
    forbid_if_collected(queue, "H2D")
    gpu.call(gpu.calls.asarray)
    if gpu.pinned_ranges.region_of(source) is not None:
        pinned_memory.keep_alive(source, upload(target, source, queue))
        return
    nbytes, staging_ns = source.nbytes, curve_ns(gpu.profile.host.copy, source.nbytes)
    staging = PinnedArray(nbytes, np.uint8, pinned_memory.alloc_pinned_memory(nbytes))
    staging[:] = as_bytes(np.asarray(source))
    gpu.scheduler.spend(staging_ns)
    operation = upload(target, staging, queue)
    gpu.note_source(operation, source, staging_ns)
    pinned_memory.keep_alive(staging, operation)


def download(
    source: Region, target: NDArray[Any], queue: Queue, blocking: bool, fresh: bool
) -> None:
    """`fresh` says that the target's pages have never been touched, which is slower."""
    gpu, link = current(), current().profile.link
    forbid_if_collected(queue, "D2H")
    gpu.call(gpu.calls.copy)
    pinned = gpu.pinned_ranges.region_of(target)
    if pinned is None:
        curve = link.fresh_download if fresh else link.pageable_download
        alone_ns = _pageable_ns(gpu, curve, target.nbytes)
        # A download into pageable memory returns only when it is complete, whatever was asked.
        copy = Copy("download", source, np.asarray(target), alone_ns, blocking=True)
    else:
        alone_ns = _pinned_ns(gpu, target.nbytes, link.download_gbps)
        copy = Copy("download", source, pinned, alone_ns, blocking)
    operation = gpu.issue(queue, copy)
    if copy.blocking:
        gpu.wait_for([operation], stream=queue.id)
        gpu.call(gpu.calls.synchronize)


def capture_copy(kind: Kind, device: Region, host: NDArray[Any], queue: Queue) -> None:
    """Only the runtime's own call can put a copy into a graph."""
    gpu, link = current(), current().profile.link
    gpu.call(gpu.calls.copy)
    pinned = gpu.pinned_ranges.region_of(host)
    if pinned is None:
        refuse("pageable copies in a graph")
    gbps = link.upload_gbps if kind == "upload" else link.download_gbps
    gpu.submit(queue, Copy(kind, device, pinned, _pinned_ns(gpu, host.nbytes, gbps)))


def forbid_if_collected(queue: Queue, direction: str) -> None:
    gpu = current()
    if gpu.fusing is not None:
        raise TypeError("Cannot convert to Python scalar in cupy.fuse")
    if gpu.captures.of(queue):
        error = f"the current stream is capturing, so {direction} transfers are disallowed"
        advice = "Copy before the capture or between launches, into an array that the graph uses."
        raise advised(RuntimeError(error), advice)


def _upload_pageable(
    gpu: VirtualGPU, target: Region, source: NDArray[Any], queue: Queue
) -> Operation:
    nbytes, link = source.nbytes, gpu.profile.link
    whole_ns = _pageable_ns(gpu, link.pageable_upload, nbytes)
    start_ns = gpu.scheduler.now_ns
    if nbytes <= DRIVER_STAGING_BYTES:
        alone_ns = _pinned_ns(gpu, nbytes, link.upload_gbps)
        gpu.scheduler.spend(whole_ns - alone_ns)
        operation = gpu.issue(queue, Copy("upload", target, source, alone_ns))
    else:
        # The call returns once the last piece is staged, which is no promise that it has arrived.
        operation = gpu.issue(queue, Copy("upload", target, source, whole_ns))
        gpu.scheduler.run_until(lambda: operation.has_ended)
    if call := operation.call:
        call.start_ns, call.end_ns = start_ns, gpu.scheduler.now_ns
    gpu.host_span("wait", "copy call", start_ns, correlation=operation.correlation)
    return operation


def _pinned_ns(gpu: VirtualGPU, nbytes: int, gbps: float) -> int:
    return round(gpu.profile.link.copy_floor_us * 1000 + nbytes / gbps)


def _pageable_ns(gpu: VirtualGPU, curve: Curve, nbytes: int) -> int:
    """A curve was timed from the call to the end of the wait; take those fixed costs out."""
    fixed_us = gpu.calls.copy + gpu.profile.compute.launch_delay_us + gpu.calls.synchronize
    fastest = _pinned_ns(gpu, nbytes, gpu.profile.link.download_gbps)
    return max(fastest, curve_ns(curve, nbytes) - round(fixed_us * 1000))
