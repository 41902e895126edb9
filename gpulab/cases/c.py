"""Case C: seven kernels and a log. The case gives no sizes; this replica's are our own choice."""

from typing import Any

import cupy as cp
import numpy as np
from numpy.typing import NDArray

from gpulab.workloads import enhance

SIGNAL_VALUES = 14_000_000
STAGES, ALL_STAGES_MS = 7, 15


def stage(x: Any) -> Any:
    """One of the seven kernels, in place on a float32 device vector. Returns that vector."""
    return enhance(x, out=x, ms=ALL_STAGES_MS / STAGES * x.size / SIGNAL_VALUES)


def analyse(signal: NDArray[np.float32]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The team's request: returns the result, and the log of the six results before it.

    >>> result, log = c.analyse(data)
    """
    on_host, on_device = signal.copy(), cp.empty_like(signal)
    log = []
    for number in range(STAGES):
        on_device.set(on_host)
        stage(on_device).get(out=on_host)
        if number < STAGES - 1:
            log.append([on_host.min(), on_host.max(), on_host.mean()])
    return on_host, np.array(log, np.float32)
