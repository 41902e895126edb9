"""Launches a user's kernel: values from the interpreter now, time and ordering on the stream."""

import sys
from collections.abc import Set
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gpulab.callsites import calling_site
from gpulab.errors import GpuLabError
from gpulab.trace import Hazard, KernelLaunch, Touch
from gpulab.virtual import commands, costs
from gpulab.virtual.api import device_memory
from gpulab.virtual.api.array import ndarray
from gpulab.virtual.api.device import LIMITS
from gpulab.virtual.api.device_memory import Memory, MemoryPointer
from gpulab.virtual.api.errors import CUDADriverError, advised, refuse
from gpulab.virtual.api.streams import queue_of
from gpulab.virtual.gpu import current
from gpulab.virtual.ptx.compiler.program import Routine
from gpulab.virtual.ptx.execution.lanes import Geometry, Shape, without_trailing_ones
from gpulab.virtual.ptx.execution.launch import Launch, Outcome, execute
from gpulab.virtual.ptx.memory import allocations as ptx_memory
from gpulab.virtual.ptx.memory.allocations import Allocation
from gpulab.virtual.ptx.mistakes.faults import Fault
from gpulab.virtual.ptx.mistakes.races import History
from gpulab.virtual.ptx.mistakes.signature import Argument
from gpulab.virtual.regions import Region, Scattered


class Bound(NamedTuple):
    """A kernel with all that one launch of it needs. It keeps no memory allocated."""

    kernel: Routine
    addresses: dict[str, int]  # of its module's variables
    geometry: Geometry
    arguments: list[Argument]
    memories: list[Memory]  # copies, which a graph can use after the arrays have gone
    shared_bytes: int = 0

    @property
    def name(self) -> str:
        return self.kernel.program.spelling(self.kernel.function.name)


def launch(
    kernel: Routine,
    addresses: dict[str, int],
    geometry: Geometry,
    args: Any,
    shared_bytes: int,
    stream: Any,
) -> None:
    gpu, queue, arguments = current(), queue_of(stream), [_argument(each) for each in args]
    gpu.call(gpu.calls.launch)
    memories = [copy(each._memory) for each in args if isinstance(each, ndarray)]
    bound = Bound(kernel, addresses, geometry, arguments, memories, shared_bytes)
    gpu.submit(queue, commands.Launch(bound.name, partial(_run, bound, queue.sms)))


def _run(bound: Bound, sms: tuple[int, ...] | None) -> commands.Footprint:
    gpu, geometry = current(), bound.geometry
    outcome, reads, writes = interpret(bound, sms)
    counted = KernelLaunch(bound.name, list(geometry.grid), list(geometry.block), outcome.traffic)
    footprint = sum(region.high - region.low for region in (*reads, *writes))
    cost = costs.interpreted(
        gpu.profile, counted, footprint, outcome.warp_instructions, outcome.clock_ns
    )
    if gpu.recording:
        gpu.recording.launches.append(counted)
    return commands.Footprint(cost, reads, writes)


def interpret(
    bound: Bound, sms: tuple[int, ...] | None = None, unwatched: Set[int] | None = None
) -> tuple[Outcome, list[Region], list[Region]]:
    """Also gives what it read and wrote, apart from the memories whose serials are `unwatched`.

    Only a generated kernel has any such, and its traffic is not counted.
    """
    gpu, found = current(), {address_of(memory): memory for memory in bound.memories}
    by_window = {ptx_memory.window_of(start): memory for start, memory in found.items()}

    def find(address: int) -> Allocation | None:
        memory = by_window.get(ptx_memory.window_of(address)) or _memory_at(address)
        if memory is None:
            return None
        found[start := address_of(memory)] = memory
        name, size = str(memory.buffer), min(memory.buffer.nbytes, memory.size)
        is_watched = memory.serial not in (unwatched or ())
        return Allocation(name, "global", start, size, memory.storage, 0, memory.ptr, is_watched)

    outcome = execute(
        Launch(
            name=bound.name,
            kernel=bound.kernel,
            geometry=bound.geometry,
            arguments=bound.arguments,
            dynamic_shared_bytes=bound.shared_bytes,
            addresses=bound.addresses,
            find=find,
            sms=sms or range(gpu.profile.card.sms),
            budget=gpu.kernel_budget,
            counts_traffic=unwatched is None,
        )
    )
    _report(outcome, bound)
    histories = [(found[each.address], history) for each, history in outcome.touched.items()]
    reads = [_region(memory, history, False) for memory, history in histories if history.is_read]
    writes = [_region(memory, history, True) for memory, history in histories if history.is_written]
    return outcome, reads, writes


