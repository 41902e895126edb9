"""nbgrader's feedback step, for any student id, and only for a score that is final."""

from nbgrader.api import Gradebook
from nbgrader.converters import GenerateFeedback

from autograder.gradebook.records import Folders
from autograder.gradebook.scores import standing
from autograder.intake.archives import copy_file
from autograder.submission.autograde import chosen_students
from autograder.submission.search import NBGRADERS_FILES


class LabFeedback(GenerateFeedback):
    def init_notebooks(self) -> None:
        students = chosen_students(self.coursedir, self.coursedir.autograded_directory)
        if students:
            self._choose(students)
        else:
            super().init_notebooks()  # for its error message

    def write_page(self, student: str) -> None:
        """For one student after another. `start` would compile the template again each time."""
        if not self.trait_has_value("exporter"):
            self.coursedir.student_id = student
            self.start()
        else:
            self._choose([student])
            self.convert_notebooks()

    def _choose(self, students: list[str]) -> None:
        self.assignments = {}
        with Gradebook(self.coursedir.db_url, self.coursedir.course_id) as gradebook:
            for student in students:
                folders = Folders(self.coursedir, self.coursedir.assignment_id, student)
                result = standing(folders, gradebook)
                if result.score is None:
                    self.log.warning("No feedback yet for %s: %s", student, "; ".join(result.notes))
                else:
                    notebooks = folders.autograded.glob(f"{self.coursedir.notebook_id}.ipynb")
                    self.assignments[str(folders.autograded)] = list(map(str, notebooks))

    def init_assignment(self, assignment_id: str, student_id: str) -> None:
        """Only what the exchange needs. nbgrader's own filter lets the notebook, hidden tests and
        all, through for an id that looks like a pattern."""
        folders = Folders(self.coursedir, assignment_id, student_id)
        for name in NBGRADERS_FILES:
            if (folders.autograded / name).exists():
                copy_file(folders.autograded / name, folders.feedback / name)
