"""Brings the gradebook's exercises and points up to date with solutions/, at any time in a term."""

import itertools
from pathlib import Path
from typing import Any

from nbformat import NotebookNode
from nbgrader.api import Gradebook, MissingEntry
from nbgrader.coursedir import CourseDirectory
from nbgrader.preprocessors import NbGraderPreprocessor
from nbgrader.utils import is_solution

from autograder import nbgrader_internals
from autograder.gradebook.marks import Marks
from autograder.gradebook.records import Folders, Record
from autograder.notebooks import grade_id, points_by_cell


class UpdateExercises(NbGraderPreprocessor):
    """Before nbgrader's SaveCells, which refuses to add or remove a cell after a submission."""

    def preprocess(self, nb: NotebookNode, resources: Any) -> tuple[NotebookNode, Any]:
        names = resources["nbgrader"]
        coursedir = nbgrader_internals.coursedir_of(self)
        for notice in update_exercises(coursedir, names["assignment"], nb, names["notebook"]):
            self.log.warning("%s", notice)
        return nb, resources


def is_entered(gradebook: Gradebook, lab: str) -> bool:
    return any(each.name == lab and each.notebooks for each in gradebook.assignments)


def entered_points(entered: Any) -> dict[str, float]:
    """Of one of the gradebook's notebooks."""
    return {cell.name: cell.max_score for cell in entered.grade_cells + entered.task_cells}


def update_exercises(
    coursedir: CourseDirectory, lab: str, notebook: NotebookNode, name: str = ""
) -> list[str]:
    """Returns what the instructor should know. `name` is the notebook's, if it is not the lab's."""
    points = points_by_cell(notebook)
    notices = [
        f"{cell} in {lab} is worth 0 points. Set its Points in the Create Assignment panel."
        for cell in points
        if not points[cell]
    ]
    with Gradebook(coursedir.db_url, coursedir.course_id) as gradebook:
        try:
            entered = gradebook.find_notebook(name or lab, lab)
        except MissingEntry:
            return notices
        before = entered_points(entered)
        if entered.submissions and (changes := _changes(entered, notebook)):
            notices.append(f"{lab} has changed: {', '.join(changes)}.{_back_up(gradebook)}")
        for each in entered.submissions:
            repriced = [g for g in each.grades if before[g.name] != points.get(g.name, g.max_score)]
            if repriced:
                record = Record.read(Folders(coursedir, lab, each.student.id).autograded)
                marks = Marks.read(gradebook, each.assignment, record)
                for grade in repriced:
                    marks.doubt([grade], f"out of {before[grade.name]:g}")
                marks.write(gradebook, each.assignment)
        nbgrader_internals.replace_cells(gradebook, entered, notebook)
    return notices


def _changes(entered: Any, notebook: NotebookNode) -> list[str]:
    """Those that can cost a mark or a comment, or that call for a new one."""
    before, now = entered_points(entered), points_by_cell(notebook)
    old = before.keys() | {cell.name for cell in entered.solution_cells}
    new = now.keys() | set(map(grade_id, filter(is_solution, notebook.cells)))
    return [
        *(f"{cell} was added" for cell in sorted(new - old)),
        *(f"{cell} was removed" for cell in sorted(old - new)),
        *(
            f"{cell} is worth {now.get(cell, 0):g}, not {before.get(cell, 0):g}"
            for cell in sorted(old & new)
            if before.get(cell) != now.get(cell)
        ),
    ]


def _back_up(gradebook: Gradebook) -> str:
    """Returns a sentence that says where the copy is. A database server has its own backups."""
    if (path := nbgrader_internals.file_of(gradebook)) is None:
        return ""
    names = (Path(f"{path}.earlier-{n}") for n in itertools.count(1))
    copy = next(name for name in names if not name.exists())
    nbgrader_internals.copy_gradebook(gradebook, copy)
    return f" The gradebook as it was is in {copy.name}."
