"""With no GPU: the time and memory that `gpulab diagnose` takes on a large PyTorch trace.

LARGE_TRACE names the trace. By default, the example's is repeated until it is about 20 MB.
HTA_PYTHON names a Python that has Holistic Trace Analysis, to compare with.
"""

import gzip
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from tools.bench.results import Result, python
from tools.source import ROOT

EXAMPLE, DEFAULT_BYTES = ROOT / "examples" / "train.json.gz", 20e6
RUNS = 3
BREAKDOWN = (
    "import sys; from hta.trace_analysis import TraceAnalysis; "
    "TraceAnalysis(trace_dir=sys.argv[1]).get_temporal_breakdown(visualize=False)"
)


class Cost(NamedTuple):
    seconds: float  # of processor time
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def measure() -> Iterator[Result]:
    with tempfile.TemporaryDirectory(prefix="bench-") as name:
        once, tenfold = Path(name, "once", "trace.json.gz"), Path(name, "tenfold.json.gz")
        once.parent.mkdir()
        if given := os.environ.get("LARGE_TRACE"):
            shutil.copyfile(given, once)
        else:
            _repeat(EXAMPLE, round(DEFAULT_BYTES / _unpacked_bytes(EXAMPLE)), once)
        _repeat(once, 10, tenfold)
        small, large = (
            _cost(sys.executable, "-m", "gpulab", "diagnose", path) for path in (once, tenfold)
        )
        megabytes = _unpacked_bytes(tenfold) / 1e6
        what = f"A trace of {megabytes:.0f} MB ({large}) against a tenth of it ({small})"
        yield Result(f"{what}: time", large.seconds / small.seconds, "×", at_most=10)
        yield Result("Its memory, against the file", large.megabytes / megabytes, "×", at_most=1.5)
        if other := os.environ.get("HTA_PYTHON"):
            peer = _cost(other, "-c", BREAKDOWN, once.parent)
            what = f"Against Holistic Trace Analysis's breakdown ({peer})"
            yield Result(f"{what}: speed", peer.seconds / small.seconds, "×", at_least=2)
            yield Result(f"{what}: memory", small.megabytes / peer.megabytes, "×", at_most=1)


def _cost(*command: str | Path) -> Cost:
    costs = []
    for _ in range(RUNS):
        child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            raise RuntimeError(f"{command} failed")
        costs.append(Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6))
    return sorted(costs)[RUNS // 2]


def _unpacked_bytes(path: Path) -> int:
    with gzip.open(path) as file:
        return file.seek(0, os.SEEK_END)


def _repeat(source: Path, times: int, target: Path) -> None:
    """In another process, since a child's peak memory starts from its parent's."""
    python("-m", __name__, str(source), str(times), str(target))


def write_repeated(source: Path, times: int, target: Path) -> None:
    """The same run again and again, with new times and correlation ids."""
    trace = json.loads(gzip.decompress(source.read_bytes()))
    events = [event for event in trace.pop("traceEvents") if "ts" in event]
    spans = [event for event in events if event["ph"] == "X"]
    period_us = round(max(e["ts"] + e["dur"] for e in spans) - min(e["ts"] for e in spans)) + 1

    def later(event: dict[str, Any], turn: int) -> dict[str, Any]:
        moved = event | {"ts": event["ts"] + turn * period_us}
        if "correlation" in (details := event.get("args", {})):
            moved["args"] = details | {"correlation": details["correlation"] + turn * 10**9}
        return moved

    trace["traceEvents"] = [later(event, turn) for turn in range(times) for event in events]
    target.write_bytes(gzip.compress(json.dumps(trace).encode(), 1))


if __name__ == "__main__":
    write_repeated(Path(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]))
