"""A `time` module for the user's own code, whose clocks read virtual time.

The real module is left alone: libraries need real time, and `timeit` would never finish.
"""

import builtins
import time
from types import ModuleType
from typing import Any

from gpulab.callsites import is_user_file
from gpulab.virtual.api.streams import poll_cost
from gpulab.virtual.gpu import current

CLOCKS = ("perf_counter", "monotonic", "time")


def now_ns() -> int:
    poll_cost()
    return current().scheduler.now_ns


def sleep(seconds: float) -> None:
    current().call()
    current().host_work("host", "sleep", round(seconds * 1e9))


def _make_module() -> ModuleType:
    module = ModuleType("time")
    vars(module).update(vars(time), sleep=sleep)
    for name in CLOCKS:
        setattr(module, name, lambda: now_ns() / 1e9)
        setattr(module, f"{name}_ns", now_ns)
    return module


virtual_time = _make_module()


def give_to_user_code() -> None:
    """From now on, `import time` in a user's file gets the virtual one."""
    real_import = builtins.__import__

    def import_for_user(name: str, globals: Any = None, *args: Any, **kwargs: Any) -> Any:
        # A function carried from a notebook has no __file__, and is the user's.
        if name == "time" and globals and is_user_file(globals.get("__file__") or "<cell>"):
            return virtual_time
        return real_import(name, globals, *args, **kwargs)

    builtins.__import__ = import_for_user
