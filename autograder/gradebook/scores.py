"""Where each student stands in a lab. Summaries, exports and the report all read this."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from nbgrader.api import Gradebook, MissingEntry
from nbgrader.coursedir import CourseDirectory

from autograder.gradebook.records import Folders, Record, students_in
from autograder.intake.people import DETAILS
from autograder.notebooks import exercise_name


class Status(StrEnum):
    GRADED = "graded"
    REPAIRED = "repaired"
    NEEDS_A_PERSON = "needs a person"
    MISSING = "missing"


@dataclass
class Standing:
    student: str
    first_name: str = ""
    last_name: str = ""
    email: str = ""
    lms_user_id: str = ""
    status: Status = Status.MISSING
    notes: list[str] = field(default_factory=list)  # how it was repaired, or why a person is needed
    scores: dict[str, float | None] = field(default_factory=dict)  # by exercise; None if unknown
    late_penalty: float = 0
    timestamp: str = ""
    record: Record = field(default_factory=Record)

    @property
    def name(self) -> str:
        return f"{self.first_name} {self.last_name}".strip()

    @property
    def raw_score(self) -> float | None:
        """None unless it is final, so that nothing downstream can take it for a zero."""
        if self.status in (Status.NEEDS_A_PERSON, Status.MISSING):
            return None
        return sum(score or 0.0 for score in self.scores.values())

    @property
    def score(self) -> float | None:
        return None if self.raw_score is None else max(0.0, self.raw_score - self.late_penalty)


def standings(coursedir: CourseDirectory, gradebook: Gradebook, lab: str) -> list[Standing]:
    enrolled = {student.id for student in gradebook.students}
    students = enrolled | set(students_in(coursedir, coursedir.submitted_directory, lab))
    return [standing(Folders(coursedir, lab, student), gradebook) for student in sorted(students)]


def standing(folders: Folders, gradebook: Gradebook) -> Standing:
    result = Standing(folders.student)
    try:
        student = gradebook.find_student(folders.student)
        for detail in DETAILS:
            setattr(result, detail, getattr(student, detail) or "")
        submission = gradebook.find_submission(folders.lab, folders.student)
    except MissingEntry:
        if folders.submitted.is_dir():
            result.status, result.notes = Status.NEEDS_A_PERSON, ["it has not been graded yet"]
        return result

    grades = [grade for notebook in submission.notebooks for grade in notebook.grades]
    result.scores = {_key(grade, submission): _score(grade) for grade in grades}
    result.late_penalty = submission.late_submission_penalty
    result.timestamp = str(submission.timestamp or "")
    record = Record.read(folders.autograded)  # stock nbgrader leaves none
    result.record = record or Record()
    if reasons := _why_not_final(folders, record, result.scores):
        result.status, result.notes = Status.NEEDS_A_PERSON, reasons
    else:
        by_hand = [f"marked by hand, as {problem}" for problem in result.record.problems]
        result.notes = result.record.repairs + by_hand
        result.status = Status.REPAIRED if result.notes else Status.GRADED
    return result


def _key(grade: Any, submission: Any) -> str:
    several = len(submission.notebooks) > 1
    return f"{grade.notebook.name}: {grade.name}" if several else exercise_name(grade.name)


def _score(grade: Any) -> float | None:
    return None if grade.auto_score is None and grade.manual_score is None else grade.score


def _why_not_final(
    folders: Folders, record: Record | None, scores: dict[str, float | None]
) -> list[str]:
    if record and not record.submitted_digest:
        return ["grading was stopped before it finished; run it again"]
    if (
        record
        and folders.submitted.exists()
        and record.submitted_digest != folders.submitted_digest()
    ):
        return ["it has changed since it was graded; grade it again"]
    unknown = [exercise for exercise, score in scores.items() if score is None]
    if unknown and record and record.problems:
        return record.problems
    return [f"not yet marked by hand: {', '.join(unknown)}"] if unknown else []
