"""A `time` module for the user's own code, whose clocks read virtual time.

The real module is left alone: libraries need real time.
"""

import os
import time
from dataclasses import dataclass, field
from types import ModuleType

from gpulab.virtual.api.streams import poll_cost
from gpulab.virtual.entry import entry
from gpulab.virtual.gpu import current


@dataclass
class _Start:
    date_ns: int = 0  # at virtual time 0. A check leaves it, so that every run is the same
    process: int = field(default_factory=os.getpid)


def follow_real_time() -> None:
    """From now on the user's own code costs what it really takes, and the date is today's."""
    gpu = current()
    gpu.state(_Start).date_ns = time.time_ns() - gpu.scheduler.now_ns
    gpu.threads.charges_own_time = True
    gpu.threads.leave()


@entry
def now_ns() -> int:
    poll_cost()
    current().threads.this.read_the_clock = True
    return current().scheduler.now_ns


def date_ns() -> int:
    return current().state(_Start).date_ns + now_ns()


def sleep(seconds: float) -> None:
    """It takes no real time, unless something outside the model may need that."""
    gpu, threads = current(), current().threads
    is_real = threads.others_run_freely or gpu.state(_Start).process != os.getpid()
    if (is_real and not threads.worker) or seconds < 0:
        time.sleep(seconds)
        if threads.charges_own_time or threads.number:
            return
    entry(gpu.call)()
    entry(gpu.host_work)("host", "sleep", round(seconds * 1e9))


virtual_time = ModuleType("time")
vars(virtual_time).update(vars(time), sleep=sleep, time_ns=date_ns, time=lambda: date_ns() / 1e9)
for _clock in ("perf_counter", "monotonic"):
    vars(virtual_time).update({_clock: lambda: now_ns() / 1e9, f"{_clock}_ns": now_ns})
