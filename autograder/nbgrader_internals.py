"""All that relies on nbgrader's insides, which any release of it may change.

Before adding a version to TESTED_VERSIONS, and to pyproject.toml, run tests/autograder with it.
"""

import os
import sysconfig
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import nbformat
import nbgrader
from nbconvert.exporters import NotebookExporter
from nbformat import NotebookNode
from nbgrader.api import Gradebook, MissingEntry
from nbgrader.converters import Autograde, GenerateAssignment, GenerateFeedback
from nbgrader.preprocessors import NbGraderPreprocessor, SaveCells
from nbgrader.utils import is_locked, is_solution

from autograder.notebooks import carries_points, grade_id

TESTED_VERSIONS = ("0.9.5", "0.9.6")


def install(autograde: type, feedback: type) -> None:
    """nbgrader has no setting for these two converters, so they go where its apps look them up."""
    if nbgrader.__version__ not in TESTED_VERSIONS:
        # After any other error in a config file, nbgrader would go on and grade without us.
        raise SystemExit(
            f"The course has not been tested with nbgrader {nbgrader.__version__}, and could "
            f"grade wrongly. Run `python -m pip install nbgrader=={TESTED_VERSIONS[-1]}`."
        )
    for module in ("autogradeapp", "api"):
        vars(import_module(f"nbgrader.apps.{module}"))["Autograde"] = autograde
    for module in ("generatefeedbackapp", "api"):
        vars(import_module(f"nbgrader.apps.{module}"))["GenerateFeedback"] = feedback

    # Its database layer gives this harmless notice for every new submission.
    warnings.filterwarnings("ignore", message="Object of type <Submitted")
    # It runs `alembic` by name, which fails in an environment that was not activated.
    commands, path = sysconfig.get_path("scripts"), os.environ.get("PATH", "")
    if commands not in path.split(os.pathsep):
        os.environ["PATH"] = os.pathsep.join([commands, path])


def generating_steps() -> list[str]:
    """By name, since formgrader shows settings as JSON."""
    steps = GenerateAssignment.preprocessors.default()
    steps.insert(steps.index(SaveCells), AllowNewProse)
    return [f"{step.__module__}.{step.__name__}" for step in steps]


def resources_for(db_url: str, lab: str, student: str) -> dict[str, Any]:
    """What nbgrader's own preprocessors expect to be told."""
    return {"nbgrader": {"student": student, "assignment": lab, "notebook": lab, "db_url": db_url}}


def forget_scores(gradebook: Gradebook, grades: Iterable[Any]) -> None:
    """Points that were entered by hand stay."""
    for grade in grades:
        grade.auto_score, grade.needs_manual_grade = None, True
    gradebook.db.commit()


class AutogradeBase(Autograde):
    """The parts of nbgrader's loop over submissions that our own loop keeps."""

    def start_as_nbgrader_would(self) -> None:
        self.sanitize_preprocessors = Autograde.sanitize_preprocessors.default()
        self.autograde_preprocessors = Autograde.autograde_preprocessors.default()
        super().start()

    @contextmanager
    def between_hooks(self, notebook: Path) -> Iterator[None]:
        self.notebooks = [str(notebook)]
        self.run_pre_convert_hook()
        yield
        self.run_post_convert_hook()

    def run_steps(self, notebook: NotebookNode, resources: Any) -> tuple[NotebookNode, Any]:
        exporter = NotebookExporter(parent=self, config=self.config, optimistic_validation=True)
        for step in self.sanitize_preprocessors + self.autograde_preprocessors:
            exporter.register_preprocessor(step)
        text, resources = exporter.from_notebook_node(notebook, resources)
        return nbformat.reads(text, as_version=4), resources


class FeedbackBase(GenerateFeedback):
    """Converts the folders that it is given. nbgrader would take a student's id for a pattern."""

    def convert_folders(self, folders: list[Path]) -> None:
        pattern = f"{self.coursedir.notebook_id}.ipynb"
        self.assignments = {str(each): [*map(str, each.glob(pattern))] for each in folders}
        if self.trait_has_value("exporter"):
            self.convert_notebooks()  # without compiling the template again
        else:
            super().start()

    def copy_other_files(self, lab: str, student: str) -> None:
        raise NotImplementedError

    def init_notebooks(self) -> None:
        """`convert_folders` has chosen them."""

    def init_assignment(self, assignment_id: str, student_id: str) -> None:
        self.copy_other_files(assignment_id, student_id)


class AllowNewProse(NbGraderPreprocessor):
    """nbgrader refuses any new or removed locked cell once a lab has submissions. No grade hangs
    on prose or given code, so this brings the gradebook's list of those up to date first."""

    def preprocess(self, nb: NotebookNode, resources: Any) -> tuple[NotebookNode, Any]:
        names = resources["nbgrader"]
        lab = names["notebook"], names["assignment"]
        ungraded = {
            grade_id(cell): cell
            for cell in nb.cells
            if is_locked(cell) and not carries_points(cell) and not is_solution(cell)
        }
        with Gradebook(names["db_url"]) as gradebook:
            try:
                entered = gradebook.find_notebook(*lab)
            except MissingEntry:
                return nb, resources
            graded = entered.grade_cells + entered.solution_cells + entered.task_cells
            kept = ungraded.keys() | {cell.name for cell in graded}
            for cell in entered.source_cells:
                if cell.name not in kept:
                    gradebook.db.delete(cell)
            for name, cell in ungraded.items():
                gradebook.update_or_create_source_cell(name, *lab, cell_type=cell.cell_type)
            gradebook.db.commit()
        return nb, resources
