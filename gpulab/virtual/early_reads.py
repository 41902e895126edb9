"""Looks over what a program leaves behind, for hazards that no call has shown."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpulab.virtual.entry import entry
from gpulab.virtual.gpu import current

DEEPEST_NESTING = 4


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


def _host_arrays(value: Any, depth: int = 0) -> Iterator[NDArray[Any]]:
    if isinstance(value, np.ndarray):
        yield np.asarray(value)
    elif isinstance(value, list | tuple | dict) and depth < DEEPEST_NESTING:
        for item in value.values() if isinstance(value, dict) else value:
            yield from _host_arrays(item, depth + 1)
