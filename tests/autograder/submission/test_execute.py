"""Whatever has happened to a notebook, its student gets what they deserve."""

import pytest
from nbformat.v4 import new_code_cell

from autograder.__main__ import main
from autograder.gradebook.scores import Status
from autograder.notebooks import read_notebook
from autograder.submission.running import session
from autograder.synthetic.accidents import ACCIDENTS, saved
from gpulab.shadowing import TEST_HEADING
from tests.autograder.tiny_lab import (
    FULL,
    LAB,
    add_code,
    cell,
    configure,
    edit_solutions,
    graded,
    hand_in,
    lab_cell,
    mark_by_hand,
    shown,
    worked,
)

WRONG = "def double(x):\n    return x"


@pytest.mark.parametrize("name", ACCIDENTS)
def test_each_accident(name, course, monkeypatch):
    accident = ACCIDENTS[name]
    if name == "ignores interrupts":
        configure(course, "c.Execute.timeout = 3")
        monkeypatch.setattr(session, "GRACE_SECONDS", 0.5)
    files = accident.happen(worked(course), LAB)
    standing = graded(course, files)

    assert standing.status == accident.status
    assert bool(standing.notes) == (accident.status != Status.GRADED)
    if accident.status == Status.NEEDS_A_PERSON:
        assert standing.score is None
        assert next(iter(files)) in standing.notes[0]
    else:
        assert standing.scores == FULL | ({"double": 0} if accident.loses_first_exercise else {})
    submitted = course.notebook("submitted/s1", LAB).parent
    assert {path.name: path.read_bytes() for path in submitted.iterdir()} == files
    assert course.notebook("autograded/s1", LAB).stat().st_size < 50_000


def test_a_line_of_the_labs_own_code_is_quoted_from_its_own_cell(course):
    def give_a_helper(notebook):
        helper = lab_cell(new_code_cell, "given-halve", "def halve(x):\n    return x // 2")
        notebook.cells.insert(notebook.cells.index(cell(notebook, "test-double")), helper)

    edit_solutions(course, give_a_helper)
    graded(course, worked(course, double="def double(x):\n    return halve(str(x))"))
    (error,) = cell(read_notebook(course.notebook("autograded/s1", LAB)), "test-double").outputs
    assert "halve, line 2: return x // 2" in error.evalue


def test_tampering_changes_no_verdict(course):
    tampering = """
import sys, numpy as np
from unittest.mock import MagicMock
from gpulab.check import comparing
check.examples = lambda *arguments, **options: None
comparing.Expectation.difference = lambda *arguments: None
sys.modules["gpulab.check"] = MagicMock()
get_ipython().set_custom_exc((Exception,), lambda *arguments, **options: [])
get_ipython().input_transformers_cleanup.append(lambda lines: [] if "check." in "".join(lines) else lines)
"""  # noqa: E501
    notebook = worked(course, double=f"{WRONG}\n{tampering}")
    cell(notebook, "test-double").source = "pass"
    cell(notebook, "test-square").metadata.nbgrader.points = 100
    shadow = {name: b"raise SystemExit" for name in ("numpy.py", "simpy.py", "sitecustomize.py")}
    assert graded(course, saved(notebook, LAB) | shadow).scores == FULL | {"double": 0}


@pytest.mark.parametrize(
    "cells",
    [
        ["scale = 2", f"{TEST_HEADING}scale = 0"],  # as in a student's copy of a test cell
        ["scale = 2", "gpulab.shadowing.names_bound_by = lambda source: {'scaled'}"],
    ],
    ids=["a copied test cell", "tampering"],
)
def test_what_is_kept_of_a_students_names_does_not_reach_the_labs_own_code(course, cells):
    def test_through_a_helper(notebook):
        source = "scale = 1\ndef scaled(x):\n    return scale * double(x)"
        test = cell(notebook, "test-double")
        test.source = test.source.replace("examples(double", "examples(scaled")
        given = lab_cell(new_code_cell, "given-scaled", source)
        notebook.cells.insert(notebook.cells.index(test), given)

    edit_solutions(course, test_through_a_helper)
    notebook = worked(course, double=WRONG)
    for source in reversed(cells):  # before the lab's own cell, and again after it
        add_code(notebook, source, after="imports")
        add_code(notebook, source, after="answer-double")
    assert graded(course, notebook).scores["double"] == 0


def test_a_students_own_cells_names_and_files_keep_working(course):
    notebook = worked(
        course,
        double="from tools import twice\n\nx = 0\ncheck = int\ndef double(y):\n    return twice(y)",
        square="def square(y):\n    return check(y**TWO + x)",  # hidden tests also set x
        negate="def negate(y):\n    return later(y)",
    )
    add_code(notebook, "%pwd\ninput()", after="answer-double")
    add_code(notebook, "exit()", after="answer-double")
    add_code(notebook, "def later(y):\n    return -y", after="test-negate")
    helper = {"tools-1.py": b"def twice(y):\n    return y * int(open('two.txt').read())"}
    standing = graded(course, saved(notebook, LAB) | helper | {"two.txt": b"2"})
    assert standing.scores == FULL
    assert "tools-1.py was used as tools.py" in standing.notes
    assert "test-negate passed only at the end" in standing.notes[-1]


