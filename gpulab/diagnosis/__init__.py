"""What to change in a run, on which line, and what that saves.

A trace becomes a dependency graph (`graph`, `building`). Each fault is an edit of that graph
(`copy_faults`, `host_faults`), and replaying the edited graph gives the time with it mended
(`findings`). The idea is Daydream's: Zhu, Phanishayee and Pekhimenko, USENIX ATC 2020.
"""

from pathlib import Path
from typing import TYPE_CHECKING

from gpulab.errors import GpuLabError
from gpulab.trace import Trace
from gpulab.trace.files import load_trace

if TYPE_CHECKING:
    from gpulab.diagnosis.report import Diagnosis


def diagnose(
    trace: Trace | str | Path, gpu: int | None = None, link_gbps: float | None = None
) -> "Diagnosis":
    """What to change in a run, where, and what that saves. Give it a trace, or a file's path.

    A notebook shows a table of findings, and the timeline as it was above the predicted one.
    The result has `.findings`, `.gpus`, `.to_dict()`, and `.save(path)` for the page.

    >>> kinds = [finding.kind for finding in gpulab.diagnose(trace).findings]
    """
    from gpulab.diagnosis.findings import diagnose_trace

    if not isinstance(trace, Trace | str | Path):
        raise GpuLabError(
            f"diagnose needs a trace or the path of one, and was given a {type(trace).__name__}. "
            'From PyTorch\'s profiler, use `export_chrome_trace("run.json")` and give that path.'
        )
    return diagnose_trace(trace if isinstance(trace, Trace) else load_trace(trace), gpu, link_gbps)
