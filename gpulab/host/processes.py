"""Affinity, neighbours and child processes for experiments. Each undoes itself when it ends."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import cloudpickle

from gpulab.errors import GpuLabError
from gpulab.host.abilities import usable_cpus

CHILD_SECONDS = 60
WORK = {"spin": "sum(range(20_000))", "copy": "target[:] = source"}
COPY_BYTES = 64 * 2**20  # twice over, so that a few neighbours overflow any cache
# It stops by itself if the notebook's kernel dies, which gives it another parent.
NEIGHBOUR = """
import os
source, target = b"1" * {nbytes}, memoryview(bytearray({nbytes}))
print("ready", flush=True)
while os.getppid() == {parent}:
    {work}
"""
CHILD = """
import pickle, sys
function = pickle.load(sys.stdin.buffer)
channel, sys.stdout = sys.stdout.buffer, sys.stderr
pickle.dump(function(), channel)
"""


@contextmanager
def on_cpus(cpus: Iterable[int]) -> Iterator[None]:
    """Hold this thread, and any process that it starts, to these CPUs.

    >>> with host.on_cpus(host.usable_cpus()[:1]):
    ...     total = data.sum()
    """
    cpus, before = list(cpus), usable_cpus()
    if not before:
        raise GpuLabError("Only Linux can hold a thread to chosen CPUs.")
    try:
        os.sched_setaffinity(0, cpus)
    except (OSError, ValueError):
        raise GpuLabError(f"This process cannot run on CPUs {cpus}; it has {before}.") from None
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


@contextmanager
def neighbours(cpus: Iterable[int], work: str = "spin") -> Iterator[None]:
    """A busy process on each of these CPUs. It can "spin" in place, or "copy" from RAM to RAM.

    >>> with host.neighbours(host.usable_cpus()[:1], work="spin"):
    ...     total = data.sum()
    """
    if work not in WORK:
        raise GpuLabError(f"A neighbour can {' or '.join(map(repr, WORK))}, and not {work!r}.")
    nbytes = COPY_BYTES if work == "copy" else 0
    program = NEIGHBOUR.format(nbytes=nbytes, parent=os.getpid(), work=WORK[work])
    with ExitStack() as stack:
        started = []
        for cpu in cpus:
            with on_cpus([cpu]):
                process = subprocess.Popen([sys.executable, "-Ic", program], stdout=subprocess.PIPE)
            started.append(stack.enter_context(process))
            stack.callback(process.kill)
        if not all(process.stdout and process.stdout.readline() for process in started):
            raise GpuLabError("A neighbour could not start. The host may be short of memory.")
        yield


def in_child(function: Callable[[], Any]) -> Any:
    """Call `function` in a new process, so that running into a limit leaves this one alone.

    >>> host.in_child(lambda: 6 * 7)
    42
    """
    command, job = [sys.executable, "-c", CHILD], cloudpickle.dumps(function)
    try:
        done = subprocess.run(command, input=job, capture_output=True, timeout=CHILD_SECONDS)
    except subprocess.TimeoutExpired:
        raise GpuLabError(f"The child process was stopped after {CHILD_SECONDS} s.") from None
    if done.returncode != 0:
        last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise GpuLabError(f"The child process failed with status {done.returncode}. {last_words}")
    return pickle.loads(done.stdout)
