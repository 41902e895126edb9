"""The one record of what happened in a run, whichever device it ran on."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

Kind = Literal["upload", "download", "kernel", "host", "wait", "allocate", "range"]

Role = Literal[
    "launch", "graph", "copy", "wait", "record", "stream wait",
    "allocate", "free", "pin", "unpin", "load",
]  # fmt: skip

Access = Literal["global load", "global store", "global atomic", "shared load", "shared store"]

COPY_KINDS: tuple[Kind, ...] = ("upload", "download")
GPU_KINDS: tuple[Kind, ...] = ("upload", "kernel", "download")
# These spans have the kind "kernel", since they keep the GPU busy, but nobody counts them as such.
MEMSET, DEVICE_COPY, WHOLE_GRAPH = "memset", "device copy", "CUDA graph"
LOADER = "DataLoader"  # the host stage in which PyTorch fetches a batch
DEFAULT_STREAM = 0
NS_PER_MS = 1_000_000


@dataclass(frozen=True, slots=True)
class Site:
    """A line of the user's own code. In a notebook, `file` is the name of its function.

    Where another profiler has no lines, `line` is 0 and `text` names an operator or a range.
    """

    file: str
    line: int
    text: str

    def __str__(self) -> str:
        if not self.line and not self.file:
            return self.text
        place = f"{self.file}, line {self.line}" if self.file else f"line {self.line}"
        return f"{place}: {self.text}" if self.text else place


@dataclass(frozen=True, slots=True)
class Span:
    """One thing that took time, in nanoseconds from the start of the trace.

    Uploads, downloads and kernels run on the GPU and have a stream. The rest happen on the
    host: a supplied stage, a wait inside a CUDA call, an allocation, or an NVTX range.
    `device` is the GPU's index and `thread` a host thread's number, 0 for the one that recorded.
    A call and the GPU work that it issued share a `correlation`. Each is None where unknown.

    >>> longest_ms = max(span.ms for span in trace.select("kernel"))
    """

    kind: Kind
    name: str
    start_ns: int
    end_ns: int
    stream: int | None = None
    nbytes: int = 0
    pinned: bool | None = None
    site: Site | None = None
    device: int | None = None
    thread: int | None = None
    correlation: int | None = None

    @property
    def ms(self) -> float:
        return (self.end_ns - self.start_ns) / NS_PER_MS


@dataclass(slots=True)
class Call:
    """One CUDA call on the host, for `diagnose`. A "load" brings in code, or makes a context."""

    role: Role
    name: str
    start_ns: int
    end_ns: int
    thread: int = 0
    correlation: int | None = None
    site: Site | None = None
    stream: int | None = None  # that it waits for, records on, or makes wait
    event: int | None = None  # the same number on a record, and on the waits for that record
    # Of the time since the thread's previous call:
    operator_ns: int = 0  # inside a framework's operators
    staging_ns: int = 0  # in `cp.asarray`, which may have been copying into pinned memory
    gap_site: Site | None = None  # where most of it went
    came_down: bool | None = None  # whether an upload's source is what a download brought


@dataclass(frozen=True, slots=True)
class Touch:
    """One side of a hazard: who used the buffer, how and when.

    `writes` is None where `action` is a whole sentence, as for a kernel's own mistakes.
    """

    action: str
    writes: bool | None
    stream: int | None
    at_ns: int
    site: Site | None

    def __str__(self) -> str:
        verb = "" if self.writes is None else " writes it" if self.writes else " reads it"
        who = self.action if self.stream is None else f"{self.action} on {lane(self.stream)}"
        return f"{who}{verb} ({self.site})" if self.site else f"{who}{verb}"


@dataclass(frozen=True, slots=True)
class Hazard:
    """Two uses of the same bytes, at least one a write, that nothing puts in order.

    Or a kernel's own mistake, such as an access out of bounds. Then `first` is its launch.
    """

    kind: str
    buffer: str
    first: Touch
    second: Touch
    missing: str
    count: int = 1

    def __str__(self) -> str:
        repeats = f" ({self.count} times)" if self.count > 1 else ""
        return (
            f"Hazard{repeats}: {self.kind}, on {self.buffer}.\n"
            f"  First, {self.first}\n"
            f"  Then, {self.second}\n"
            f"  Missing: {self.missing}"
        )


@dataclass(frozen=True, slots=True)
class Traffic:
    """What the warps that ran one line of CUDA C asked of memory.

    `transactions` are sectors in global memory, and wavefronts in shared memory. `ideal` is how
    many sectors the wanted bytes would fill, or the wavefronts with no bank conflict.
    """

    access: Access
    requests: int
    transactions: int
    ideal: int
    site: Site | None = None

    @property
    def unit(self) -> str:
        return "sector" if self.access.startswith("global") else "wavefront"

    def __str__(self) -> str:
        each, ideal = (count / max(self.requests, 1) for count in (self.transactions, self.ideal))
        unit = self.unit if each == 1 else f"{self.unit}s"
        return (
            f"{self.access}s: {each:.3g} {unit} a request, where {ideal:.3g} would do "
            f"(requests: {self.requests:,})"
        )


@dataclass(frozen=True, slots=True)
class KernelLaunch:
    """One launch of a user's own kernel on the virtual GPU, with its traffic line by line."""

    name: str
    grid: list[int]
    block: list[int]
    traffic: list[Traffic]

    def total(self, access: Access) -> Traffic:
        return total_traffic(access, self.traffic)

    @property
    def counts(self) -> dict[str, int]:
        """The six totals that Nsight Compute also gives."""
        counts = {}
        for access in ("global load", "global store", "shared load", "shared store"):
            total, key = self.total(access), access.replace(" ", "_")
            if total.unit == "sector":
                counts[f"{key}_requests"] = total.requests
            counts[f"{key}_{total.unit}s"] = total.transactions
        return counts


