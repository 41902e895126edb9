"""Runs a kernel's whole grid, a batch of blocks at a time, and says what it did."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np

from gpulab.errors import GpuLabError
from gpulab.trace import Traffic
from gpulab.units import MiB
from gpulab.virtual.ptx.compiler.program import Routine
from gpulab.virtual.ptx.execution.frames import Batch, Machine
from gpulab.virtual.ptx.execution.interpreter import Interpreter
from gpulab.virtual.ptx.execution.lanes import Geometry
from gpulab.virtual.ptx.memory.allocations import Allocation, Finder, Memory
from gpulab.virtual.ptx.mistakes import signature
from gpulab.virtual.ptx.mistakes.faults import Fault, Faults, StoppedError
from gpulab.virtual.ptx.mistakes.loops import polls
from gpulab.virtual.ptx.mistakes.races import History, RaceDetector

MOST_THREADS = 2**30
BATCH_THREADS = 2**15  # enough to hide Python's overhead, and few enough to stay in the cache
BATCH_SHARED_BYTES, BATCH_LOCAL_BYTES = 2 * MiB, 64 * MiB
LARGE_BLOCK_BYTES = 30 * MiB
# Threads that retry an atomicCAS succeed one at a time, and each try costs all of them.
RETRYING_THREADS = 256


@dataclass(frozen=True)
class Launch:
    """`addresses` are those of the module's variables. `budget` is in steps, for each batch."""

    name: str
    kernel: Routine
    geometry: Geometry
    arguments: Sequence[signature.Argument]
    dynamic_shared_bytes: int
    addresses: dict[str, int]
    find: Finder
    sms: Sequence[int]
    budget: int
    counts_traffic: bool = True


@dataclass(frozen=True)
class Outcome:
    """`clock_ns` is how long a block spent watching the clock, if it did."""

    traffic: list[Traffic]
    touched: dict[Allocation, History]
    faults: list[Fault]
    notes: list[str]
    finished: bool
    printed: str
    warp_instructions: int
    clock_ns: int


def execute(launch: Launch) -> Outcome:
    geometry, program = launch.geometry, launch.kernel.program
    if geometry.blocks * geometry.padded > MOST_THREADS:
        raise GpuLabError(
            f"The virtual GPU runs at most {MOST_THREADS:,} threads in a launch, and this one has "
            f"{geometry.blocks:,} blocks of {geometry.threads:,}. Is the grid in blocks?"
        )
    # Until glibc has seen a large block freed, it maps and unmaps every temporary of every batch.
    np.empty(LARGE_BLOCK_BYTES, np.uint8)
    faults, memory = Faults(launch.name, program.source), Memory(launch.find)
    races, addresses = RaceDetector(geometry, faults), launch.addresses | program.function_addresses
    machine = Machine(
        program, geometry, launch.dynamic_shared_bytes, launch.sms, addresses, memory, faults, races
    )
    machine.counts_traffic = launch.counts_traffic
    finished, clock_ns = True, 0
    try:
        addresses |= signature.bind(launch.kernel, launch.name, launch.arguments, memory, faults)
        for first_block, blocks in _batches(launch):
            batch = Batch(machine, first_block, blocks)
            races.start_batch(first_block, blocks)
            with np.errstate(all="ignore"):  # a GPU overflows and divides by zero in silence
                Interpreter(batch, launch.kernel, launch.budget).run()
            clock_ns = max(clock_ns, batch.clock_ns)
    except StoppedError:
        finished = False

    totals = sorted(machine.counter.totals.items())
    traffic = [
        Traffic(access, requests, transactions, ceil(ideal), faults.site(line))
        for (line, access), (requests, transactions, ideal) in totals
    ]
    touched = {each: history for each, history in races.histories.items() if each.space == "global"}
    printed, notes = "".join(machine.printed), list(faults.notes.values())
    instructions = machine.warp_instructions
    return Outcome(traffic, touched, faults.found, notes, finished, printed, instructions, clock_ns)


def _batches(launch: Launch) -> Iterator[tuple[int, int]]:
    """The first block of each batch, and how many it has."""
    kernel, geometry = launch.kernel, launch.geometry
    resources = kernel.program.compiled.resources[kernel.function.name]
    retries = any("cas" in each.modifiers for each in kernel.function.instructions)
    fitting = min(
        (RETRYING_THREADS if retries else BATCH_THREADS) // geometry.padded,
        BATCH_SHARED_BYTES // (resources.shared_bytes + launch.dynamic_shared_bytes + 1),
        BATCH_LOCAL_BYTES // (resources.local_bytes * geometry.padded + 1),
    )
    # One block goes ahead alone, where an endless loop uses up its budget soonest. But not if
    # it might be waiting for another block.
    scouts = int(any(run.closes for run in kernel.runs) and not polls(kernel))
    if scouts:
        yield 0, 1
    together = max(fitting, 1)
    for first in range(scouts, geometry.blocks, together):
        yield first, min(together, geometry.blocks - first)
