"""cupy.ndarray. It wraps a NumPy array and is not one, so NumPy cannot read it by accident."""

from collections.abc import Callable, Iterator
from types import MethodType
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike, NDArray

from gpulab.virtual.api import transfers
from gpulab.virtual.api.device import Device
from gpulab.virtual.api.device_memory import Memory, MemoryPointer, alloc
from gpulab.virtual.api.errors import Missing, absent
from gpulab.virtual.api.streams import Stream, get_current_stream, queue_of
from gpulab.virtual.entry import stays_outside
from gpulab.virtual.gpu import current
from gpulab.virtual.pinned_ranges import address_of
from gpulab.virtual.regions import Region

# Every array function by its NumPy name. `modules` fills this in.
ROUTINES: dict[str, Callable[..., Any]] = {}

# Methods that are the function of the same name, with the array as first argument.
METHODS = frozenset(
    """sum prod mean std var max min argmax argmin ptp any all cumsum cumprod round dot take
    repeat argsort nonzero ravel squeeze swapaxes diagonal trace conj conjugate astype argpartition
    choose put searchsorted scatter_add scatter_max scatter_min""".split()
)
LAYOUT_ATTRIBUTES = frozenset("ndim size nbytes itemsize dtype strides flags".split())


def _on_host(method: str) -> Any:
    return lambda self, *args: getattr(self.get(), method)(*args)


