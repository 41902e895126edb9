"""nbgrader's autograde step, for submissions as they really arrive.

The work is done by the preprocessors that config.py lists. This class does what comes before them
and has no hook in nbgrader: choosing what to grade, finding the notebook, and surviving a failure.
"""

import copy
import hashlib
import tempfile
from fnmatch import fnmatchcase
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbgrader.converters import NbGraderException
from nbgrader.coursedir import CourseDirectory
from nbgrader.utils import parse_utc, rmtree

from autograder.gradebook.records import Folders, Record, students_in
from autograder.intake.archives import copy_file, copy_files
from autograder.master import load_master, source_path
from autograder.nbgrader_internals import AutogradeBase, forget_scores, resources_for
from autograder.notebooks import error_of, exercise_name, grade_id, is_test
from autograder.submission.execute import ExecuteLab, lab_seed
from autograder.submission.running.outputs import inert_markdown
from autograder.submission.search import NBGRADERS_FILES, find_notebook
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
            self.prepare()
            students = chosen_students(self.coursedir, self.coursedir.submitted_directory)
            if not students:
                raise GpuLabError(f"There is no submission of {lab} to grade.")
            if self.no_sandbox:
                self.log.warning("Student code runs with no sandbox: %s.", self.no_sandbox)
            for student in filter(self.needs_grading, students):
                record = self.grade(student)
                self.log.info("Graded %s. %s", student, "; ".join(record.repairs))
                for problem in record.problems:
                    self.log.warning("%s needs a person: %s", student, problem)
        except GpuLabError as error:
            self.log.error("%s", error)
            raise NbGraderException(str(error)) from None

    def prepare(self) -> None:
        self.lab = self.coursedir.assignment_id
        self.master = load_master(self.coursedir, self.lab)
        self.seed = lab_seed(Path(self.coursedir.root), self.lab)
        self.sandbox, self.no_sandbox = ExecuteLab(parent=self).choose_sandbox(self.coursedir)
        tests = self.master.graded_text() + self.seed
        self.tests_digest = hashlib.sha256(tests.encode()).hexdigest()

    def needs_grading(self, student: str) -> bool:
        """By content, since a resubmission need not have a timestamp."""
        folders = Folders(self.coursedir, self.lab, student)
        record = Record.read(folders.autograded)
        if self.force or record is None or record.problems or not folders.autograded.exists():
            return True
        with folders.gradebook() as gradebook:
            entered = any(each.name == self.lab for each in gradebook.student_submissions(student))
        digests = record.submitted_digest, record.tests_digest
        return not entered or digests != (folders.submitted_digest(), self.tests_digest)

    def grade(self, student: str) -> Record:
        folders = Folders(self.coursedir, self.lab, student)
        with self.between_hooks(folders.submitted / f"{self.lab}.ipynb"):
            return self._grade(folders)

    def _grade(self, folders: Folders) -> Record:
        earlier = Record.read(folders.autograded) or Record()
        record = Record(folders.submitted_digest(), self.tests_digest, no_sandbox=self.no_sandbox)
        resubmitted = earlier.submitted_digest not in ("", record.submitted_digest)

        if self._clear_earlier_results(folders) and resubmitted:
            record.repairs.append("grades entered by hand for an earlier version were kept")
        try:
            self._enter_timestamp(folders)
            notebook = self._convert(folders, record)
        except Exception as error:
            self.log.debug("Could not grade %s", folders.student, exc_info=True)
            ours = f"the grader failed ({type(error).__name__}: {error})"
            record.problems.append(str(error) if isinstance(error, GpuLabError) else ours)
            self._clear_earlier_results(folders)
            notebook = copy.deepcopy(self.master.notebook)  # so that formgrader can take grades

        for name in NBGRADERS_FILES:
            if (folders.submitted / name).is_file():
                copy_file(folders.submitted / name, folders.autograded / name)
        _write(notebook, record, folders)
        self.set_permissions(self.lab, folders.student)
        record.write(folders.autograded)  # last, since it says that the rest is whole
        return record

    def _clear_earlier_results(self, folders: Folders) -> bool:
        """Grades entered by hand stay. Returns whether there are any."""
        with folders.gradebook() as gradebook:
            if self.create_student:
                gradebook.update_or_create_student(folders.student)
            elif folders.student not in {student.id for student in gradebook.students}:
                raise GpuLabError(f"The gradebook has no student {folders.student!r}.")
            Record().write(folders.autograded)
            submission = gradebook.update_or_create_submission(self.lab, folders.student)
            grades = [grade for notebook in submission.notebooks for grade in notebook.grades]
            by_hand = any(grade.manual_score is not None for grade in grades)
            forget_scores(gradebook, grades)
        for folder in filter(Path.exists, (folders.autograded, folders.feedback)):
            rmtree(str(folder))
        folders.autograded.mkdir(parents=True)
        return by_hand

    def _enter_timestamp(self, folders: Folders) -> None:
        path = folders.submitted / "timestamp.txt"
        text = path.read_text("utf-8-sig").strip() if path.exists() else ""
        try:
            timestamp = parse_utc(text or None)
        except ValueError:
            raise GpuLabError(f"timestamp.txt holds {text[:40]!r}, which is not a time") from None
        with folders.gradebook() as gradebook:
            gradebook.update_or_create_submission(self.lab, folders.student, timestamp=timestamp)

    def _convert(self, folders: Folders, record: Record) -> NotebookNode:
        with tempfile.TemporaryDirectory(prefix="submission-") as scratch:
            found = find_notebook(folders.submitted, Path(scratch), self.master)
            files = found.path.parent
            copy_files(source_path(self.coursedir, self.lab).parent, files, but=".ipynb")
            copy_files(files, folders.autograded, but=".ipynb")
            resources = resources_for(self.coursedir.db_url, self.lab, folders.student)
            resources["gpulab"] = {
                "folders": folders,
                "work": found.work,
                "files": files,
                "sandbox": self.sandbox,
                "seed": self.seed,
                "repairs": found.repairs,
            }
            notebook, resources = self.run_steps(self.master.notebook, resources)

        held = resources["gpulab"]["held"]
        record.repairs += resources["gpulab"]["repairs"]
        record.unanswered = resources["gpulab"]["unanswered"]
        for why in dict.fromkeys(held.values()):
            exercises = ", ".join(exercise_name(test) for test in held if held[test] == why)
            record.problems.append(f"{exercises} cannot be graded here: {why}")
        for cell in filter(is_test, notebook.cells):
            if error := error_of(cell):
                record.diagnoses[exercise_name(grade_id(cell))] = error.evalue or error.ename
        return notebook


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
