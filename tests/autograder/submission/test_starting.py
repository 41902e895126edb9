"""A kernel, and all that it starts, ends with its grader, whenever the grader is killed."""

import os
import shlex
from dataclasses import dataclass
from pathlib import Path

import pytest

from autograder.submission.running.sandbox import Sandbox, problem_with
from autograder.submission.running.session import CellLimits, Session
from autograder.submission.running.starting import started_kernel
from gpulab.units import GiB
from tests.leftovers import followed
from tests.waiting import wait_until

GRADER = f"import sys; from {__name__} import grade; grade(*sys.argv[1:])"
# The sum never lets go of the interpreter, so no thread of the kernel's can end it.
BUSY_CELL = """
import itertools, subprocess
subprocess.Popen(["sleep", "600"])
sum(itertools.count())
"""


@dataclass(frozen=True)
class LateSandbox(Sandbox):
    """Bubblewrap has not begun."""

    def wrap(self, command, **files):
        return ["sh", "-c", 'sleep 600; exec "$@"', "sh", *super().wrap(command, **files)]


@dataclass(frozen=True)
class HalfMadeSandbox(Sandbox):
    """Bubblewrap has forked, and its child has not yet asked to die with it."""

    def wrap(self, command, **files):
        silent_pipe = files["writes"][0] / "pipe"
        os.mkfifo(silent_pipe)
        program, *options = super().wrap(command, **files)
        script = f'exec {program} --block-fd 5 "$@" 5<>{shlex.quote(str(silent_pipe))}'
        return ["sh", "-c", script, "sh", *options]


# Each moment's sandbox, and the processes that show that the moment has come.
MOMENTS = {
    "before the sandbox": (LateSandbox(()), "sleep", 1),
    "while the sandbox is made": (HalfMadeSandbox(()), "bwrap", 2),
    "in a cell": (Sandbox(()), "sleep", 1),
    "in a cell with no sandbox": (None, "sleep", 1),
}


def grade(moment, files):
    sandbox, *_ = MOMENTS[moment]
    with started_kernel(Path(files), sandbox, {"GPULAB_DEVICE": "virtual"}) as kernel:
        Session(kernel, CellLimits(600, 4 * GiB), []).run("student", BUSY_CELL)


@pytest.mark.parametrize("moment", MOMENTS)
def test_nothing_outlives_a_killed_grader(moment, tmp_path):
    sandbox, name, count = MOMENTS[moment]
    if sandbox and (problem := problem_with(Sandbox(()))):
        pytest.skip(problem)
    with followed(GRADER, moment, tmp_path) as (grader, alive):
        assert wait_until(lambda: alive().count(name) == count)
        grader.kill()
        wait_until(lambda: not alive())
        assert alive() == []


def test_the_kernel_cannot_reach_the_graders_terminal(tmp_path):
    """The sandbox makes no session of its own, and relies on this one."""
    with started_kernel(tmp_path, None, {}) as kernel:
        assert os.getsid(kernel.process.pid) == kernel.process.pid
