"""A `time` module for the user's own code, whose clocks read virtual time.

The real module is left alone: libraries need real time, and `timeit` would never finish.
"""

import time
from types import ModuleType

from gpulab.virtual.api.streams import poll_cost
from gpulab.virtual.gpu import current

CLOCKS = ("perf_counter", "monotonic", "time")


def now_ns() -> int:
    poll_cost()
    return current().scheduler.now_ns


def sleep(seconds: float) -> None:
    current().call()
    current().host_work("host", "sleep", round(seconds * 1e9))


virtual_time = ModuleType("time")
vars(virtual_time).update(vars(time), sleep=sleep)
for _clock in CLOCKS:
    vars(virtual_time).update({_clock: lambda: now_ns() / 1e9, f"{_clock}_ns": now_ns})
