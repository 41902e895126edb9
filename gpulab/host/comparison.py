"""Keep, revert or inconclusive, for one change at a time."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gpulab.errors import GpuLabError

CONFIDENCE = 0.95
FEWEST_ROUNDS = 3


@dataclass(frozen=True, repr=False)
class Comparison:
    """A gain of 0.05 means 1.05 times as fast. `low` and `high` are its 95% confidence interval."""

    verdict: str
    gain: float
    low: float
    high: float
    before: list[float]
    after: list[float]

    def __repr__(self) -> str:
        interval = f"95% interval {self.low:+.1%} to {self.high:+.1%}"
        return f"{self.verdict}: {self.gain:+.1%} ({interval}, {len(self.before)} rounds)"


def compare(
    before: Callable[[], float],
    after: Callable[[], float],
    *,
    rounds: int = 20,
    worth: float = 0.0,
) -> Comparison:
    """Each function makes one run and returns its time. `worth` is the least gain worth keeping.

    The verdict is "keep" if the whole interval lies above `worth`, and "revert" if below it.

    >>> host.compare(lambda: 2.0, lambda: 1.0, worth=0.02).verdict
    'keep'
    """
    from scipy import stats  # takes a second to import

    if rounds < FEWEST_ROUNDS:
        raise GpuLabError(f"A comparison needs at least {FEWEST_ROUNDS} rounds, not {rounds}.")
    sides = {"before": before, "after": after}
    times: dict[str, list[float]] = {name: [] for name in sides}
    for name, run in sides.items():
        _time_of(name, run)  # warm up
    for number in range(rounds):
        # Taking turns to go first cancels a steady drift, and any advantage of going second.
        for name in ("before", "after") if number % 2 == 0 else ("after", "before"):
            times[name].append(_time_of(name, sides[name]))

    # As logarithms, twice as fast and twice as slow are the same distance from no change.
    ratios = np.log(times["before"]) - np.log(times["after"])
    margin = stats.t.ppf((1 + CONFIDENCE) / 2, rounds - 1) * ratios.std(ddof=1) / math.sqrt(rounds)
    gain, low, high = (math.expm1(ratios.mean() + offset) for offset in (0, -margin, margin))
    verdict = "keep" if low > worth else "revert" if high < worth else "inconclusive"
    return Comparison(verdict, gain, low, high, times["before"], times["after"])


def _time_of(name: str, run: Callable[[], float]) -> float:
    time = run()
    if not isinstance(time, int | float | np.number) or not 0 < time < math.inf:
        raise GpuLabError(f"`{name}` must return the time of one run, above 0, and gave {time!r}.")
    return float(time)
