"""The plain CSV of grades: nbgrader's columns, and then each student's status."""

from pathlib import Path

from nbgrader.api import Gradebook
from nbgrader.coursedir import CourseDirectory
from nbgrader.plugins import ExportPlugin
from traitlets.config import Config

from autograder.gradebook.rubric import Rubric
from autograder.gradebook.scores import standings
from autograder.intake.sheets import write_csv
from gpulab.errors import GpuLabError

COLUMNS = (
    "assignment duedate timestamp student_id last_name first_name email "
    "raw_score late_submission_penalty score max_score status notes"
).split()


class StandingsCsv(ExportPlugin):
    """For `nbgrader export`."""

    def export(self, gradebook: Gradebook) -> None:
        target = Path(self.to or "grades.csv")
        labs, students = list(map(str, self.assignment)), list(map(str, self.student))
        try:
            export_csv(self.parent.coursedir, self.config, gradebook, target, labs, students)
        except GpuLabError as error:
            self.parent.fail("%s", error)
        self.log.info("Wrote %s. A score that is not final is left empty.", target)


def export_csv(
    coursedir: CourseDirectory,
    config: Config,
    gradebook: Gradebook,
    target: Path,
    labs: list[str],
    students: list[str],
) -> None:
    """An empty list of labs or of students means all."""
    rows = [COLUMNS]
    for assignment in gradebook.assignments:
        if labs and assignment.name not in labs:
            continue
        rubric = Rubric(coursedir, assignment.name, config)
        for each in standings(rubric, gradebook):
            if students and each.student not in students:
                continue
            penalty = None if each.score is None else float(each.late_penalty)
            cells = [
                *(assignment.name, assignment.duedate, each.timestamp),
                *(each.student, each.last_name, each.first_name, each.email),
                *(each.raw_score, penalty, each.score, rubric.out_of(assignment)),
                *(each.status, "; ".join(each.notes)),
            ]
            rows.append(["" if cell is None else str(cell) for cell in cells])
    write_csv(target, rows)
