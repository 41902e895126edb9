"""Device memory and CuPy's pool, which keeps a separate arena of free chunks for each stream."""

import weakref
from bisect import bisect_left, insort
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpulab.callsites import calling_site
from gpulab.profile import curve_ns
from gpulab.virtual.api.errors import OutOfMemoryError, Partial, absent, refuse
from gpulab.virtual.api.streams import queue_of
from gpulab.virtual.entry import entry
from gpulab.virtual.gpu import VirtualGPU, current
from gpulab.virtual.pinned_ranges import address_of
from gpulab.virtual.ptx.memory.allocations import GLOBAL_WINDOWS
from gpulab.virtual.regions import Buffer, moments

ROUNDING = 512
_chunk_serials, _memory_serials = count(), count()
# Everything that a kernel's pointer could lead to, by serial number.
allocated: "weakref.WeakValueDictionary[int, Memory]" = weakref.WeakValueDictionary()


class Memory:
    """Memory straight from the driver. Freeing it waits for the whole device."""

    def __init__(self, size: int) -> None:
        gpu = current()
        self._take(_reserve(gpu, size), size)
        self.buffer.ends_with(self, partial(gpu.defer, lambda: _give_back(gpu, size)))

    def _take(self, storage: NDArray[np.uint8], asked: int) -> None:
        self.storage, self.size, self.ptr = storage, storage.size, address_of(storage)
        self.buffer = Buffer("device", asked, calling_site())
        serials = (serial % GLOBAL_WINDOWS for serial in _memory_serials)
        self.serial = next(serial for serial in serials if serial not in allocated)
        allocated[self.serial] = self


class PooledMemory(Memory):
    def __init__(self, storage: NDArray[np.uint8], asked: int) -> None:
        self._take(storage, asked)


class UnownedMemory(Memory):
    def __init__(self, ptr: int, size: int, owner: object, device_id: int = -1) -> None:
        whole = memory_at(ptr)
        if whole is None:
            refuse("cupy.cuda.UnownedMemory", " of memory that CuPy did not allocate")
        self._take(whole.storage[ptr - whole.ptr :][: size or None], size)
        self.buffer, self._owner = whole.buffer, owner


def memory_at(ptr: int) -> Memory | None:
    return next(
        (each for each in allocated.values() if each.ptr <= ptr < each.ptr + each.size), None
    )


class MemoryPointer:
    def __init__(self, mem: Memory, offset: int) -> None:
        self.mem = mem
        self.ptr = mem.ptr + offset
        self.device_id = 0

    def __int__(self) -> int:
        return self.ptr

    def __add__(self, offset: int) -> "MemoryPointer":
        return MemoryPointer(self.mem, self.ptr - self.mem.ptr + offset)

    def __getattr__(self, name: str) -> Any:
        from gpulab.virtual.api.raw_copies import POINTER_METHODS

        if name in POINTER_METHODS:
            return entry(partial(POINTER_METHODS[name], self))
        return absent("cupy.cuda.MemoryPointer", name)


@dataclass(eq=False)
class _Chunk:
    """A piece of one driver allocation, linked to its neighbours so that free ones can merge."""

    allocation: NDArray[np.uint8]
    whole: Buffer
    offset: int
    size: int
    before: "_Chunk | None" = None
    after: "_Chunk | None" = None
    free: bool = False
    serial: int = field(default_factory=lambda: next(_chunk_serials))


def _best_fit_order(chunk: _Chunk) -> tuple[int, int]:
    return chunk.size, chunk.serial


class _Arena:
    def __init__(self) -> None:
        self.free_chunks: list[_Chunk] = []
        self.has_pool = True

    def take(self, size: int) -> _Chunk | None:
        index = bisect_left(self.free_chunks, (size, 0), key=_best_fit_order)
        if index == len(self.free_chunks):
            return None
        chunk = self.free_chunks[index]
        self.remove(chunk)
        if chunk.size > size:
            rest = _Chunk(chunk.allocation, chunk.whole, chunk.offset + size, chunk.size - size)
            _link(rest, chunk.after)
            _link(chunk, rest)
            chunk.size = size
            self.put(rest)
        return chunk

    def put(self, chunk: _Chunk) -> None:
        if chunk.after is not None and chunk.after.free:
            self.remove(chunk.after)
            chunk.size += chunk.after.size
            _link(chunk, chunk.after.after)
        if chunk.before is not None and chunk.before.free:
            self.remove(chunk.before)
            chunk.before.size += chunk.size
            _link(chunk.before, chunk.after)
            chunk = chunk.before
        insort(self.free_chunks, chunk, key=_best_fit_order)
        chunk.free = True

    def take_back(self, chunk: _Chunk) -> None:
        self.put(chunk)
        if not self.has_pool:
            self.release()

    def release(self) -> int:
        """Gives each wholly free allocation back to the driver, and returns their bytes."""
        unused = [chunk for chunk in self.free_chunks if chunk.size == chunk.allocation.size]
        for chunk in unused:
            self.remove(chunk)
            chunk.whole.freed_at = next(moments)
            _give_back(current(), chunk.size)
        return sum(chunk.size for chunk in unused)

    def remove(self, chunk: _Chunk) -> None:
        chunk.free = False  # first here and last in `put`, so an interrupt can only lose a chunk
        index = bisect_left(self.free_chunks, _best_fit_order(chunk), key=_best_fit_order)
        del self.free_chunks[index]


