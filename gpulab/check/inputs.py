"""An answer's inputs: where each array should be when the answer starts, and hidden data."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

SEED_VARIABLE = "GPULAB_SEED"
PUBLIC_SEED = "feeding the GPU"


@dataclass(frozen=True)
class Placed:
    values: NDArray[Any]
    memory: str


def pinned(values: NDArray[Any]) -> Placed:
    """Pass this array to the answer in pinned memory.

    >>> trace = check.simulate(double, check.pinned(data))
    """
    return Placed(values, "pinned")


def on_device(values: NDArray[Any]) -> Placed:
    """Pass this array to the answer already on the GPU.

    >>> trace = check.simulate(double, check.on_device(data))
    """
    return Placed(values, "device")


def hidden_rng(exercise: str) -> np.random.Generator:
    """The generator for one exercise's hidden tests. An instructor sets GPULAB_SEED.

    >>> size = check.hidden_rng("double").integers(100, 1000)
    """
    seed = os.environ.get(SEED_VARIABLE) or PUBLIC_SEED
    return np.random.default_rng(list(f"{seed}/{exercise}".encode()))


class Placer:
    """Makes a fresh copy of the inputs in the child, and counts the memory that they take."""

    def __init__(self) -> None:
        self.pinned_bytes = 0
        self.device_bytes = 0

    def place(self, value: Any) -> Any:
        import cupy as cp

        if type(value) in (list, tuple):
            return type(value)(self.place(item) for item in value)
        if type(value) is dict:
            return {key: self.place(item) for key, item in value.items()}
        if type(value) is np.ndarray:
            return value.copy("K")
        if not isinstance(value, Placed):
            return value

        values = value.values
        if value.memory == "device":
            array = cp.empty(values.shape, values.dtype)
            array.set(values)
            self.device_bytes += array.data.mem.size
            return array
        # Outside the pool, so that the answer can neither borrow this memory nor be charged for it.
        memory = cp.cuda.PinnedMemoryPointer(cp.cuda.PinnedMemory(values.nbytes), 0)
        array = np.frombuffer(memory, values.dtype, values.size).reshape(values.shape)
        array[...] = values
        self.pinned_bytes += values.nbytes
        return array
