"""Every check passes right answers, and fails wrong ones for the right reason."""

import re

import pytest

from autograder.known_answers import submission
from autograder.notebooks import TEST_PREFIX, grade_id
from gpulab.check import CheckFailedError
from gpulab.check.inputs import SEED_VARIABLE
from gpulab.shadowing import TEST_HEADING
from tools.labs import EXERCISES, KNOWN, LABS, master, run_exercise

pytestmark = pytest.mark.usefixtures("gpu")


@pytest.mark.parametrize(("lab", "exercise"), EXERCISES)
def test_the_model_answer_passes_under_an_instructors_seed(lab, exercise, monkeypatch, capsys):
    monkeypatch.setenv(SEED_VARIABLE, "autumn term")
    run_exercise(master(lab), exercise)
    printed = capsys.readouterr()
    assert "Passed" in printed.out
    assert printed.err == ""


@pytest.mark.parametrize("answer", [answer for answer in KNOWN if answer.right], ids=str)
def test_a_different_right_answer_passes(answer, capsys):
    run_exercise(submission(master(answer.lab), [answer]), answer.exercise)
    assert "Passed" in capsys.readouterr().out


@pytest.mark.parametrize("answer", [answer for answer in KNOWN if not answer.right], ids=str)
def test_a_wrong_answer_fails_with_its_diagnosis(answer):
    assert answer.diagnosis
    with pytest.raises(CheckFailedError) as failure:
        run_exercise(
            submission(master(answer.lab), [answer]), answer.exercise, not answer.fails_visibly
        )
    assert answer.diagnosis in str(failure.value)
    assert "Reread lesson" in str(failure.value) or re.search(
        "should be (one )?letter", str(failure.value)
    )


@pytest.mark.parametrize(("lab", "exercise"), EXERCISES)
def test_every_exercise_has_known_answers(lab, exercise):
    verdicts = [each.right for each in KNOWN if (each.lab, each.exercise) == (lab, exercise)]
    assert verdicts.count(True) >= 1
    assert verdicts.count(False) >= 2


@pytest.mark.parametrize("lab", LABS)
def test_every_test_cell_has_the_heading_that_protects_a_students_names(lab):
    tests = [cell for cell in master(lab).cells if grade_id(cell).startswith(TEST_PREFIX)]
    assert {cell.source.splitlines(keepends=True)[0] for cell in tests} == {TEST_HEADING}
