"""The end of `make score`: how far each unit has got, and what to do next."""

import re
from dataclasses import dataclass

from rich.console import Console
from rich.table import Table
from rich.text import Text

from autograder.course import Course
from autograder.notebooks import ANSWER_PREFIX, grade_id, read_notebook

UNANSWERED = "not answered yet"
HEADING = re.compile(r"^#{2,3} (.+?)(?: \([\d.]+ points?.*\))?$", re.MULTILINE)


@dataclass(frozen=True)
class Mark:
    exercise: str
    points: float | None  # None if a person must mark it, or this machine cannot
    out_of: float
    note: str

    @property
    def is_open(self) -> bool:
        """Whether more work on it could earn points here."""
        return self.points is not None and self.points < self.out_of


def show_progress(
    console: Console, course: Course, labs: list[str], scored: dict[str, list[Mark]]
) -> None:
    """`scored` lacks those of `labs` that could not be scored."""
    if len(labs) > 1:
        console.print(Text("Progress", "bold"), _by_unit(labs, scored), "")
    for line in next_steps(course, labs, scored):
        console.print(Text(line), soft_wrap=True)  # a path must stay whole, to be copied


def next_steps(course: Course, labs: list[str], scored: dict[str, list[Mark]]) -> list[str]:
    if unscored := [lab for lab in labs if lab not in scored]:
        return [f"Next: see above why {', '.join(unscored)} could not be scored."]
    if lab := _lab_in_hand(scored):
        exercise = next(mark.exercise for mark in scored[lab] if mark.is_open)
        return [f"Next: {_title(course, lab, exercise)}", *_places(course, lab)]
    if later := [lab for lab in course.labs() if lab > max(labs)]:
        return [f"Next: unit {later[0]}", *_places(course, later[0])]
    return ["Nothing that can be scored here is left. Compare your answers with solutions/."]


def _by_unit(labs: list[str], scored: dict[str, list[Mark]]) -> Table:
    table = Table(box=None, show_header=False)
    for lab in labs:
        if lab not in scored:
            table.add_row(Text(lab), "", "", Text("not scored", "red"))
            continue
        marks = scored[lab]
        boxes = "".join("?" if m.points is None else "." if m.is_open else "#" for m in marks)
        points = f"{sum(m.points or 0 for m in marks):g}/{sum(m.out_of for m in marks):g}"
        table.add_row(Text(lab), Text(boxes), Text(points, justify="right"), _state(marks))
    return table


def _state(marks: list[Mark]) -> Text:
    if not _is_begun(marks):
        return Text("not begun", "dim")
    if left := sum(mark.is_open for mark in marks):
        return Text(f"{left} to go", "yellow")
    if unknown := sum(mark.points is None for mark in marks):
        return Text(f"done, but for {unknown} not scored here", "green")
    return Text("done", "green")


def _is_begun(marks: list[Mark]) -> bool:
    return any(mark.note != UNANSWERED for mark in marks)


def _lab_in_hand(scored: dict[str, list[Mark]]) -> str | None:
    """Someone who began in the middle goes on from there, and is sent back only at the end."""
    begun = [lab for lab in scored if _is_begun(scored[lab])]
    ahead = [lab for lab in scored if lab > max(begun, default="")]
    in_order = [*begun, *ahead, *scored]
    return next((lab for lab in in_order if any(mark.is_open for mark in scored[lab])), None)


def _title(course: Course, lab: str, exercise: str) -> str:
    """The heading above the exercise's answer, which is what a student scrolls to."""
    heading = ""
    for cell in read_notebook(course.notebook("solutions", lab)).cells:
        if grade_id(cell) == ANSWER_PREFIX + exercise and heading:
            return f"{heading} ({exercise})"
        if cell.cell_type == "markdown":
            heading = [heading, *HEADING.findall(cell.source)][-1]
    return exercise


def _places(course: Course, lab: str) -> list[str]:
    places = {
        "Lesson": f"course/{lab}.ipynb",
        "Lab": f"labs/{lab}/{lab}.ipynb",
        "Worked answers, once you have tried": f"solutions/{lab}.md",
    }
    return [f"  {what}: {path}" for what, path in places.items() if (course.root / path).exists()]
