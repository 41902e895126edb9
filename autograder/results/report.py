"""The class report: one page that says what to teach again."""

import os
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import jinja2

from autograder.course import Course
from autograder.gradebook.records import Folders, without_introduction, write_whole
from autograder.gradebook.scores import Standing, Status
from autograder.master import load_master
from autograder.notebooks import points_by_exercise
from gpulab.units import counted

MOST_DIAGNOSES = 4
LONGEST_EXAMPLE = 700
UNANSWERED = "Not answered."
TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
)


@dataclass(frozen=True)
class Diagnosis:
    example: str  # the commonest
    alike: int  # how many students got that very message
    students: list[str]


@dataclass(frozen=True)
class Exercise:
    name: str
    points: float
    scores: list[float]  # those that are known
    pending: int
    diagnoses: list[Diagnosis]  # the commonest first
    reread: str

    @property
    def mean(self) -> float:
        return sum(self.scores) / len(self.scores) if self.scores else 0

    @property
    def full_marks(self) -> int:
        return sum(score >= self.points for score in self.scores)

    @property
    def share_earned(self) -> float:
        return self.mean / self.points if self.scores and self.points else 1


def write_report(course: Course, lab: str, results: list[Standing], label: str = "") -> Path:
    coursedir, path = course.directory(), course.root / "reports" / f"{lab}.html"
    worth = points_by_exercise(load_master(coursedir, lab).notebook, by_hand=True)
    exercises = [summarise(name, points, results) for name, points in worth.items()]
    final = [each.student for each in results if each.score is not None]
    pages = {student: Folders(coursedir, lab, student).page for student in final}
    totals = [each.score for each in results if each.score is not None]
    page = TEMPLATES.get_template("report.html").render(
        lab=lab,
        label=label,
        out_of=sum(worth.values()),
        median=median(totals) if totals else None,
        counts={status: sum(each.status == status for each in results) for status in Status},
        sandbox=sandbox_statement(results),
        exercises=exercises,
        most_diagnoses=MOST_DIAGNOSES,
        students=sorted(results, key=lambda each: each.status != Status.NEEDS_A_PERSON),
        diagnoses={each.student: _diagnoses(each, worth) for each in results},
        pages={
            student: Path(os.path.relpath(page, course.root)).as_posix()
            for student, page in pages.items()
            if page.exists()
        },
    )
    write_whole(path, page)
    return path


def sandbox_statement(results: list[Standing]) -> str:
    records = [each.record for each in results if each.record.submitted_digest]
    if not (reasons := [record.no_sandbox for record in records if record.no_sandbox]):
        return "Student code ran in a bubblewrap sandbox."
    return (
        f"NO SANDBOX for {counted(len(reasons), 'submission')}: {reasons[0]}. "
        "That code could read the answers and change the gradebook."
    )


def summarise(name: str, points: float, results: list[Standing]) -> Exercise:
    scores = {each.student: each.scores[name] for each in results if name in each.scores}
    known = {student: score for student, score in scores.items() if score is not None}
    messages = {each.student: _message(each, name, points) for each in results}
    messages = {student: message for student, message in messages.items() if message}
    alike: dict[str, list[str]] = defaultdict(list)
    for student, message in messages.items():
        alike[kind_of(message)].append(student)
    diagnoses = []
    for students in sorted(alike.values(), key=len, reverse=True):
        example, count = _commonest([_body(messages[student]) for student in students])
        diagnoses.append(Diagnosis(example[:LONGEST_EXAMPLE], count, students))
    reread = re.search(r"^Reread (.*)\.$", "\n".join(messages.values()), re.MULTILINE)
    pending = len(scores) - len(known)
    return Exercise(
        name, points, [*known.values()], pending, diagnoses, reread[1] if reread else ""
    )


def kind_of(message: str) -> str:
    """The same for one mistake in any student's words: no numbers, inputs or quoted lines."""
    sentences = [line for line in _body(message).splitlines() if not line.startswith((" ", "In "))]
    first = re.sub(r"^\w+\(.*\)(?=\S* (is|should) )", "the result", "".join(sentences[:1]))
    return re.sub(r"(?<!factor of )-?\b\d+([,.]\d+)*(e[+-]\d+)?( ?([KMG]i)?B\b)?", "#", first)


def _commonest(messages: list[str]) -> tuple[str, int]:
    """Quoted lines, which are indented, differ even between students who made one mistake."""
    unquoted = [re.sub(r"\n .*", "", message) for message in messages]
    ((commonest, count),) = Counter(unquoted).most_common(1)
    return messages[unquoted.index(commonest)], count


def _message(result: Standing, exercise: str, points: float) -> str:
    """Why the student lost points, if a test took them."""
    score = result.scores.get(exercise)
    if score is None or score >= points:
        return ""
    if exercise in result.record.unanswered:
        return UNANSWERED
    return result.record.diagnoses.get(exercise, "")


def _diagnoses(result: Standing, worth: dict[str, float]) -> dict[str, str]:
    messages = {name: _message(result, name, points) for name, points in worth.items()}
    return {name: _body(message)[:LONGEST_EXAMPLE] for name, message in messages.items() if message}


def _body(message: str) -> str:
    return re.sub(r"\nReread .*\Z", "", without_introduction(message))
