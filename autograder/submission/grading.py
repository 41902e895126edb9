"""`resources["gpulab"]`: what the steps that grade a notebook are given, and what they find."""

from dataclasses import dataclass, field

from nbformat import NotebookNode

from autograder.gradebook.records import Record
from autograder.notebooks import error_of, exercise_names, grade_id, is_test, points_by_cell
from autograder.submission.running.sandbox import Isolation
from autograder.submission.search import Found


@dataclass
class Grading:
    found: Found
    sandbox: Isolation | None
    seed: str
    repairs: list[str] = field(default_factory=list)
    held: dict[str, str] = field(default_factory=dict)  # tests that could not judge, and why
    unanswered: list[str] = field(default_factory=list)  # the grade ids of their tests

    def fill_in(self, record: Record, graded: NotebookNode) -> None:
        names = exercise_names(points_by_cell(graded))
        record.repairs += self.found.repairs + self.repairs
        record.unanswered = [names[test] for test in self.unanswered]
        for why in dict.fromkeys(self.held.values()):
            exercises = ", ".join(names[test] for test in self.held if self.held[test] == why)
            record.problems.append(f"{exercises} cannot be graded here: {why}")
        for cell in filter(is_test, graded.cells):
            if error := error_of(cell):
                record.diagnoses[names[grade_id(cell)]] = error.evalue or error.ename
