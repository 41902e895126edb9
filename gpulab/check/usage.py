"""What a process, and all that it has started, is using."""

import contextlib
import os
import signal
import sys
import time
from collections.abc import Iterable

import psutil


def family(process: psutil.Process) -> list[psutil.Process]:
    try:
        return [process, *process.children(recursive=True)]
    except psutil.NoSuchProcess:
        return []


def kill_all(processes: Iterable[psutil.Process]) -> None:
    """With any group that one of them leads, which may have grown since they were listed."""
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
            kill_group_of(process.pid)


def kill_group_of(leader: int) -> None:
    if sys.platform != "win32":
        # macOS refuses to signal a group in which only zombies are left.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)


class Usage:
    """Counts from when it is made. Queueing for a processor is neither computing nor waiting,
    so a limit on those two means the same on a busy machine as on an idle one."""

    def __init__(self, process: psutil.Process) -> None:
        self._process = process
        self._cpu_seconds_of: dict[int, float] = {}
        self._sampled_at = time.monotonic()
        self.computing_seconds = self.waiting_seconds = 0.0
        self.sample()
        self.computing_seconds = self.waiting_seconds = 0.0

    def sample(self) -> None:
        self.memory_bytes, self.processes, runnable = 0, 0, False
        for member in family(self._process):
            with contextlib.suppress(psutil.NoSuchProcess, psutil.AccessDenied), member.oneshot():
                cpu_seconds = sum(member.cpu_times()[:2])
                newly_used = cpu_seconds - self._cpu_seconds_of.get(member.pid, 0)
                self._cpu_seconds_of[member.pid] = cpu_seconds
                self.computing_seconds += max(0, newly_used)
                self.memory_bytes += member.memory_info().rss
                self.processes += 1
                # Elsewhere a process counts as running even while it sleeps.
                runnable |= member.status() == "running" if psutil.LINUX else newly_used > 0
        now = time.monotonic()
        self.waiting_seconds += 0 if runnable else now - self._sampled_at
        self._sampled_at = now
