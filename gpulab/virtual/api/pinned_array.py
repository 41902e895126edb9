"""NumPy arrays in pinned memory that notice when the host reads or writes them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpulab.virtual.api.pinned_memory import alloc_pinned_memory
from gpulab.virtual.entry import entry
from gpulab.virtual.gpu import current
from gpulab.virtual.regions import Scattered, as_view_key

# NumPy functions that look at an array's shape or make views, and leave its contents alone.
TOUCH_NOTHING = frozenset(
    """shape ndim size result_type can_cast iscomplexobj isrealobj shares_memory may_share_memory
    empty_like zeros_like ones_like full_like split array_split vsplit hsplit dsplit unstack
    reshape ravel squeeze expand_dims transpose swapaxes moveaxis flip flipud fliplr broadcast_to
    broadcast_arrays atleast_1d atleast_2d atleast_3d sliding_window_view""".split()
)
WRITE_FIRST_ARGUMENT = frozenset("copyto put putmask place fill_diagonal put_along_axis".split())
READING_METHODS = """copy astype flatten tolist item tobytes tofile argmax argmin argsort nonzero
    dot take repeat round __repr__ __str__ __format__ __float__ __int__ __bool__ __copy__
    __deepcopy__ __reduce_ex__""".split()
WRITING_METHODS = ["fill", "sort", "put", "partition"]


class PinnedArray(np.ndarray[Any, Any]):
    def __getitem__(self, key: Any) -> Any:
        result = super().__getitem__(key)
        if isinstance(result, np.ndarray) and np.may_share_memory(_plain(result), _plain(self)):
            return result
        _notice(self, writes=False, key=key)
        return _plain(self)[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        value = _read(value)
        _notice(self, writes=True, key=key)
        _plain(self)[key] = value

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        return _call(getattr(ufunc, method), inputs, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function.__name__ in TOUCH_NOTHING:
            return super().__array_function__(function, types, args, kwargs)
        if function.__name__ in WRITE_FIRST_ARGUMENT and args:
            args = (_read(args[0], writes=True), *args[1:])
        return _call(function, args, kwargs)


def _noticing(name: str, writes: bool) -> Callable[..., Any]:
    def method(self: PinnedArray, *args: Any, **kwargs: Any) -> Any:
        if name == "astype" and kwargs.get("copy") is False and args[:1] == (self.dtype,):
            return self
        _notice(self, writes)
        return getattr(_plain(self), name)(*args, **kwargs)

    return method


for _name in READING_METHODS + WRITING_METHODS:
    setattr(PinnedArray, _name, _noticing(_name, _name in WRITING_METHODS))


def _call(function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    out = kwargs.get("out")
    plain_args = _read(args)
    plain_kwargs = {k: _read(v, writes=k == "out") for k, v in kwargs.items()}
    result = function(*plain_args, **plain_kwargs)
    if out is None:
        return result
    return out[0] if isinstance(out, tuple) and len(out) == 1 else out


def _read(value: Any, writes: bool = False) -> Any:
    if type(value) in (list, tuple):
        return type(value)(_read(item, writes) for item in value)
    if isinstance(value, PinnedArray):
        _notice(value, writes)
        return _plain(value)
    return value


def _plain(array: NDArray[Any]) -> NDArray[Any]:
    return array.view(np.ndarray)


@entry
def _notice(array: NDArray[Any], writes: bool, key: Any = ...) -> None:
    parts = key if isinstance(key, tuple) else (key,)
    picks = any(isinstance(part, list | np.ndarray) for part in parts)
    touched = _plain(array) if picks else _plain(array)[as_view_key(parts)]
    gpu = current()
    region = gpu.pinned_ranges.region_of(touched)
    if region is not None:
        gpu.host_uses(Scattered(region, key) if picks else region, writes)


def converted(convert: Callable[..., Any], array: PinnedArray, *args: Any, **kwargs: Any) -> Any:
    """`np.asarray` and its kin, where a view stays a PinnedArray and a copy counts as a read."""
    result = convert(array, *args, **kwargs)
    if np.may_share_memory(result, _plain(array)):
        return result.view(PinnedArray)
    return convert(_read(array), *args, **kwargs)


def empty_pinned(shape: Any, dtype: DTypeLike = float, order: Any = "C") -> NDArray[Any]:
    nbytes = int(np.prod(shape, dtype=np.int64)) * np.dtype(dtype).itemsize
    # Through frombuffer, which is how `patches` learns that the user has pinned memory.
    memory = np.frombuffer(alloc_pinned_memory(nbytes), np.uint8)
    return PinnedArray(shape, dtype, memory, order=order)


def zeros_pinned(shape: Any, dtype: DTypeLike = float, order: Any = "C") -> NDArray[Any]:
    array = empty_pinned(shape, dtype, order)
    array.fill(0)
    return array


def empty_like_pinned(
    a: Any, dtype: Any = None, order: str = "K", subok: None = None, shape: Any = None
) -> NDArray[Any]:
    if order in "KA":
        order = "F" if a.flags.f_contiguous and not a.flags.c_contiguous else "C"
    shape = a.shape if shape is None else shape
    return empty_pinned(shape, a.dtype if dtype is None else dtype, order)


def zeros_like_pinned(a: Any, *args: Any, **kwargs: Any) -> NDArray[Any]:
    array = empty_like_pinned(a, *args, **kwargs)
    array.fill(0)
    return array
