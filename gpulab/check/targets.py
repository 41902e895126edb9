"""Where an answer runs. `launcher.run_job(job, target)` takes any of these."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from gpulab import session
from gpulab.check.inputs import Placer
from gpulab.check.jobs import Limits, Outcome
from gpulab.profile import Profile
from gpulab.units import GiB
from gpulab.virtual import early_reads, patches
from gpulab.virtual.commands import Copy, Launch
from gpulab.virtual.gpu import current
from gpulab.virtual.guards import checksum
from gpulab.virtual.regions import Region


class Target(Protocol):
    """It is pickled with the job, and its methods run in the child."""

    limits: Limits
    may_fork: ClassVar[bool]

    def start(self) -> None: ...

    def call(self, answer: Callable[[], Any], inputs: Placer, outcome: Outcome) -> Any:
        """Return the answer's result, and note in `outcome` what only this target can see."""


class RealTarget:
    # A real GPU compiles kernels on first use, and its libraries alone fill a gigabyte or two.
    limits = Limits(cpu_seconds=45, memory_bytes=5 * GiB, wall_seconds=60)
    may_fork: ClassVar[bool] = False  # CUDA reads the environment as it loads

    def start(self) -> None:
        session.start("gpu")

    def call(self, answer: Callable[[], Any], inputs: Placer, outcome: Outcome) -> Any:
        return answer()


@dataclass
class VirtualTarget:
    profile: Profile
    limits: Limits
    spoil_kernels: Literal["zeros", "ramp"] | None = None  # to learn if the result depends on them
    checksum_copies: bool = False
    double_uploads: bool = False  # to learn if the host has measured its own copy
    may_fork: ClassVar[bool] = True

    def start(self) -> None:
        session.start_virtual(self.profile)
        current().kernel_budget = self.limits.kernel_steps
        patches.follow_user_code(default_timer=True)

    def call(self, answer: Callable[[], Any], inputs: Placer, outcome: Outcome) -> Any:
        def intervene(command: Launch | Copy, writes: list[Region]) -> None:
            if self.checksum_copies and isinstance(command, Copy):
                outcome.copied.add((command.kind, checksum(command.device.values)))
            if self.double_uploads and isinstance(command, Copy) and command.kind == "upload":
                _double_floats(command.device.values)
            if self.spoil_kernels and isinstance(command, Launch):
                for region in writes:
                    region.values[...] = 0 if self.spoil_kernels == "zeros" else _ramp(region)

        gpu = current()
        gpu.listeners = [intervene]
        gpu.pinned_held.restart()
        gpu.device_reserved.restart()
        began_ns = gpu.scheduler.now_ns
        value = answer()
        outcome.returned_ns = gpu.scheduler.now_ns - began_ns
        gpu.listeners = []
        early_reads.inspect_result(value)
        outcome.peak_pinned_bytes = gpu.pinned_held.peak - inputs.pinned_bytes
        outcome.peak_device_bytes = gpu.device_reserved.peak - inputs.device_bytes
        outcome.has_blocking_streams = gpu.scheduler.has_blocking_streams
        return value


def _double_floats(values: NDArray[Any]) -> None:
    if values.dtype.kind == "f":  # a copy by address has only bytes
        values *= 2


def _ramp(region: Region) -> NDArray[Any]:
    """Values that are far from zero, differ from their neighbours, and fit in any type."""
    return np.resize(np.arange(50, 111), region.values.shape)
