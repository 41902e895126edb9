"""Random terms against a plain model. Every way out shows the model's scores, and no others.

Only the kernel is replaced, by one that takes no time. TERMS=300 runs more of them.
"""

import os
import shutil
import tempfile
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path

import nbformat
import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)
from nbgrader.preprocessors import NbGraderPreprocessor

from autograder.__main__ import main
from autograder.course import Course
from autograder.intake.collect import Sources, take_in
from autograder.notebooks import grade_id, is_test
from autograder.submission.running.outputs import error_output
from autograder.synthetic.accidents import saved
from tests.autograder import ways_out
from tests.autograder.intake.test_platforms import write_zip
from tests.autograder.tiny_lab import LAB, cell, configure, hand_in, solved, worked

DUE = datetime(2027, 1, 31, 23, 59)
# `sloppy` is right only for positive numbers, which a lenient test does not notice.
ANSWERS = {"right": "2 * x", "sloppy": "abs(2 * x)", "wrong": "x"}
DOUBLE, SQUARE, NEGATE, ESSAY = "test-double", "test-square", "test-negate", "answer-essay"
ON_CANVAS = "13"  # the others hand in through the exchange
STUDENTS = st.sampled_from(["s1", "s2", ON_CANVAS])
DUE_SHIFTS = st.sampled_from([0, None, -15, 1, 2])  # in days; None for no due date
CELLS = st.sampled_from([ESSAY, ESSAY, DOUBLE, NEGATE])
WORK = st.tuples(st.sampled_from([*ANSWERS, "cut off"]), st.sampled_from(["", "Because."]))
EXPORTS = [ways_out.our_export, ways_out.nbgrader_export, ways_out.filled_sheet]


class RunHere(NbGraderPreprocessor):
    def preprocess(self, nb, resources):
        names = {}
        for each in nb.cells:
            if grade_id(each).startswith(("answer-", "test-")) and each.cell_type == "code":
                try:
                    exec(each.source, names)
                except AssertionError:
                    each.outputs = [error_output("AssertionError", "It is wrong.")]
        return nb, resources


@dataclass
class Student:
    work: tuple = ()
    days_late: int = 0
    marked_late: bool | None = None  # by Canvas, which gives no time
    history: list = field(default_factory=list)  # of their work on Canvas
    version: object = 0  # of the submission; in the exchange, each gets a new secret
    extension: int = 0
    graded: tuple = ()  # the version, the points and the strictness that were last graded
    shown_work: tuple = ()  # in formgrader
    lost_a_score: bool = False
    marks: dict = field(default_factory=dict)
    doubted: set = field(default_factory=set)


