"""Tells whether an upload sends back what a download brought, which only a recorder can see."""

import ctypes
from typing import NamedTuple

from gpulab.trace.model import Call, Span

SAMPLE_BYTES = 64
SMALLEST_WATCHED = 64 * 1024  # looking at a smaller copy would cost a real share of its time


class Glimpse(NamedTuple):
    """Of a copy's host buffer. A freed array's address is soon another's, hence the sample."""

    address: int
    sample: bytes


def glimpse(address: int, nbytes: int) -> Glimpse:
    return Glimpse(address, ctypes.string_at(address + nbytes // 2, min(nbytes // 2, SAMPLE_BYTES)))


def mark_returns(calls: list[Call], spans: list[Span], glimpses: dict[int, Glimpse]) -> None:
    """Sets `came_down`. `glimpses` are by correlation, from the end of each copy's call."""
    copies = {span.correlation: span for span in spans if span.kind in ("upload", "download")}
    brought: dict[int, bytes | None] = {}  # by address
    for call in calls:
        if call.correlation in copies and call.correlation in glimpses:
            copy, (address, sample) = copies[call.correlation], glimpses[call.correlation]
            if copy.kind == "download":
                brought[address] = None if copy.pinned else sample  # it may not have arrived
            else:
                call.came_down = brought.pop(address, "nothing") in (None, sample)