@dataclass
class Trace:
    """A run's spans. `measured` is true for a real GPU and false for the model.

    `lost` is empty unless the copies and kernels could not be recorded; then it says why.

    >>> len(trace.select("upload")), trace.nbytes("upload")
    (1, 4000)
    """

    device: str
    measured: bool
    duration_ns: int = 0
    spans: list[Span] = field(default_factory=list)
    hazards: list[Hazard] = field(default_factory=list)
    lost: str = ""
    launches: list[KernelLaunch] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    gpus: dict[int, str] = field(default_factory=dict)  # their names, if `device` is not enough
    source: str = "gpulab"  # or "pytorch" or "nsight", for another profiler's file
    framework: str = "cupy"  # or "pytorch", or "cuda" for neither
    whole_program: bool = False  # so its imports and its set-up are in it
    notes: list[str] = field(default_factory=list)  # what is worth knowing, and is no hazard

    @property
    def ms(self) -> float:
        """Wall time, from the start of the recording until the GPU had finished."""
        return self.duration_ns / NS_PER_MS

    @property
    def label(self) -> str:
        return provenance(self.device, self.measured)

    def select(self, *kinds: Kind) -> list[Span]:
        """The spans of these kinds, earliest first."""
        chosen = [span for span in self.spans if span.kind in kinds]
        return sorted(chosen, key=lambda span: span.start_ns)

    def nbytes(self, *kinds: Kind) -> int:
        """The bytes that spans of these kinds moved or allocated."""
        return sum(span.nbytes for span in self.spans if span.kind in kinds)

    def busy_ms(self, *kinds: Kind) -> float:
        """Time during which at least one span of these kinds was running."""
        return covered_ns(self.select(*kinds)) / NS_PER_MS

    def __repr__(self) -> str:
        return f"<Trace of {self.ms:.3f} ms with {len(self.spans)} spans, {self.label}>"


def provenance(device: str, measured: bool) -> str:
    """The words that go with every figure, so that a model never passes for a measurement."""
    return f"measured on {device}" if measured else f"modelled on a virtual {device}"


def total_traffic(access: Access, traffic: Iterable[Traffic]) -> Traffic:
    """The sum of the entries that are for this kind of access."""
    rows = [(t.requests, t.transactions, t.ideal) for t in traffic if t.access == access]
    requests, transactions, ideal = (sum(column) for column in zip((0, 0, 0), *rows, strict=True))
    return Traffic(access, requests, transactions, ideal)


def lane(stream: int) -> str:
    return "the default stream" if stream == DEFAULT_STREAM else f"stream {stream}"


def covered_ns(spans_by_start: Iterable[Span]) -> int:
    covered = reached = 0
    for span in spans_by_start:
        covered += max(0, span.end_ns - max(span.start_ns, reached))
        reached = max(reached, span.end_ns)
    return covered