class Term(RuleBasedStateMachine):
    def __init__(self, template):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.template = template
        self.course = Course(shutil.copytree(template.root, self.folder / "course"))
        (self.folder / "exchange").mkdir(mode=0o777)
        configure(self.course, ways_out.LATE_RULE)
        configure(self.course, f"c.Exchange.root = {str(self.folder / 'exchange')!r}")
        configure(self.course, f"c.Autograde.autograde_preprocessors = ['{__name__}.RunHere']")
        configure(self.course, "c.ExecuteLab.sandbox = 'off'")
        self.points = {DOUBLE: 2, SQUARE: 2, NEGATE: 2, ESSAY: 1}  # in solutions/
        self.entered = dict(self.points)  # in the gradebook
        self.strict, self.due_shift = False, 0
        self.students = {"s1": Student(), "s2": Student(), ON_CANVAS: Student()}

    def teardown(self):
        shutil.rmtree(self.folder)

    # The model

    def expected(self):
        scores = {name: self.score_of(each) for name, each in self.students.items()}
        return {name: score for name, score in scores.items() if score is not None}

    def score_of(self, student):
        answer, essay = student.work
        is_current = student.graded == (student.version, self.points, self.strict)
        if not is_current or self.entered != self.points or student.doubted:
            return None
        if student.lost_a_score and answer != "cut off":
            return None
        passes = answer == "right" or (answer == "sloppy" and not self.strict)
        earned = self.points | {DOUBLE: self.points[DOUBLE] * passes, ESSAY: None if essay else 0}
        if answer == "cut off":
            earned = dict.fromkeys(self.points)
        earned |= student.marks
        if any(each is None or each > self.points[name] for name, each in earned.items()):
            return None
        return sum(earned.values()) * max(0, 1 - 0.1 * self.days_late(student))

    def days_late(self, student):
        if self.due_shift is None:
            return 0
        if student.marked_late is not None:
            return int(student.marked_late and not student.extension)
        return max(0, student.days_late - student.extension - self.due_shift)

    def expected_in_the_exchange(self):
        return {name: score for name, score in self.expected().items() if name != ON_CANVAS}

    def enter_the_lab(self):
        for student in self.students.values():
            for name in list(student.marks):
                if name not in self.points:
                    del student.marks[name]
                    student.doubted.discard(name)
                elif self.points[name] != self.entered[name]:
                    student.doubted.add(name)
            student.lost_a_score |= bool(self.entered.keys() - self.points.keys())
        self.entered = dict(self.points)

    def note_grading(self, student):
        if student.shown_work != student.work:
            student.doubted |= student.marks.keys()
        student.shown_work, student.lost_a_score = student.work, False
        student.graded = student.version, dict(self.points), self.strict

    def check(self, shown):
        assert shown == pytest.approx(self.expected(), abs=0.006)

    # What students do

    @initialize(first=WORK, second=WORK, days_late=st.integers(0, 3), due_shift=DUE_SHIFTS)
    def begin(self, first, second, days_late, due_shift):
        self.write_the_lab()
        self.move_the_due_date(due_shift)
        self.hand_in("s1", first, days_late)
        self.hand_in("s2", second, 0)
        self.download_from_canvas(("right", ""), marked_late=True)
        self.grade()

    @rule(name=st.sampled_from(["s1", "s2"]), work=WORK, days_late=st.sampled_from([0, 1, 6, 12]))
    def hand_in(self, name, work, days_late):
        student = self.students[name]
        student.work, student.days_late, student.version = work, days_late, student.version + 1
        files = {
            f"{LAB}.ipynb": self.notebook_with(*work),
            "timestamp.txt": f"{DUE + timedelta(days_late, minutes=-5)} UTC".encode(),
            "submission_secret.txt": f"{name}-{student.version}".encode(),
        }
        hand_in(self.course, files, name)

    @rule(work=WORK, marked_late=st.booleans())
    def download_from_canvas(self, work, marked_late):
        name = f"c_{'LATE_' * marked_late}{ON_CANVAS}_501_{LAB}.ipynb"
        download = write_zip(self.folder / "canvas.zip", {name: self.notebook_with(*work)})
        take_in(self.course, LAB, Sources(download))
        student = self.students[ON_CANVAS]
        if work == student.work or work not in student.history:
            student.work, student.marked_late = work, marked_late
            student.version = work, marked_late
            student.history.append(work)

    @rule(marked_late=st.booleans())
    def import_the_first_download_again(self, marked_late):
        self.download_from_canvas(self.students[ON_CANVAS].history[0], marked_late)

    def notebook_with(self, answer, essay):
        answers = {"double": f"def double(x):\n    return {ANSWERS.get(answer)}"}
        notebook = worked(self.template, **answers, **({"essay": essay} if essay else {}))
        (data,) = saved(notebook, LAB).values()
        return data[:-9] if answer == "cut off" else data

    # What the instructor does

    @rule()
    def grade(self):
        assert main(["grade", LAB, "--jobs=1"], self.course) == 0
        self.enter_the_lab()
        for student in self.students.values():
            self.note_grading(student)
        self.check(ways_out.report(self.course))
        self.check(ways_out.pages(self.course))

    @rule(name=STUDENTS)
    def autograde_in_formgrader(self, name):
        succeeded = ways_out.formgrader(self.course).autograde(LAB, name)["success"]
        assert succeeded == (self.students[name].work[0] != "cut off")
        self.enter_the_lab()
        self.note_grading(self.students[name])

    @rule(name=STUDENTS, where=CELLS, points=st.sampled_from([None, 0, 0.5, 1, 1, 3]))
    def mark(self, name, where, points):
        if where in self.entered:
            ways_out.press_in_formgrader(self.course, name, where, points)
            student = self.students[name]
            student.doubted.discard(where)
            student.marks = {
                k: v for k, v in (student.marks | {where: points}).items() if v is not None
            }

    @rule(name=STUDENTS)
    def mark_all_that_waits(self, name):
        student = self.students[name]
        for where in (
            self.entered if student.shown_work[0] == "cut off" else {ESSAY, *student.doubted}
        ):
            self.mark(name, where, min(student.marks.get(where, 1), self.entered[where]))

    @rule(name=STUDENTS, days=st.sampled_from([0, 2, 7]))
    def extend(self, name, days):
        with self.course.gradebook() as gradebook:
            gradebook.grant_extension(LAB, name, days=days)
        self.students[name].extension = days

    @rule(days=DUE_SHIFTS)
    def move_the_due_date(self, days):
        with self.course.gradebook() as gradebook:
            due = None if days is None else DUE + timedelta(days)
            gradebook.update_or_create_assignment(LAB, duedate=due)
        self.due_shift = days

    @rule(
        change=st.sampled_from([DOUBLE, ESSAY, "add or remove", "tests"]),
        points=st.integers(1, 3),
        then=st.sampled_from(["nothing", "setup", "grade"]),
    )
    def change_the_lab(self, change, points, then):
        if change == "tests":
            self.strict = not self.strict
        elif change in self.points:
            self.points[change] = points
        elif not self.points.pop(NEGATE, None):
            self.points[NEGATE] = 2
        self.write_the_lab()
        if then == "setup":
            assert main(["setup"], self.course) == 0
            self.enter_the_lab()
        elif then == "grade":
            self.grade()

    def write_the_lab(self):
        notebook = solved()
        for test in filter(is_test, notebook.cells):
            test.source = "assert True"
        cell(notebook, DOUBLE).source = f"assert double(3) == 6{' == -double(-3)' * self.strict}"
        for name, points in self.points.items():
            cell(notebook, name).metadata.nbgrader.points = points
        if NEGATE not in self.points:
            notebook.cells = [each for each in notebook.cells if not each.id.endswith("-negate")]
        nbformat.write(notebook, self.course.notebook("solutions", LAB))

    # What goes out

    @rule(export=st.sampled_from(EXPORTS))
    def export(self, export):
        before = ways_out.dump(self.course)
        self.check(export(self.course))
        assert ways_out.dump(self.course) == before

    @rule()
    def generate_and_release_feedback(self):
        self.check(ways_out.generated_feedback(self.course))
        released = ways_out.released_feedback(self.course)
        assert released == pytest.approx(self.expected_in_the_exchange(), abs=0.006)

    @rule()
    def release_the_pages_that_there_are(self):
        with_a_page = ways_out.pages(self.course)
        expected = {k: v for k, v in self.expected_in_the_exchange().items() if k in with_a_page}
        assert ways_out.released_feedback(self.course) == pytest.approx(expected, abs=0.006)

    @invariant()
    def standings_are_the_models(self):
        standings = self.course.standings(LAB)
        self.check({each.student: each.score for each in standings if each.score is not None})


@pytest.mark.filterwarnings("ignore:Passing unrecognized")  # a misspelling in nbgrader's own API
def test_every_score_shown_is_the_models(template, monkeypatch):
    monkeypatch.delenv("GPULAB_SEED", raising=False)
    quick = settings(
        max_examples=int(os.environ.get("TERMS", 4)),
        stateful_step_count=25,
        derandomize=True,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Term(template), settings=quick)
