"""What grading a submission writes in the gradebook. Each function is one transaction."""

from nbformat import NotebookNode
from nbgrader.api import Gradebook
from nbgrader.utils import compute_checksum, determine_grade, is_grade, is_solution

from autograder.gradebook.marks import OTHER_FILE, Marks
from autograder.gradebook.records import Folders, Record
from autograder.gradebook.rubric import Rubric
from autograder.nbgrader_internals import commit, grades_of
from autograder.notebooks import grade_id


def begin_grading(gradebook: Gradebook, folders: Folders, earlier: Record | None) -> None:
    """The autograder's scores go. A person's stay, and are in doubt if the files are new."""
    submission = gradebook.update_or_create_submission(folders.lab, folders.student)
    marks, work = Marks.read(gradebook, submission, earlier), folders.work_digest()
    if marks.work_digest:
        is_new = marks.work_digest != work
    else:  # never graded, or last graded with a record of version 1
        is_new = earlier is not None and earlier.submitted_digest not in (
            "",
            folders.submitted_digest(),
        )
    if is_new:
        marks.doubt(grades_of(submission), OTHER_FILE)
    marks.work_digest = work
    for grade in grades_of(submission):
        grade.auto_score = None
    marks.write(gradebook, submission)
    commit(gradebook)


def auto_scores(notebook: NotebookNode, held: dict[str, str]) -> dict[str, float | None]:
    """By grade id. nbgrader scores any error as 0, but a test that is `held` has no score."""
    cells = filter(is_grade, notebook.cells)
    return {grade_id(c): None if grade_id(c) in held else determine_grade(c)[0] for c in cells}


def save_scores(
    gradebook: Gradebook, folders: Folders, notebook: NotebookNode, held: dict[str, str]
) -> None:
    submitted = gradebook.find_submission_notebook(folders.lab, folders.lab, folders.student)
    marks, scores = Marks.read(gradebook, submitted.assignment, None), auto_scores(notebook, held)
    for grade in submitted.grades:
        grade.auto_score = scores.get(grade.name)
    blank = {
        grade_id(cell)
        for cell in filter(is_solution, notebook.cells)
        if cell.metadata.nbgrader.get("checksum") == compute_checksum(cell)
    }
    for comment in submitted.comments:
        comment.auto_comment = "No response." if comment.name in blank else None
    marks.write(gradebook, submitted.assignment)
    commit(gradebook)


def save_penalty(gradebook: Gradebook, rubric: Rubric, student: str) -> None:
    """For programs that read the gradebook themselves. A standing works out its own."""
    submission = gradebook.find_submission(rubric.lab, student)
    notebook = gradebook.find_submission_notebook(rubric.lab, rubric.lab, student)
    notebook.late_submission_penalty = rubric.late_penalties(submission)[rubric.lab] or None
    commit(gradebook)
