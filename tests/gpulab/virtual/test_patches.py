"""What the virtual GPU changes in other modules. Each test has a process of its own."""

import subprocess
import sys

from tools.lessons import ROOT

PRELUDE = """
import builtins, sys, timeit
import numpy as np
from gpulab import check, record, session
from gpulab.virtual import patches

def state():
    return dict(vars(np)), builtins.__import__, timeit.default_timer, list(sys.meta_path)

asarray, before = np.asarray, state()
session.start("virtual")
import cupy as cp, cupyx
"""


def run(program):
    command = [sys.executable, "-c", PRELUDE + program]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_undo_puts_everything_back():
    run("""
patches.follow_user_code(default_timer=True)
assert all(old != new for old, new in zip(before, state()))
patches.undo()
assert state() == before and "cupy" not in sys.modules
session.start("virtual")
assert __import__("cupy").ones(2).tolist() == [1, 1]
""")


def test_numpy_is_its_own_unless_the_user_holds_pinned_memory():
    run("""
x = cp.asarray(np.ones(1000))
assert np.asarray is asarray
pinned = cupyx.zeros_pinned(1000)[:]
with record() as trace:
    x.set(pinned)
    np.asarray(pinned)[0] = 1
assert trace.hazards[0].second.site is not None
del pinned
assert np.asarray is asarray
""")


def test_a_check_watches_a_conversion_that_the_notebook_imported_unwrapped():
    run("""
held = cupyx.zeros_pinned(1)
def answer():
    pinned = cupyx.zeros_pinned(1000)
    cp.empty(1000).set(pinned)
    asarray(pinned)[0] = 1
assert check.simulate(answer).hazards[0].second.site is not None
""")
