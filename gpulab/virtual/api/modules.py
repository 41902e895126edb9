"""Assembles stand-ins for `cupy`, `cupyx` and `cuda.core`, where `import` will find them."""

import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

import numpy as np

from gpulab.virtual.api import (
    device,
    device_memory,
    green_contexts,
    indexing,  # noqa: F401  (registers its routines)
    pinned_array,
    pinned_memory,
    profiler,
    random,
    raw,
    routines,  # noqa: F401  (registers its routines)
    streams,
)
from gpulab.virtual.api.array import ROUTINES, ndarray
from gpulab.virtual.api.creation import asnumpy
from gpulab.virtual.api.errors import CUDADriverError, CUDARuntimeError, Missing, OutOfMemoryError
from gpulab.virtual.ptx.compiler.nvrtc import CompileException

PACKAGES = ("cupy", "cupyx", "cupy_backends", "cuda.core")
SAME_AS_NUMPY = """dtype finfo iinfo bool_ int8 int16 int32 int64 uint8 uint16 uint32 uint64 intp
    int_ float16 float32 float64 half single double complex64 complex128 generic number integer
    floating issubdtype promote_types isscalar broadcast_shapes pi e inf nan newaxis"""
ASSERTIONS = "assert_allclose assert_array_equal assert_array_almost_equal assert_array_less"


def is_ours(module_name: str) -> bool:
    """Whether the virtual GPU stands in for this module."""
    return any(f"{module_name}.".startswith(f"{package}.") for package in PACKAGES)


class VirtualModule(ModuleType):
    def __getattr__(self, name: str) -> Missing:
        if name.startswith("_"):
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        return Missing(f"{self.__name__}.{name}", list(vars(self)))


def get_array_module(*args: Any) -> ModuleType:
    return sys.modules["cupy"] if any(isinstance(arg, ndarray) for arg in args) else np


def _assertion(name: str) -> Callable[..., None]:
    def compare(actual: Any, desired: Any, *args: Any, **kwargs: Any) -> None:
        getattr(np.testing, name)(asnumpy(actual), asnumpy(desired), *args, **kwargs)

    return compare


def _members(module: ModuleType, names: str) -> dict[str, Any]:
    return {name: getattr(module, name) for name in names.split()}


STREAMS = _members(streams, "Stream Event get_current_stream get_elapsed_time")
MEMORY = _members(device_memory, "Memory MemoryPointer MemoryPool alloc set_allocator")
PINNED = _members(
    pinned_memory,
    """PinnedMemory PinnedMemoryPointer PinnedMemoryPool alloc_pinned_memory
    set_pinned_memory_allocator""",
)
DEVICE = {"Device": device.Device, "get_device_id": lambda: 0}

SURFACE: dict[str, dict[str, Any]] = {
    "cupy": {
        **{
            name: routine
            for name, routine in ROUTINES.items()
            if name[0] != "_" and "." not in name
        },
        **_members(np, SAME_AS_NUMPY),
        **_members(raw, "RawKernel RawModule"),
        "ndarray": ndarray,
        "get_array_module": get_array_module,
        "get_default_memory_pool": device_memory.get_default_memory_pool,
        "get_default_pinned_memory_pool": pinned_memory.get_default_pinned_memory_pool,
        "is_available": lambda: True,
    },
    "cupy.linalg": {"norm": ROUTINES["linalg.norm"]},
    "cupy.random": random.FUNCTIONS,
    "cupy.testing": {name: _assertion(name) for name in ASSERTIONS.split()},
    "cupy.cuda": {**STREAMS, **MEMORY, **PINNED, **DEVICE, "is_available": lambda: True},
    "cupy.cuda.compiler": {"CompileException": CompileException},
    "cupy.cuda.device": DEVICE,
    "cupy.cuda.driver": {"CUDADriverError": CUDADriverError},
    "cupy.cuda.stream": STREAMS,
    "cupy.cuda.memory": {**MEMORY, "OutOfMemoryError": OutOfMemoryError},
    "cupy.cuda.pinned_memory": {**PINNED, "is_memory_pinned": pinned_memory.is_memory_pinned},
    "cupy.cuda.nvtx": {"RangePush": profiler.range_push, "RangePop": profiler.range_pop},
    "cupy.cuda.runtime": {
        "CUDARuntimeError": CUDARuntimeError,
        "deviceSynchronize": device.device_synchronize,
        "getDevice": lambda: 0,
        "getDeviceCount": lambda: 1,
        "getDeviceProperties": device.get_device_properties,
        "setDevice": device.set_device,
        "memGetInfo": device.mem_get_info,
        "hostRegister": pinned_memory.host_register,
        "hostUnregister": pinned_memory.host_unregister,
        "hostAllocDefault": 0,
        "hostAllocPortable": 1,
    },
    "cupyx": _members(
        pinned_array, "empty_pinned zeros_pinned empty_like_pinned zeros_like_pinned"
    ),
    "cuda.core": _members(
        green_contexts,
        "Device Context ContextOptions SMResource SMResourceOptions Stream StreamOptions",
    ),
    "cupyx.profiler": _members(profiler, "benchmark time_range profile"),
}


class _Finder:
    """Answers every import under CuPy's names, so that none reaches a real installation."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        # `cuda` is only a namespace, which is missing where no NVIDIA package is installed.
        if is_ours(name) or (name == "cuda" and PathFinder.find_spec(name) is None):
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return VirtualModule(spec.name, "A stand-in that runs on the virtual GPU.")

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(SURFACE.get(module.__name__, {}))


def install() -> None:
    if isinstance(sys.modules.get("cupy"), VirtualModule):
        return
    for name in [name for name in sys.modules if is_ours(name)]:
        del sys.modules[name]
    sys.meta_path.insert(0, _Finder())
    for name in SURFACE:
        import_module(name)
    vars(sys.modules["cupy"])["__version__"] = "14.2.0+virtual"
    pinned_array.watch_numpy()
