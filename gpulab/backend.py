"""What the course needs from a device, real or virtual, beyond CuPy itself."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from math import inf
from typing import Any, Protocol

from gpulab.errors import GpuLabError
from gpulab.profile import Card
from gpulab.trace import Trace, provenance
from gpulab.units import MiB, format_bytes

# An experiment never takes more than this share of the free RAM or free GPU memory.
SHARE_OF_FREE_MEMORY = 0.25
SMALLEST_EXPERIMENT = 1 * MiB
LARGEST_VIRTUAL = 256 * MiB


@dataclass(frozen=True)
class Device:
    """The GPU in use. `measured` is true for a real one.

    >>> nbytes = device.fit(256 * 2**20, buffers=3)
    """

    name: str
    measured: bool
    card: Card

    @property
    def label(self) -> str:
        return provenance(self.name, self.measured)

    def fit(self, nbytes: int, buffers: int = 1) -> int:
        """Halve `nbytes` until that many buffers fit in a quarter of the free memory.

        Both RAM and GPU memory count, whichever has less free. The virtual GPU does its
        arithmetic on the CPU, so there the buffers together also stay within 256 MiB.
        """
        import cupy as cp
        import psutil

        free_on_gpu = cp.cuda.Device().mem_info[0] + cp.get_default_memory_pool().free_bytes()
        free, where = min((psutil.virtual_memory().available, "RAM"), (free_on_gpu, "GPU memory"))
        allowed = min(free * SHARE_OF_FREE_MEMORY, inf if self.measured else LARGEST_VIRTUAL)
        while nbytes * buffers > allowed:
            nbytes //= 2
            if nbytes < SMALLEST_EXPERIMENT:
                raise GpuLabError(
                    f"Only {format_bytes(free)} of {where} is free, too little for this "
                    "experiment. Shut down other notebooks and programs, then run it again."
                )
        return nbytes

    def __repr__(self) -> str:
        return f"<{self.name}, {'real' if self.measured else 'virtual'}>"


@dataclass(frozen=True)
class SuppliedKernel:
    """CUDA C for a real GPU, and a NumPy twin that takes the same arguments for the virtual one.

    `reads` and `writes` are positions among those arguments.
    """

    name: str
    source: str
    threads: int
    twin: Callable[..., object]
    reads: tuple[int, ...] = ()
    writes: tuple[int, ...] = ()


class Backend(Protocol):
    device: Device

    def now_ns(self) -> int: ...

    def start_recording(self, calls: bool) -> None: ...

    def stop_recording(self) -> Trace: ...

    def recover(self) -> None:
        """After an interrupt at any moment: nothing is running, and nothing is being recorded."""

    def host_stage(
        self, name: str, ms: float = 0, like_copying: int = 0
    ) -> AbstractContextManager[None]:
        """Name a stretch of host work, which lasts at least `ms`.

        The virtual GPU cannot time real code, so it charges for a copy of `like_copying` bytes.
        """

    def launch(
        self, kernel: SuppliedKernel, blocks: int, block_ns: int, arguments: Sequence[Any]
    ) -> None:
        """Launch on the current stream. `block_ns` is the declared length of one block."""
