"""CuPy's array functions, made from NumPy's by the kind of kernel that they launch."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gpulab.virtual import costs
from gpulab.virtual.api.array import ROUTINES, ndarray
from gpulab.virtual.api.creation import asarray, asnumpy
from gpulab.virtual.api.launching import (
    CostModel,
    compute,
    launch,
    on_device,
    quietly,
    read_back_a_count,
    require_device,
    store,
    unwrap,
)
from gpulab.virtual.api.streams import forbid_in_capture
from gpulab.virtual.entry import stays_outside
from gpulab.virtual.gpu import current

Routine = Callable[..., Any]
SORTS_FIRST = frozenset("unique setdiff1d intersect1d union1d setxor1d".split())
ESTIMATED_KERNELS = 3


def unchanged(name: str, member: Any) -> Any:
    return member


def generated(name: str, function: Routine) -> Routine:
    return lambda *args, **kwargs: compute(f"cupy_{name}", function, args, kwargs)


def assertion(name: str, function: Routine) -> Routine:
    def compare(actual: Any, desired: Any, *args: Any, **kwargs: Any) -> None:
        function(asnumpy(actual), asnumpy(desired), *args, **kwargs)

    return compare


def call_us_for(operands: tuple[Any, ...]) -> float:
    calls = current().calls
    scalars = sum(not isinstance(operand, ndarray) for operand in operands)
    return calls.elementwise + scalars * calls.scalar_operand


def by_numpy(function: Routine, a: Any, *args: Any, **kwargs: Any) -> Any:
    """Some CuPy functions just call the array's own method, so NumPy runs them on its arrays."""
    device_arrays: list[ndarray] = []
    unwrap([args, list(kwargs.values())], device_arrays)
    if device_arrays:
        require_device(a)
    return function(a, *args, **kwargs)


def clip(a: Any, a_min: Any, a_max: Any, out: Any = None) -> Any:
    if isinstance(a, np.ndarray):
        return by_numpy(np.clip, a, a_min, a_max, out)
    operands = (a, a_min, a_max)
    for operand in operands:
        require_device(operand, scalars=True)
    return compute("cupy_clip", np.clip, operands, {"out": out}, call_us=call_us_for(operands))


def where(condition: ndarray, *choices: Any) -> Any:
    if not choices:
        return ROUTINES["nonzero"](condition)
    for operand in (condition, *choices):
        require_device(operand, scalars=True)
    return compute("cupy_where", np.where, (condition, *choices), {}, call_us=call_us_for(choices))


def view(name: str, function: Routine) -> Routine:
    def call(a: ndarray, *args: Any, **kwargs: Any) -> Any:
        if isinstance(a, np.ndarray) and "split" not in name:
            return by_numpy(function, a, *args, **kwargs)
        require_device(a)
        args = tuple(arg.get() if isinstance(arg, ndarray) else arg for arg in args)
        values = function(a._values, *args, **kwargs)
        if isinstance(values, list | tuple):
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


def nan_to_num(x: ndarray, copy: bool = True, *args: Any, **kwargs: Any) -> Any:
    result = elementwise("nan_to_num", np.nan_to_num)(x, True, *args, **kwargs)
    if copy:
        return result
    x[...] = result
    return x


def estimated(name: str, function: Routine, cost: CostModel = costs.elementwise) -> Routine:
    """For a function that CuPy builds from several kernels, or hands to a library."""

    def call(*args: Any, **kwargs: Any) -> Any:
        for argument in args:
            if isinstance(argument, np.ndarray) and argument.ndim:
                require_device(argument)
        current().note(f"Note: the time of {name} is only an estimate.")
        call_us = ESTIMATED_KERNELS * current().calls.elementwise
        return compute(f"cupy_{name}", function, args, kwargs, cost, call_us)

    return call


def unravel_index(indices: ndarray, dims: Any, order: Any = "C") -> Any:
    """Unlike NumPy's, it keeps the type of the indices."""
    places = estimated("unravel_index", np.unravel_index)(indices, dims, order)
    return tuple(each.astype(indices.dtype, copy=False) for each in places)


def in_place(name: str, function: Routine) -> Routine:
    """It changes its first argument."""

    def call(a: ndarray, *args: Any, **kwargs: Any) -> None:
        require_device(a)
        reads: list[ndarray] = []
        options = dict(zip(kwargs, unwrap(list(kwargs.values()), reads), strict=True))
        fill = partial(quietly, function, a._values, *unwrap(args, reads), **options)
        launch(f"cupy_{name}", reads, [a], fill)

    return call


def on_the_host(name: str, function: Routine) -> Routine:
    """CuPy downloads the arguments, lets NumPy do it, and uploads any array that comes back."""

    def downloaded(value: Any) -> Any:
        return value.get() if isinstance(value, ndarray) else value

    def call(*args: Any, **kwargs: Any) -> Any:
        options = {key: downloaded(value) for key, value in kwargs.items()}
        result = function(*map(downloaded, args), **options)
        if isinstance(result, np.lib.npyio.NpzFile):
            return {key: asarray(values) for key, values in result.items()}
        return asarray(result) if isinstance(result, np.ndarray) else result

    return call


class Indexer:
    """Such as `cp.mgrid`, which takes its arguments in square brackets."""

    @stays_outside
    def __init__(self, name: str, twin: Any) -> None:
        self._make = estimated(name, lambda key: twin[key])

    def __getitem__(self, key: Any) -> Any:
        return self._make(key)


def data_dependent(name: str, function: Routine) -> Routine:
    kernel = (sorting if name in SORTS_FIRST else elementwise)(name, function)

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
        operands = args[1:] if name == "einsum" else args[:2]
        for operand in operands:
            require_device(operand)
        if max(operand.ndim for operand in operands) > 1:
            forbid_in_capture("cuBLAS")
        return compute(name, function, args, kwargs, costs.matmul, current().calls.matmul)

    return call
