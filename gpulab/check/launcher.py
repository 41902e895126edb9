"""Starts the child that runs an answer, and stops it if it takes too long or too much."""

import atexit
import contextlib
import json
import linecache
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import psutil

from gpulab.check import job_file
from gpulab.check.jobs import Failure, Job, Limits, Outcome
from gpulab.check.targets import Target
from gpulab.check.usage import Usage, family, kill_all
from gpulab.errors import CannotGradeError
from gpulab.units import MiB, format_bytes

POLL_SECONDS = 0.005
POLLS_FOR_EACH_SAMPLE = 20  # listing a process's children is slow
# The child stops itself at the limit, which lets it name the line. This covers its start-up too.
GRACE_SECONDS = 5
CAN_FORK = sys.platform == "linux"  # macOS's own libraries do not survive a fork
CHILD_SETTINGS = {
    "PYTHONHASHSEED": "0",
    "OPENBLAS_NUM_THREADS": "1",
    "MPLBACKEND": "agg",
    # Page faults on new arrays are a third of a check's time, unless malloc keeps what is freed.
    "GLIBC_TUNABLES": (
        "glibc.malloc.hugetlb=1"
        f":glibc.malloc.mmap_threshold={128 * MiB}:glibc.malloc.trim_threshold={256 * MiB}"
    ),
}


class ForkServer:
    """Our end of forkserver.py. Requests go down its stdin, and all else through a folder."""

    def __init__(self, forks: bool) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="gpulab-"))
        # The library's own folder comes first, and the notebook's not at all, so that no file of
        # the student's can stand in for a module that the check itself needs.
        others = [folder for folder in _import_path() if folder != os.getcwd()]
        path = os.pathsep.join([str(Path(__file__).parents[2]), *others])
        arguments = ["fork" if forks else "once", str(self.folder)]
        self.process = psutil.Popen(
            [sys.executable, "-P", "-m", "gpulab.check.forkserver", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=os.environ | CHILD_SETTINGS | {"PYTHONPATH": path},
            start_new_session=True,  # an interrupt is for the notebook, which then stops the check
        )

    def start_child(self, job: Job, target: Target) -> None:
        for sign in ("started", "finished", "status"):
            (self.folder / sign).unlink(missing_ok=True)
        job_file.write(self.folder / "job", (job, target))
        environment = os.environ | CHILD_SETTINGS
        request = {"cwd": os.getcwd(), "path": _import_path(), "environment": environment}
        with contextlib.suppress(BrokenPipeError):  # its exit is noticed next
            self.process.stdin.write(f"{json.dumps(request)}\n".encode())
            self.process.stdin.flush()

    def exit_status(self) -> int | None:
        """The child's, or None while it runs."""
        status = self.folder / "status"
        written = status.read_text() if status.exists() else ""
        return int(written) if written.endswith("\n") else self.process.poll()

    def outcomes(self) -> list[Outcome]:
        if not (self.folder / "started").exists():
            raise CannotGradeError("The check's own process did not start. Run `gpulab doctor`.")
        if not (self.folder / "finished").exists():
            return [Outcome(failure=Failure(_describe_exit(self.exit_status())))]
        with (self.folder / "result").open("rb") as result:
            outcomes: list[Outcome] = pickle.load(result)
        return outcomes

    def is_ready_for_more(self) -> bool:
        return self.process.poll() is None and (self.folder / "status").exists()

    def stop(self) -> None:
        kill_all(family(self.process))
        self.process.communicate()
        shutil.rmtree(self.folder, ignore_errors=True)


_idle_servers: list[ForkServer] = []


def cell_sources() -> dict[str, Any]:
    return {name: entry for name, entry in linecache.cache.items() if entry[1:2] == (None,)}


def run_job(job: Job, target: Target) -> list[Outcome]:
    """Run the answer there, in a child. One outcome for each call, up to the first that fails."""
    server = _take_server(forks=CAN_FORK and target.may_fork)
    try:
        server.start_child(job, target)
        problem = _supervise(server, target.limits)
        return [Outcome(failure=Failure(problem))] if problem else server.outcomes()
    finally:
        if server.is_ready_for_more():
            _idle_servers.append(server)
        else:
            server.stop()


def too_slow(limits: Limits) -> str:
    return (
        f"It was stopped after {limits.cpu_seconds:g} s of computing. "
        "Look for a loop that never ends, one that goes through an array element by element, "
        "or too many repeats: `benchmark` makes 10,000 unless you give it n_repeat."
    )


def _take_server(forks: bool) -> ForkServer:
    while forks and _idle_servers:
        server = _idle_servers.pop()
        if server.is_ready_for_more():
            return server
        server.stop()
    return ForkServer(forks)


def _import_path() -> list[str]:
    return [os.path.abspath(folder) for folder in sys.path]


def _supervise(server: ForkServer, limits: Limits) -> str | None:
    usage = Usage(server.process)  # processes that the answer starts count too
    while True:
        for _ in range(POLLS_FOR_EACH_SAMPLE):
            if server.exit_status() is not None:
                return None
            time.sleep(POLL_SECONDS)
        usage.sample()
        if usage.memory_bytes > limits.memory_bytes:
            return f"It was stopped on using more than {format_bytes(limits.memory_bytes)}."
        if usage.computing_seconds > limits.cpu_seconds + GRACE_SECONDS:
            return too_slow(limits)
        if usage.waiting_seconds > limits.wall_seconds:
            return f"It was stopped after {limits.wall_seconds:g} s, still waiting for something."


@atexit.register
def _stop_idle_servers() -> None:
    while _idle_servers:
        _idle_servers.pop().stop()


def _describe_exit(status: int | None) -> str:
    if status is not None and status < 0:
        return f"It crashed the Python process ({signal.strsignal(-status)})."
    return f"It ended the Python process, with exit status {status}, and returned nothing."