class ndarray(NDArrayOperatorsMixin):  # noqa: N801
    __module__ = "cupy"
    __hash__ = None  # type: ignore[assignment]

    def __init__(
        self,
        shape: Any,
        dtype: DTypeLike = float,
        memptr: MemoryPointer | None = None,
        strides: Any = None,
        order: Any = "C",
    ) -> None:
        dtype = np.dtype(dtype)
        if dtype.kind not in "biufc":
            raise ValueError(f"Unsupported dtype {dtype}")
        if memptr is None:
            elements = np.broadcast_to(False, shape).size  # NumPy validates the shape
            memptr = alloc(elements * dtype.itemsize)
        self._memory: Memory = memptr.mem
        offset = memptr.ptr - memptr.mem.ptr
        self._values: NDArray[Any] = np.ndarray(
            shape, dtype, memptr.mem.storage, offset, strides, order
        )
        self.base: ndarray | None = None

    def _view(self, values: NDArray[Any]) -> "ndarray":
        current().call(current().calls.view)
        view = ndarray.__new__(ndarray)
        view._memory, view._values = self._memory, values
        view.base = self if self.base is None else self.base
        return view

    @property
    def _region(self) -> Region:
        return Region(self._values, self._memory.buffer)

    def __getattr__(self, name: str) -> Any:
        if name in LAYOUT_ATTRIBUTES:
            return getattr(self._values, name)
        if name in METHODS:
            return MethodType(ROUTINES[name], self)
        return absent("cupy.ndarray", name)

    @property
    @stays_outside
    def shape(self) -> tuple[int, ...]:
        return self._values.shape

    @shape.setter
    def shape(self, shape: Any) -> None:
        reshaped = self._values.reshape(shape)
        if self.size and not np.may_share_memory(reshaped, self._values):
            raise AttributeError(
                "Incompatible shape for in-place modification. "
                "Use `.reshape()` to make a copy with the desired shape."
            )
        self._values = reshaped

    @property
    def real(self) -> "ndarray":
        return self._view(self._values.real) if self.dtype.kind == "c" else self

    @real.setter
    def real(self, value: Any) -> None:
        self.real[...] = value

    @property
    def imag(self) -> Any:
        is_complex = self.dtype.kind == "c"
        return self._view(self._values.imag) if is_complex else ROUTINES["zeros_like"](self)

    @imag.setter
    def imag(self, value: Any) -> None:
        if self.dtype.kind != "c":
            raise TypeError("cupy.ndarray does not have imaginary part to set")
        self.imag[...] = value

    @property
    def flat(self) -> Any:
        return ROUTINES["flatiter"](self)

    @property
    def data(self) -> MemoryPointer:
        return MemoryPointer(self._memory, address_of(self._values) - self._memory.ptr)

    @property
    def device(self) -> Device:
        return Device(0)

    # Crossing the link

    def set(self, arr: NDArray[Any], stream: Stream | None = None) -> None:
        if not isinstance(arr, np.ndarray):
            raise TypeError("Only numpy.ndarray can be set to cupy.ndarray")
        if arr.dtype != self.dtype:
            raise TypeError(f"{arr.dtype} array cannot be set to {self.dtype} array")
        if arr.shape != self.shape:
            raise ValueError(f"Shape mismatch. Old shape: {self.shape}, new shape: {arr.shape}")
        if not self.flags.forc:
            raise RuntimeError("Cannot set to non-contiguous array")
        order: Any = "C" if self.flags.c_contiguous else "F"
        if not arr.flags[order]:
            arr = arr.copy(order)  # on the host, and no longer pinned
        if self.size:
            transfers.upload(self._region, arr, queue_of(stream))

    def get(
        self,
        stream: Stream | None = None,
        order: Any = "C",
        out: NDArray[Any] | None = None,
        blocking: bool = True,
    ) -> NDArray[Any]:
        queue = queue_of(stream)
        if out is not None:
            order = self._order_for(out)
        elif order == "A":
            order = "F" if self.flags.f_contiguous else "C"
        source = self
        if not self.flags[order]:
            source = self._copy_on(stream or get_current_stream(), order)
        target = np.empty(self.shape, self.dtype, order) if out is None else out
        if self.size:
            transfers.download(source._region, target, queue, blocking, fresh=out is None)
        return target

    def _order_for(self, out: NDArray[Any]) -> str:
        if not isinstance(out, np.ndarray):
            raise TypeError("Only numpy.ndarray can be obtained from cupy.ndarray")
        if out.dtype != self.dtype:
            raise TypeError(f"{out.dtype} array cannot be obtained from {self.dtype} array")
        if out.shape != self.shape:
            raise ValueError(
                f"Shape mismatch. Expected shape: {self.shape}, actual shape: {out.shape}"
            )
        if not out.flags.forc:
            raise RuntimeError("`out` cannot be specified when copying to non-contiguous ndarray")
        return "C" if out.flags.c_contiguous else "F"

    def _copy_on(self, stream: Stream, order: str) -> "ndarray":
        selected = get_current_stream()
        stream.use()
        try:
            return self.copy(order)
        finally:
            selected.use()

    def __array__(self, dtype: Any = None, copy: Any = None) -> NDArray[Any]:
        raise TypeError(
            "Implicit conversion to a NumPy array is not allowed. "
            "Please use `.get()` to construct a NumPy array explicitly."
        )

    # Each of these is a hidden download, and so a hidden wait.
    item, tolist, tobytes, tofile = map(_on_host, ("item", "tolist", "tobytes", "tofile"))
    __float__, __int__, __complex__ = map(_on_host, ("__float__", "__int__", "__complex__"))
    __bool__, __repr__, __str__ = map(_on_host, ("__bool__", "__repr__", "__str__"))
    __format__ = _on_host("__format__")

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_host, (self.get(),)

    # Work on the device

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        # NumPy turns its own scalars into 0-d arrays before it hands a comparison over.
        if type(inputs[0]) is np.ndarray and inputs[0].ndim == 0:
            inputs = (inputs[0][()], *inputs[1:])
        return getattr(_routine(ufunc.__name__), method)(*inputs, **kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        module = function.__module__.removeprefix("numpy").lstrip(".")
        name = f"{module}.{function.__name__}" if module else function.__name__
        return _routine(name)(*args, **kwargs)

    def __getitem__(self, key: Any) -> Any:
        return ROUTINES["__getitem__"](self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        ROUTINES["__setitem__"](self, key, value)

    def __len__(self) -> int:
        return len(self._values)

    def __iter__(self) -> Iterator["ndarray"]:
        return (self[index] for index in range(len(self)))

    def fill(self, value: Any) -> None:
        self[...] = value

    def clip(self, min: Any = None, max: Any = None, out: Any = None) -> Any:
        return ROUTINES["clip"](self, min, max, out)

    def sort(self, axis: int = -1) -> None:
        self[...] = ROUTINES["sort"](self, axis)

    def copy(self, order: str = "C") -> Any:
        return ROUTINES["copy"](self, order)

    def __copy__(self) -> "ndarray":
        return self.copy()

    def __deepcopy__(self, memo: Any) -> "ndarray":
        return self.copy()

    def partition(self, kth: Any, axis: int = -1) -> None:
        self[...] = ROUTINES["partition"](self, kth, axis)

    def flatten(self, order: str = "C") -> "ndarray":
        return self.copy(order).reshape(-1, order=order)

    def view(self, dtype: DTypeLike | None = None) -> "ndarray":
        return self._view(self._values.view(self.dtype if dtype is None else dtype))

    def reshape(self, *shape: Any, order: str = "C") -> Any:
        return ROUTINES["reshape"](self, shape[0] if len(shape) == 1 else shape, order)

    def transpose(self, *axes: Any) -> "ndarray":
        return self._view(self._values.transpose(*axes))

    @property
    def T(self) -> "ndarray":  # noqa: N802
        return self.transpose()

    @property
    def mT(self) -> "ndarray":  # noqa: N802
        return self._view(self._values.mT)


def _routine(name: str) -> Callable[..., Any]:
    return ROUTINES.get(name) or Missing(f"cupy.{name}")


def _from_host(values: NDArray[Any]) -> Any:
    return ROUTINES["array"](values)
