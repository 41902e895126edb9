"""Runs a function under one of NVIDIA's command-line tools, which must start the process itself."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

import cloudpickle

from gpulab.errors import GpuLabError

CALL_PICKLED = "import pickle, sys; pickle.load(open(sys.argv[1], 'rb'))()"
LONGEST_SECONDS = 240
# The least work that shows whether the tool may use this GPU. Profiling often needs permission.
TRIALS = {
    "ncu": "ncu --clock-control none --metrics gpu__time_duration.sum",
    "compute-sanitizer": "compute-sanitizer --error-exitcode 1",
}


def run_under(command: str, work: Callable[[], object]) -> str:
    """What the tool prints when it watches `work()` in a new Python process.

    >>> printed = run_under("compute-sanitizer", work)  # doctest: +SKIP
    """
    with tempfile.TemporaryDirectory(prefix="gpulab-") as folder:
        pickled = Path(folder, "work")
        pickled.write_bytes(cloudpickle.dumps(work))
        words = [*command.split(), sys.executable, "-c", CALL_PICKLED, str(pickled)]
        done = subprocess.run(words, capture_output=True, text=True, timeout=LONGEST_SECONDS)
    if done.returncode:
        raise GpuLabError(
            f"{words[0]} ended with status {done.returncode}:\n{done.stdout}{done.stderr}"
        )
    return done.stdout


@cache
def works(tool: str) -> bool:
    def one_kernel() -> None:
        import cupy

        cupy.ones(1).get()

    if shutil.which(tool) is None:
        return False
    try:
        run_under(TRIALS[tool], one_kernel)
    except GpuLabError:
        return False
    return True
