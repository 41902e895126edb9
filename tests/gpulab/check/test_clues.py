"""What a slow answer is told about why it is slow."""

import numpy as np
import pytest

from gpulab import check
from gpulab.check.clues import what_serialises
from tests.gpulab.check.test_checks import answer_from

pytestmark = pytest.mark.usefixtures("gpu")
WAITS, ONE_STREAM = "The host waits here", "is on one stream"
ROWS = np.ones((6, 2**20), np.float32)
SOURCE = """
from concurrent.futures import ThreadPoolExecutor
from gpulab.workloads import enhance

def answer(rows):
    x, stream = cp.empty_like(rows), cp.cuda.Stream(non_blocking=True)

    def queue(i, stream):
        with stream:
            x[i].set(rows[i])
            enhance(x[i], out=x[i], ms=0.3)

    def queue_and_wait(i):
        own = cp.cuda.Stream(non_blocking=True)
        queue(i, own)
        own.synchronize()

    {body}
"""
ALL_QUEUED = "[queue(i, stream) for i in range(6)]; stream.synchronize()"


def clues(body):
    trace = check.simulate(answer_from(SOURCE.format(body=body)), check.pinned(ROWS))
    return what_serialises(trace, has_blocking_streams=False)


@pytest.mark.parametrize("ending", ["pass", "x[0, :6].get()", "float(x[0, :6].max())"])
def test_a_small_read_after_the_last_wait_neither_blames_it_nor_hides_the_cause(ending):
    told = clues(f"{ALL_QUEUED}; {ending}")
    assert WAITS not in told
    assert ONE_STREAM in told


@pytest.mark.parametrize(
    "body",
    ["[queue_and_wait(i) for i in range(6)]", f"{ALL_QUEUED}; x.get(out=rows)"],
    ids=["in the loop", "before all the downloads"],
)
def test_a_wait_that_holds_back_real_work_is_named(body):
    assert "synchronize()" in clues(body).partition(WAITS)[2]


def test_a_threads_wait_is_not_blamed_while_another_queues_work():
    assert WAITS not in clues("list(ThreadPoolExecutor(3).map(queue_and_wait, range(6)))")
