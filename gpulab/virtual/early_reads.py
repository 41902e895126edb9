"""Looks over what a program leaves behind, for hazards that no call has shown."""

import sys
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpulab.callsites import user_frame
from gpulab.virtual.entry import entry
from gpulab.virtual.gpu import current
from gpulab.virtual.hazards import DeviceUse

DEEPEST_NESTING = 4
LAST_ITEMS = 4


@entry
def inspect_result(value: Any) -> None:
    """The caller is about to read an answer's result, so it must have arrived."""
    gpu = current()
    for array in _host_arrays(value):
        region = gpu.pinned_ranges.region_of(array)
        if region is not None:
            gpu.host_uses(region, writes=False, how="the caller, given the result,")
    inspect_variables(value)


@entry
def inspect_variables(variables: Any) -> None:
    """Once every download has arrived, any poison that is left was copied out too early."""
    gpu = current()
    gpu.synchronize()
    for array in _host_arrays(variables):
        gpu.guards.search_for_poison(array)


def inspect_callers(downloads: list[DeviceUse]) -> None:
    """These have just arrived. A copy that was taken too early may be gone by the end."""
    gpu, frame = current(), user_frame(sys._getframe())
    while frame and any(each.region.values.dtype.kind in "iu" for each in downloads):
        variables = [_last_items(each) for each in frame.f_locals.values()]
        for array in _host_arrays(variables, DEEPEST_NESTING - 2):
            if array.size and gpu.pinned_ranges.region_of(array) is None:
                for download in downloads:
                    gpu.guards.glance_for_poison(array, download)
        frame = user_frame(frame.f_back)


def _last_items(value: Any) -> Any:
    """Of a collection that may grow with every wait."""
    if isinstance(value, dict):
        return list(islice(reversed(value.values()), LAST_ITEMS))
    return value[-LAST_ITEMS:] if isinstance(value, list | tuple) else value


def _host_arrays(value: Any, depth: int = 0) -> Iterator[NDArray[Any]]:
    if isinstance(value, np.ndarray):
        yield np.asarray(value)
    elif isinstance(value, list | tuple | dict) and depth < DEEPEST_NESTING:
        for item in value.values() if isinstance(value, dict) else value:
            yield from _host_arrays(item, depth + 1)
