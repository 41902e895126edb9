"""What the parent sends to the child, and what comes back."""

import math
import pickle
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from gpulab.errors import Cause
from gpulab.trace import Kind, Site, Trace
from gpulab.units import GiB


@dataclass(frozen=True)
class Limits:
    """Processor time, not wall time, so that a busy grading machine gives the same score."""

    cpu_seconds: float = 10
    memory_bytes: int = 2 * GiB
    wall_seconds: float = 60
    kernel_steps: int = 1_000_000  # after which a kernel's loop is taken never to end


@dataclass(frozen=True)
class Packed:
    pickled: bytes
    arrays: list[pickle.PickleBuffer]  # their bytes, kept apart so that they are not copied

    def unpack(self) -> Any:
        return pickle.loads(self.pickled, buffers=self.arrays)


@dataclass(frozen=True)
class Job:
    packed: Packed  # the answer, and the arguments of each call to it
    sources: dict[str, Any]  # the text of notebook cells, which exists only in linecache
    warm_up: bool = False


@dataclass(frozen=True)
class DeviceValues:
    """The contents of a device array that an answer returned."""

    values: NDArray[Any]


@dataclass(frozen=True, repr=False)
class Opaque:
    """A returned object that is not plain data."""

    type_name: str

    def __repr__(self) -> str:
        return f"a {self.type_name}"


@dataclass(frozen=True)
class Failure:
    """The answer did not return."""

    message: str
    site: Site | None = None
    cause: Cause = field(default_factory=Cause)


@dataclass
class Outcome:
    value: Any = None
    trace: Trace | None = None
    failure: Failure | None = None
    printed: str = ""
    returned_ns: float = math.inf  # in the trace, which goes on until the GPU has finished
    peak_pinned_bytes: int = 0
    peak_device_bytes: int = 0
    has_blocking_streams: bool = False
    copied: set[tuple[Kind, int]] = field(default_factory=set)  # checksums, if they were asked for
