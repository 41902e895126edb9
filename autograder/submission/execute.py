"""Runs a submission the same way on every grading machine, and outlives whatever it does."""

import os
from collections import Counter
from pathlib import Path
from typing import Any

from nbformat import NotebookNode
from nbgrader.coursedir import CourseDirectory
from nbgrader.exchange.default import Exchange
from nbgrader.preprocessors import Execute
from nbgrader.utils import compute_checksum, is_locked, is_solution
from traitlets import Enum, Integer

from autograder.notebooks import error_of, exercise_name, grade_id, is_test
from autograder.submission.grading import Grading
from autograder.submission.rebuild import SKIP_TAG
from autograder.submission.running.outputs import error_output
from autograder.submission.running.sandbox import LIBRARY, Sandbox, problem_with
from autograder.submission.running.session import CellLimits, KernelLostError, Session
from autograder.submission.running.starting import started_kernel
from gpulab.check.inputs import SEED_VARIABLE
from gpulab.errors import Cause, GpuLabError
from gpulab.units import GiB

MOST_RESTARTS = 20


class ExecuteLab(Execute):
    """Checks always grade on the virtual GPU. This puts the rest of the notebook there too, so
    that a busy or broken GPU on the grading machine cannot cost a student points."""

    sandbox = Enum(
        ["auto", "required", "off"], "auto", help="Whether student code runs in bubblewrap."
    ).tag(config=True)
    memory_bytes = Integer(4 * GiB, help="For the kernel and its checks.").tag(config=True)
    notebook_timeout = Integer(900, help="Seconds for all of a notebook.").tag(config=True)

    def choose_sandbox(self, coursedir: CourseDirectory) -> tuple[Sandbox | None, str]:
        """The sandbox, or why there is none."""
        if self.sandbox == "off":
            return None, "ExecuteLab.sandbox is off"
        private = [coursedir.root, LIBRARY.parent, Exchange(parent=self).root]
        sandbox = Sandbox(tuple(map(Path, private)), not _device().startswith("virtual"))
        problem = problem_with(sandbox)
        if problem and self.sandbox == "required":
            raise GpuLabError(f"Nothing was graded: a sandbox is required, and {problem}.")
        return (None if problem else sandbox), problem

    def preprocess(self, nb: NotebookNode, resources: Any, km: Any = None) -> tuple[Any, Any]:
        grading: Grading = resources["gpulab"]
        answer_names = sorted(set().union(*grading.found.work.master.answer_names.values()))
        limits = CellLimits(self.timeout or self.notebook_timeout, self.memory_bytes)
        variables = {"GPULAB_DEVICE": _device(), SEED_VARIABLE: grading.seed}
        run = _NotebookRun(nb, self.notebook_timeout)
        for _ in range(MOST_RESTARTS):
            with started_kernel(grading.found.path.parent, grading.sandbox, variables) as kernel:
                if run.from_the_top(Session(kernel, limits, answer_names)):
                    grading.repairs += run.repairs
                    grading.held, grading.unanswered = run.held_tests(), run.unanswered()
                    return nb, resources
        raise GpuLabError(f"its cells stopped the kernel {MOST_RESTARTS} times")


class _NotebookRun:
    """A cell that takes the kernel with it is left out, and the notebook starts again."""

    def __init__(self, notebook: NotebookNode, seconds: float) -> None:
        self.cells = notebook.cells
        self.allowed_seconds, self.seconds_used = seconds, 0.0
        self.crashes: Counter[int] = Counter()
        self.left_out: set[int] = set()
        self.repairs: list[str] = []
        self.causes: dict[int, Cause] = {}  # of each cell's error

    def from_the_top(self, session: Session) -> bool:
        indices = [index for index, cell in enumerate(self.cells) if _runs(cell)]
        try:
            for index in indices:
                self._run(session, index)
            # A notebook that was worked out of order may define a helper below its use.
            for index in indices[:-1]:
                if is_test(self.cells[index]) and self.causes[index].undefined_name:
                    self._run_again_at_the_end(session, index)
        except KernelLostError:
            return False
        finally:
            self.seconds_used += session.seconds_used
        return True

    def unanswered(self) -> list[str]:
        tests = [self.cells[index] for index, cause in self.causes.items() if cause.unanswered]
        return [grade_id(cell) for cell in tests if is_test(cell)]

    def held_tests(self) -> dict[str, str]:
        """The tests whose failure says nothing about the answer, and why."""
        held: dict[str, str] = {}
        trouble: dict[str, str] = {}
        lacked = ""  # by the latest cell that stopped at an import, and so defined nothing more
        for index, cause in sorted(self.causes.items()):
            cell = self.cells[index]
            error, name = error_of(cell), grade_id(cell)
            if error and cause.cannot_grade and name:
                # Trouble in a set-up or given cell bears on every exercise after it.
                bears_on = exercise_name(name) if is_solution(cell) or is_test(cell) else "all"
                reason = error.evalue.removeprefix("This cannot be graded here.")
                trouble.setdefault(bears_on, " ".join(reason.split()))
            if not is_test(cell):
                lacked = cause.missing_module or lacked
            elif error and (why := trouble.get("all") or trouble.get(exercise_name(name))):
                held[name] = why
            # The answer may be right, and need a package or a file that only its student has.
            elif module := cause.missing_module or (cause.undefined_name and lacked):
                held[name] = (
                    f"No module named {module!r}. Install it, or ask the student for the file."
                )
        return held

    def _run(self, session: Session, index: int) -> None:
        if index in self.left_out:
            return
        if self.seconds_used + session.seconds_used > self.allowed_seconds:
            raise GpuLabError(f"the notebook was stopped after {self.allowed_seconds:g} s in all")
        cell = self.cells[index]
        try:
            cell.outputs, self.causes[index] = session.run(_role(cell), cell.source)
        except KernelLostError as lost:
            self.crashes[index] += 1
            # Something outside may have killed the kernel, so a crash gets a second try.
            if self.crashes[index] == 2 or session.manager.is_alive():
                self._leave_out(index, str(lost))
            raise
        cell.execution_count = index + 1
        if session.interrupted:
            self._note(index, f"was interrupted after {session.limits.seconds:g} s")

    def _run_again_at_the_end(self, session: Session, index: int) -> None:
        cell = self.cells[index]
        first_try = cell.outputs, self.causes[index]
        self._run(session, index)
        if error_of(cell):
            cell.outputs, self.causes[index] = first_try
        else:
            self._note(index, "passed only at the end, as its answer uses a name defined below it")

    def _leave_out(self, index: int, how: str) -> None:
        cell = self.cells[index]
        cell.outputs = [error_output("KernelLostError", f"This cell {how}, and was left out.")]
        self.causes[index] = Cause(cannot_grade=is_locked(cell))
        self.left_out.add(index)
        self._note(index, f"{how}, and was left out")

    def _note(self, index: int, what: str) -> None:
        note = f"{grade_id(self.cells[index]) or f'cell {index + 1}'} {what}"
        if note not in self.repairs:
            self.repairs.append(note)


def _device() -> str:
    return os.environ.get("GPULAB_DEVICE") or "virtual"


def _runs(cell: NotebookNode) -> bool:
    return cell.cell_type == "code" and SKIP_TAG not in cell.metadata.get("tags", [])


def _role(cell: NotebookNode) -> str:
    if is_locked(cell):
        return "test" if is_test(cell) else "given"
    untouched = is_solution(cell) and cell.metadata.nbgrader.get("checksum") == compute_checksum(
        cell
    )
    return "stub" if untouched else "student"
