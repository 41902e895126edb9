"""cupy.random. The numbers are NumPy's, so they differ from a real GPU's for the same seed."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpulab.virtual import costs
from gpulab.virtual.api.array import ndarray
from gpulab.virtual.api.creation import asarray
from gpulab.virtual.api.errors import absent, not_in_cupy
from gpulab.virtual.api.launching import compute, require_device
from gpulab.virtual.api.streams import forbid_in_capture
from gpulab.virtual.api.surface import is_real
from gpulab.virtual.entry import entry
from gpulab.virtual.gpu import current

# By how many parameters come before `size`. In CuPy a `dtype` follows it.
DISTRIBUTIONS = {
    0: "random standard_normal standard_exponential standard_cauchy",
    1: "chisquare dirichlet exponential geometric logseries pareto poisson power rayleigh "
    "standard_gamma standard_t weibull zipf",
    2: "beta binomial f gamma gumbel integers laplace logistic lognormal multinomial "
    "multivariate_normal negative_binomial noncentral_chisquare normal uniform vonmises wald",
    3: "hypergeometric noncentral_f triangular",
}
PLACE_OF_SIZE = {name: place for place, names in DISTRIBUTIONS.items() for name in names.split()}
TAKE_A_DTYPE = "random standard_normal standard_exponential standard_gamma integers".split()


class _Source:
    real_name: str

    def __init__(self, seed: Any = None) -> None:
        # Unseeded is seeded too, so that an answer gets the same score every time.
        self._numpy = np.random.default_rng(0 if seed is None else int(seed))

    def __getattr__(self, name: str) -> Any:
        if name in PLACE_OF_SIZE and is_real(self.real_name, name):
            return entry(lambda *args, **kwargs: self._draw(name, *args, **kwargs))
        return absent(self.real_name, name)

    def _draw(self, name: str, *args: Any, dtype: Any = None, **kwargs: Any) -> Any:
        end = PLACE_OF_SIZE[name] + 1
        args, dtype = args[:end], args[end] if len(args) > end else dtype
        if dtype is not None and name in TAKE_A_DTYPE:
            kwargs["dtype"] = dtype

        def draw(*args: Any, **kwargs: Any) -> Any:
            return np.asarray(getattr(self._numpy, name)(*args, **kwargs), dtype)

        return compute("cupy_random", draw, args, kwargs)


class Generator(_Source):
    real_name = "cupy.random.Generator"


class RandomState(_Source):
    real_name = "cupy.random.RandomState"

    def __init__(self, seed: Any = None, method: Any = None) -> None:
        super().__init__(seed)

    def _draw(self, name: str, *args: Any, **kwargs: Any) -> Any:
        forbid_in_capture("cuRAND")
        return super()._draw(name, *args, **kwargs)

    def seed(self, seed: Any = None) -> None:
        super().__init__(seed)

    def rand(self, *size: int, dtype: Any = float) -> Any:
        return self._draw("random", size, dtype)

    def randn(self, *size: int, dtype: Any = float) -> Any:
        return self._draw("standard_normal", size, dtype)

    def random_sample(self, size: Any = None, dtype: Any = float) -> Any:
        return self._draw("random", size, dtype)

    def randint(self, low: Any, high: Any = None, size: Any = None, dtype: Any = int) -> Any:
        return self._draw("integers", low, high, size, dtype)

    def permutation(self, a: Any) -> Any:
        forbid_in_capture("cuRAND")
        return compute("cupy_random", self._numpy.permutation, [a], {}, costs.sort)

    def shuffle(self, a: ndarray) -> None:
        require_device(a)
        a[...] = self.permutation(a)

    def choice(self, a: Any, size: Any = None, replace: bool = True, p: Any = None) -> Any:
        if size is None:
            raise not_in_cupy("choice() without specifying size is not supported yet")
        if p is not None and not replace:
            raise not_in_cupy("choice() with both p and replace=False is not supported")
        forbid_in_capture("cuRAND")
        a, p = (each if each is None or np.isscalar(each) else asarray(each) for each in (a, p))
        return compute("cupy_random", self._numpy.choice, [a, size, replace, p], {})


def get_random_state() -> RandomState:
    return current().state(RandomState)


def shared(name: str, twin: object) -> Callable[..., Any]:
    """The module's functions are the methods of one RandomState."""
    method = "random_sample" if name in ("random", "ranf", "sample") else name
    if method in PLACE_OF_SIZE:
        return lambda *args, **kwargs: get_random_state()._draw(method, *args, **kwargs)
    return lambda *args, **kwargs: getattr(get_random_state(), method)(*args, **kwargs)
