"""Pickles an answer, and everything that it refers to, for another process.

cloudpickle does most of it. What it cannot know is that `cupy` may be real here and virtual
there. So CuPy's functions travel by name, and its objects as recipes that use the public API.
"""

import functools
import io
import marshal
import pickle
import sys
import time
from importlib import import_module
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from gpulab.check.jobs import Packed
from gpulab.check.standard_recipes import Recipe, standard_recipe
from gpulab.errors import UnsupportedError
from gpulab.shadowing import Unshadowed
from gpulab.virtual import patches
from gpulab.virtual.api.generated.parameters import as_text
from gpulab.virtual.api.modules import MEMBERS
from gpulab.virtual.api.surface import is_ours

CachedFunction = type(functools.cache(len))
GENERATED_FROM = {
    "ElementwiseKernel": "operation name reduce_dims preamble no_return return_tuple",
    "ReductionKernel": "map_expr reduce_expr post_map_expr identity name reduce_type reduce_dims "
    "preamble options",
}


def pack(payload: Any) -> Packed:
    file, arrays = io.BytesIO(), list[pickle.PickleBuffer]()
    _Packer(file, arrays).dump(payload)
    return Packed(file.getvalue(), arrays)


class _Packer(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO, arrays: list[pickle.PickleBuffer]) -> None:
        super().__init__(file, buffer_callback=arrays.append)
        self._by_name, self._unshadowed = _public_cupy_names(), Unshadowed()
        # Pickle would refuse whichever of these is not in NumPy at the moment.
        for conversions in (patches.CONVERSIONS, patches.WATCHED_CONVERSIONS):
            self._by_name |= {id(each): ("numpy", name) for name, each in conversions.items()}

    def reducer_override(self, obj: Any) -> Any:
        if id(obj) in self._by_name:
            return _look_up, self._by_name[id(obj)]
        if isinstance(obj, CodeType):  # cloudpickle would drop the file name that finds its lines
            return marshal.loads, (marshal.dumps(obj),)
        if isinstance(obj, ModuleType) and obj.__name__ == "time":
            return _clocks, ()
        if isinstance(obj, ModuleType) and _is_cupy(obj.__name__):
            return import_module, (obj.__name__,)
        if callable(obj) and getattr(obj, "__self__", None) is time:
            return getattr, (time, obj.__name__)
        if isinstance(obj, CachedFunction) and _is_from_notebook(obj):
            return _cached, (obj.__wrapped__, obj.cache_parameters())
        if isinstance(obj, FunctionType):
            return super().reducer_override(self._unshadowed.copy_of(obj))
        return standard_recipe(obj) or _cupy_recipe(obj) or super().reducer_override(obj)


def _is_from_notebook(function: Any) -> bool:
    return function.__module__ == "__main__" or "<locals>" in function.__qualname__


def _is_cupy(module_name: Any) -> bool:
    name = str(module_name)
    return is_ours(name) or name.startswith("gpulab.virtual.api")


def _public_cupy_names() -> dict[int, tuple[str, str]]:
    """Where to import each CuPy function, class and module from.

    Real CuPy offers many under several names. One that the virtual GPU also has wins, and
    otherwise the shortest.
    """
    names = {}
    for module in sorted(filter(is_ours, sys.modules), key=len, reverse=True):
        for name, member in vars(sys.modules[module]).items():
            if "._" not in f"{module}.{name}" and _is_cupy_callable(member):
                names[id(member)] = (module, name)
    for module, members in MEMBERS.items():
        imported = _already_imported(module)
        if imported is not None and "." in module:
            package, _, name = module.rpartition(".")
            names[id(imported)] = (package, name)
        for name in members:
            member = getattr(imported, name, None)
            if _is_cupy_callable(member):
                names[id(member)] = (module, name)
    return names


def _already_imported(module: str) -> Any:
    """By attribute, since `cupy.cuda.runtime` is really a module of another name."""
    package, _, name = module.rpartition(".")
    if not package:
        return sys.modules.get(name)
    return getattr(_already_imported(package), "__dict__", {}).get(name)


def _is_cupy_callable(member: Any) -> bool:
    return callable(member) and _is_cupy(getattr(member, "__module__", type(member).__module__))


def _cupy_recipe(obj: Any) -> Recipe | None:
    cp = sys.modules["cupy"]
    if isinstance(obj, cp.cuda.PinnedMemoryPointer):
        return _pinned_block, (bytes(memoryview(obj)),)
    if isinstance(obj, np.ndarray):
        return _host_array_recipe(obj, cp)
    if isinstance(obj, cp.ndarray):
        if obj.base is None:
            return _device_array, (obj.get(order="A"),)
        offset = obj.data.ptr - obj.base.data.ptr
        return _device_view, (obj.base, offset, obj.shape, obj.dtype, obj.strides)
    if isinstance(obj, cp.cuda.Stream):
        if _is_cuda_core(adopted := getattr(obj, "_foreign_stream_ref", None)):
            raise _cannot_travel(adopted)
        if obj.ptr == cp.cuda.Stream.ptds.ptr:
            return getattr, (cp.cuda.Stream, "ptds")
        null = obj.ptr == 0
        options = {"null": True} if null else {"non_blocking": obj.is_non_blocking}
        options |= {} if null else {"priority": obj.priority}
        kind = cp.cuda.Stream if isinstance(obj, cp.cuda.ExternalStream) else type(obj)
        return _rebuilt, (kind, "Stream", options), _own_state(obj, cp.cuda.Stream)
    if isinstance(obj, cp.cuda.Event):
        return _rebuilt, (type(obj), "Event", {}), _own_state(obj, cp.cuda.Event)
    if isinstance(obj, cp.cuda.Device):
        return cp.cuda.Device, (obj.id,)
    for default_pool in (cp.get_default_memory_pool, cp.get_default_pinned_memory_pool):
        if type(obj) is type(default_pool()):
            return default_pool if obj is default_pool() else type(obj), ()

    if _is_cuda_core(obj):
        return _cuda_core_recipe(obj, cp)

    owner = getattr(obj, "__self__", None) if callable(obj) else None
    if owner is not None and _is_cupy(type(owner).__module__):
        return getattr, (owner, obj.__name__)
    return _generated_kernel_recipe(obj) if _is_cupy(type(obj).__module__) else None


