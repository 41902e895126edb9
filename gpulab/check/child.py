"""The child process: starts a device, calls the answer, and writes down what happened."""

import _thread
import contextlib
import io
import linecache
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from decimal import Decimal
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gpulab import session
from gpulab.callsites import failing_site
from gpulab.check import job_file
from gpulab.check.inputs import Placer
from gpulab.check.jobs import DeviceValues, Failure, Job, Limits, Opaque, Outcome
from gpulab.check.launcher import too_slow
from gpulab.check.targets import Target
from gpulab.errors import IN_A_CHECK, GpuLabError, UnsupportedError, cause_of

MOST_PRINTED = 2000
BUILT_INS: tuple[type, ...] = (int, float, complex, bytes)


class Printed(io.StringIO):
    """Keeps the start of what an answer prints."""

    def write(self, text: str) -> int:
        super().write(text[: max(0, MOST_PRINTED - self.tell())])
        return len(text)


def run(job: Job, target: Target) -> Iterator[Outcome]:
    linecache.cache.update(job.sources)
    try:
        target.start()
        answer, calls = job.packed.unpack()
        if "cuda.core" in sys.modules:  # the notebook will have done this in an earlier cell
            sys.modules["cuda.core"].Device().set_current()
    except BaseException as error:
        yield Outcome(failure=_failure(error, target.limits))
        return

    for arguments in calls:
        outcome, printed = Outcome(), Printed()
        try:
            with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
                warm_up = Outcome()
                if job.warm_up:
                    _call(answer, arguments, target, warm_up)
                    printed.seek(0)
                    printed.truncate()
                if warm_up.trace and warm_up.trace.hazards:
                    outcome = warm_up
                else:
                    _call(answer, arguments, target, outcome)
        except BaseException as error:
            outcome.failure = _failure(error, target.limits)
        outcome.printed = printed.getvalue()
        yield outcome
        if outcome.failure:
            return


def _call(answer: Callable[..., Any], arguments: Any, target: Target, outcome: Outcome) -> None:
    inputs = Placer()
    call = partial(answer, *inputs.place(arguments))
    with session.record(calls=True) as outcome.trace:
        value = target.call(call, inputs, outcome)
    # The recorder's own last wait would pass for one that the answer had left out.
    spans = outcome.trace.spans
    spans[:] = [s for s in spans if s.kind != "wait" or s.start_ns < outcome.returned_ns]
    outcome.value = _as_data(value)


def _as_data(value: Any) -> Any:
    if isinstance(value, sys.modules["cupy"].ndarray):
        return DeviceValues(value.get())
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return np.array(value)
    if isinstance(value, list | tuple | set | range):
        return [_as_data(item) for item in value]
    if isinstance(value, dict):
        return {_as_text(key): _as_data(item) for key, item in value.items()}
    return _as_scalar(value)


def _as_scalar(value: Any) -> Any:
    """In a built-in type, since the parent cannot load one of the answer's own, such as an enum."""
    if value is None or isinstance(value, bool | np.generic):
        return value
    if isinstance(value, str):
        return _as_text(value)
    if isinstance(value, Fraction | Decimal):
        return float(value)
    for built_in in BUILT_INS:
        if isinstance(value, built_in):
            return built_in(value)
    return Opaque(type(value).__name__)


def _as_text(value: Any) -> str:
    # `str` of an enum's member can be its name, and not the text that it equals.
    return str.__str__(value) if isinstance(value, str) else str(value)


def _failure(error: BaseException, limits: Limits) -> Failure:
    site, cause = failing_site(error), cause_of(error)
    if isinstance(error, KeyboardInterrupt):
        return Failure(too_slow(limits), site)
    if isinstance(error, UnsupportedError | GpuLabError):
        return Failure(str(error), site, cause)
    if cause.unanswered:
        return Failure("not answered yet", site, cause)
    text = str(error)[:MOST_PRINTED]
    advice = "".join(f"\n{note}"[:MOST_PRINTED] for note in getattr(error, "__notes__", []))
    return Failure(f"It raised {type(error).__name__}: {text}{advice}", site, cause)


def _watch_the_time(limits: Limits) -> None:
    while time.process_time() < limits.cpu_seconds:
        time.sleep(0.1)
    _thread.interrupt_main()


def main(folder: Path) -> None:
    job, target = job_file.read(folder / "job")
    (folder / "started").touch()  # whatever happens next is the answer's doing
    # A grader that was started in the background passes on that interrupts are ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.environ[IN_A_CHECK] = "1"
    threading.Thread(target=_watch_the_time, args=[target.limits], daemon=True).start()
    outcomes = list(run(job, target))
    (folder / "result").touch()
    with (folder / "result").open("r+b") as file:  # over the last one, as with the job
        pickle.dump(outcomes, file, pickle.HIGHEST_PROTOCOL)
    (folder / "finished").touch()
    os._exit(0)  # without waiting for threads that the answer left running