def _abandon(arenas: dict[int, _Arena]) -> None:
    """An array does not keep its pool alive, and a pool that is dropped caches nothing."""
    for arena in arenas.values():
        arena.has_pool = False
        arena.release()


def _link(left: _Chunk, right: _Chunk | None) -> None:
    left.after = right
    if right is not None:
        right.before = left


class MemoryPool(Partial):
    real_name = "cupy.cuda.MemoryPool"

    def __init__(self, allocator: None = None) -> None:
        if allocator is not None:
            refuse("cupy.cuda.MemoryPool", "(allocator)")
        self._arenas: dict[int, _Arena] = {}
        self._total = 0
        self._limit = 0
        weakref.finalize(self, current().defer, partial(_abandon, self._arenas)).atexit = False

    def malloc(self, size: int) -> MemoryPointer:
        gpu = current()
        gpu.call()
        rounded = -(-size // ROUNDING) * ROUNDING
        if not rounded:
            return MemoryPointer(PooledMemory(np.empty(0, np.uint8), 0), 0)
        stream_id = queue_of().id
        arena = self._arenas.setdefault(stream_id, _Arena())
        chunk = arena.take(rounded) or self._grow(rounded)
        memory = PooledMemory(chunk.allocation[chunk.offset : chunk.offset + rounded], size)
        memory.buffer.within, memory.buffer.pooled_for = chunk.whole, stream_id
        memory.buffer.ends_with(memory, partial(gpu.defer, lambda: arena.take_back(chunk)))
        return MemoryPointer(memory, 0)

    def _grow(self, size: int) -> _Chunk:
        gpu = current()
        room = gpu.profile.card.memory_bytes - gpu.device_reserved.nbytes
        if size > room or (self._limit and self._total + size > self._limit):
            self.free_all_blocks()
        if self._limit and self._total + size > self._limit:
            raise OutOfMemoryError(size, self._total, self._limit)
        chunk = _Chunk(_reserve(gpu, size), Buffer("device", size, None), 0, size)
        self._total += size
        return chunk

    def free_all_blocks(self, stream: object = None) -> None:
        current().call()
        for stream_id, arena in self._arenas.items():
            if stream is None or stream_id == queue_of(stream).id:
                self._total -= arena.release()

    def _free_chunks(self) -> list[_Chunk]:
        current().call()
        return [chunk for arena in self._arenas.values() for chunk in arena.free_chunks]

    def n_free_blocks(self) -> int:
        return len(self._free_chunks())

    def free_bytes(self) -> int:
        return sum(chunk.size for chunk in self._free_chunks())

    def used_bytes(self) -> int:
        return self._total - self.free_bytes()

    def total_bytes(self) -> int:
        return self._total

    def set_limit(self, size: int | None = None, fraction: float | None = None) -> None:
        self._limit = size or int((fraction or 0) * current().profile.card.memory_bytes)

    def get_limit(self) -> int:
        return self._limit


def _reserve(gpu: VirtualGPU, size: int) -> NDArray[np.uint8]:
    gpu.captures.forbid(unless_relaxed=True)
    if gpu.device_reserved.nbytes + size > gpu.profile.card.memory_bytes:
        raise OutOfMemoryError(size, gpu.device_reserved.nbytes)
    try:
        unaligned = np.zeros(size + ROUNDING, np.uint8)
    except MemoryError:
        raise MemoryError(
            f"The virtual GPU keeps its arrays in this computer's RAM, which has no room for "
            f"{size:,} more bytes. Use a smaller array."
        ) from None
    gpu.device_reserved.add(size)
    nanoseconds = curve_ns(gpu.profile.host.device_malloc, size)
    gpu.host_work("allocate", "allocate device memory", nanoseconds, size)
    gpu.note_call("allocate", gpu.scheduler.now_ns - nanoseconds)
    return unaligned[-address_of(unaligned) % ROUNDING :][:size]


def _give_back(gpu: VirtualGPU, size: int) -> None:
    gpu.synchronize("free")
    gpu.device_reserved.add(-size)


class _Allocation:
    def __init__(self) -> None:
        self.default_pool = MemoryPool()
        self.allocator: Callable[[int], MemoryPointer] | None = self.default_pool.malloc


def get_default_memory_pool() -> MemoryPool:
    return current().state(_Allocation).default_pool


def set_allocator(allocator: Callable[[int], MemoryPointer] | None = None) -> None:
    current().state(_Allocation).allocator = allocator


def get_allocator() -> Callable[[int], MemoryPointer] | None:
    return current().state(_Allocation).allocator


@contextmanager
def using_allocator(allocator: Callable[[int], MemoryPointer] | None = None) -> Iterator[None]:
    before = get_allocator()
    set_allocator(allocator)
    try:
        yield
    finally:
        set_allocator(before)


def alloc(size: int) -> MemoryPointer:
    gpu = current()
    gpu.call(gpu.calls.allocate)
    allocator = gpu.state(_Allocation).allocator
    return allocator(size) if allocator else MemoryPointer(Memory(size), 0)
