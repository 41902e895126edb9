"""A lab as it is graded: the instructor's notebook, with stubs in place of the model answers."""

import copy
import json
from dataclasses import dataclass
from pathlib import Path

from nbformat import NotebookNode
from nbgrader import preprocessors
from nbgrader.api import Gradebook, MissingEntry
from nbgrader.coursedir import CourseDirectory
from nbgrader.utils import is_solution

from autograder.notebooks import carries_points, defined_names, grade_id, read_notebook
from gpulab.errors import GpuLabError

TO_STUBS = (
    preprocessors.LockCells,
    preprocessors.ClearSolutions,
    preprocessors.ClearOutput,
    preprocessors.ClearMarkScheme,
    preprocessors.ComputeChecksums,
)


@dataclass(frozen=True)
class Master:
    lab: str
    notebook: NotebookNode
    answer_names: dict[str, set[str]]  # by grade id: what the tests expect each answer to define

    @property
    def answers(self) -> list[NotebookNode]:
        return [cell for cell in self.notebook.cells if is_solution(cell)]

    def graded_text(self) -> str:
        """All that can change a score. Prose cannot."""
        cells = [c for c in self.notebook.cells if c.cell_type == "code" or carries_points(c)]
        return json.dumps([(c.source, c.metadata.get("nbgrader", {}).get("points")) for c in cells])


def source_path(coursedir: CourseDirectory, lab: str) -> Path:
    return Path(coursedir.format_path(coursedir.source_directory, ".", lab), f"{lab}.ipynb")


def load_master(coursedir: CourseDirectory, lab: str) -> Master:
    """The text comes from solutions/. Which exercises count, and for how much, is the gradebook's
    word, so that a class which has been graded keeps its exercises when the lab gains one."""
    solved = read_notebook(source_path(coursedir, lab))
    with Gradebook(coursedir.db_url, coursedir.course_id) as gradebook:
        try:
            entered = gradebook.find_notebook(lab, lab)
        except MissingEntry:
            raise GpuLabError(f"The gradebook has no {lab}. Run `make setup` first.") from None
        points = {cell.name: cell.max_score for cell in entered.grade_cells + entered.task_cells}
        known = points.keys() | {cell.name for cell in entered.solution_cells}

    if lost := known - {grade_id(cell) for cell in solved.cells}:
        raise GpuLabError(
            f"The gradebook's {lab} has {', '.join(sorted(lost))}, and the notebook in "
            f"{coursedir.source_directory}/ no longer does. Put that back, or run `make setup`."
        )
    solved.cells = [
        cell
        for cell in solved.cells
        if grade_id(cell) in known or not (carries_points(cell) or is_solution(cell))
    ]
    for cell in filter(carries_points, solved.cells):
        cell.metadata.nbgrader.points = points[grade_id(cell)]

    notebook = copy.deepcopy(solved)
    for step in TO_STUBS:
        notebook, _ = step(parent=coursedir).preprocess(notebook, {})
    names = {
        grade_id(stub): defined_names(stub.source) or defined_names(model.source)
        for stub, model in zip(notebook.cells, solved.cells, strict=True)
        if is_solution(stub) and stub.cell_type == "code"
    }
    return Master(lab, notebook, names)
