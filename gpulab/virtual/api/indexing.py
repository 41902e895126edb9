"""`array[key]` and `array[key] = value`. Slices are views; arrays of indices are kernels."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpulab.virtual.api.array import ndarray
from gpulab.virtual.api.creation import asarray, copyto
from gpulab.virtual.api.launching import (
    launch,
    on_device,
    quietly,
    read_back_a_count,
    store,
    unwrap,
)
from gpulab.virtual.regions import as_view_key


def get_item(array: ndarray, key: Any) -> ndarray:
    parts = _parts(key)
    if not _has_arrays(parts):
        return array._view(array._values[as_view_key(parts)])

    indices: list[ndarray] = []
    values = array._values
    selection = partial(_wrapped, values, unwrap(parts, indices))
    result = on_device(values[selection()])
    if any(index.dtype == bool for index in indices):
        read_back_a_count()
    fill = partial(store, lambda: values[selection()], result._values)
    launch("cupy_take", [array, *indices], [result], fill, filled=True, only=(array, selection))
    return result


def set_item(array: ndarray, key: Any, value: Any) -> None:
    parts = _parts(key)
    if not _has_arrays(parts):
        target = get_item(array, parts)
        if isinstance(value, np.ndarray | list | tuple) and np.size(value) != 1:
            raise ValueError("non-scalar numpy.ndarray cannot be used for fill")
        # `a[i] += 1` ends by assigning a view to itself, which CuPy skips.
        if not (isinstance(value, ndarray) and _same_view(target, value)):
            copyto(target, value, casting="unsafe")
        return

    if isinstance(value, np.ndarray | list | tuple):
        value = asarray(value)
    reads: list[ndarray] = []
    values = array._values
    selection = partial(_wrapped, values, unwrap(parts, reads))
    if isinstance(value, ndarray) and value.ndim and any(index.dtype == bool for index in reads):
        read_back_a_count()
    source = unwrap(value, reads)

    def scatter() -> None:
        quietly(values.__setitem__, selection(), source)

    launch("cupy_scatter", reads, [array], scatter, only=(array, selection))


def _parts(key: Any) -> tuple[Any, ...]:
    """The key as a tuple, with index arrays from the host uploaded as CuPy uploads them."""
    parts = key if isinstance(key, tuple) else (key,)
    return tuple(asarray(p) if isinstance(p, list | np.ndarray) else p for p in parts)


def _has_arrays(parts: tuple[Any, ...]) -> bool:
    return any(isinstance(part, ndarray) for part in parts)


def _same_view(one: ndarray, other: ndarray) -> bool:
    return one._values.__array_interface__ == other._values.__array_interface__


def _wrapped(array: NDArray[Any], parts: tuple[Any, ...]) -> tuple[Any, ...]:
    """A kernel cannot raise IndexError, so CuPy wraps indices that are out of range."""

    def axes_taken(part: Any) -> int:
        if isinstance(part, np.ndarray) and part.dtype == bool:
            return part.ndim
        return 0 if part is None or part is Ellipsis else 1

    wrapped, axis = [], 0
    for part in parts:
        if part is Ellipsis:
            axis += array.ndim - sum(axes_taken(each) for each in parts)
        is_index = isinstance(part, np.ndarray) and part.dtype.kind in "iu" and axis < array.ndim
        wrapped.append(part.astype(np.int64) % max(array.shape[axis], 1) if is_index else part)
        axis += axes_taken(part)
    return tuple(wrapped)


def take(a: ndarray, indices: Any, axis: int | None = None) -> ndarray:
    if axis is None:
        return get_item(a.reshape(-1), indices)
    return get_item(a, (slice(None),) * (axis % a.ndim) + (indices,))
