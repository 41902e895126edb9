"""nbgrader's autograde step, for submissions as they really arrive.

The work is done by the preprocessors that config.py lists. This class does what comes before them
and has no hook in nbgrader: choosing what to grade, finding the notebook, and surviving a failure.
"""

import copy
import tempfile
from datetime import datetime
from fnmatch import fnmatchcase
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbgrader.api import Gradebook, MissingEntry
from nbgrader.converters import NbGraderException
from nbgrader.coursedir import CourseDirectory
from nbgrader.utils import parse_utc, rmtree

from autograder.gradebook.entries import begin_grading, save_penalty, save_scores
from autograder.gradebook.exercises import is_entered, update_exercises
from autograder.gradebook.records import BOOKKEEPING_FILES, TIMESTAMP, Folders, Record, students_in
from autograder.gradebook.rubric import Rubric
from autograder.gradebook.scores import why_outdated
from autograder.intake.archives import copy_file, copy_files
from autograder.master import source_path
from autograder.nbgrader_internals import AutogradeBase, report_failure, resources_for
from autograder.submission.execute import ExecuteLab
from autograder.submission.grading import Grading
from autograder.submission.running.outputs import inert_markdown
from autograder.submission.search import find_notebook
from gpulab.errors import GpuLabError

# Formgrader and the feedback page share no style sheet, so this travels in the notebook.
PAGE_STYLE = """<style>
th, td { padding: 2px 10px !important; border-bottom: 1px solid #ddd; }
table, details { margin-bottom: 8px; }
summary { display: list-item !important; cursor: pointer; }
.panel-body img { max-width: 100%; height: auto; }
.anchor-link { display: none; }
li > a[href^="#test-"]::after, li > a[href^="#answer-"]::after { content: " " attr(href); }
</style>"""


