"""On a real GPU, with PyTorch: what `gpulab diagnose` predicts, against each mended twin."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median

from tools.bench.results import OUTPUT, Result, python
from tools.planted.outcomes import outcomes_in
from tools.planted.record import RECORDERS

FOLDER = OUTPUT / "planted"


def measure() -> Iterator[Result]:
    for recorder in RECORDERS:
        python("-m", "tools.planted.record", recorder, str(FOLDER))
    yield from compare(FOLDER)


def compare(folder: Path) -> Iterator[Result]:
    runs = list(outcomes_in(folder))
    faulty, healthy = [run for run in runs if run.savings_ms], [r for r in runs if r.is_healthy]
    faults = [(run, fault) for run in faulty for fault in run.savings_ms]
    for run, fault in faults:
        name = f"{run}: mending {fault} saves {run.savings_ms[fault]:.3g} ms; error"
        yield Result(name, 100 * run.error(fault), "%")

    late = sum(not run.planted_come_first for run in faulty)
    yield Result(f"Of {len(faulty)} runs, those whose fault is not first", late, "", at_most=0)
    with_lines = [(run, fault) for run, fault in faults if run.recorder != "profiler"]
    astray = sum(not run.names_its_line(fault) for run, fault in with_lines)
    yield Result(f"Of {len(with_lines)} faults, those at another line", astray, "", at_most=0)
    findings = sum(len(run.gpu.findings) for run in healthy)
    yield Result(f"Findings on {len(healthy)} healthy runs", findings, "", at_most=0)

    errors = [100 * run.error(fault) for run, fault in faults]
    yield Result(f"Error of {len(errors)} savings: median", median(errors), "%", at_most=10)
    yield Result("The worst", max(errors), "%", at_most=25)
    drift = max(abs((r.gpu.wall_ms + r.gpu.startup_ms) / r.trace.ms - 1) for r in runs)
    yield Result("The unedited graph against the measured time", 100 * drift, "%", at_most=1)
