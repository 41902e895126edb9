"""The audit's speed, and how often the comparison is right on simulated noisy hosts."""

import itertools
import time
from collections import Counter
from collections.abc import Iterator

import numpy as np

from gpulab.host import compare
from tools.bench.results import Result, python

TRIALS = 4000


def simulate(gain: float, rounds: int, trials: int, noise: float = 0.05) -> Counter[str]:
    """Verdicts where each run has skewed noise, one in 20 stalls, and the host drifts."""
    rng = np.random.default_rng(8)
    return Counter(_one_host(rng, gain, rounds, noise) for _ in range(trials))


def _one_host(rng: np.random.Generator, gain: float, rounds: int, noise: float) -> str:
    count = 2 * rounds + 2
    stalls = np.where(rng.random(count) < 0.05, rng.uniform(1.1, 1.5, count), 1)
    # A steady 20% over the session, in the direction that flatters later runs, and a random walk.
    drift = np.linspace(1.2, 1, count) * np.exp(rng.normal(0, 0.005, count).cumsum())
    times = iter((1 + rng.exponential(noise, count)) * stalls * drift)
    return compare(lambda: next(times), lambda: next(times) / (1 + gain), rounds=rounds).verdict


def measure() -> Iterator[Result]:
    start = time.perf_counter()
    python("-m", "gpulab", "audit")
    yield Result("gpulab audit, start to end", time.perf_counter() - start, " s", at_most=2)

    for gain, rounds in itertools.product((0, 0.05), (3, 20, 60)):
        kept = 100 * simulate(gain, rounds, TRIALS)["keep"] / TRIALS
        if gain:
            yield Result(f"A true 5% gain is kept, {rounds} rounds (simulated)", kept, "%")
        else:
            yield Result(f"No change is kept, {rounds} rounds (simulated)", kept, "%", at_most=5)
