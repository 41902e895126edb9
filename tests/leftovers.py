"""Finds the processes that a test has started, even those whose parents have died."""

import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager

import psutil

from autograder.course import ROOT
from gpulab.check.usage import kill_all

MARK = "LC_LEFTOVERS"  # of a kind that the grader passes on to its kernels


@contextmanager
def followed(program, *arguments):
    """Gives the running program, and a function that names it and its living descendants."""
    command = [sys.executable, "-c", program, *map(str, arguments)]
    with tempfile.TemporaryDirectory() as scratch:
        environment = os.environ | {MARK: scratch, "TMPDIR": scratch}
        with subprocess.Popen(command, cwd=ROOT, env=environment) as process:
            try:
                yield process, lambda: [each.info["name"] for each in _marked(scratch)]
            finally:
                kill_all(_marked(scratch))


def _marked(mark):
    everyone = psutil.process_iter(["environ", "name"])
    return [each for each in everyone if (each.info["environ"] or {}).get(MARK) == mark]
