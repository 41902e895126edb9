"""nbgrader's feedback step, for any student id, and only for a score that is final."""

from typing import Any

from nbformat import NotebookNode
from nbgrader.api import Gradebook
from nbgrader.converters import NbGraderException
from nbgrader.preprocessors import ClearHiddenTests

from autograder.gradebook.records import Folders
from autograder.gradebook.scores import standing
from autograder.intake.archives import copy_file
from autograder.nbgrader_internals import FeedbackBase
from autograder.notebooks import error_of, is_test
from autograder.submission.autograde import chosen_students
from autograder.submission.search import NBGRADERS_FILES


class LabFeedback(FeedbackBase):
    def start(self) -> None:
        students = chosen_students(self.coursedir, self.coursedir.autograded_directory)
        if not students:
            problem = f"No submission of {self.coursedir.assignment_id} has been graded."
            self.log.error(problem)
            raise NbGraderException(problem)
        self.write_pages(students)

    def write_pages(self, students: list[str]) -> None:
        final = []
        with Gradebook(self.coursedir.db_url, self.coursedir.course_id) as gradebook:
            for student in students:
                folders = Folders(self.coursedir, self.coursedir.assignment_id, student)
                result = standing(folders, gradebook)
                if result.score is None:
                    self.log.warning("No feedback yet for %s: %s", student, "; ".join(result.notes))
                else:
                    final.append(folders.autograded)
        self.convert_folders(final)

    def copy_other_files(self, lab: str, student: str) -> None:
        """Only what the exchange needs. nbgrader's own filter lets the notebook, hidden tests and
        all, through for an id that looks like a pattern."""
        folders = Folders(self.coursedir, lab, student)
        for name in NBGRADERS_FILES:
            if (folders.autograded / name).exists():
                copy_file(folders.autograded / name, folders.feedback / name)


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
