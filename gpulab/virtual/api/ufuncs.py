"""CuPy's ufuncs, with the few methods of NumPy's that they have."""

from typing import Any

import numpy as np

from gpulab.virtual.api.errors import not_in_cupy
from gpulab.virtual.api.indexing import scatter
from gpulab.virtual.api.launching import compute, require_device
from gpulab.virtual.api.reductions import cub_method, scan
from gpulab.virtual.api.routines import call_us_for, elementwise
from gpulab.virtual.entry import stays_outside

SCATTERING = "add subtract maximum minimum bitwise_and bitwise_or bitwise_xor".split()
REDUCING = {"add": "sum", "multiply": "prod"}


class Ufunc:
    @stays_outside
    def __init__(self, name: str, twin: np.ufunc) -> None:
        self._twin = twin
        self.name = self.__name__ = f"cupy_{twin.__name__}"
        self.nin, self.nout, self.nargs = twin.nin, twin.nout, twin.nargs

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        operands, outs = args[: self.nin], args[self.nin :] or kwargs.pop("out", None)
        for operand in operands:
            require_device(operand, scalars=True)
        unknown = set(kwargs) - {"dtype", "casting"}
        if unknown:
            raise TypeError(f"Wrong arguments {sorted(unknown)}")
        kwargs["out"] = outs[0] if isinstance(outs, tuple) and self.nout == 1 else outs
        return compute(self.name, self._twin, operands, kwargs, call_us=call_us_for(operands))

    def outer(self, a: Any, b: Any, **kwargs: Any) -> Any:
        return self(a.reshape(a.shape + (1,) * b.ndim), b, **kwargs)

    def at(self, a: Any, indices: Any, b: Any = None) -> None:
        self._require("at", SCATTERING)
        require_device(a)
        scatter(self._twin.at, a, indices, b)

    def reduce(self, array: Any, axis: Any = 0, *args: Any, **kwargs: Any) -> Any:
        name = REDUCING[self._require("reduce", REDUCING)]
        return cub_method(name, getattr(np, name))(array, axis, *args, **kwargs)

    def accumulate(self, array: Any, axis: Any = 0, *args: Any, **kwargs: Any) -> Any:
        name = "cum" + REDUCING[self._require("accumulate", REDUCING)]
        return scan(name, getattr(np, name))(array, axis, *args, **kwargs)

    def reduceat(self, *args: Any, **kwargs: Any) -> Any:
        self._require("reduceat", ["add"])
        return elementwise("reduceat", self._twin.reduceat)(*args, **kwargs)

    def _require(self, method: str, those_with_it: Any) -> str:
        if self._twin.__name__ not in those_with_it:
            raise not_in_cupy(f"`{self.name}.{method}` is not supported yet")
        return self._twin.__name__

    def __repr__(self) -> str:
        return f"<ufunc '{self.name}'>"
