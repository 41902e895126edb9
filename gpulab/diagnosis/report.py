"""A diagnosis as data. `text` and `page` show it."""

from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

from gpulab.diagnosis.graph import Graph
from gpulab.trace import Site

VERSION = 1


@dataclass(frozen=True)
class Finding:
    """`saving_ms` leaves out time that a kind of higher precedence explains; `alone_ms` does not.

    If `after` names other kinds, this one saves nothing until they are mended.
    """

    kind: str
    title: str
    saving_ms: float
    alone_ms: float
    after: list[str]
    count: int
    evidence: str
    remedy: str
    lesson: str
    sites: list[Site]


@dataclass(frozen=True)
class GpuDiagnosis:
    index: int
    name: str
    wall_ms: float  # without start-up
    kernels: int
    kernel_ms: float
    limit: str
    findings: list[Finding]
    mended_ms: float  # with all of them mended
    startup_ms: float
    launching_ms: float
    own_code_ms: float
    allocating_ms: float
    link_gbps: float
    link_source: str
    graphs: tuple[Graph, Graph] = field(repr=False, compare=False)  # as it was, and mended


@dataclass(frozen=True, repr=False)
class Diagnosis:
    gpus: list[GpuDiagnosis]
    measured: bool
    source: str
    notes: list[str]

    @property
    def findings(self) -> list[Finding]:
        """Those of every GPU, with the largest saving first."""
        everything = [finding for gpu in self.gpus for finding in gpu.findings]
        return sorted(everything, key=lambda finding: -finding.saving_ms)

    def to_dict(self) -> dict[str, Any]:
        """What `gpulab diagnose --json` prints."""
        gpus = [
            {each.name: getattr(gpu, each.name) for each in fields(gpu) if each.repr}
            | {"findings": [asdict(finding) for finding in gpu.findings]}
            for gpu in self.gpus
        ]
        about = {"measured": self.measured, "source": self.source, "notes": self.notes}
        return {"version": VERSION, "gpus": gpus, **about}

    def save(self, path: str | Path) -> None:
        """Write the page, which is one file that needs no network."""
        from gpulab.diagnosis.page import whole_page

        Path(path).write_text(whole_page(self), "utf-8", "replace")

    def __repr__(self) -> str:
        from gpulab.diagnosis.text import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from gpulab.diagnosis.page import as_html

        return as_html(self)
