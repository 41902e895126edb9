"""Diagnoses the recordings in a folder, beside what was planted and what mending it saved."""

import ast
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import gpulab
from gpulab.diagnosis.report import GpuDiagnosis
from gpulab.trace import Trace
from tools.planted.record import RECORDERS


@dataclass
class Outcome:
    recorder: str
    program: str
    path: Path
    savings_ms: dict[str, float]  # measured, for each planted fault

    def __str__(self) -> str:
        return f"{self.recorder}-{self.program}"

    @cached_property
    def trace(self) -> Trace:
        return gpulab.load_trace(self.path)

    @cached_property
    def gpu(self) -> GpuDiagnosis:
        return gpulab.diagnose(self.trace).gpus[0]

    @property
    def is_healthy(self) -> bool:
        return self.program.startswith("healthy")

    @property
    def planted_come_first(self) -> bool:
        first = self.gpu.findings[: len(self.savings_ms)]
        return {finding.kind for finding in first} == set(self.savings_ms)

    def error(self, fault: str) -> float:
        """Of the predicted saving, as a share of the measured one. A missed fault has 1."""
        predicted_ms = sum(each.saving_ms for each in self.gpu.findings if each.kind == fault)
        return abs(predicted_ms / self.savings_ms[fault] - 1)

    def names_its_line(self, fault: str) -> bool:
        """PyTorch's profiler can name only the function that has the line."""
        sites = [site for each in self.gpu.findings if each.kind == fault for site in each.sites]
        if not sites:
            return False
        source = Path(__file__).with_name(f"{RECORDERS[self.recorder]}.py").read_text("utf-8")
        texts = [sites[0].text]
        if self.recorder == "stacks":
            functions = [f for f in ast.walk(ast.parse(source)) if isinstance(f, ast.FunctionDef)]
            named = [each for each in functions if each.lineno == sites[0].line]
            texts = [line for f in named for line in source.splitlines()[f.lineno : f.end_lineno]]
        return any(re.search(rf"# {fault}\b", text) for text in texts)


def outcomes_in(folder: Path) -> Iterator[Outcome]:
    for recorder in RECORDERS:
        times = json.loads((folder / f"{recorder}.json").read_text("utf-8"))
        for program, run in times.items():
            if (path := folder / f"{recorder}-{program}.json.gz").exists():
                savings_ms = {fault: run["ms"] - ms for fault, ms in run["mended_ms"].items()}
                yield Outcome(recorder, program, path, savings_ms)
