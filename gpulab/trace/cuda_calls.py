"""What each CUDA call is for, by its name in the runtime, the driver or AMD's HIP."""

import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from gpulab.trace.model import Call, Role

ROLES: dict[Role, str] = {
    "graph": "GraphLaunch",
    "launch": r"\w*Launch\w*Kernel\w*|Memset\w*",
    "copy": r"Memcpy\w*",
    "wait": "(Device|Thread|Ctx|Stream|Event)Synchronize",
    "record": r"EventRecord\w*",
    "stream wait": "StreamWaitEvent",
    "allocate": "(Malloc|MemAlloc)(Pitch|Managed)?|Mem(Create|Map|SetAccess)",
    "free": "Free|Mem(Free|Unmap|Release)",
    "pin": "(Mem)?Host(Alloc|Register)|MallocHost|HostMalloc|MemAllocHost",
    "unpin": "(Mem)?(FreeHost|HostUnregister)|HostFree",
    "load": r"Init|(Module|Library)Load\w*|DevicePrimaryCtxRetain|CtxCreate|GraphInstantiate\w*",
}
ISSUING = ("launch", "graph", "copy")
ALLOCATING = ("allocate", "free", "pin", "unpin")


class Recorded(NamedTuple):
    """CUPTI's note that an event was recorded."""

    correlation: int
    stream: int | None
    event: int


class Awaited(NamedTuple):
    """CUPTI's note of what a call waited for."""

    correlation: int
    stream: int | None
    event: int | None


@cache
def plain_call_name(name: str) -> str:
    return name.partition("_")[0]  # cudaMemcpyAsync_ptsz_v7000


@cache
def role_of(name: str) -> Role | None:
    """None for a call that neither issues work nor can hold the host up."""
    action = re.sub("^(cuda|cu|hip)", "", plain_call_name(name))
    return next((role for role, names in ROLES.items() if re.fullmatch(names, action)), None)


def without_inner_calls(calls: list[Call]) -> list[Call]:
    """In order of time. The runtime's calls make the driver's, and a profiler may list both."""
    outer: list[Call] = []
    latest: dict[int, Call] = {}  # by thread
    for call in sorted(calls, key=lambda call: (call.start_ns, -call.end_ns)):
        around = latest.get(call.thread)
        is_inside = around and call.start_ns < around.end_ns and call.end_ns <= around.end_ns
        has_work_of_its_own = (
            around and call.role in ISSUING and call.correlation != around.correlation
        )
        if not is_inside or has_work_of_its_own:
            outer.append(call)
        if not is_inside:
            latest[call.thread] = call
    return outer


def link_waits(calls: list[Call], notes: Iterable[Recorded | Awaited]) -> None:
    """Gives calls their `stream` and `event`. A wait is for the event's latest record before it."""
    by_correlation = {call.correlation: call for call in calls}
    latest: dict[int | None, int] = {}
    for note in sorted(notes, key=lambda note: note.correlation):
        if call := by_correlation.get(note.correlation):
            if isinstance(note, Recorded):
                latest[note.event] = note.correlation
            call.stream, call.event = note.stream, latest.get(note.event)
