"""CuPy's array functions, made from NumPy's by the kind of kernel that they launch."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gpulab.virtual import costs
from gpulab.virtual.api.array import ROUTINES, ndarray
from gpulab.virtual.api.creation import asarray, asnumpy
from gpulab.virtual.api.errors import refuse
from gpulab.virtual.api.launching import (
    CostModel,
    compute,
    launch,
    on_device,
    read_back_a_count,
    require_device,
    store,
    unwrap,
)
from gpulab.virtual.gpu import current

Routine = Callable[..., Any]


def unchanged(name: str, member: Any) -> Any:
    return member


def generated(name: str, function: Routine) -> Routine:
    return lambda *args, **kwargs: compute(f"cupy_{name}", function, args, kwargs)


def assertion(name: str, function: Routine) -> Routine:
    def compare(actual: Any, desired: Any, *args: Any, **kwargs: Any) -> None:
        function(asnumpy(actual), asnumpy(desired), *args, **kwargs)

    return compare


def ufunc(name: str, function: np.ufunc) -> Routine:
    def call(*args: Any, **kwargs: Any) -> Any:
        operands, outs = args[: function.nin], args[function.nin :] or kwargs.pop("out", None)
        for operand in operands:
            require_device(operand, scalars=True)
        unknown = set(kwargs) - {"dtype", "casting"}
        if unknown:
            raise TypeError(f"Wrong arguments {sorted(unknown)}")
        if outs is not None and function.nout > 1:
            refuse(f"cupy.{function.__name__}(out=...)")
        kwargs["out"] = outs[0] if isinstance(outs, tuple) else outs
        return compute(
            f"cupy_{function.__name__}", function, operands, kwargs, call_us=_call(operands)
        )

    return call


def _call(operands: tuple[Any, ...]) -> float:
    calls = current().calls
    scalars = sum(not isinstance(operand, ndarray) for operand in operands)
    return calls.elementwise + scalars * calls.scalar_operand


def _on_host(function: Routine, a: Any, *args: Any, **kwargs: Any) -> Any:
    """Some CuPy functions just call the array's own method, so NumPy runs them on its arrays."""
    device_arrays: list[ndarray] = []
    unwrap([args, list(kwargs.values())], device_arrays)
    if device_arrays:
        require_device(a)
    return function(a, *args, **kwargs)


def clip(a: Any, a_min: Any, a_max: Any, out: Any = None) -> Any:
    if isinstance(a, np.ndarray):
        return _on_host(np.clip, a, a_min, a_max, out)
    operands = (a, a_min, a_max)
    for operand in operands:
        require_device(operand, scalars=True)
    return compute("cupy_clip", np.clip, operands, {"out": out}, call_us=_call(operands))


def where(condition: ndarray, *choices: Any) -> Any:
    if not choices:
        return ROUTINES["nonzero"](condition)
    for operand in (condition, *choices):
        require_device(operand, scalars=True)
    return compute("cupy_where", np.where, (condition, *choices), {}, call_us=_call(choices))


def view(name: str, function: Routine) -> Routine:
    def call(a: ndarray, *args: Any, **kwargs: Any) -> Any:
        if isinstance(a, np.ndarray) and "split" not in name:
            return _on_host(function, a, *args, **kwargs)
        require_device(a)
        args = tuple(arg.get() if isinstance(arg, ndarray) else arg for arg in args)
        values = function(a._values, *args, **kwargs)
        if isinstance(values, list):
            return [a._view(part) for part in values]
        if np.may_share_memory(values, a._values) or not values.size:
            return a._view(values)
        result = on_device(values)  # no view has that layout
        fill = partial(store, partial(function, a._values, *args, **kwargs), result._values)
        launch("cupy_copy", [a], [result], fill, filled=True)
        return result

    return call


def question(name: str, function: Routine) -> Routine:
    return lambda *args, **kwargs: function(*unwrap(args, []), **kwargs)


def elementwise(name: str, function: Routine, cost: CostModel = costs.elementwise) -> Routine:
    def call(a: ndarray, *args: Any, **kwargs: Any) -> Any:
        require_device(a)
        return compute(f"cupy_{name}", function, (a, *args), kwargs, cost)

    return call


sorting = partial(elementwise, cost=costs.sort)


def combining(name: str, function: Routine) -> Routine:
    kernel = elementwise(name, function)

    def call(a: ndarray, b: ndarray, *args: Any, **kwargs: Any) -> Any:
        require_device(b, scalars=name == "append")
        return kernel(a, b, *args, **kwargs)

    return call


def joining(name: str, function: Routine) -> Routine:
    def call(arrays: Any, *args: Any, **kwargs: Any) -> Any:
        arrays = list(arrays)
        for array in arrays:
            require_device(array)
        calls = current().calls
        call_us = 2 * calls.elementwise + len(arrays) * calls.view
        return compute(f"cupy_{name}", function, (arrays, *args), kwargs, call_us=call_us)

    return call


def _reduce(name: str, function: Routine, tuned: bool, a: Any, *args: Any, **kwargs: Any) -> Any:
    require_device(a)
    for keyword in kwargs.keys() & {"where", "initial"}:
        raise TypeError(f"{name}() got an unexpected keyword argument {keyword!r}")
    axis = args[0] if args else kwargs.get("axis")
    axes = range(a.ndim) if axis is None or name == "norm" else np.atleast_1d(axis)
    reduces_last_axes = all(int(each) % max(a.ndim, 1) >= a.ndim - len(axes) for each in axes)
    fast = tuned and a.flags.c_contiguous and reduces_last_axes
    cost_model = costs.streaming if fast else costs.generic_reduction
    # A mean is a sum and a division, and so on: later steps cost a call each.
    steps = {"mean": 2, "var": 5, "std": 6, "norm": 3}.get(name, 1)
    call_us = steps * current().calls.reduction
    return compute(f"cupy_{name}", function, (a, *args), kwargs, cost_model, call_us)


def generic_method(name: str, function: Routine, tuned: bool = False) -> Routine:
    """A reduction that calls the array's own method."""

    def call(a: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(a, np.ndarray) and not name.startswith("arg"):
            return _on_host(function, a, *args, **kwargs)
        return _reduce(name, function, tuned, a, *args, **kwargs)

    return call


# CuPy hands these to NVIDIA's CUB library when the reduced axes are the last ones.
cub_method = partial(generic_method, tuned=True)


def reduction(name: str, function: Routine) -> Routine:
    return lambda *args, **kwargs: _reduce(name, function, True, *args, **kwargs)


def data_dependent(name: str, function: Routine) -> Routine:
    kernel = (sorting if name == "unique" else elementwise)(name, function)

    def call(*args: Any, **kwargs: Any) -> Any:
        result = kernel(*args, **kwargs)
        read_back_a_count()
        return result

    return call


def comparing(name: str, function: Routine) -> Routine:
    def call(a: Any, b: Any, *args: Any, **kwargs: Any) -> Any:
        return compute(f"cupy_{name}", function, (asarray(a), asarray(b), *args), kwargs)

    return call


def matmul(name: str, function: Routine) -> Routine:
    def call(*args: Any, **kwargs: Any) -> Any:
        if name in ("matmul", "dot") and len(args) == 3:
            kwargs["out"] = args[-1]
            args = args[:-1]
        if isinstance(kwargs.get("out"), tuple):
            (kwargs["out"],) = kwargs["out"]
        for operand in args[1:] if name == "einsum" else args[:2]:
            require_device(operand)
        return compute(name, function, args, kwargs, costs.matmul, current().calls.matmul)

    return call