class AutogradeLab(AutogradeBase):
    def start(self) -> None:
        lab = self.coursedir.assignment_id
        if not source_path(self.coursedir, lab).exists():
            # An assignment of the instructor's own, which is not laid out as a lab.
            self.start_as_nbgrader_would()
            return
        try:
            for notice in self.prepare():
                self.log.warning("%s", notice)
            students = chosen_students(self.coursedir, self.coursedir.submitted_directory)
            if not students:
                raise GpuLabError(f"There is no submission of {lab} to grade.")
            problems = []
            for student in filter(self.needs_grading, students):
                record = self.grade(student)
                self.log.info("Graded %s. %s", student, "; ".join(record.repairs))
                for problem in record.problems:
                    problems.append(f"{student} needs a person: {problem}")
                    self.log.warning("%s", problems[-1])
        except GpuLabError as error:
            self.log.error("%s", error)
            raise NbGraderException(str(error)) from None
        if problems:
            report_failure(self, "; ".join(problems))

    def prepare(self) -> list[str]:
        """Returns what the instructor should know."""
        self.lab = self.coursedir.assignment_id
        self.rubric = Rubric(self.coursedir, self.lab, self.config)
        assert self.rubric.master is not None
        self.master, self.seed = self.rubric.master, self.rubric.seed
        self.sandbox, self.no_sandbox = ExecuteLab(parent=self).choose_sandbox(self.coursedir)
        with Gradebook(self.coursedir.db_url, self.coursedir.course_id) as gradebook:
            if not is_entered(gradebook, self.lab):
                raise GpuLabError(f"The gradebook has no {self.lab}. Run `make setup` first.")
        notices = update_exercises(self.coursedir, self.lab, self.master.notebook)
        if self.no_sandbox:
            notices.append(f"Student code runs with no sandbox: {self.no_sandbox}.")
        return notices

    def needs_grading(self, student: str) -> bool:
        """By content, since a resubmission need not have a timestamp."""
        folders = self.rubric.folders(student)
        record = Record.read(folders.autograded)
        if self.force or record is None or record.problems or not folders.autograded.exists():
            return True
        if record.tests_digest != self.rubric.tests_digest:  # a new seed counts here too
            return True
        with folders.gradebook() as gradebook:
            try:
                submission = gradebook.find_submission(self.lab, student)
            except MissingEntry:
                return True
            return bool(why_outdated(self.rubric, submission, record))

    def grade(self, student: str) -> Record:
        folders = self.rubric.folders(student)
        with (
            self.between_hooks(folders.submitted / f"{self.lab}.ipynb"),
            folders.gradebook() as gradebook,
        ):
            return self._grade(folders, gradebook)

    def _grade(self, folders: Folders, gradebook: Gradebook) -> Record:
        digests = folders.submitted_digest(), self.rubric.tests_digest, self.rubric.lab_digest
        record = Record(*digests, no_sandbox=self.no_sandbox)
        self._clear_earlier_results(folders, gradebook)
        try:
            gradebook.update_or_create_submission(
                self.lab, folders.student, timestamp=_time_of_submission(folders)
            )
            notebook, grading = self._convert(folders)
            grading.fill_in(record, notebook)
        except Exception as error:
            self.log.debug("Could not grade %s", folders.student, exc_info=True)
            ours = f"the grader failed ({type(error).__name__}: {error})"
            record.problems.append(str(error) if isinstance(error, GpuLabError) else ours)
            notebook = copy.deepcopy(self.master.notebook)  # so that formgrader can take grades
        else:
            save_scores(gradebook, folders, notebook, grading.held)

        for name in BOOKKEEPING_FILES:
            if (folders.submitted / name).is_file():
                copy_file(folders.submitted / name, folders.autograded / name)
        save_penalty(gradebook, self.rubric, folders.student)
        _write(notebook, record, folders)
        self.set_permissions(self.lab, folders.student)
        record.write(folders.autograded)  # last, since it says that the rest is whole
        return record

    def _clear_earlier_results(self, folders: Folders, gradebook: Gradebook) -> None:
        if self.create_student:
            gradebook.update_or_create_student(folders.student)
        elif folders.student not in {student.id for student in gradebook.students}:
            raise GpuLabError(f"The gradebook has no student {folders.student!r}.")
        begin_grading(gradebook, folders, Record.read(folders.autograded))
        Record().write(folders.autograded)
        for folder in filter(Path.exists, (folders.autograded, folders.feedback)):
            rmtree(str(folder))
        folders.autograded.mkdir(parents=True)

    def _convert(self, folders: Folders) -> tuple[NotebookNode, Grading]:
        with tempfile.TemporaryDirectory(prefix="submission-") as scratch:
            found = find_notebook(folders.submitted, Path(scratch), self.master)
            files = found.path.parent
            copy_files(source_path(self.coursedir, self.lab).parent, files, but=".ipynb")
            copy_files(files, folders.autograded, but=".ipynb")
            resources = resources_for(self.coursedir.db_url, self.lab, folders.student)
            resources["gpulab"] = Grading(found, self.sandbox, self.seed)
            notebook, resources = self.run_steps(self.master.notebook, resources)
        return notebook, resources["gpulab"]


def _time_of_submission(folders: Folders) -> datetime | None:
    path = folders.submitted / TIMESTAMP
    text = path.read_text("utf-8-sig").strip() if path.exists() else ""
    try:
        return parse_utc(text or None)
    except ValueError:
        raise GpuLabError(f"timestamp.txt holds {text[:40]!r}, which is not a time") from None


def chosen_students(coursedir: CourseDirectory, step: str) -> list[str]:
    """nbgrader's --student is a pattern, unless a student has that very id."""
    students, wanted = students_in(coursedir, step, coursedir.assignment_id), coursedir.student_id
    matching = [wanted] if wanted in students else [s for s in students if fnmatchcase(s, wanted)]
    return [name for name in matching if name not in coursedir.student_id_exclude.split(",")]


def _write(notebook: NotebookNode, record: Record, folders: Folders) -> None:
    if notes := record.problems + record.repairs:
        lines = "".join(f"\n- {' '.join(note.split())}" for note in notes)
        text = inert_markdown(f"**Notes from the autograder**\n{lines}")
        notebook.cells.insert(0, nbformat.v4.new_markdown_cell(text))
    notebook.cells.append(nbformat.v4.new_markdown_cell(PAGE_STYLE))
    path = folders.autograded / f"{folders.lab}.ipynb"
    path.write_text(nbformat.writes(notebook), "utf-8", errors="replace")
