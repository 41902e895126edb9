"""`python -m tools.planted.record RECORDER FOLDER` records each program, and each of its twins.

A process can use only one recorder, since each takes CUPTI for itself.
"""

import gzip
import json
import os
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path

import gpulab
from gpulab import session
from tools.planted import Loop, faults_of, programs_in

RECORDERS = {
    "cupy": "in_cupy",  # with gpulab.record
    "course": "in_the_course",  # likewise
    "pytorch": "in_pytorch",  # likewise
    "profiler": "in_pytorch",  # with PyTorch's profiler
    "stacks": "in_pytorch",  # the same, with with_stack=True
}
PYTORCHS_OWN = ("profiler", "stacks")
RUNS = 3


def with_gpulab(loop: Loop, path: Path) -> float:
    with gpulab.record(calls=True) as trace:
        loop()
    gpulab.save_trace(trace, path)
    return trace.ms


def with_pytorchs_profiler(loop: Loop, path: Path, with_stack: bool) -> float:
    torch = import_module("torch")
    torch.cuda.synchronize()
    with torch.profiler.profile(with_stack=with_stack) as profiler:
        start = time.perf_counter()
        loop()
        torch.cuda.synchronize()
        ms = 1000 * (time.perf_counter() - start)
    profiler.export_chrome_trace(str(path))
    return ms


def typical_run(recorder: str, loop: Loop, target: Path | None) -> float:
    """Returns the median time, and keeps that run's trace."""
    with tempfile.TemporaryDirectory() as folder:
        runs = []
        for number in range(RUNS + 1):  # the first warms up
            path = Path(folder, f"{number}.json")
            if recorder in PYTORCHS_OWN:
                runs.append((with_pytorchs_profiler(loop, path, recorder == "stacks"), path))
            else:
                runs.append((with_gpulab(loop, path), path))
        ms, path = sorted(runs[1:])[RUNS // 2]
        if target:
            # The file may be shared, so it does not say where the course was.
            text = path.read_bytes().replace(os.fsencode(f"{Path.cwd()}/"), b"")
            target.write_bytes(gzip.compress(text.replace(os.fsencode(folder), b""), 6))
    return ms


def main(recorder: str, folder: Path) -> None:
    if recorder not in PYTORCHS_OWN:
        session.start("gpu")
    folder.mkdir(parents=True, exist_ok=True)
    times = {}
    for name, program in programs_in(import_module(f"tools.planted.{RECORDERS[recorder]}")).items():
        as_it_is = typical_run(recorder, program(), folder / f"{recorder}-{name}.json.gz")
        twins = {f: typical_run(recorder, program(**{f: False}), None) for f in faults_of(program)}
        times[name] = {"ms": as_it_is, "mended_ms": twins}
        (folder / f"{recorder}.json").write_text(json.dumps(times, indent=2) + "\n")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
