"""Errors whose message is the whole story, so a traceback would only be noise."""

from collections import deque
from dataclasses import dataclass
from typing import ClassVar

IN_A_CHECK = "GPULAB_IN_A_CHECK"  # a variable that is set wherever a student's answer runs


@dataclass(frozen=True)
class Cause:
    """What a grader needs to know of an error, so that it never has to read the message."""

    unanswered: bool = False
    undefined_name: bool = False
    missing_module: str = ""
    cannot_grade: bool = False  # the fault is this machine's or the course's, and not the answer's


class GpuLabError(Exception):
    """Something the user can mend; the message gives the cause and the remedy."""

    def _render_traceback_(self) -> list[str]:
        # IPython shows these lines in place of a traceback.
        return str(self).splitlines()


class CannotGradeError(GpuLabError):
    """This machine lacks what a check needs. That says nothing about the answer."""


class ConfigError(GpuLabError):
    """A setting or a command line that Linux would refuse, or would not read as it was meant."""


class UnsupportedError(NotImplementedError):
    """A CuPy call that the virtual GPU does not model. Its traceback shows the calling line."""

    # So that `gpulab run` knows of one that was caught, or that ended another thread.
    latest: ClassVar[deque[str]] = deque(maxlen=10)

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.latest.append(message)


def cause_of(error: BaseException) -> Cause:
    """A failed check has the cause of the error that it met in its child process."""
    if isinstance(known := getattr(error, "cause", None), Cause):
        return known
    return Cause(
        unanswered=type(error) is NotImplementedError and not hasattr(error, "is_cupys"),
        undefined_name=type(error) is NameError,
        missing_module=(error.name or "") if isinstance(error, ModuleNotFoundError) else "",
        cannot_grade=isinstance(error, CannotGradeError),
    )
