"""nbgrader's feedback step, for any student id, and only for a score that is final."""

from typing import Any

from nbgrader.api import Gradebook
from nbgrader.converters import NbGraderException
from nbgrader.utils import rmtree

from autograder.gradebook.records import BOOKKEEPING_FILES, Folders
from autograder.gradebook.rubric import Rubric
from autograder.gradebook.scores import standing
from autograder.intake.archives import copy_file
from autograder.nbgrader_internals import FeedbackBase, report_failure
from autograder.submission.autograde import chosen_students
from gpulab.errors import GpuLabError


class LabFeedback(FeedbackBase):
    def start(self) -> None:
        lab = self.coursedir.assignment_id
        try:
            students = chosen_students(self.coursedir, self.coursedir.autograded_directory)
            if not students:
                raise GpuLabError(f"No submission of {lab} has been graded.")
            written = self.write_pages(Rubric(self.coursedir, lab, self.config), students)
        except GpuLabError as error:
            self.log.error("%s", error)
            raise NbGraderException(str(error)) from None
        if not written:
            report_failure(self, "No page was written. The log says why.")

    def write_pages(self, rubric: Rubric, students: list[str]) -> list[str]:
        """Returns who has a page. Earlier pages go first, since their scores may not hold."""
        with Gradebook(self.coursedir.db_url, self.coursedir.course_id) as gradebook:
            self.standings = {student: standing(rubric, gradebook, student) for student in students}
        final = []
        for student, result in self.standings.items():
            if (folders := rubric.folders(student)).feedback.exists():
                rmtree(str(folders.feedback))
            if result.score is None:
                self.log.warning("No feedback yet for %s: %s", student, "; ".join(result.notes))
            else:
                final.append(folders)
        self.convert_folders([folders.autograded for folders in final])
        return [folders.student for folders in final if any(folders.feedback.glob("*.html"))]

    def resources_of(self, student: str) -> dict[str, Any]:
        return {"standing": self.standings[student]}

    def copy_other_files(self, lab: str, student: str) -> None:
        """Only what the exchange needs. nbgrader's own filter lets the notebook, hidden tests and
        all, through for an id that looks like a pattern."""
        folders = Folders(self.coursedir, lab, student)
        for name in BOOKKEEPING_FILES:
            if (folders.autograded / name).exists():
                copy_file(folders.autograded / name, folders.feedback / name)
