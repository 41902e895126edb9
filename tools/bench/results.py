"""One benchmark's figure beside its target, and what the benchmarks share."""

import os
import subprocess
import sys
from dataclasses import dataclass

from tools.source import ROOT

OUTPUT = ROOT / "build" / "bench"


def python(*arguments: str, **variables: str) -> str:
    """What a new Python process prints."""
    command = [sys.executable, *arguments]
    return subprocess.check_output(command, cwd=ROOT, env=os.environ | variables, text=True)


@dataclass(frozen=True)
class Result:
    name: str
    value: float
    unit: str
    at_least: float | None = None
    at_most: float | None = None

    @property
    def has_target(self) -> bool:
        return self.at_least is not None or self.at_most is not None

    @property
    def met(self) -> bool:
        too_low = self.at_least is not None and self.value < self.at_least
        return not too_low and (self.at_most is None or self.value <= self.at_most)

    def row(self) -> str:
        if not self.has_target:
            return f"| {self.name} | {self.value:.3g}{self.unit} | none | |"
        if self.at_least is not None:
            target = f"at least {self.at_least:g}{self.unit}"
        else:
            target = f"at most {self.at_most:g}{self.unit}"
        verdict = "met" if self.met else "MISSED"
        return f"| {self.name} | {self.value:.3g}{self.unit} | {target} | {verdict} |"
