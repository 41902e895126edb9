"""Traces of small programs that each have one main fault, drawn at random and run on the model.

Each also has habits that look like other faults, and cost little.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import cupy as cp
import cupyx
import numpy as np
from cupyx.profiler import time_range

from gpulab.check import simulate
from gpulab.trace import Trace
from gpulab.trace.trimming import starting_at
from gpulab.workloads import busy, host_work

PROFILE, LINK_BYTES_PER_MS = "v100", 12e6
STAGE_NAMES = ["parse", "augment", "look up", "log", "validate"]


class Program:
    """What all the programs share. Lengths are in units of one pinned copy of its buffer."""

    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        self.nbytes = int(self.rng.integers(2_000_000, 5_000_000))
        self.on_device = [cp.empty(self.nbytes, cp.uint8) for _ in range(3)]
        self.pinned = [cupyx.zeros_pinned(self.nbytes, np.uint8) for _ in range(3)]
        self.pageable = np.zeros(self.nbytes, np.uint8)
        self.streams = [cp.cuda.Stream(non_blocking=True) for _ in range(3)]
        self.stage = str(self.rng.choice(STAGE_NAMES))
        self.result_bytes = int(self.nbytes * self.rng.uniform(0.01, 0.2))

    def ms(self, least: float, most: float) -> float:
        return float(self.rng.uniform(least, most)) * self.nbytes / LINK_BYTES_PER_MS

    def either(self, first: Any, second: Any) -> Any:
        return first if self.rng.random() < 0.5 else second

    def requests(self, least: int, most: int) -> Iterator[int]:
        for number in range(self.rng.integers(least, most + 1)):
            with time_range(f"request {number}"):
                yield number

    def fetch_result(self) -> None:
        self.on_device[0][: self.result_bytes].get(out=self.pinned[0][: self.result_bytes])


def compute(program: Program) -> None:
    kernel_ms, source = program.ms(12, 30), program.either(program.pageable, program.pinned[0])
    host_ms = kernel_ms * program.rng.uniform(0.1, 0.6)
    for _ in program.requests(6, 8):
        program.on_device[0].set(source, stream=program.streams[0])
        program.streams[1].wait_event(program.streams[0].record())
        with program.streams[1]:
            busy(kernel_ms)
        host_work(host_ms, program.stage)


def link(program: Program) -> None:
    kernel_ms, host_ms = program.ms(0.2, 0.75), program.ms(0.1, 0.4)
    small, whole = slice(program.result_bytes), slice(None)
    up, down = program.either((whole, small), (small, whole))
    for number in program.requests(12, 15):
        here, there = program.pinned[number % 3], program.on_device[number % 3]
        host_work(host_ms, program.stage)
        with program.streams[number % 3]:
            there[up].set(here[up])
            busy(kernel_ms)
            there[down].get(out=here[down], blocking=False)


def host_stage(program: Program) -> None:
    host_ms, kernel_ms = program.ms(12, 30), program.ms(0.5, 3)
    source = program.either(program.pageable, program.pinned[0])
    for _ in program.requests(3, 5):
        host_work(host_ms, program.stage)
        program.on_device[0].set(source)
        busy(kernel_ms)
        program.fetch_result()


def pinning(program: Program) -> None:
    host_ms, kernel_ms = program.ms(0.1, 0.8), program.ms(0.2, 1)
    for _ in program.requests(3, 5):
        memory = cp.cuda.PinnedMemoryPointer(cp.cuda.PinnedMemory(program.nbytes), 0)
        host_work(host_ms, program.stage)
        program.on_device[0].set(np.frombuffer(memory, np.uint8))
        busy(kernel_ms)
        program.fetch_result()
        del memory


def pageable(program: Program) -> None:
    # With next to nothing coming down, the uploads alone look like a full link.
    most, down = program.either((0.5, slice(None)), (0.05, slice(1000)))
    host_ms, kernel_ms = program.ms(most / 5, most), program.ms(most / 5, most)
    for _ in program.requests(3, 5):
        host_work(host_ms, program.stage)
        program.on_device[0].set(program.pageable)
        busy(kernel_ms)
        program.on_device[0][down].get()


def small_copies(program: Program) -> None:
    pieces, size = program.rng.integers(60, 120), program.rng.integers(100, 8000)
    kernel_ms, source = pieces * 0.001, program.either(program.pageable, program.pinned[0])
    for _ in program.requests(2, 3):
        host_work(kernel_ms / 2, program.stage)
        for piece in range(pieces):
            part = slice(piece * size, (piece + 1) * size)
            program.on_device[0][part].set(source[part])
        busy(kernel_ms)
        program.fetch_result()


def round_trips(program: Program) -> None:
    stages = program.rng.integers(4, 7)
    host_ms, kernel_ms = program.ms(0, 0.2), program.ms(0.1, 0.6)
    for _ in program.requests(2, 3):
        for _ in range(stages):
            program.on_device[0].set(program.pinned[0])
            busy(kernel_ms)
            program.on_device[0].get(out=program.pinned[0])
            host_work(host_ms, program.stage)


def no_overlap(program: Program) -> None:
    host_ms, kernel_ms = program.ms(0.1, 0.8), program.ms(0.6, 1.4)
    streams = program.either(program.streams, [cp.cuda.Stream.null] * 3)
    for number in program.requests(6, 15):
        host_work(host_ms, program.stage)
        with streams[number % 3]:
            on_device = cp.empty(program.nbytes, cp.uint8)  # the pool allocates only at first
            on_device.set(program.pinned[0])
            busy(kernel_ms)
            on_device.get(out=program.pinned[1])


PROGRAMS: dict[str, Callable[[Program], None]] = {
    "compute": compute,
    "link": link,
    "host work": host_stage,
    "pinning": pinning,
    "pageable": pageable,
    "small copies": small_copies,
    "round trips": round_trips,
    "no overlap": no_overlap,
}
FAULTS = tuple(PROGRAMS)


def mystery_traces(rng: np.random.Generator, each: int) -> list[tuple[Trace, str]]:
    """`each` traces for every fault, shuffled, and with each one the name of its fault.

    >>> (trace, fault), *others = capstone.mystery_traces(np.random.default_rng(0), each=1)
    """
    faults = rng.permutation(FAULTS * each).tolist()
    return [(_trace_of(fault, int(rng.integers(2**32))), fault) for fault in faults]


def _trace_of(fault: str, seed: int) -> Trace:
    """From the first request on, since setting up is no fault."""
    trace = simulate(_run, fault, seed, profile=PROFILE)
    trace = starting_at(trace, trace.select("range")[0].start_ns)
    spans = [replace(span, site=None) for span in trace.spans]  # a line would name the program
    return replace(trace, spans=spans, calls=[replace(call, site=None) for call in trace.calls])


def _run(fault: str, seed: int) -> None:
    PROGRAMS[fault](Program(seed))
