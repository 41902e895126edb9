"""Pinned host memory and CuPy's pool, which rounds up to powers of two and never shrinks."""

import ctypes
import weakref
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gpulab.callsites import calling_site
from gpulab.profile import curve_ns
from gpulab.virtual.api.errors import CUDARuntimeError
from gpulab.virtual.gpu import VirtualGPU, current
from gpulab.virtual.pinned_ranges import PinnedRange, address_of
from gpulab.virtual.regions import Buffer, Region
from gpulab.virtual.scheduler import Operation

SMALLEST_BLOCK = 512


class PinnedMemory:
    """Pinned memory straight from the driver, at exactly the size asked for."""

    def __init__(self, size: int, flags: int = 0) -> None:
        gpu = current()
        gpu.call()
        gpu.captures.forbid(unless_relaxed=True)
        try:
            storage = np.zeros(max(size, 1), np.uint8)
        except MemoryError:
            raise CUDARuntimeError("cudaErrorMemoryAllocation") from None
        self.size, self.ptr = size, address_of(storage)
        buffer = Buffer("pinned", size, calling_site())
        self.range = pinned = PinnedRange(self.ptr, size, buffer, storage)
        _pin(gpu, pinned, curve_ns(gpu.profile.host.pin, size))
        unpin_ns = curve_ns(gpu.profile.host.unpin, size)
        buffer.ends_with(self, partial(gpu.defer, lambda: _unpin(gpu, pinned, unpin_ns)))


class PooledPinnedMemory(PinnedMemory):
    def __init__(self, block: PinnedMemory, asked: int) -> None:
        self.size, self.ptr, self.range = block.size, block.ptr, block.range
        self.range.buffer = Buffer("pinned", asked, calling_site())


class PinnedMemoryPointer(np.ndarray[Any, Any]):
    """An array only so that it has the buffer protocol, which Python 3.11 classes cannot define."""

    mem: PinnedMemory
    ptr: int

    def __new__(cls, mem: PinnedMemory, offset: int) -> "PinnedMemoryPointer":
        # NumPy shortens a chain of array bases, which would drop this object. ctypes ends it.
        raw: Any = (ctypes.c_ubyte * mem.size).from_buffer(mem.range.storage)  # type: ignore[arg-type]
        pointer = super().__new__(cls, (mem.size - offset,), np.uint8, raw, offset)
        pointer.mem, pointer.ptr = mem, mem.ptr + offset
        return pointer

    def size(self) -> int:  # type: ignore[override]
        return len(self)

    def __int__(self) -> int:
        return self.ptr

    def __repr__(self) -> str:
        return f"<PinnedMemoryPointer to {len(self)} bytes>"

    __str__ = __repr__


class PinnedMemoryPool:
    def __init__(self, allocator: Callable[[int], PinnedMemoryPointer] | None = None) -> None:
        self._allocator = allocator or _unpooled
        self._free: dict[int, list[PinnedMemory]] = {}

    def malloc(self, size: int) -> PinnedMemoryPointer:
        gpu = current()
        gpu.call(gpu.calls.allocate)
        if size == 0:
            return _unpooled(0)
        rounded = max(SMALLEST_BLOCK, 1 << (int(size) - 1).bit_length())
        free = self._free.setdefault(rounded, [])
        block = free.pop() if free else self._allocator(rounded).mem
        memory = PooledPinnedMemory(block, size)
        # In a list, so that the finalizer lets go of the block once it has run.
        held = [block]
        memory.range.buffer.ends_with(memory, partial(gpu.defer, lambda: free.append(held.pop())))
        return PinnedMemoryPointer(memory, 0)

    def n_free_blocks(self) -> int:
        current().call()
        return sum(len(blocks) for blocks in self._free.values())

    def free_all_blocks(self) -> None:
        current().call()
        for blocks in self._free.values():
            blocks.clear()
        current().call()


