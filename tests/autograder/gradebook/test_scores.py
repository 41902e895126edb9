"""What happens between runs, case by case, with the real kernel."""

import zipfile

import pytest
from nbformat.v4 import new_code_cell

from autograder.__main__ import main
from autograder.gradebook.records import Receipt, Record
from autograder.gradebook.scores import Status
from autograder.synthetic.accidents import saved, truncated
from autograder.synthetic.demo import new_course
from gpulab.errors import GpuLabError
from tests.autograder import ways_out
from tests.autograder.sample_class import nbgrader
from tests.autograder.tiny_lab import (
    LAB,
    cell,
    configure,
    edit_solutions,
    graded,
    hand_in,
    lab_cell,
    mark_by_hand,
    worked,
)
from tests.autograder.ways_out import press_in_formgrader
from tests.formats import FORMATS

CELLS = "test-double", "test-square", "test-negate", "answer-essay"
ZERO = "c.LateSubmissionPlugin.penalty_method = 'zero'"


def regraded(course):
    course.autograde(LAB)
    return standing(course)


def standing(course):
    (only,) = course.standings(LAB)
    return only


def reprice(course, name, points):
    edit_solutions(course, lambda nb: cell(nb, name).metadata.nbgrader.update(points=points))


def hand_in_late(course, days):
    with course.gradebook() as gradebook:
        gradebook.update_or_create_assignment(LAB, duedate="2027-02-01 12:00:00 UTC")
    time = {"timestamp.txt": f"2027-02-{1 + days:02} 11:00:00 UTC".encode()}
    return graded(course, saved(worked(course, essay="Because."), LAB) | time)


@pytest.mark.parametrize(("rule", "score"), [(ways_out.LATE_RULE, 2.8), (ZERO, 0)])
def test_both_exports_apply_the_late_rule_and_change_nothing(rule, score, course):
    configure(course, rule)
    hand_in_late(course, days=6)
    mark_by_hand(course, "s1", {"answer-essay": 1})
    before = ways_out.dump(course)
    nbgrader(course, "export")
    theirs = (course.root / "grades.csv").read_text()
    assert ways_out.our_export(course) == {"s1": score}
    assert (course.root / "grades.csv").read_text() == theirs
    assert f",{7.0 - score:.1f},{score:.1f},7.0," in theirs
    assert ways_out.dump(course) == before


def test_a_late_rule_in_jupyters_own_settings_counts_for_our_commands(
    course, tmp_path, monkeypatch
):
    (tmp_path / "nbgrader_config.py").write_text(ZERO)
    monkeypatch.setenv("JUPYTER_CONFIG_DIR", str(tmp_path))
    hand_in_late(course, days=1)
    mark_by_hand(course, "s1", {"answer-essay": 1})
    assert ways_out.our_export(course) == {"s1": 0}

    configure(course, ways_out.LATE_RULE.replace("0.1", "(1 / 0)"))
    with pytest.raises(GpuLabError, match="TenthEachDay failed for s1: ZeroDivisionError"):
        standing(course)


def test_marks_belong_to_the_file_that_they_were_given_for(course):
    graded(course, truncated(worked(course), LAB))
    mark_by_hand(course, "s1", dict.fromkeys(CELLS, 0))
    assert standing(course).score == 0

    assert graded(course, worked(course)).score is None
    assert "marked for an earlier file" in regraded(course).notes[0]
    for name in CELLS[:3]:
        press_in_formgrader(course, "s1", name, None)
    assert regraded(course).notes == [
        "marked for an earlier file, so mark it again or press Resolve: essay"
    ]
    press_in_formgrader(course, "s1", "answer-essay", 0)
    assert (standing(course).score, regraded(course).score) == (6, 6)
    assert graded(course, {"timestamp.txt": b"2027-01-01 00:00:00 UTC"}).score == 6


def test_extra_credit_is_a_mark_too(course):
    graded(course, worked(course))
    press_in_formgrader(course, "s1", "test-double", None, extra_credit=1.5)
    assert regraded(course).score == 7.5
    assert graded(course, worked(course, negate="def negate(x): return 0 - x")).score is None
    assert regraded(course).score is None