def _generated_kernel_recipe(obj: Any) -> Recipe | None:
    kind = type(obj).__name__
    if kind == "Fusion":
        return _called, ("fuse", [obj.func], {"kernel_name": obj.name})
    if kind in GENERATED_FROM:
        options = {name: getattr(obj, name) for name in GENERATED_FROM[kind].split()}
        signature = [as_text(obj.in_params), as_text(obj.out_params)]
        return _called, (kind, signature, options | getattr(obj, "kwargs", {}))
    if kind == "Graph":
        return _GraphLeftBehind, ()
    return None


def _cuda_core_recipe(obj: Any, cp: ModuleType) -> Recipe:
    """Only what stands for the whole GPU: a part of one card means nothing on another."""
    kind = type(obj).__name__
    if kind == "Device":
        return _core_device, ()
    if kind == "SMResource" and obj.sm_count == cp.cuda.Device().attributes["MultiProcessorCount"]:
        return _all_sms, ()
    raise _cannot_travel(obj)


def _is_cuda_core(obj: Any) -> bool:
    return type(obj).__module__.startswith(("cuda.core", "gpulab.virtual.api.green_contexts"))


def _cannot_travel(obj: Any) -> UnsupportedError:
    return UnsupportedError(
        f"It uses a cuda.core {type(obj).__name__} that was made outside the function, and "
        "those cannot travel to the check's own process. Make it inside your function."
    )


def _host_array_recipe(array: Any, cp: ModuleType) -> Recipe | None:
    block = array
    while block is not None and not isinstance(block, cp.cuda.PinnedMemoryPointer):
        block = block.obj if isinstance(block, memoryview) else getattr(block, "base", None)
    if block is not None:
        offset = array.ctypes.data - block.ptr
        return _pinned_view, (block, offset, array.shape, array.dtype, array.strides)
    if array.size and cp.cuda.pinned_memory.is_memory_pinned(array.ctypes.data):  # registered
        return _pinned_copy, (array.tobytes(), array.shape, array.dtype)
    return None


def _own_state(obj: Any, base: type) -> dict[str, Any] | None:
    """The attributes that a subclass, or the user, has added to a CuPy object."""
    standard = getattr(base(), "__dict__", {})
    return {k: v for k, v in getattr(obj, "__dict__", {}).items() if k not in standard} or None


# The recipes. These run in the child.


class _GraphLeftBehind:
    """Harmless until it is used, since an answer may only be keeping an old graph alive."""

    def __getattr__(self, name: str) -> Any:
        raise UnsupportedError(
            "It uses a CUDA Graph that was made before the check began, and those cannot travel "
            "to the check's own process. Make it inside your function. If an earlier call left "
            "it there, run your answer's cell again."
        )


def _look_up(module: str, name: str) -> Any:
    if f"{module}.{name}" in MEMBERS:
        return import_module(f"{module}.{name}")
    return getattr(import_module(module), name)


def _called(name: str, args: list[Any], options: dict[str, Any]) -> Any:
    return _look_up("cupy", name)(*args, **options)


def _clocks() -> ModuleType:
    # Imported as a notebook cell would, so the child can supply virtual clocks.
    return __import__("time", {"__name__": "__main__"})


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _rebuilt(cls: Any, base: str, options: dict[str, Any]) -> Any:
    obj = cls.__new__(cls)
    _look_up("cupy.cuda", base).__init__(obj, **options)
    return obj


def _core_device() -> Any:
    device = _look_up("cuda.core", "Device")()
    device.set_current()
    return device


def _all_sms() -> Any:
    return _core_device().resources.sm


def _device_array(values: Any) -> Any:
    array = _look_up("cupy", "empty_like")(values)
    array.set(values)
    return array


def _device_view(base: Any, offset: int, shape: Any, dtype: Any, strides: Any) -> Any:
    return _look_up("cupy", "ndarray")(shape, dtype, base.data + offset, strides)


def _pinned_block(contents: bytes) -> Any:
    cuda = import_module("cupy.cuda")
    block = cuda.PinnedMemoryPointer(cuda.PinnedMemory(len(contents)), 0)
    np.frombuffer(block, np.uint8)[:] = np.frombuffer(contents, np.uint8)
    return block


def _pinned_copy(contents: bytes, shape: Any, dtype: Any) -> Any:
    return _pinned_view(_pinned_block(contents), 0, shape, dtype, None)


def _pinned_view(block: Any, offset: int, shape: Any, dtype: Any, strides: Any) -> Any:
    array_type = type(np.frombuffer(block, np.uint8))
    return array_type(shape, dtype, block, offset, strides)