class _Allocation:
    def __init__(self) -> None:
        self.default_pool = PinnedMemoryPool()
        self.allocator: Callable[[int], PinnedMemoryPointer] = self.default_pool.malloc
        self.kept_alive: deque[tuple[Operation, Any]] = deque()


def get_default_pinned_memory_pool() -> PinnedMemoryPool:
    return current().state(_Allocation).default_pool


def set_pinned_memory_allocator(
    allocator: Callable[[int], PinnedMemoryPointer] | None = None,
) -> None:
    current().state(_Allocation).allocator = allocator or _unpooled


def alloc_pinned_memory(size: int) -> PinnedMemoryPointer:
    _release_finished_sources()
    return current().state(_Allocation).allocator(size)


def keep_alive(source: Any, upload: Operation) -> None:
    """`cp.asarray` holds on to its pinned source until it next sees that the upload has ended."""
    _release_finished_sources()
    current().state(_Allocation).kept_alive.append((upload, source))


def _release_finished_sources() -> None:
    gpu = current()
    kept_alive = gpu.state(_Allocation).kept_alive
    while kept_alive and kept_alive[0][0].has_ended:
        upload, source = kept_alive.popleft()
        region, still_held = gpu.pinned_ranges.region_of(source), weakref.ref(_owner(source))
        del source
        if region is not None and still_held() is None:
            _forget_upload(gpu, region, upload)


def _owner(array: Any) -> Any:
    """The object whose death returns an array's memory to its pool."""
    while not isinstance(array, PinnedMemoryPointer):
        holder = array.obj if isinstance(array, memoryview) else getattr(array, "base", None)
        if holder is None:
            return array
        array = holder
    return array.mem


def _forget_upload(gpu: VirtualGPU, source: Region, upload: Operation) -> None:
    # CuPy saw this upload end before it let the memory go, so reusing the memory is safe. The
    # program did not wait, though, so the host learns nothing else.
    uses = gpu.detector.reads_near(source)
    gpu.detector.forget(*(use for use in uses if use.operation is upload))
    gpu.guards.release(source, uploads=True)


def is_memory_pinned(data: int) -> bool:
    current().call()
    return current().pinned_ranges.find(data) is not None


def host_register(ptr: int, size: int, flags: int) -> None:
    gpu = current()
    gpu.call()
    if size <= 0:
        raise CUDARuntimeError("cudaErrorInvalidValue")
    if gpu.pinned_ranges.find(ptr, size):
        raise CUDARuntimeError("cudaErrorHostMemoryAlreadyRegistered")
    pinned = PinnedRange(ptr, size, Buffer("registered", size, calling_site()))
    _pin(gpu, pinned, curve_ns(gpu.profile.host.register, size))


def host_unregister(ptr: int) -> None:
    gpu = current()
    gpu.call()
    pinned = gpu.pinned_ranges.find(ptr)
    if pinned is None or pinned.address != ptr or pinned.storage is not None:
        raise CUDARuntimeError("cudaErrorHostMemoryNotRegistered")
    _unpin(gpu, pinned, curve_ns(gpu.profile.host.unregister, pinned.nbytes))


def _unpooled(size: int) -> PinnedMemoryPointer:
    return PinnedMemoryPointer(PinnedMemory(size), 0)


def _pin(gpu: VirtualGPU, pinned: PinnedRange, nanoseconds: int) -> None:
    gpu.pinned_ranges.add(pinned)
    gpu.pinned_held.add(pinned.nbytes)
    gpu.host_work("allocate", "pin", nanoseconds, pinned.nbytes)
    gpu.note_call("pin", gpu.scheduler.now_ns - nanoseconds)


def _unpin(gpu: VirtualGPU, pinned: PinnedRange, nanoseconds: int) -> None:
    gpu.synchronize("unpin")  # as the driver does, so that no copy is left using the pages
    gpu.pinned_ranges.remove(pinned)
    gpu.pinned_held.add(-pinned.nbytes)
    gpu.host_work("allocate", "unpin", nanoseconds)
    gpu.note_call("unpin", gpu.scheduler.now_ns - nanoseconds)
