"""Runs a NumPy function as if it were a kernel: values now, time and ordering on the stream."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpulab.profile import Profile
from gpulab.virtual import costs
from gpulab.virtual.api.array import ndarray
from gpulab.virtual.api.streams import queue_of
from gpulab.virtual.commands import Footprint, Launch
from gpulab.virtual.gpu import current
from gpulab.virtual.regions import Scattered
from gpulab.virtual.sms import KernelCost

CostModel = Callable[[Profile, costs.Arrays, costs.Arrays], KernelCost]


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

    gpu.issue(queue_of(), Launch(name, run), footprint() if filled else None)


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
    kind = np.ndarray if isinstance(value, np.ndarray) else type(value)
    raise TypeError(f"Unsupported type {kind}")


def compute(
    name: str,
    function: Callable[..., Any],
    args: Sequence[Any],
    kwargs: dict[str, Any],
    cost_model: CostModel = costs.elementwise,
    call_us: float | None = None,
) -> Any:
    reads: list[ndarray] = []
    out = kwargs.pop("out", None)
    plain_args = unwrap(tuple(args), reads)
    plain_kwargs = {key: unwrap(value, reads) for key, value in kwargs.items()}
    calculate = partial(quietly, function, *plain_args, **plain_kwargs)
    if out is not None:
        require_device(out)
        launch(name, reads, [out], partial(calculate, out=out._values), cost_model, call_us)
        return out

    values = calculate()
    results = [on_device(each) for each in _as_tuple(values)]
    fill = partial(store, calculate, *(result._values for result in results))
    launch(name, reads, results, fill, cost_model, call_us, filled=True)
    return tuple(results) if isinstance(values, tuple) else results[0]


def store(calculate: Callable[[], Any], *targets: NDArray[Any]) -> None:
    for target, values in zip(targets, _as_tuple(calculate()), strict=True):
        target[...] = values


def _as_tuple(values: Any) -> tuple[Any, ...]:
    return values if isinstance(values, tuple) else (values,)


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