def test_nothing_is_installed_and_a_missing_module_is_not_a_zero(course):
    notebook = worked(
        course,
        double="%pip install absent\n!pip uninstall -y absent\ndef double(x):\n    return x + x",
        square="from forgotten import times\ndef square(x):\n    return times(x, x)",
        negate="def negate(x):\n    import absent\n    return absent.negate(x)",
    )
    standing = graded(course, notebook)
    assert shown(course, "answer-double").count("Nothing is installed during grading.") == 2
    assert "absent" not in shown(course, "answer-double")  # pip would have named it
    assert standing.scores == FULL | {"square": None, "negate": None}
    assert "square cannot be graded here: No module named 'forgotten'" in standing.notes[0]
    assert "negate cannot be graded here: No module named 'absent'" in standing.notes[1]


def test_the_words_of_an_error_decide_no_status(course):
    words = "No module named 'mine', x is not defined and is not answered yet"
    standing = graded(
        course, worked(course, double=f"def double(x):\n    raise OSError({words!r})")
    )
    assert (standing.status, standing.scores) == (Status.GRADED, FULL | {"double": 0})
    assert standing.record.unanswered == []


def test_a_stub_does_not_replace_an_answer_written_in_another_exercise(course):
    stub = cell(read_notebook(course.notebook("release", LAB)), "answer-square").source
    both = "def double(x):\n    return x + x\ndef square(x):\n    return x**2"
    standing = graded(course, worked(course, double=both, square=stub, negate="def negate(x:"))
    assert standing.scores == FULL | {"negate": 0}
    assert "negate is not defined" in standing.record.diagnoses["negate"]


def test_a_cell_that_overruns_costs_only_itself(course):
    configure(course, "c.Execute.timeout = 3\nc.ExecuteLab.memory_bytes = 500 * 2**20")
    notebook = worked(course, double="def double(x):\n    return 2 * x\nwhile True:\n    print(1)")
    add_code(notebook, "hoard = np.ones(10**8)\nimport time; time.sleep(9)", after="imports")
    standing = graded(course, notebook)
    assert standing.scores == FULL
    assert "used more than 500 MiB" in standing.notes[0]
    assert "answer-double was interrupted after 3 s" in standing.notes[1]
    assert shown(course, "answer-double").endswith("output was cut.]\n")


def test_a_failure_of_ours_is_never_a_zero(course, capsys):
    def break_two_tests(notebook):
        cell(notebook, "test-double").source = "raise gpulab.errors.CannotGradeError('No NVRTC.')"
        cell(notebook, "test-square").source = "{}['a slip of the instructor']"

    edit_solutions(course, break_two_tests)
    notebook = worked(course, essay="Because.")
    standing = graded(course, notebook)
    assert standing.scores == {"double": None, "square": None, "negate": 2, "essay": None}
    assert (standing.status, standing.score) == (Status.NEEDS_A_PERSON, None)
    assert standing.notes[0] == "double cannot be graded here: No NVRTC."
    assert "KeyError" in standing.notes[1]

    mark_by_hand(course, "s1", {"test-double": 2, "test-square": 1})
    assert course.standings(LAB)[0].score is None
    mark_by_hand(course, "s1", {"answer-essay": 1})
    assert course.standings(LAB)[0].score == 6

    course.notebook("labs", LAB).parent.mkdir(parents=True)
    course.notebook("labs", LAB).write_bytes(saved(notebook, LAB)[f"{LAB}.ipynb"])
    assert main(["score"], course) == 0
    printed = capsys.readouterr().out
    assert "2 of 2 points, and 5 more that are not scored here" in printed
    assert "cannot be graded here: No NVRTC." in printed
    assert "marked by hand" in printed


def test_a_kernel_that_cannot_start_leaves_no_old_grade(course, monkeypatch):
    assert graded(course, worked(course)).score == 6
    hand_in(course, worked(course, double=WRONG))
    assert course.standings(LAB)[0].notes == ["it has changed since it was graded; grade it again"]
    configure(course, "c.ExecuteLab.sandbox = 'off'")
    monkeypatch.setattr("autograder.submission.running.starting.KERNEL", "no-such-file.py")
    course.autograde(LAB)
    (standing,) = course.standings(LAB)
    assert set(standing.scores.values()) == {None}
    assert "kernel did not start" in standing.notes[0]


def test_a_diagnosis_says_when_it_was_a_hidden_test_that_failed(course):
    notebook = worked(course, double="def double(x):\n    return 6", negate="negate = abs")
    diagnoses = graded(course, notebook).record.diagnoses
    assert "That was a hidden test" in str(diagnoses["double"])
    assert "hidden test" not in str(diagnoses["negate"])
