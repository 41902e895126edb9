"""CuPy's errors, and the one for calls that the virtual GPU does not have."""

from difflib import get_close_matches
from typing import Any, ClassVar, NoReturn, TypeVar

from gpulab.errors import UnsupportedError
from gpulab.virtual.api.surface import REAL_NAMES, TABLE, is_real

CUDA_ERRORS = {
    "cudaErrorInvalidValue": (1, "invalid argument"),
    "cudaErrorMemoryAllocation": (2, "out of memory"),
    "cudaErrorInvalidDevice": (101, "invalid device ordinal"),
    "cudaErrorInvalidResourceHandle": (400, "invalid resource handle"),
    "cudaErrorIllegalState": (401, "the operation cannot be performed in the present state"),
    "cudaErrorNotReady": (600, "device not ready"),
    "cudaErrorHostMemoryAlreadyRegistered": (
        712,
        "part or all of the requested memory range is already mapped",
    ),
    "cudaErrorHostMemoryNotRegistered": (
        713,
        "pointer does not correspond to a registered memory region",
    ),
    "cudaErrorStreamCaptureUnsupported": (900, "operation not permitted when stream is capturing"),
    "cudaErrorStreamCaptureInvalidated": (
        901,
        "operation failed due to a previous error during capture",
    ),
    "cudaErrorStreamCaptureUnmatched": (903, "the capture was not ended in its original stream"),
    "cudaErrorStreamCaptureUnjoined": (904, "capturing stream has unjoined work"),
    "cudaErrorStreamCaptureIsolation": (
        905,
        "dependency created on uncaptured work in another stream",
    ),
    "cudaErrorStreamCaptureImplicit": (
        906,
        "operation would make the legacy stream depend on a capturing blocking stream",
    ),
    "cudaErrorCapturedEvent": (
        907,
        "operation not permitted on an event last recorded in a capturing stream",
    ),
}
DRIVER_ERRORS = {
    "CUDA_ERROR_INVALID_VALUE": (1, "invalid argument"),
    "CUDA_ERROR_NOT_FOUND": (500, "named symbol not found"),
}
ADVICE = {
    "cudaErrorNotReady": "The GPU has not reached that event yet. Synchronize it first.",
    "cudaErrorStreamCaptureUnsupported": (
        "Nothing runs during a capture, so the host cannot wait. Do that after `end_capture`."
    ),
    "cudaErrorStreamCaptureUnjoined": (
        "Each stream that joined the capture must be waited for by the one that began it."
    ),
    "cudaErrorStreamCaptureImplicit": (
        "The default stream waits for blocking streams. Use `with stream:` around captured work."
    ),
}
OPERATORS = """bool getitem setitem iter len contains enter exit index int float array neg abs
    invert lt le gt ge eq ne mro_entries instancecheck subclasscheck""".split()
ARITHMETIC = "add sub mul matmul truediv floordiv mod pow and or xor lshift rshift".split()

Error = TypeVar("Error", bound=BaseException)


def advised(error: Error, advice: str) -> Error:
    """The message stays CuPy's own. The advice follows it, in a traceback and in a check."""
    error.add_note(advice)
    return error


def not_in_cupy(message: str) -> NotImplementedError:
    """CuPy's own refusal, which a check must not take for an exercise that has no answer yet."""
    error = NotImplementedError(message)
    vars(error)["is_cupys"] = True
    return error


class CUDARuntimeError(RuntimeError):
    def __init__(self, name: str) -> None:
        self.status, text = CUDA_ERRORS[name]
        super().__init__(f"{name}: {text}")
        if name in ADVICE:
            self.add_note(ADVICE[name])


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


def refuse(name: str, details: str = "") -> NoReturn:
    """The advice is that of the row of surface.toml which has this name, or one that it is in."""
    parts = name.split(".")
    owners = [".".join(parts[:length]) for length in range(len(parts), 0, -1)]
    rows = (row for each in owners for row in TABLE["refused"].values() if each in row["names"])
    advice = next((row["instead"] for row in rows), TABLE["otherwise"])
    raise UnsupportedError(f"The virtual GPU has no {name}{details}. Use {advice}.")


def absent(owner: str, name: str) -> "Missing":
    """For a name that we lack. If CuPy lacks it too, that is an ordinary AttributeError."""
    if is_real(owner, name):
        return Missing(f"{owner}.{name}")
    similar = get_close_matches(name, REAL_NAMES.get(owner, []), n=1, cutoff=0.85)
    guess = f". Did you mean {similar[0]}?" if similar else ""
    raise AttributeError(f"{owner!r} has no attribute {name!r}{guess}")


class Missing:
    """Stands for a name we lack, so that importing it works and any use names the whole call."""

    def __init__(self, name: str) -> None:
        self._name = self.__qualname__ = name
        self.__name__ = name.rpartition(".")[2]

    def __getattr__(self, attribute: str) -> "Missing":
        return self() if attribute == "dtype" else absent(self._name, attribute)

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        refuse(self._name)

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return Missing, (self._name,)

    def __repr__(self) -> str:
        return f"<{self._name}, which the virtual GPU does not have>"


for _operator in [*OPERATORS, *ARITHMETIC, *(f"r{each}" for each in ARITHMETIC)]:
    setattr(Missing, f"__{_operator}__", Missing.__call__)


class Partial:
    """A class of which only some is modelled."""

    real_name: ClassVar[str]

    def __getattr__(self, name: str) -> Any:
        return absent(self.real_name, name)
