"""Scores the notebooks in labs/ as an instructor would, hidden tests included."""

from rich.console import Console
from rich.table import Table
from rich.text import Text

from autograder.course import Course
from autograder.gradebook.records import without_introduction
from autograder.intake.archives import copy_file, copy_files
from autograder.notebooks import points_by_exercise, read_notebook
from autograder.students.progress import UNANSWERED, Mark, show_progress
from autograder.students.release import is_worked
from gpulab.errors import GpuLabError

STUDENT = "me"


def marks(course: Course, lab: str) -> list[Mark]:
    path = course.notebook("labs", lab)
    notebook = read_notebook(path)
    if not is_worked(notebook):
        worth = points_by_exercise(notebook, by_hand=True)
        return [Mark(name, 0, points, UNANSWERED) for name, points in worth.items()]

    with course.scratch_copy() as scratch:
        submitted = scratch.notebook(f"submitted/{STUDENT}", lab)
        copy_files(path.parent, submitted.parent, but=".ipynb")  # any helper files
        copy_file(path, submitted)
        released = read_notebook(scratch.generate(lab))
        scratch.autograde(lab)
        (mine,) = scratch.standings(lab)
    if mine.record.problems and not mine.record.diagnoses:
        raise GpuLabError(f"It cannot be graded here: {'; '.join(mine.record.problems)}.")

    tested, results = points_by_exercise(released), []
    for name, out_of in points_by_exercise(released, by_hand=True).items():
        points, diagnosis = mine.scores[name], mine.record.diagnoses.get(name, "")
        if name not in tested:
            note = UNANSWERED if points == 0 else "marked by hand"
        elif points is None:
            note = f"cannot be graded here: {diagnosis}"
        else:
            note = UNANSWERED if name in mine.record.unanswered else without_introduction(diagnosis)
        results.append(Mark(name, points, out_of, note))
    return results


def score(course: Course, labs: list[str]) -> int:
    console = Console()
    scored: dict[str, list[Mark]] = {}
    for lab in labs:
        try:
            with console.status(f"Scoring {lab}"):
                results = scored[lab] = marks(course, lab)
        except GpuLabError as error:
            console.print(Text(f"{lab} was not scored. {error}\n", "red"))
            continue
        table = Table(box=None, show_header=False)
        for mark in results:
            style = "green" if mark.points == mark.out_of else "yellow"
            earned = "?" if mark.points is None else f"{mark.points:g}"
            table.add_row(
                Text(mark.exercise), Text(f"{earned}/{mark.out_of:g}", style), Text(mark.note)
            )
        console.print(Text(f"{lab}: {_total(results)}", "bold"), table, "")
    show_progress(console, course, labs, scored)
    return int(any(lab not in scored for lab in labs))


def _total(results: list[Mark]) -> str:
    earned = sum(mark.points or 0 for mark in results)
    unknown = sum(mark.out_of for mark in results if mark.points is None)
    out_of = sum(mark.out_of for mark in results) - unknown
    more = f", and {unknown:g} more that are not scored here" if unknown else ""
    return f"{earned:g} of {out_of:g} points{more}"
