"""Every change that the virtual GPU makes to other modules. `undo` puts them all back."""

import builtins
import sys
import timeit
import weakref
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial, wraps
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from gpulab.callsites import is_user_file
from gpulab.virtual.api import modules
from gpulab.virtual.api.pinned_array import PinnedArray, converted
from gpulab.virtual.api.pinned_memory import PinnedMemoryPointer
from gpulab.virtual.api.surface import is_ours
from gpulab.virtual.early_reads import inspect_callers
from gpulab.virtual.gpu import current
from gpulab.virtual.thread_pools import Pool
from gpulab.virtual.user_time import virtual_time

# Each of these would turn a PinnedArray into a plain one, which notices nothing.
CONVERSIONS = {name: getattr(np, name) for name in ("array", "asarray", "ascontiguousarray")}
FROMBUFFER, SUBMIT, SHUTDOWN = np.frombuffer, ThreadPoolExecutor.submit, ThreadPoolExecutor.shutdown

_patches = ExitStack()
_pools: weakref.WeakKeyDictionary[ThreadPoolExecutor, Pool] = weakref.WeakKeyDictionary()
_reasons_to_watch: set[object] = set()


def stand_in_for_cupy() -> None:
    """From now on, `import cupy` gives the virtual GPU's."""
    if isinstance(sys.modules.get("cupy"), modules.VirtualModule):
        return
    finder = modules.Finder()
    _patches.callback(sys.modules.update, _remove_cupy())
    _patches.callback(_remove_cupy)
    sys.meta_path.insert(0, finder)
    _patches.callback(sys.meta_path.remove, finder)
    for name in modules.MEMBERS:
        import_module(name)
    _replace(np, "frombuffer", _frombuffer)
    _replace(ThreadPoolExecutor, "submit", _submit)
    _replace(ThreadPoolExecutor, "shutdown", _shutdown)


def follow_user_code(default_timer: bool = False) -> None:
    """For a process that only runs a script or an answer: its `time` is virtual, and NumPy's
    conversions are watched from the start, however it imports them."""
    real_import = builtins.__import__

    def import_for_user(name: str, globals: Any = None, *args: Any, **kwargs: Any) -> Any:
        # A function pickled from a notebook has no __file__, and is the user's.
        if name == "time" and globals and is_user_file(globals.get("__file__") or "<cell>"):
            return virtual_time
        return real_import(name, globals, *args, **kwargs)

    _replace(builtins, "__import__", import_for_user)
    if default_timer:
        for timing in (timeit.timeit, timeit.repeat, timeit.Timer.__init__):
            defaults = [
                virtual_time.perf_counter if each is timeit.default_timer else each
                for each in timing.__defaults__ or ()
            ]
            _replace(timing, "__defaults__", tuple(defaults))
        _replace(timeit, "default_timer", virtual_time.perf_counter)
    _watch_conversions(follow_user_code)
    current().threads.one_at_a_time = True
    current().on_arrival = inspect_callers


def undo() -> None:
    _patches.close()
    _reasons_to_watch.clear()
    vars(np).update(CONVERSIONS)


def _replace(module: object, name: str, replacement: object) -> None:
    _patches.callback(setattr, module, name, getattr(module, name))
    setattr(module, name, replacement)


def _remove_cupy() -> dict[str, ModuleType]:
    return {name: sys.modules.pop(name) for name in list(sys.modules) if is_ours(name)}


@wraps(SUBMIT)  # type: ignore[arg-type]
def _submit(executor: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A pool is modelled if its first task comes from the user's own code."""
    caller = sys._getframe(1)
    while caller.f_back and caller.f_globals.get("__name__") == Executor.__module__:  # `map`
        caller = caller.f_back
    is_unused = not (executor in _pools or executor._threads or executor._shutdown)
    if is_unused and is_user_file(caller.f_code.co_filename):
        _pools[executor] = Pool(executor)
    if executor in _pools:
        return _pools[executor].submit(partial(function, *args, **kwargs))
    return SUBMIT(executor, function, *args, **kwargs)


@wraps(SHUTDOWN)
def _shutdown(executor: Any, *args: Any, **kwargs: Any) -> None:
    if executor in _pools:
        _pools[executor].shutdown(*args, **kwargs)
    SHUTDOWN(executor, *args, **kwargs)


@wraps(FROMBUFFER)
def _frombuffer(buffer: Any, *args: Any, **kwargs: Any) -> Any:
    array = FROMBUFFER(buffer, *args, **kwargs)
    if not isinstance(buffer, PinnedMemoryPointer):
        return array
    # Watching slows every caller, so it lasts only while the user has pinned memory.
    _watch_conversions(id(buffer))
    weakref.finalize(buffer, _stop_watching, id(buffer))
    return array.view(PinnedArray)


def _watch_conversions(reason: object) -> None:
    _reasons_to_watch.add(reason)
    vars(np).update(WATCHED_CONVERSIONS)


def _stop_watching(reason: object) -> None:
    _reasons_to_watch.discard(reason)
    if not _reasons_to_watch:
        vars(np).update(CONVERSIONS)


def _watched(convert: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(convert)
    def watched(*args: Any, **kwargs: Any) -> Any:
        is_pinned = args and type(args[0]) is PinnedArray
        if is_pinned and is_user_file(sys._getframe(1).f_code.co_filename):
            return converted(convert, *args, **kwargs)
        return convert(*args, **kwargs)

    return watched


WATCHED_CONVERSIONS = {name: _watched(convert) for name, convert in CONVERSIONS.items()}
