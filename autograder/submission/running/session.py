"""Gives cells to a running kernel, and holds each to the limits."""

import contextlib
import json
import time
from collections.abc import Iterator
from dataclasses import dataclass
from queue import Empty
from typing import Any

from nbformat import NotebookNode

from autograder.submission.running.outputs import MOST_PICTURE_BYTES, Collector, error_output
from autograder.submission.running.starting import Kernel
from gpulab.check.usage import Usage
from gpulab.errors import Cause
from gpulab.units import format_bytes

POLL_SECONDS = 0.25  # listing a process's children is slow
GRACE_SECONDS = 5  # from an interrupt to a kill
MOST_PROCESSES = 200


class KernelLostError(Exception):
    """The cell took the kernel with it. The message says how."""


@dataclass(frozen=True)
class CellLimits:
    seconds: float
    memory_bytes: int


class Session:
    def __init__(self, kernel: Kernel, limits: CellLimits, answer_names: list[str]) -> None:
        self.manager, self.client, self.process = kernel
        self.limits, self.answer_names = limits, answer_names
        self.seconds_used = 0.0
        self.interrupted = False  # during the latest cell
        self._picture_bytes_left = MOST_PICTURE_BYTES

    def run(self, role: str, source: str) -> tuple[list[NotebookNode], Cause]:
        request = {"role": role, "source": source, "answer_names": self.answer_names}
        sent = self.client.execute(json.dumps(request), allow_stdin=False, stop_on_error=False)
        collector, watch = Collector(self._picture_bytes_left), self._watch()
        for message in self._answers_to(sent, self.client.get_iopub_msg, watch):
            if message["content"].get("execution_state") == "idle":
                break
            collector.add(message["msg_type"], message["content"])
        reply = next(self._answers_to(sent, self.client.get_shell_msg, watch))["content"]

        self._picture_bytes_left = collector.picture_bytes_left
        if reply["status"] == "ok":
            return collector.outputs, Cause()
        error = error_output(reply["ename"], reply["evalue"], reply["traceback"])
        return [*collector.outputs, error], Cause(**reply["cause"])

    def _answers_to(self, sent: str, receive: Any, watch: Iterator[None]) -> Iterator[Any]:
        while True:
            next(watch)
            with contextlib.suppress(Empty):
                message = receive(timeout=POLL_SECONDS)
                if message["parent_header"].get("msg_id") == sent:
                    yield message

    def _watch(self) -> Iterator[None]:
        """Each step enforces the limits, if it is time to look again."""
        usage, before = Usage(self.process), self.seconds_used
        self.interrupted = False
        while True:
            due = time.monotonic() + POLL_SECONDS
            while time.monotonic() < due:
                yield
            usage.sample()
            seconds = usage.computing_seconds + usage.waiting_seconds
            self.seconds_used = before + seconds
            if not self.manager.is_alive():
                raise KernelLostError("crashed the kernel")
            if usage.memory_bytes > self.limits.memory_bytes:
                raise KernelLostError(f"used more than {format_bytes(self.limits.memory_bytes)}")
            if usage.processes > MOST_PROCESSES:
                raise KernelLostError(f"started more than {MOST_PROCESSES} processes")
            if seconds > self.limits.seconds + GRACE_SECONDS:
                raise KernelLostError(
                    f"ran past {self.limits.seconds:g} s and ignored an interrupt"
                )
            if seconds > self.limits.seconds and not self.interrupted:
                self.manager.interrupt_kernel()
                self.interrupted = True
