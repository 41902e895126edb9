"""The host's side of a recording on a real GPU: each CUDA call, what it awaited, and its line."""

import ctypes
import struct
from collections.abc import Callable
from typing import Any

from gpulab.hardware.user_lines import UserLines
from gpulab.trace import Call
from gpulab.trace.cuda_calls import Awaited, Recorded, link_waits, role_of, without_inner_calls
from gpulab.trace.host_buffers import SMALLEST_WATCHED, Glimpse, glimpse

DRIVER_CALL, RUNTIME_CALL, EVENT, WAIT = 4, 5, 36, 38
CALL_RECORD = struct.Struct("<4x I QQ 4x II")  # which call, times, thread, correlation
EVENT_RECORD = struct.Struct("<4x I 4x II")  # correlation, stream, event
AWAITED_RECORD = struct.Struct("<24x I 4x II")  # the same
NONE = 2**32 - 1
LEAVING, UPLOAD, DOWNLOAD = 1, 1, 2
LONG_GAP_NS = 100_000

Callback = ctypes.CFUNCTYPE(
    None, ctypes.c_void_p, ctypes.c_uint32, ctypes.c_uint32, ctypes.c_void_p
)


def decode_calls(records: list[memoryview], names: dict[tuple[int, int], str]) -> list[Call]:
    """`names` are by the kind of record and the call's number."""
    calls: list[Call] = []
    notes: list[Recorded | Awaited] = []
    for record in records:
        (kind,) = struct.unpack_from("<I", record)
        if kind in (DRIVER_CALL, RUNTIME_CALL):
            number, *fields = CALL_RECORD.unpack_from(record)
            if role := role_of(name := names.get((kind, number), "")):
                calls.append(Call(role, name, *fields))
        elif kind == EVENT:
            notes.append(Recorded(*EVENT_RECORD.unpack_from(record)))
        elif kind == WAIT:
            correlation, *ids = AWAITED_RECORD.unpack_from(record)
            notes.append(Awaited(correlation, *(None if each == NONE else each for each in ids)))
    calls = without_inner_calls(calls)
    link_waits(calls, notes)
    return calls


class CopyArguments(ctypes.Structure):
    _fields_ = (
        ("target", ctypes.c_uint64),
        ("source", ctypes.c_uint64),
        ("nbytes", ctypes.c_uint64),
        ("direction", ctypes.c_uint32),
    )


class CallbackData(ctypes.Structure):
    _fields_ = (
        ("when", ctypes.c_uint32),
        ("name", ctypes.c_void_p),
        ("arguments", ctypes.POINTER(CopyArguments)),
        ("unused", ctypes.c_uint64 * 5),
        ("correlation", ctypes.c_uint32),
    )


class CopyWatcher:
    """A callback for cudaMemcpy, since a copy's record does not have its addresses."""

    def __init__(self) -> None:
        self.glimpses: dict[int, Glimpse] = {}  # by correlation
        self.callback = Callback(self._on_copy)

    def _on_copy(self, _: Any, domain: int, number: int, address: int) -> None:
        data = CallbackData.from_address(address)
        if data.when == LEAVING and (copy := data.arguments[0]).nbytes >= SMALLEST_WATCHED:
            on_host = {UPLOAD: copy.source, DOWNLOAD: copy.target}.get(copy.direction)
            if on_host:
                self.glimpses[data.correlation] = glimpse(on_host, copy.nbytes)


def add_lines(
    calls: list[Call],
    lines: UserLines,
    glimpses: dict[int, Glimpse],
    to_host_clock: Callable[[int], int],
    main_thread: int,
) -> None:
    """A thread that runs no Python, as PyTorch's for backward, takes the main thread's line."""
    threads = {ident % 2**32: ident for ident in lines.visits}
    previous_end: dict[int, int] = {}
    for call in calls:
        thread = threads.get(call.thread, main_thread)
        start_ns, end_ns = to_host_clock(call.start_ns), to_host_clock(call.end_ns)
        gap_start_ns, previous_end[thread] = previous_end.get(thread, 0), end_ns
        if start_ns - gap_start_ns > LONG_GAP_NS:
            call.gap_site = lines.longest_between(thread, gap_start_ns, start_ns)
        if visit := lines.at(thread, (start_ns + end_ns) // 2):
            call.site = visit.site
            if visit.source and call.correlation in glimpses:
                if glimpses[call.correlation].address != visit.source.address:
                    call.staging_ns = max(1, start_ns - max(visit.start_ns, gap_start_ns))
                glimpses[call.correlation] = visit.source
