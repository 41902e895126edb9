"""cupy.random. The numbers are NumPy's, so they differ from a real GPU's for the same seed."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpulab.virtual.api.array import ndarray
from gpulab.virtual.api.errors import Missing
from gpulab.virtual.api.launching import compute
from gpulab.virtual.gpu import current

DISTRIBUTIONS = ("random", "standard_normal", "normal", "uniform", "integers")


class Generator:
    def __init__(self, seed: Any = None) -> None:
        # Unseeded is seeded too, so that an answer gets the same score every time.
        self._numpy = np.random.default_rng(0 if seed is None else seed)

    def __getattr__(self, name: str) -> Callable[..., ndarray]:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in DISTRIBUTIONS:
            return Missing(f"cupy.random.Generator.{name}")

        def draw(*args: Any, **kwargs: Any) -> Any:
            if name in ("normal", "uniform"):  # CuPy gives these a dtype, and NumPy does not
                dtype = kwargs.pop("dtype", float)
                return np.asarray(getattr(self._numpy, name)(*args, **kwargs), dtype)
            return getattr(self._numpy, name)(*args, **kwargs)

        return lambda *args, **kwargs: compute("cupy_random", draw, args, kwargs)


def _shared() -> Generator:
    return current().state(Generator)


def seed(seed: int | None = None) -> None:
    _shared()._numpy = Generator(seed)._numpy


def _from_shared(name: str) -> Callable[..., ndarray]:
    return lambda *args, **kwargs: getattr(_shared(), name)(*args, **kwargs)


def rand(*size: int, dtype: Any = float) -> ndarray:
    return _shared().random(size, dtype=dtype)


def randn(*size: int, dtype: Any = float) -> ndarray:
    return _shared().standard_normal(size, dtype=dtype)


random, standard_normal, normal, uniform, randint = map(_from_shared, DISTRIBUTIONS)
