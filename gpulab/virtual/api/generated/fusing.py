"""cupy.fuse. The function's kernels are collected, and run as one that has no temporaries."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, update_wrapper
from typing import Any

import numpy as np

from gpulab.virtual import costs
from gpulab.virtual.api.array import ndarray
from gpulab.virtual.api.creation import copyto
from gpulab.virtual.api.device_memory import MemoryPointer, PooledMemory, using_allocator
from gpulab.virtual.api.raw import CompileException
from gpulab.virtual.api.streams import queue_of
from gpulab.virtual.api.surface import UFUNCS
from gpulab.virtual.commands import Footprint, Launch
from gpulab.virtual.entry import with_entries
from gpulab.virtual.gpu import current
from gpulab.virtual.regions import Buffer

OTHERS = "where clip round around copy fill sum prod max min amax amin any all".split()
FUSABLE = {"device copy", *(f"cupy_{name}" for name in [*UFUNCS, *OTHERS])}


@with_entries
class Fusion:
    def __init__(self, func: Callable[..., Any], name: str | None = None) -> None:
        update_wrapper(self, func)
        self.func, self.name = func, name or func.__name__

    def __call__(self, *args: Any) -> Any:
        gpu = current()
        if gpu.fusing is not None or not any(isinstance(each, ndarray) for each in args):
            return self.func(*args)
        temporaries: set[Buffer] = set()
        gpu.call(gpu.calls.elementwise + gpu.calls.allocate)
        with _collecting() as launches:
            with using_allocator(partial(_temporary, temporaries)):
                result = self.func(*args)
            keep = partial(_kept, temporaries)
            kept = tuple(map(keep, result)) if isinstance(result, tuple) else keep(result)
        for each in launches:
            if each.name not in FUSABLE:
                raise TypeError(f"cupy.fuse does not support {each.name.removeprefix('cupy_')}")
        if not self.name.isidentifier():
            raise CompileException(f"{self.name} cannot be a kernel's name. Give a kernel_name.")
        if launches:
            gpu.submit(queue_of(), Launch(self.name, partial(_run, launches, temporaries)))
        return kept


def fuse(function: Callable[..., Any] | None = None, *, kernel_name: str | None = None) -> Any:
    return Fusion(function, kernel_name) if function else partial(Fusion, name=kernel_name)


@contextmanager
def _collecting() -> Iterator[list[Any]]:
    gpu = current()
    try:
        gpu.fusing = []
        yield gpu.fusing
    finally:
        gpu.fusing = None


def _temporary(temporaries: set[Buffer], size: int) -> MemoryPointer:
    memory = PooledMemory(np.zeros(size, np.uint8), size)
    temporaries.add(memory.buffer)
    return MemoryPointer(memory, 0)


def _kept(temporaries: set[Buffer], result: Any) -> Any:
    """In memory from the pool, unless it is an argument that was changed in place."""
    if not isinstance(result, ndarray) or result._memory.buffer not in temporaries:
        return result
    kept = ndarray(result.shape, result.dtype)
    copyto(kept, result)
    return kept


def _run(launches: list[Launch], temporaries: set[Buffer]) -> Footprint:
    parts = [each.run() for each in launches]
    reads = {r.layout: r for part in parts for r in part.reads if r.buffer not in temporaries}
    writes = {r.layout: r for part in parts for r in part.writes if r.buffer not in temporaries}
    inputs, outputs = ([r.values for r in regions.values()] for regions in (reads, writes))
    cost = (
        costs.elementwise(current().profile, inputs, outputs) if inputs + outputs else parts[0].cost
    )
    return Footprint(cost, list(reads.values()), list(writes.values()))