def test_new_points_hold_back_the_score_until_it_is_graded_and_marked_again(course, capsys):
    graded(course, worked(course, essay="Because."))
    mark_by_hand(course, "s1", {"answer-essay": 1})
    reprice(course, "test-double", 4)
    assert "tests or points have changed" in standing(course).notes[0]
    assert main(["grade", LAB], course) == 0  # with no `setup`
    assert "test-double is worth 4, not 2" in capsys.readouterr().out
    assert standing(course).score == 9

    reprice(course, "answer-essay", 0.5)
    assert main(["setup"], course) == 0
    assert regraded(course).notes == ["marked out of 1, so mark it again or press Resolve: essay"]
    press_in_formgrader(course, "s1", "answer-essay", 1)
    assert standing(course).notes == ["marked 1 out of 0.5, so mark it again: essay"]
    press_in_formgrader(course, "s1", "answer-essay", 0.5)
    assert standing(course).score == 8.5


def test_an_answer_and_its_test_can_both_carry_points(course):
    edit_solutions(
        course, lambda nb: cell(nb, "answer-double").metadata.nbgrader.update(grade=True, points=1)
    )
    assert main(["setup"], course) == 0
    hand_in(course, worked(course))
    regraded(course)
    mark_by_hand(course, "s1", {"answer-double": 1})
    assert main(["grade", LAB], course) == 0
    assert ways_out.our_export(course) == ways_out.report(course) == {"s1": 7}
    assert standing(course).scores["double (answer-double)"] == 1


@pytest.mark.parametrize("command", ["setup", "generate_assignment"])
def test_a_graded_lab_can_gain_and_lose_exercises(command, course, capsys):
    graded(course, worked(course, essay="Because."))
    mark_by_hand(course, "s1", {"answer-essay": 0.5, "test-square": 1, "test-negate": 1})
    before = ways_out.dump(course)

    def revise(notebook):
        notebook.cells = [each for each in notebook.cells if not each.id.endswith("-negate")]
        notebook.cells.append(
            lab_cell(new_code_cell, "test-extra", "assert double(4) == 8", grade=True, points=5)
        )

    edit_solutions(course, revise)
    if command == "setup":
        assert main(["setup"], course) == 0
        assert "test-extra was added, answer-negate was removed" in capsys.readouterr().out
    else:
        nbgrader(course, command, LAB, "--force")
    assert "test-extra" in course.notebook("release", LAB).read_text()
    assert standing(course).score is None
    assert regraded(course).scores == {"double": 2, "square": 1, "essay": 0.5, "extra": 5}
    assert ways_out.generated_feedback(course) == {"s1": 8.5}
    (copy,) = course.root.glob("gradebook.db.*")
    copy.replace(course.root / "gradebook.db")
    assert ways_out.dump(course) == before


def test_a_lab_that_cannot_be_released_leaves_the_last_release(course, capsys):
    before = course.notebook("release", LAB).read_bytes()
    edit_solutions(
        course, lambda nb: cell(nb, "test-square").metadata.nbgrader.update(grade_id="test-double")
    )
    assert main(["setup"], course) == 1
    assert "Duplicate grade id: test-double" in capsys.readouterr().err
    with pytest.raises(GpuLabError):
        course.generate(LAB)
    assert course.notebook("release", LAB).read_bytes() == before


def test_an_exercise_worth_nothing_is_pointed_out(course, capsys):
    reprice(course, "test-square", 0)
    assert main(["setup"], course) == 0
    assert f"test-square in {LAB} is worth 0 points" in capsys.readouterr().out


def test_a_seed_that_was_set_only_while_grading_holds_nothing_back(course, monkeypatch):
    monkeypatch.setenv("GPULAB_SEED", "autumn")
    graded(course, worked(course))
    monkeypatch.delenv("GPULAB_SEED")
    assert standing(course).score == 6


def test_a_class_with_records_and_receipts_of_version_1_opens_whole(template, tmp_path, capsys):
    """Student 12 had no credit for a cut-off file, and then handed in a good one."""
    course = new_course(tmp_path, source=template)
    zipfile.ZipFile(FORMATS / "graded-class-1.zip").extractall(tmp_path)
    folders = course.rubric(LAB).folders("11")
    assert Receipt.read(folders.submitted).digest == folders.submitted_digest()
    assert Record.read(folders.autograded).unanswered == ["negate"]
    for _ in range(2):
        first, second = course.standings(LAB)
        assert (first.status, first.score, second.score) == (Status.REPAIRED, 4.5, None)
        assert "marked for an earlier file" in second.notes[0]
        assert main(["grade", LAB, "--force"], course) == 0
    for name in CELLS:
        press_in_formgrader(course, "12", name, None)
    assert ways_out.our_export(course) == {"11": 4.5, "12": 6}
