"""Runs a NumPy function as if it were a kernel: values now, time and ordering on the stream."""

import inspect
import sys
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpulab.profile import Profile
from gpulab.virtual import costs
from gpulab.virtual.api.array import ndarray
from gpulab.virtual.api.errors import advised
from gpulab.virtual.api.streams import queue_of
from gpulab.virtual.commands import Footprint, Launch
from gpulab.virtual.gpu import current
from gpulab.virtual.regions import Scattered
from gpulab.virtual.sms import KernelCost

CostModel = Callable[[Profile, costs.Arrays, costs.Arrays], KernelCost]
UNSIGNED = {"concatenate": "arrays axis out", "dot": "a b out"}


def launch(
    name: str,
    reads: Sequence[ndarray],
    writes: Sequence[ndarray],
    fill: Callable[[], object],
    cost_model: CostModel = costs.elementwise,
    call_us: float | None = None,
    filled: bool = False,
    only: tuple[ndarray, Callable[[], Any]] | None = None,
) -> None:
    """Issue a kernel. `fill` computes its outputs, and `filled` says that this is already done.

    `only` is one of the arrays and what gives a key, if the kernel touches just what that selects.
    """
    gpu = current()
    gpu.call(gpu.calls.elementwise if call_us is None else call_us)
    if not any(array.size for array in writes):
        fill()  # for its errors
        return
    cost = cost_model(gpu.profile, [a._values for a in reads], [a._values for a in writes])
    regions = {id(array): array._region for array in (*reads, *writes)}
    read_ids, write_ids = [*map(id, reads)], [*map(id, writes)]
    keys = {id(only[0]): only[1]} if only else {}

    def footprint() -> Footprint:
        now = regions | {each: Scattered(regions[each], key()) for each, key in keys.items()}
        return Footprint(cost, [now[each] for each in read_ids], [now[each] for each in write_ids])

    def run() -> Footprint:
        touched = footprint()  # first, since a kernel may overwrite its own indices
        fill()
        return touched

    gpu.submit(queue_of(), Launch(name, run), footprint() if filled else None)


def on_device(values: Any) -> ndarray:
    """A new device array that holds these values, as a kernel's output would."""
    values = np.asarray(values)
    result = ndarray(values.shape, values.dtype, order="F" if values.flags.fnc else "C")
    result._values[...] = values
    return result


def unwrap(value: Any, found: list[ndarray]) -> Any:
    """Replace device arrays by their values, in nested lists too, and collect them."""
    if isinstance(value, ndarray):
        found.append(value)
        return value._values
    if type(value) in (list, tuple):
        return type(value)(unwrap(item, found) for item in value)
    return value


def require_device(value: Any, scalars: bool = False) -> None:
    if isinstance(value, ndarray) or (scalars and (value is None or np.isscalar(value))):
        return
    if isinstance(value, np.ndarray):
        advice = "A NumPy array has met a CuPy operation. Upload it first, with cp.asarray."
        raise advised(TypeError(f"Unsupported type {np.ndarray}"), advice)
    raise TypeError(f"Unsupported type {type(value)}")


def compute(
    name: str,
    function: Callable[..., Any],
    args: Sequence[Any],
    kwargs: dict[str, Any],
    cost_model: CostModel = costs.elementwise,
    call_us: float | None = None,
) -> Any:
    """The result may be an array, or a tuple or a list of them."""
    reads: list[ndarray] = []
    if len(args) > (place := _place_of_out(function)):
        names = _parameters(function)[place:]
        args, kwargs = args[:place], kwargs | dict(zip(names, args[place:], strict=False))
    out = kwargs.pop("out", None)
    plain_args = unwrap(tuple(args), reads)
    plain_kwargs = {key: unwrap(value, reads) for key, value in kwargs.items()}
    calculate = partial(quietly, function, *plain_args, **plain_kwargs)
    if out is not None:
        for each in _flattened(out):
            require_device(each)
        fill_out = partial(calculate, out=unwrap(out, []))
        launch(name, reads, _flattened(out), fill_out, cost_model, call_us)
        return out

    result = _each_on_device(calculate())
    fill = partial(store, calculate, *(each._values for each in _flattened(result)))
    launch(name, reads, _flattened(result), fill, cost_model, call_us, filled=True)
    return result


@lru_cache(maxsize=1024)
def _parameters(function: Callable[..., Any]) -> list[str]:
    """Those that can be given by position."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # NumPy gives none for some that are written in C
        return UNSIGNED.get(function.__name__, "").split()
    return [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]


def _place_of_out(function: Callable[..., Any]) -> int:
    names = [] if isinstance(function, np.ufunc) else _parameters(function)
    return names.index("out") if "out" in names else sys.maxsize


def store(calculate: Callable[[], Any], *targets: NDArray[Any]) -> None:
    for target, values in zip(targets, _flattened(calculate()), strict=True):
        target[...] = values


def _each_on_device(values: Any) -> Any:
    if not isinstance(values, tuple | list):
        return on_device(values)
    parts = [_each_on_device(each) for each in values]
    return tuple(parts) if isinstance(values, tuple) else parts  # CuPy has no named tuples


def _flattened(values: Any) -> list[Any]:
    if isinstance(values, tuple | list):
        return [each for part in values for each in _flattened(part)]
    return [values]


def quietly(function: Callable[..., Any], *args: Any, **kwargs: Any) -> NDArray[Any] | Any:
    """A GPU gives NaN and infinity without a warning, and CuPy's cast errors are plain."""
    try:
        with np.errstate(all="ignore"):
            return function(*args, **kwargs)
    except TypeError as error:
        raise TypeError(str(error)) from None


def read_back_a_count() -> None:
    """When a result's shape depends on its data, the host must wait to learn it."""
    count = on_device(np.int32(0))
    launch("cupy_count", [], [count], lambda: None, costs.streaming, current().calls.reduction)
    count.get()
