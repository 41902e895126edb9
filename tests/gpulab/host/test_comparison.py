import numpy as np
import pytest
from scipy import stats

from gpulab import host
from gpulab.errors import GpuLabError
from tools.bench.host import simulate


@pytest.mark.parametrize("rounds", [3, 10, 20])
def test_a_change_that_does_nothing_is_rarely_kept_despite_skew_and_drift(rounds):
    assert simulate(0, rounds, trials=1000)["keep"] <= 50


def test_clear_gains_and_losses_are_found():
    assert simulate(0.15, 20, trials=200)["keep"] >= 190
    assert simulate(-0.15, 20, trials=200)["revert"] >= 190


def test_runs_take_turns_after_a_warm_up():
    order = []
    host.compare(lambda: order.append("A") or 1, lambda: order.append("B") or 1, rounds=4)
    assert "".join(order) == "AB" + "ABBAABBA"


def test_the_interval_is_that_of_a_paired_t_test_on_logarithms():
    before, after = iter([99, 10, 11, 12, 10.5]), iter([99, 9, 9.5, 11, 9.9])
    result = host.compare(lambda: next(before), lambda: next(after), rounds=4)
    interval = stats.ttest_rel(np.log(result.before), np.log(result.after)).confidence_interval()
    assert (result.low, result.high) == pytest.approx(np.expm1(interval))


@pytest.mark.parametrize(
    ("after", "worth", "verdict"),
    [(100, 0, "inconclusive"), (98, 0, "keep"), (98, 0.05, "revert"), (101, 0, "revert")],
)
def test_a_gain_must_be_worth_having(after, worth, verdict):
    assert host.compare(lambda: 100, lambda: after, worth=worth).verdict == verdict


@pytest.mark.parametrize("time", [None, 0, -1.0, float("nan"), "5"])
def test_a_run_must_return_its_time(time):
    with pytest.raises(GpuLabError, match="`after` must return the time"):
        host.compare(lambda: 1, lambda: time)
