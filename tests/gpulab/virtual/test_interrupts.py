"""After an interrupt at any moment, the next cell works."""

import itertools
import random
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from IPython.core.interactiveshell import InteractiveShell

import gpulab
from gpulab import session
from gpulab.workloads import host_work

# Python drops an interrupt that lands in a finalizer.
pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")

SET_UP = """
import cupy as cp, cupyx, gpulab
source, target = cupyx.zeros_pinned(4096), cupyx.zeros_pinned(4096)
streams = [cp.cuda.Stream(non_blocking=True) for _ in range(3)]
"""
SWEEP = """
for chunks in (1, 4):
    source[:] = chunks
    with gpulab.record() as trace:
        for number, part in enumerate(zip(source.reshape(chunks, -1), target.reshape(chunks, -1))):
            with streams[number % 3]:
                (cp.asarray(part[0]) + 1).get(out=part[1], blocking=False)
    assert not trace.hazards and (target == chunks + 1).all()
    assert cp.cuda.get_current_stream() == cp.cuda.Stream.null
"""


def run_interrupted(work, at_call):
    """As a signal would be, it is raised as some Python function begins. Returns how many did."""
    calls = itertools.count()

    def tracer(frame, event, argument):
        is_ours = "gpulab" in frame.f_code.co_filename or "simpy" in frame.f_code.co_filename
        if is_ours and next(calls) == at_call:
            raise KeyboardInterrupt

    sys.settrace(tracer)
    try:
        work()
    finally:
        sys.settrace(None)
    return next(calls)


@pytest.fixture
def shell(gpu):
    shell = InteractiveShell(user_ns={})
    shell.showtraceback = lambda *arguments, **options: None
    shell.events.register("post_run_cell", session._after_cell)
    shell.run_cell(SET_UP + SWEEP).raise_error()
    return shell


def test_the_next_cell_works(shell):
    results = []

    def sweep():
        results.append(shell.run_cell(SWEEP))

    calls = run_interrupted(sweep, None)
    for at_call in random.Random(0).sample(range(calls), 150):
        run_interrupted(sweep, at_call)
        assert isinstance(results[-1].error_in_exec, KeyboardInterrupt | None), at_call
        with warnings.catch_warnings(action="error"):
            assert shell.run_cell(SWEEP).error_in_exec is None, at_call
    assert sum(not result.success for result in results) > 130


def test_a_pool_that_is_interrupted_still_finishes(cp):
    def work():
        with gpulab.record(), ThreadPoolExecutor(2) as pool:
            return list(
                pool.map(lambda n: host_work(1) or float(cp.asarray(np.ones(n)).sum()), [1, 2])
            )

    calls = run_interrupted(work, None)
    for at_call in random.Random(0).sample(range(calls), 30):
        try:
            run_interrupted(work, at_call)
        except KeyboardInterrupt as error:
            session._after_cell(type("Result", (), {"error_in_exec": error}))
        assert work() == [1, 2], at_call