def _report(outcome: Outcome, bound: Bound) -> None:
    gpu = current()
    sys.stdout.write(outcome.printed)
    hazards = [_hazard(fault, bound.name, bound.geometry) for fault in outcome.faults]
    if outcome.finished or gpu.recording:
        gpu.report(hazards)
    if not outcome.finished:
        raise GpuLabError(f"The kernel {bound.name} was stopped.\n{hazards[0]}")
    for note in outcome.notes:
        gpu.note(note)


def require_tuple(name: str, value: Any) -> None:
    if not isinstance(value, tuple):
        got = type(value).__name__
        error = TypeError(f"Argument '{name}' has incorrect type (expected tuple, got {got})")
        raise advised(error, "It takes a tuple, such as (256,) with its comma.")


def geometry_of(grid: Any, block: Any, most_threads: int) -> Geometry:
    geometry = Geometry(_shape("Grid", grid), _shape("Block", block))
    if geometry.threads > most_threads:
        reason = f"A block of {geometry.threads:,} threads is over the limit of {most_threads:,}."
        raise CUDADriverError("CUDA_ERROR_INVALID_VALUE", reason)
    return geometry


def _shape(name: str, extents: Any) -> Shape:
    require_tuple(name.lower(), extents)
    x, y, z = (max(1, int(extent)) for extent in (*extents, 1, 1)[:3])  # CuPy turns 0 into 1
    for axis, extent in zip("XYZ", (x, y, z), strict=True):
        if extent > (most := LIMITS[f"Max{name}Dim{axis}"]):
            reason = f"A {name.lower()}'s {axis.lower()} may be at most {most:,}, not {extent:,}."
            raise CUDADriverError("CUDA_ERROR_INVALID_VALUE", reason)
    return x, y, z


def address_of(memory: Memory) -> int:
    """Where a kernel sees it."""
    return ptx_memory.global_address(memory.serial)


def _memory_at(address: int) -> Memory | None:
    window = ptx_memory.window_of(address)
    if window >= ptx_memory.FIRST_WINDOW:
        return device_memory.allocated.get(window - ptx_memory.FIRST_WINDOW)
    if current().pinned_ranges.find(address):
        refuse("kernels that reach into pinned host memory")
    return device_memory.memory_at(address)


def _argument(value: Any) -> Argument:
    """As CuPy packs them: arrays as pointers, and Python's numbers as 64 bits."""
    if isinstance(value, ndarray):
        return replace(_argument(value.data), points_to=value.dtype)
    if isinstance(value, MemoryPointer):
        return Argument(np.array([address_of(value.mem) + value.ptr - value.mem.ptr]), True)
    if value is None:
        return Argument(np.zeros(1, np.int64), True)
    if isinstance(value, np.ndarray) and value.size != 1:
        error = TypeError(
            f"You are trying to pass a numpy.ndarray of shape {value.shape} as a kernel parameter. "
            "Only one of size one can be passed by value. For a pointer, pass a cupy.ndarray."
        )
        raise advised(error, "A kernel cannot read host memory. Upload it first, with cp.asarray.")
    if not isinstance(value, np.ndarray | np.number | np.bool_ | np.void | int | float | complex):
        raise TypeError(f"Unsupported type {type(value)}")
    return Argument(np.array(value, np.int64 if type(value) is int else None).reshape(1))


def _region(memory: Memory, history: History, writes: bool) -> Region:
    """Just the bytes that it touched, so that kernels on two streams may share an array."""
    cells = memory.storage[history.low : history.high].view(f"u{history.cell_bytes}")
    touched = history.touched(writes)
    first, end = touched.argmax(), len(touched) - touched[::-1].argmax()
    region = Region(cells[first:end], memory.buffer)
    return region if touched[first:end].all() else Scattered(region, touched[first:end])


def _hazard(fault: Fault, name: str, geometry: Geometry) -> Hazard:
    grid, block = (without_trailing_ones(shape) for shape in (geometry.grid, geometry.block))
    action = f"the host launches {name} with the grid {grid} and the block {block}"
    now_ns = current().scheduler.now_ns
    first = replace(fault.earlier or Touch(action, None, None, 0, calling_site()), at_ns=now_ns)
    return Hazard(
        fault.kind, fault.subject, first, replace(fault.touch, at_ns=now_ns), fault.missing
    )
