"""`array[key]` and `array[key] = value`. Slices are views; arrays of indices are kernels."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpulab.virtual.api.array import ndarray
from gpulab.virtual.api.creation import asarray, copyto, not_a_scalar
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
            raise not_a_scalar("fill")
        # `a[i] += 1` ends by assigning a view to itself, which CuPy skips.
        if not (isinstance(value, ndarray) and _same_view(target, value)):
            copyto(target, value, casting="unsafe")
        return

    scatter(np.ndarray.__setitem__, array, parts, value)


def scatter(write: Callable[..., None], array: ndarray, key: Any, value: Any) -> None:
    """`write` takes the values, a key and a source, as `np.add.at` does."""
    parts = _parts(key)
    if isinstance(value, np.ndarray | list | tuple):
        value = asarray(value)
    reads: list[ndarray] = []
    values = array._values
    selection = partial(_wrapped, values, unwrap(parts, reads))
    if isinstance(value, ndarray) and value.ndim and any(index.dtype == bool for index in reads):
        read_back_a_count()
    source = unwrap(value, reads)

    def fill() -> None:
        quietly(write, values, selection(), source)

    launch("cupy_scatter", reads, [array], fill, only=(array, selection))


def _scattering(ufunc: np.ufunc) -> Callable[..., None]:
    return lambda a, slices, value: scatter(ufunc.at, a, slices, value)


scatter_add, scatter_max, scatter_min = map(_scattering, (np.add, np.maximum, np.minimum))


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


def take(a: ndarray, indices: Any, axis: int | None = None, out: ndarray | None = None) -> ndarray:
    if axis is None:
        taken = get_item(a.reshape(-1), indices)
    else:
        taken = get_item(a, (slice(None),) * (axis % a.ndim) + (indices,))
    if out is None:
        return taken if taken.base is None else taken.copy()
    copyto(out, taken)
    return out


class Flat:
    """`array.flat`."""

    def __init__(self, array: ndarray) -> None:
        self._array = array

    def __len__(self) -> int:
        return int(self._array.size)

    def __iter__(self) -> Iterator[ndarray]:
        return iter(self._array.ravel())

    def __getitem__(self, key: Any) -> Any:
        return self._array.ravel()[key].copy()

    def __setitem__(self, key: Any, value: Any) -> None:
        places = np.unravel_index(np.arange(self._array.size)[key], self._array.shape)
        self._array[places] = value
