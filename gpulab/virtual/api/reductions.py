"""CuPy's reductions and running totals, which add up more exactly than NumPy's."""

from functools import cache, partial, wraps
from inspect import signature
from typing import Any

import numpy as np

from gpulab.virtual import costs
from gpulab.virtual.api.errors import not_in_cupy
from gpulab.virtual.api.launching import (
    compute,
    require_device,
)
from gpulab.virtual.api.routines import Routine, by_numpy, elementwise
from gpulab.virtual.gpu import current

ACCUMULATING = frozenset("sum mean var std nansum nanmean nanvar nanstd".split())


def _reduce(name: str, function: Routine, tuned: bool, a: Any, *args: Any, **kwargs: Any) -> Any:
    require_device(a)
    for keyword in kwargs.keys() & {"where", "initial"}:
        raise TypeError(f"{name}() got an unexpected keyword argument {keyword!r}")
    if kwargs.get("keepdims") and current().fusing is not None:
        raise not_in_cupy(f"cupy.{name} does not support `keepdims` in fusion yet.")
    axis = args[0] if args else kwargs.get("axis")
    axes = range(a.ndim) if axis is None or name == "norm" else np.atleast_1d(axis)
    reduces_last_axes = all(int(each) % max(a.ndim, 1) >= a.ndim - len(axes) for each in axes)
    fast = tuned and a.flags.c_contiguous and reduces_last_axes
    cost_model = costs.streaming if fast else costs.generic_reduction
    # A mean is a sum and a division, and so on: later steps cost a call each.
    steps = {"mean": 2, "var": 5, "std": 6, "norm": 3}.get(name, 1)
    call_us = steps * current().calls.reduction
    if name in ACCUMULATING:
        function = widened(function)
    return compute(f"cupy_{name}", function, (a, *args), kwargs, cost_model, call_us)


@cache
def widened(function: Routine) -> Routine:
    """A GPU adds in a tree, and halves as floats. NumPy mostly adds one by one, and drifts."""

    @wraps(function)
    def accumulate(a: Any, *args: Any, out: Any = None, **kwargs: Any) -> Any:
        given = (
            signature(function).bind(a, *args, **kwargs).arguments if args else {"a": a} | kwargs
        )
        dtype = np.dtype(given.pop("dtype", None) or a.dtype)
        is_pairwise = function in (np.sum, np.mean) and a.flags.forc and given.get("axis") is None
        if dtype.char not in "efF" or (is_pairwise and dtype.char != "e"):
            return function(a, *args, out=out, **kwargs)
        wide = function(**given, dtype=np.result_type(dtype, np.float64))
        result = np.asarray(wide, dtype if wide.dtype.kind == dtype.kind else np.finfo(dtype).dtype)
        if out is not None:
            out[...] = result
        return result

    return accumulate


def scan(name: str, function: Routine) -> Routine:
    return elementwise(name, widened(function))


def generic_method(name: str, function: Routine, tuned: bool = False) -> Routine:
    """A reduction that calls the array's own method."""

    def call(a: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(a, np.ndarray) and not name.startswith("arg"):
            return by_numpy(function, a, *args, **kwargs)
        return _reduce(name, function, tuned, a, *args, **kwargs)

    return call


# CuPy hands these to NVIDIA's CUB library when the reduced axes are the last ones.
cub_method = partial(generic_method, tuned=True)


def reduction(name: str, function: Routine) -> Routine:
    return lambda *args, **kwargs: _reduce(name, function, True, *args, **kwargs)
