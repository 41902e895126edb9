"""All that relies on nbgrader's insides, which any release of it may change.

Before adding a version to TESTED_VERSIONS, and to pyproject.toml, run tests/autograder with it.
"""

import os
import shutil
import sysconfig
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import nbformat
import nbgrader
import sqlalchemy
from nbconvert.exporters import NotebookExporter
from nbformat import NotebookNode
from nbgrader.api import (
    Comment,
    Grade,
    Gradebook,
    GradeCell,
    SolutionCell,
    SourceCell,
    TaskCell,
    new_uuid,
)
from nbgrader.converters import Autograde, GenerateAssignment, GenerateFeedback, NbGraderException
from nbgrader.coursedir import CourseDirectory
from nbgrader.preprocessors import SaveCells
from nbgrader.utils import is_grade, is_locked, is_solution, is_task, notebook_hash
from sqlalchemy.schema import CreateTable

from autograder.notebooks import grade_id

TESTED_VERSIONS = ("0.9.5", "0.9.6")
# What each submission has for each kind of cell.
ENTRIES_OF = {
    GradeCell: [Grade],
    SolutionCell: [Comment],
    TaskCell: [Grade, Comment],
    SourceCell: [],
}
NOTES = sqlalchemy.Table(  # nbgrader leaves alone a table that it does not know
    "gpulab_marks",
    sqlalchemy.MetaData(),
    sqlalchemy.Column("submission", sqlalchemy.String(32), primary_key=True),
    sqlalchemy.Column("json", sqlalchemy.Text),
)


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


def generating_steps(before_saving: type) -> list[str]:
    """By name, since formgrader shows settings as JSON."""
    steps = GenerateAssignment.preprocessors.default()
    steps.insert(steps.index(SaveCells), before_saving)
    return [f"{step.__module__}.{step.__name__}" for step in steps]


def resources_for(db_url: str, lab: str, student: str) -> dict[str, Any]:
    """What nbgrader's own preprocessors expect to be told."""
    return {"nbgrader": {"student": student, "assignment": lab, "notebook": lab, "db_url": db_url}}


def coursedir_of(preprocessor: Any) -> CourseDirectory:
    return preprocessor.parent.parent.coursedir  # by way of its exporter and its converter


def report_failure(step: Any, message: str) -> None:
    """Formgrader says "Successfully" of any step that returns. A command has logged the cause."""
    if isinstance(step.parent, import_module("nbgrader.apps.api").NbGraderAPI):
        step.log.error("%s", message)
        raise NbGraderException(message)


def exchange_name(secret: str, page: Path) -> str:
    """What `nbgrader fetch_feedback` looks for. Only the student who submitted knows the secret."""
    return f"{notebook_hash(secret=secret, notebook_id=page.stem)}.html"


def grades_of(submission: Any) -> list[Any]:
    return [grade for notebook in submission.notebooks for grade in notebook.grades]


def commit(gradebook: Gradebook) -> None:
    gradebook.db.commit()


def read_note(gradebook: Gradebook, submission: Any) -> str:
    if not sqlalchemy.inspect(gradebook.db.connection()).has_table(NOTES.name):
        return ""
    query = sqlalchemy.select(NOTES.c.json).where(NOTES.c.submission == submission.id)
    return gradebook.db.scalar(query) or ""


def write_note(gradebook: Gradebook, submission: Any, text: str) -> None:
    gradebook.db.execute(CreateTable(NOTES, if_not_exists=True))
    gradebook.db.execute(NOTES.delete().where(NOTES.c.submission == submission.id))
    gradebook.db.execute(NOTES.insert().values(submission=submission.id, json=text))


def file_of(gradebook: Gradebook) -> Path | None:
    url = gradebook.engine.url
    return Path(url.database) if url.get_backend_name() == "sqlite" and url.database else None


def copy_gradebook(gradebook: Gradebook, target: Path) -> None:
    with gradebook.engine.connect() as connection:
        connection.exec_driver_sql("VACUUM INTO ?", (str(target),))
    shutil.copymode(gradebook.engine.url.database, target)


def replace_cells(gradebook: Gradebook, entered: Any, notebook: NotebookNode) -> None:
    """Gives the gradebook the notebook's cells, and commits. Those that stay keep their marks."""
    kinds = [
        (GradeCell, entered.grade_cells, is_grade),
        (SolutionCell, entered.solution_cells, is_solution),
        (TaskCell, entered.task_cells, is_task),
        (SourceCell, entered.source_cells, lambda cell: is_locked(cell) or is_solution(cell)),
    ]
    for kind, rows, belongs in kinds:
        cells = {grade_id(cell): cell for cell in notebook.cells if belongs(cell)}
        old = {row.name: row for row in rows}
        for name in old.keys() - cells.keys():
            _remove_cell(gradebook, old[name])
        for name, cell in cells.items():
            row = old.get(name) or _add_cell(gradebook, kind, entered, cell)
            if kind in (GradeCell, TaskCell):
                row.max_score = float(cell.metadata.nbgrader.points)
    gradebook.db.commit()


def _add_cell(gradebook: Gradebook, kind: Any, entered: Any, cell: NotebookNode) -> Any:
    row = kind(id=new_uuid(), name=grade_id(cell), notebook_id=entered.id)
    if kind is not SolutionCell:
        row.cell_type = cell.cell_type
    if kind in (GradeCell, TaskCell):
        row.max_score = 0
    gradebook.db.add(row)
    for submitted in entered.submissions:
        for entry in ENTRIES_OF[kind]:
            gradebook.db.add(entry(cell_id=row.id, notebook_id=submitted.id))
    return row


def _remove_cell(gradebook: Gradebook, row: Any) -> None:
    for entry in ENTRIES_OF[type(row)]:
        gradebook.db.query(entry).filter(entry.cell_id == row.id).delete()
    gradebook.db.delete(row)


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
        self.assignments = {str(each): [*map(str, each.glob("*.ipynb"))] for each in folders}
        if self.trait_has_value("exporter"):
            self.convert_notebooks()  # without compiling the template again
        else:
            super().start()

    def copy_other_files(self, lab: str, student: str) -> None:
        raise NotImplementedError

    def resources_of(self, student: str) -> dict[str, Any]:
        raise NotImplementedError

    def init_single_notebook_resources(self, notebook_filename: str) -> dict[str, Any]:
        resources = super().init_single_notebook_resources(notebook_filename)
        return resources | self.resources_of(resources["nbgrader"]["student"])

    def init_notebooks(self) -> None:
        """`convert_folders` has chosen them."""

    def init_assignment(self, assignment_id: str, student_id: str) -> None:
        self.copy_other_files(assignment_id, student_id)
