"""Where each student stands in a lab. Every export, feedback page and report asks here."""

from collections import defaultdict
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

from nbgrader.api import Gradebook, MissingEntry

from autograder.gradebook.marks import KEPT_BY_VERSION_1, Doubt, Marks
from autograder.gradebook.records import TIMESTAMP, Folders, Record, students_in, unmatched_folder
from autograder.gradebook.rubric import Rubric
from autograder.intake.people import DETAILS
from autograder.nbgrader_internals import grades_of
from autograder.notebooks import exercise_names, grade_id, is_test, points_by_cell, read_notebook

UNMARKED = "not yet marked by hand"
NOBODYS = "it matches no one student; mend the roster, or move it into submitted/"
UNCLEAR = "its time of submission is unclear; grade the download again, with --timezone"
ONLY_MARKED_LATE = "marked late with no time, which counts as a second after the lab's due date"
DIGITS = 6  # fewer than a float's noise, and more than any mark has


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
    late_penalties: dict[str, float] = field(default_factory=dict)  # by notebook; a lab has one
    timestamp: str = ""
    record: Record = field(default_factory=Record)

    @property
    def name(self) -> str:
        return f"{self.first_name} {self.last_name}".strip()

    @property
    def late_penalty(self) -> float:
        return round(sum(self.late_penalties.values(), 0.0), DIGITS)

    @property
    def raw_score(self) -> float | None:
        """None unless it is final, so that nothing downstream can take it for a zero."""
        if self.status in (Status.NEEDS_A_PERSON, Status.MISSING):
            return None
        return round(sum((score or 0.0 for score in self.scores.values()), 0.0), DIGITS)

    @property
    def score(self) -> float | None:
        if self.raw_score is None:
            return None
        return round(max(0.0, self.raw_score - self.late_penalty), DIGITS)


def standings(rubric: Rubric, gradebook: Gradebook) -> list[Standing]:
    """The students, and then any work that is nobody's."""
    coursedir, lab = rubric.coursedir, rubric.lab
    enrolled = {student.id for student in gradebook.students}
    students = enrolled | set(students_in(coursedir, coursedir.submitted_directory, lab))
    results = [standing(rubric, gradebook, student) for student in sorted(students)]
    for folder in sorted(filter(Path.is_dir, unmatched_folder(coursedir, lab).glob("[!.]*"))):
        name = folder.relative_to(coursedir.root).as_posix()
        results.append(Standing(name, status=Status.NEEDS_A_PERSON, notes=[NOBODYS]))
    return results


def standing(rubric: Rubric, gradebook: Gradebook, student: str) -> Standing:
    """From the submission, the tests, the marks and the due date as they now are. It only reads."""
    result, folders = Standing(student), rubric.folders(student)
    try:
        enrolled = gradebook.find_student(student)
        for detail in DETAILS:
            setattr(result, detail, getattr(enrolled, detail) or "")
        submission = gradebook.find_submission(rubric.lab, student)
    except MissingEntry:
        if folders.submitted.is_dir():
            result.status, result.notes = Status.NEEDS_A_PERSON, ["it has not been graded yet"]
        return result

    result.timestamp = str(submission.timestamp or "")
    record = Record.read(folders.autograded)  # stock nbgrader leaves none
    unclear = UNCLEAR if rubric.has_an_unclear_time(submission) else ""
    if why := why_outdated(rubric, submission, record) or unclear:
        result.status, result.notes = Status.NEEDS_A_PERSON, [why]
        return result

    result.record = record or Record()
    doubts = Marks.read(gradebook, submission, record).doubts
    waiting: dict[str, list[str]] = defaultdict(list)  # the exercises, by what they wait for
    for exercise, grade in _by_exercise(submission).items():
        why = _why_unknown(grade, doubts.get(grade.name))
        result.scores[exercise] = None if why else grade.score
        if why:
            waiting[why].append(exercise)
    if waiting:
        # The problem that left them without a score says more than a list of them does.
        problems = result.record.problems if UNMARKED in waiting else []
        lists = {why: names for why, names in waiting.items() if why != UNMARKED or not problems}
        result.notes = problems + [f"{why}: {', '.join(names)}" for why, names in lists.items()]
        result.status = Status.NEEDS_A_PERSON
        return result

    result.late_penalties = rubric.late_penalties(submission)
    result.notes = [note for note in result.record.repairs if note != KEPT_BY_VERSION_1]
    result.notes += [f"marked by hand, as {problem}" for problem in result.record.problems]
    result.status = Status.REPAIRED if result.notes else Status.GRADED
    if rubric.is_only_marked_late(submission):
        result.notes.append(ONLY_MARKED_LATE)
    return result


def why_outdated(rubric: Rubric, submission: Any, record: Record | None) -> str:
    """Why the autograder's scores are not those of the present files and tests, or nothing."""
    folders = rubric.folders(submission.student.id)
    if record and not record.submitted_digest:
        return "grading was stopped before it finished; run it again"
    if folders.submitted.exists() and _was_handed_in_again(folders, record):
        return "it has changed since it was graded; grade it again"
    if _has_other_tests(rubric, submission, record):
        return "the lab's tests or points have changed since it was graded; grade it again"
    return ""


def _was_handed_in_again(folders: Folders, record: Record | None) -> bool:
    if record:
        return record.submitted_digest != folders.submitted_digest()
    now, graded = (each / TIMESTAMP for each in (folders.submitted, folders.autograded))
    return now.is_file() and graded.is_file() and now.read_bytes() != graded.read_bytes()


def _has_other_tests(rubric: Rubric, submission: Any, record: Record | None) -> bool:
    if rubric.master is None:
        return False
    grades = grades_of(submission)
    if {grade.name: grade.max_score for grade in grades} != rubric.points:
        return True
    if record is None:  # only the graded notebook can say what it was graded against
        path = rubric.folders(submission.student.id).autograded / f"{rubric.lab}.ipynb"
        return path.exists() and points_by_cell(read_notebook(path)) != rubric.points
    tests = set(map(grade_id, filter(is_test, rubric.master.notebook.cells)))
    # An exercise that was removed and put back has lost its score.
    lost = any(grade.auto_score is None for grade in grades if grade.name in tests)
    return rubric.has_changed_since(record) or (lost and not record.problems)


def _by_exercise(submission: Any) -> dict[str, Any]:
    grades = grades_of(submission)
    if len(submission.notebooks) > 1:
        return {f"{grade.notebook.name}: {grade.name}": grade for grade in grades}
    names = exercise_names(grade.name for grade in grades)
    return {names[grade.name]: grade for grade in grades}


def _why_unknown(grade: Any, doubt: Doubt | None) -> str:
    if doubt:
        return f"marked {doubt.given}, so mark it again or press Resolve"
    if grade.manual_score is None:
        return UNMARKED if grade.auto_score is None else ""
    if not 0 <= grade.manual_score <= grade.max_score:
        return f"marked {grade.manual_score:g} out of {grade.max_score:g}, so mark it again"
    return ""
