"""Copies by address: the runtime's `memcpy` and `memset`, and a MemoryPointer's methods."""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpulab.virtual.api import transfers
from gpulab.virtual.api.array import ndarray
from gpulab.virtual.api.creation import copyto
from gpulab.virtual.api.device_memory import MemoryPointer, memory_at
from gpulab.virtual.api.errors import CUDARuntimeError, refuse
from gpulab.virtual.api.streams import ExternalStream, Stream, get_current_stream, queue_of
from gpulab.virtual.gpu import current

# For each kind of copy, whether its source and its target are on the device.
SIDES = {0: (False, False), 1: (False, True), 2: (True, False), 3: (True, True)}
HOST_TO_HOST, HOST_TO_DEVICE, DEVICE_TO_HOST, DEVICE_TO_DEVICE, ANY_KIND = range(5)


def _bytes_at(address: Any, size: int) -> ndarray | NDArray[np.uint8]:
    address = int(getattr(address, "value", address) or 0)  # it may be a ctypes pointer
    if memory := memory_at(address):
        if address + size > memory.ptr + memory.size:
            raise CUDARuntimeError("cudaErrorInvalidValue")
        return ndarray(size, np.uint8, MemoryPointer(memory, address - memory.ptr))
    if not address:
        raise CUDARuntimeError("cudaErrorInvalidValue")
    return np.ctypeslib.as_array((ctypes.c_ubyte * size).from_address(address))


def _copy(target_at: Any, source_at: Any, size: int, kind: int, stream: Stream | None) -> None:
    """With no stream, the host waits for it."""
    if not size:
        return
    target, source = _bytes_at(target_at, size), _bytes_at(source_at, size)
    if kind != ANY_KIND and SIDES[kind] != (
        isinstance(source, ndarray),
        isinstance(target, ndarray),
    ):
        raise CUDARuntimeError("cudaErrorInvalidValue")
    with stream or Stream.null as used:
        is_captured = current().captures.of(used._queue)
        if isinstance(target, ndarray) and isinstance(source, ndarray):
            copyto(target, source)
        elif isinstance(target, ndarray) and isinstance(source, np.ndarray):
            if is_captured:
                transfers.capture_copy("upload", target._region, source, used._queue)
                return
            target.set(source)
            if stream is None:
                used.synchronize()
        elif isinstance(source, ndarray) and isinstance(target, np.ndarray):
            if is_captured:
                transfers.capture_copy("download", source._region, target, used._queue)
            else:
                source.get(out=target, blocking=stream is None)
        else:
            refuse("memcpy from host to host")


def memcpy(dst: int, src: int, size: int, kind: int) -> None:
    _copy(dst, src, size, kind, None)


def memcpy_async(dst: int, src: int, size: int, kind: int, stream: int) -> None:
    _copy(dst, src, size, kind, ExternalStream(stream))


def memset_async(ptr: Any, value: int, size: int, stream: int) -> None:
    target = _bytes_at(ptr, size)
    if not isinstance(target, ndarray):
        raise CUDARuntimeError("cudaErrorInvalidValue")
    with ExternalStream(stream):
        target.fill(value % 256)


def memset(ptr: Any, value: int, size: int) -> None:
    memset_async(ptr, value, size, 0)


def _method(kind: int, is_async: bool) -> Callable[..., None]:
    def copy(self: MemoryPointer, other: Any, size: int, stream: Stream | None = None) -> None:
        target, source = (other, self) if kind == DEVICE_TO_HOST else (self, other)
        if is_async and kind in (HOST_TO_DEVICE, DEVICE_TO_HOST):
            transfers.forbid_if_collected(queue_of(stream), "D2H" if target is other else "H2D")
        _copy(target, source, size, kind, (stream or get_current_stream()) if is_async else None)

    return copy


KINDS = {
    "copy_from": ANY_KIND,
    "copy_from_host": HOST_TO_DEVICE,
    "copy_from_device": DEVICE_TO_DEVICE,
    "copy_to_host": DEVICE_TO_HOST,
}
POINTER_METHODS: dict[str, Callable[..., None]] = {
    **{name: _method(kind, is_async=False) for name, kind in KINDS.items()},
    **{f"{name}_async": _method(kind, is_async=True) for name, kind in KINDS.items()},
    "memset": memset,
    "memset_async": lambda self, value, size, stream=None: memset_async(
        self, value, size, (stream or get_current_stream()).ptr
    ),
}
