"""One command from a download to grades, feedback pages and the class report."""

from collections import Counter, defaultdict
from pathlib import Path

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Table
from rich.text import Text

from autograder.batch.parallel import default_jobs, grading, only_grader
from autograder.course import Course
from autograder.gradebook.exercises import is_entered
from autograder.gradebook.scores import Standing, Status
from autograder.intake.collect import Sources, take_in
from autograder.master import SEED_FILE
from autograder.results.report import sandbox_statement, write_report
from autograder.submission.autograde import AutogradeLab, chosen_students
from gpulab.errors import GpuLabError
from gpulab.units import counted

STYLES = {Status.REPAIRED: "cyan", Status.NEEDS_A_PERSON: "bold red", Status.MISSING: "yellow"}


def grade_class(
    course: Course,
    lab: str,
    sources: Sources,
    jobs: int | None = None,
    force: bool = False,
    label: str = "",
) -> Path:
    """Returns where the report is. `label` is a warning for the top of it."""
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    with only_grader(course, lab):
        with course.gradebook() as gradebook:
            entered = is_entered(gradebook, lab)
        if not entered:
            course.generate(lab)
        grader = course.converter(AutogradeLab, lab)
        for notice in [*grader.prepare(), *take_in(course, lab, sources)]:
            console.print(notice)
        students = chosen_students(grader.coursedir, grader.coursedir.submitted_directory)
        if not students:
            raise GpuLabError(f"There is no submission of {lab} yet. Give a zip or a folder.")

        columns = *Progress.get_default_columns(), MofNCompleteColumn()
        with (
            grading(course, lab, students, jobs or default_jobs(), force) as outcomes,
            Progress(*columns, console=console) as progress,
        ):
            ran = sum(progress.track(outcomes, len(students), description="Grading"))

        results = course.standings(lab)
        report = write_report(course, lab, results, label)
    _summarise(console, results)
    console.print(f"Ran {counted(ran, 'notebook')}; {len(students) - ran} had not changed.")
    if not grader.seed:
        console.print(f"Hidden tests used the public seed. For your own, write it in {SEED_FILE}.")
    console.print(f"Feedback: {Path(grader.coursedir.root, grader.coursedir.feedback_directory)}")
    console.print(f"Class report: {report}")
    return report


def _summarise(console: Console, results: list[Standing]) -> None:
    table = Table(box=None, show_header=False)
    table.add_column(no_wrap=True)
    for _ in range(2):
        table.add_column(overflow="fold")
    for status, style in STYLES.items():
        # A whole class with an essay to mark takes one row, and so hides no rarer note.
        by_notes: dict[str, list[str]] = defaultdict(list)
        for each in (each for each in results if each.status == status):
            named = each.name not in ("", each.student)
            who = f"{each.student} ({each.name})" if named else each.student
            by_notes["; ".join(each.notes)].append(who)
        for notes, students in by_notes.items():
            table.add_row(Text(status, style), Text("; ".join(students)), Text(notes))
    counts = Counter(each.status for each in results)
    console.print(table, soft_wrap=False)
    console.print(", ".join(f"{status}: {counts[status]}" for status in Status), style="bold")
    console.print(sandbox_statement(results))
