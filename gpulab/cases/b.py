"""Case B: a training loop. Its loader is synthetic, and takes no time."""

from typing import Any

import cupy as cp
import numpy as np
from numpy.typing import NDArray

from gpulab.workloads import busy

BATCH_VALUES = 50_000_000  # 200 MB of float32
STEP_MS = 180


def load(number: int, out: NDArray[np.float32]) -> None:
    """Write this batch into a float32 host vector. Only its last value is filled in."""
    out[-1] = number + 1


def step(batch: Any) -> Any:
    """Train on a device batch, on the current stream. Returns the loss, still on the device.

    A full batch takes 180 ms, and a smaller one takes less in proportion.
    """
    if not isinstance(batch, cp.ndarray):
        raise TypeError("step needs a device array")
    busy(STEP_MS * batch.size / BATCH_VALUES)
    return 1 / batch[-1]


def train(steps: int, values: int = BATCH_VALUES) -> list[Any]:
    """The team's loop: trains on batches of `values` floats, and returns the losses.

    >>> losses = b.train(2, values=1_000_000)
    """
    on_host, on_device = np.zeros(values, np.float32), cp.empty(values, cp.float32)
    losses = []
    for number in range(steps):
        load(number, on_host)
        on_device.set(on_host)
        losses.append(step(on_device))
    return losses
