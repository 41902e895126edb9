"""Values and counts against those recorded on an H100, which tests/gpu keeps true."""

import pytest

from tests.gpulab.virtual.ptx import comparison
from tests.gpulab.virtual.ptx.cases import CASES


@pytest.mark.parametrize("name", CASES)
def test_same_values_same_counts_and_no_false_alarm(name, gpu):
    values, trace = comparison.run_virtually(name)
    assert trace.hazards == []
    assert comparison.wrong_values(name, values, comparison.recorded_values()) == []
    (launch,) = trace.launches
    differing = comparison.differing_counts(launch.counts, comparison.recorded_counts()[name])
    excused, _ = comparison.EXPLAINED.get(name, (set(), ""))
    assert {key: pair for key, pair in differing.items() if key not in excused} == {}


@pytest.mark.parametrize("name", ["transpose<1> ragged", "histogram", "last_block_sums", "loops"])
def test_the_size_of_a_batch_changes_nothing(name, gpu, monkeypatch):
    _, together = comparison.run_virtually(name)
    monkeypatch.setattr("gpulab.virtual.ptx.execution.launch.BATCH_THREADS", 1)
    values, singly = comparison.run_virtually(name)
    assert comparison.wrong_values(name, values, comparison.recorded_values()) == []
    assert (singly.launches, singly.hazards) == (together.launches, [])
