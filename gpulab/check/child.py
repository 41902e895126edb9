"""The child process: starts a device, calls the answer, and writes down what happened."""

import _thread
import contextlib
import io
import linecache
import os
import pickle
import sys
import threading
import time
import timeit
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from gpulab import session
from gpulab.callsites import failing_site
from gpulab.check import pickling
from gpulab.check.inputs import Placer
from gpulab.check.jobs import DeviceValues, Failure, Job, Limits, Opaque, Outcome
from gpulab.check.launcher import GRACE_SECONDS, overwrite, too_slow
from gpulab.errors import CannotGradeError, GpuLabError, UnsupportedError
from gpulab.virtual import early_reads, user_time
from gpulab.virtual import gpu as virtual

MOST_PRINTED = 2000
PLAIN_DATA = (type(None), bool, int, float, complex, str, bytes, np.generic)
# CuPy's errors that tell a beginner little.
IN_PLAIN_WORDS = {
    "Unsupported type <class 'numpy.ndarray'>": (
        "A NumPy array has met a CuPy operation. Upload it first, with cp.asarray."
    ),
    "non-scalar numpy.ndarray": "To upload into a device array, use device_array.set(host_array).",
    "as a kernel parameter": "A kernel cannot read host memory. Upload it first, with cp.asarray.",
    "expected tuple, got": "A grid and a block are tuples, such as (256,) with its comma.",
    "cudaErrorNotReady": "The GPU has not reached that event yet. Synchronize it first.",
    "cudaErrorInvalidResourceHandle": "Both events must have been recorded, with timing on.",
}


class Printed(io.StringIO):
    """Keeps the start of what an answer prints."""

    def write(self, text: str) -> int:
        super().write(text[: max(0, MOST_PRINTED - self.tell())])
        return len(text)


def run(job: Job) -> Iterator[Outcome]:
    linecache.cache.update(job.sources)
    try:
        _start_device(job)
        answer, calls = pickling.unpack(job.packed)
        if "cuda.core" in sys.modules:  # the notebook will have done this in an earlier cell
            sys.modules["cuda.core"].Device().set_current()
    except BaseException as error:
        yield Outcome(failure=_failure(error, job.limits))
        return

    for arguments in calls:
        outcome, printed = Outcome(), Printed()
        try:
            with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
                warm_up = Outcome()
                if job.warm_up:
                    _call(answer, arguments, job, warm_up)
                    printed.seek(0)
                    printed.truncate()
                if warm_up.trace and warm_up.trace.hazards:
                    outcome = warm_up
                else:
                    _call(answer, arguments, job, outcome)
        except BaseException as error:
            outcome.failure = _failure(error, job.limits)
        outcome.printed = printed.getvalue()
        yield outcome
        if outcome.failure:
            return


def _start_device(job: Job) -> None:
    if job.profile is None:
        session.start("gpu")
        return
    session.start_virtual(job.profile)
    virtual.current().spoil_kernels = job.spoil_kernels
    virtual.current().kernel_budget = job.limits.kernel_steps
    user_time.give_to_user_code()
    timeit.default_timer = user_time.virtual_time.perf_counter


def _call(answer: Callable[..., Any], arguments: Any, job: Job, outcome: Outcome) -> None:
    placer = Placer()
    placed = placer.place(arguments)
    gpu = None if job.profile is None else virtual.current()
    with session.record(calls=True) as outcome.trace:
        if gpu:
            gpu.cargo = outcome.cargo = set() if job.note_cargo else None
            gpu.pinned_held.restart()
            gpu.device_reserved.restart()
        value = answer(*placed)
        if gpu:
            early_reads.inspect_result(value)
            outcome.peak_pinned_bytes = gpu.pinned_held.peak - placer.pinned_bytes
            outcome.peak_device_bytes = gpu.device_reserved.peak - placer.device_bytes
            gpu.cargo = None
    outcome.value = _as_data(value)


def _as_data(value: Any) -> Any:
    if isinstance(value, sys.modules["cupy"].ndarray):
        return DeviceValues(value.get())
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return np.array(value)
    if isinstance(value, list | tuple | set | range):
        return [_as_data(item) for item in value]
    if isinstance(value, dict):
        return {str(key): _as_data(item) for key, item in value.items()}
    return value if isinstance(value, PLAIN_DATA) else Opaque(type(value).__name__)


def _failure(error: BaseException, limits: Limits) -> Failure:
    site = failing_site(error)
    if isinstance(error, KeyboardInterrupt):
        return Failure(too_slow(limits), site)
    if isinstance(error, UnsupportedError | GpuLabError):
        return Failure(str(error), site, cannot_grade=isinstance(error, CannotGradeError))
    if isinstance(error, NotImplementedError):
        return Failure("not answered yet", site, unanswered=True)
    text = str(error)[:MOST_PRINTED]
    advice = "".join(f"\n{words}" for sign, words in IN_PLAIN_WORDS.items() if sign in text)
    return Failure(f"It raised {type(error).__name__}: {text}{advice}", site)


def _watch_the_time(limits: Limits) -> None:
    while time.process_time() < limits.cpu_seconds:
        time.sleep(0.1)
    _thread.interrupt_main()
    # If the answer swallows that and the parent has died too, nobody else would stop us.
    time.sleep(limits.wall_seconds + GRACE_SECONDS)
    os._exit(1)


def main(folder: Path) -> None:
    with (folder / "job").open("rb") as file:
        job: Job = pickle.load(file)
    (folder / "started").touch()  # whatever happens next is the answer's doing
    threading.Thread(target=_watch_the_time, args=[job.limits], daemon=True).start()
    overwrite(folder / "result", list(run(job)))
    (folder / "finished").touch()
    os._exit(0)  # without waiting for threads that the answer left running
