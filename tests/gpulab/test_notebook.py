"""What a notebook shows for a mishap, in IPython itself."""

import sys

import pytest
from IPython.core.interactiveshell import InteractiveShell

from gpulab import notebook
from gpulab.check import launcher
from gpulab.shadowing import TEST_HEADING

pytestmark = pytest.mark.usefixtures("gpu")


@pytest.fixture
def shell(monkeypatch):
    monkeypatch.setattr(notebook, "passed", {})
    monkeypatch.setattr(notebook, "checked_in_this_cell", set())
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # the shell replaces it
    shell = InteractiveShell()
    notebook.load_ipython_extension(shell)
    return shell


@pytest.fixture
def run(shell, capsys):
    def shown(cell):
        shell.run_cell(f"from gpulab import check\n{cell}")
        return capsys.readouterr().out

    return shown


def test_an_interrupted_check_shows_no_traceback_and_the_next_one_works(run, monkeypatch):
    def press_stop(*_):
        raise KeyboardInterrupt

    cell = "check.examples(abs, [((-2,), 2)])"
    with monkeypatch.context() as patch:
        patch.setattr(launcher, "_supervise", press_stop)
        assert run(cell).strip() == "The check was stopped. Nothing is lost: run it again."
    assert run(cell).startswith("Passed")


@pytest.mark.parametrize("cell", ["print(tpyo)", "import nonesuch", "raise KeyboardInterrupt"])
def test_other_errors_keep_their_tracebacks(run, cell):
    assert "Traceback" in run(cell)


def test_progress_counts_an_exercise_only_while_its_whole_cell_passes(run):
    right, wrong = "check.examples(abs, [((-2,), 2)])", "check.examples(round, [((1.2,), 2)])"
    progress = "check.progress(abs=2, max=3)"
    run(right)
    assert "abs  2/2  passed\nmax  0/3  not run yet\n2 of 5 points" in run(progress)
    run(f"{right}\n{wrong}")
    assert "abs  0/2  does not pass yet" in run(progress)


def test_simulating_an_answer_is_not_passing_its_check(run):
    run("check.simulate(abs, -2)")
    assert "abs  0/2  not run yet" in run("check.progress(abs=2)")


ANSWER = """
def block(n):
    return n * SIZE
SIZE = 2
def answer(n):
    return block(n)
"""
TEST = f"""{TEST_HEADING}from gpulab import check
block = 1
def through(n):
    return answer(n) + block
check.examples(through, [((3,), 7)])
"""


def test_a_test_cell_does_not_replace_a_students_helper_however_often_it_runs(shell, capsys):
    shell.run_cell(ANSWER)
    assert shell.run_cell(TEST).success
    assert shell.run_cell(TEST).success
    shell.run_cell("def block(n):\n    return n")
    shell.run_cell(TEST)
    assert "is 4, and should be 7" in capsys.readouterr().out


def test_a_students_own_cell_still_changes_what_the_answer_sees(shell, run):
    shell.run_cell(ANSWER)
    shell.run_cell(TEST)
    assert "Passed: answer" in run("SIZE = 5\ncheck.examples(answer, [((3,), 15)])")
