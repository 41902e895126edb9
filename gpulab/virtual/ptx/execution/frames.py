"""What an instruction can see: the launch, its batch of blocks, and its own function call."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from gpulab.virtual.ptx.compiler.flow import Run
from gpulab.virtual.ptx.compiler.program import Program, Routine, plain_name
from gpulab.virtual.ptx.compiler.syntax import UnsupportedPtxError
from gpulab.virtual.ptx.counting.transactions import Counter
from gpulab.virtual.ptx.execution.lanes import WARP, Geometry, Lanes
from gpulab.virtual.ptx.execution.registers import Registers
from gpulab.virtual.ptx.memory.allocations import SHARED, Allocation, Memory
from gpulab.virtual.ptx.mistakes.faults import Faults
from gpulab.virtual.ptx.mistakes.races import RaceDetector
from gpulab.virtual.ptx.mistakes.unwritten import UnwrittenValues

DYNAMIC = "dynamic shared memory"


@dataclass
class Machine:
    """Lasts for one launch. `addresses` are those of its arguments and its module's variables."""

    program: Program
    geometry: Geometry
    dynamic_shared_bytes: int
    sms: Sequence[int]
    addresses: dict[str, int]
    memory: Memory
    faults: Faults
    races: RaceDetector
    counts_traffic: bool = True
    counter: Counter = field(default_factory=Counter)
    printed: list[str] = field(default_factory=list)
    warp_instructions: int = 0


class Batch:
    """Blocks that run together, and their shared memory."""

    def __init__(self, machine: Machine, first_block: int, blocks: int) -> None:
        geometry = machine.geometry
        self.machine, self.first_block, self.blocks = machine, first_block, blocks
        indices = np.arange(blocks)[:, None] * geometry.padded + np.arange(geometry.threads)
        self.everyone = Lanes(indices.reshape(-1), geometry.padded, first_block)
        self.clock_ns = 0
        # For each warp, a bit for each thread that was missing from its last meeting.
        self.awaited = np.zeros(blocks * geometry.padded // WARP, np.uint32)
        self.unwritten = UnwrittenValues(geometry, blocks, machine.faults)
        self._shared: dict[str, Allocation] = {}

    def address_of(self, name: str) -> int:
        if name in self.machine.addresses:
            return self.machine.addresses[name]
        variable = self.machine.program.module.variables.get(name)
        if variable is None:
            raise UnsupportedPtxError(name)
        # Every `extern __shared__` array is another name for the same bytes.
        is_dynamic = variable.size is None
        key = DYNAMIC if is_dynamic else name
        if key not in self._shared:
            size = variable.size or self.machine.dynamic_shared_bytes
            label = f"the {DYNAMIC if is_dynamic else 'shared array'} `{plain_name(name)}`"
            number = len(self._shared)
            self._shared[key] = self.machine.memory.add_shared(label, number, size, self.blocks)
        return self._shared[key].address - SHARED


class Frame:
    """One call of a function, by any of the batch's threads.

    `path` is the chain of calls that led here, and `line` the user's line that made the last.
    """

    def __init__(
        self,
        batch: Batch,
        routine: Routine,
        path: tuple[int, ...] = (),
        caller: "tuple[Frame, Run] | None" = None,
        line: int = 0,
    ) -> None:
        self.batch, self.machine, self.routine = batch, batch.machine, routine
        self.path, self.caller, self.line = path, caller, line
        self.registers = Registers(batch.everyone, routine.lasting)
        self.addresses: dict[str, int] = {}
        self.threads_inside = 0
        self._own: list[Allocation] = []

    @property
    def lanes(self) -> Lanes:
        """The threads that are running now."""
        return self.registers.lanes

    def address_of(self, name: str) -> int:
        if name not in self.addresses:
            variable = self.routine.function.variables.get(name)
            if variable is None:
                return self.batch.address_of(name)
            copies = self.batch.blocks * self.machine.geometry.padded
            label = "the thread's local arrays"
            self._own.append(
                self.machine.memory.add_private(label, "local", variable.size or 0, copies)
            )
            self.addresses[name] = self._own[-1].address
        return self.addresses[name]

    def close(self) -> None:
        for allocation in self._own:
            self.machine.memory.remove(allocation)


Step = Callable[[Frame], None]
