"""Small steps in nbgrader's pipelines."""

from typing import Any

from nbformat import NotebookNode
from nbgrader.api import Gradebook, MissingEntry
from nbgrader.preprocessors import ClearHiddenTests, NbGraderPreprocessor
from nbgrader.utils import is_locked, is_solution

from autograder.notebooks import carries_points, grade_id, is_test
from autograder.submission.execute import error_of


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


class HoldUngradable(NbGraderPreprocessor):
    """nbgrader scores any error as 0. A test that could not judge the answer gets no score."""

    def preprocess(self, nb: NotebookNode, resources: Any) -> tuple[NotebookNode, Any]:
        names = resources["nbgrader"]
        for test in resources["gpulab"]["held"]:
            with Gradebook(names["db_url"]) as gradebook:
                grade = gradebook.find_grade(
                    test, names["notebook"], names["assignment"], names["student"]
                )
                grade.auto_score, grade.needs_manual_grade = None, True
                gradebook.db.commit()
        return nb, resources


class HideHiddenTests(ClearHiddenTests):
    """For feedback: the diagnosis, without the hidden tests or a traceback through them."""

    def preprocess_cell(self, cell: NotebookNode, resources: Any, index: int) -> tuple[Any, Any]:
        if not is_test(cell):
            return cell, resources
        if (error := error_of(cell)) and error.evalue:
            error.traceback = error.evalue.splitlines()
        elif error:
            error.traceback = [error.ename]
        return super().preprocess_cell(cell, resources, index)
