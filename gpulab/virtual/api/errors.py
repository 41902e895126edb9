"""CuPy's errors, and the one for calls that the virtual GPU does not have."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any, NoReturn

from gpulab.errors import UnsupportedError
from gpulab.virtual.api.surface import TABLE

CUDA_ERRORS = {
    "cudaErrorInvalidValue": (1, "invalid argument"),
    "cudaErrorMemoryAllocation": (2, "out of memory"),
    "cudaErrorInvalidDevice": (101, "invalid device ordinal"),
    "cudaErrorInvalidResourceHandle": (400, "invalid resource handle"),
    "cudaErrorNotReady": (600, "device not ready"),
    "cudaErrorHostMemoryAlreadyRegistered": (
        712,
        "part or all of the requested memory range is already mapped",
    ),
    "cudaErrorHostMemoryNotRegistered": (
        713,
        "pointer does not correspond to a registered memory region",
    ),
}
DRIVER_ERRORS = {
    "CUDA_ERROR_INVALID_VALUE": (1, "invalid argument"),
    "CUDA_ERROR_NOT_FOUND": (500, "named symbol not found"),
}


class CUDARuntimeError(RuntimeError):
    def __init__(self, name: str) -> None:
        self.status, text = CUDA_ERRORS[name]
        super().__init__(f"{name}: {text}")


class CUDADriverError(RuntimeError):
    """A real driver does not give the reason."""

    def __init__(self, name: str, reason: str) -> None:
        self.status, text = DRIVER_ERRORS[name]
        super().__init__(f"{name}: {text}. {reason}")


class OutOfMemoryError(MemoryError):
    def __init__(self, size: int, total: int, limit: int = 0) -> None:
        limited = f", limit set to: {limit:,} bytes" if limit else ""
        super().__init__(
            f"Out of memory allocating {size:,} bytes (allocated so far: {total:,} bytes{limited})."
        )


def refuse(name: str, siblings: Iterable[str] = ()) -> NoReturn:
    matches = (row["instead"] for row in TABLE["refused"].values() if re.search(row["calls"], name))
    advice = next(matches, TABLE["otherwise"])
    similar = get_close_matches(name.rpartition(".")[2], list(siblings), n=1, cutoff=0.85)
    guess = f" Did you mean {similar[0]}?" if similar else ""
    raise UnsupportedError(f"The virtual GPU has no {name}.{guess} Use {advice}.")


class Missing:
    """Stands for a name we lack, so that importing it works and using it names the whole call."""

    def __init__(self, name: str, siblings: Iterable[str] = ()) -> None:
        self._name = name
        self._siblings = siblings

    def __getattr__(self, attribute: str) -> "Missing":
        if attribute.startswith("_"):
            raise AttributeError(attribute)
        return Missing(f"{self._name}.{attribute}")

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        refuse(self._name, self._siblings)

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return Missing, (self._name,)

    __bool__ = __getitem__ = __enter__ = __exit__ = __index__ = __float__ = __call__
    __add__ = __radd__ = __mul__ = __rmul__ = __mro_entries__ = __instancecheck__ = __call__

    def __repr__(self) -> str:
        return f"<{self._name}, which the virtual GPU does not have>"
