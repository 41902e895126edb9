"""What CuPy hands to cuFFT and cuSOLVER, and its copy of SciPy. The times are only estimates."""

from functools import wraps
from inspect import signature
from typing import Any

import numpy as np

from gpulab.virtual import costs
from gpulab.virtual.api.array import ndarray
from gpulab.virtual.api.creation import copyto
from gpulab.virtual.api.routines import Routine, estimated
from gpulab.virtual.api.streams import forbid_in_capture

LinAlgError = np.linalg.LinAlgError
NAN_IF_SINGULAR = ("inv", "solve", "cholesky")


def transform(name: str, function: Routine) -> Routine:
    return _without_overwriting(estimated(name, function, costs.fourier))


def solver(name: str, function: Routine) -> Routine:
    twin = _with_nan_for_failure(function) if name in NAN_IF_SINGULAR else function
    kernel = _without_overwriting(estimated(name, twin, costs.factorisation))

    def call(*args: Any, **kwargs: Any) -> Any:
        if any(isinstance(each, np.ndarray) for each in args):
            raise LinAlgError("cupy.linalg only supports cupy.ndarray")
        forbid_in_capture("cuSOLVER")
        return kernel(*args, **kwargs)

    return call


def _with_nan_for_failure(function: Routine) -> Routine:
    """CuPy does not wait to learn whether a factorisation worked."""

    @wraps(function)
    def solve(a: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return function(a, *args, **kwargs)
        except LinAlgError:
            if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
                raise
        identity = np.broadcast_to(np.eye(a.shape[-1], dtype=a.dtype), a.shape)
        return function(identity, *args, **kwargs) * np.nan

    return solve


def _without_overwriting(kernel: Routine) -> Routine:
    """SciPy's leave to overwrite an input is one that we need not take."""

    def call(*args: Any, **kwargs: Any) -> Any:
        return kernel(*args, **{k: v for k, v in kwargs.items() if not k.startswith("overwrite_")})

    return call


def filtering(name: str, function: Routine) -> Routine:
    """`output` is a dtype, or an array to fill."""
    kernel = estimated(name, function, costs.fourier)

    def call(*args: Any, **kwargs: Any) -> Any:
        arguments = signature(function).bind(*args, **kwargs)
        output = arguments.arguments.get("output")
        if not isinstance(output, ndarray):
            return kernel(*args, **kwargs)
        arguments.arguments["output"] = output.dtype
        copyto(output, kernel(*arguments.args, **arguments.kwargs))
        return output

    return call
