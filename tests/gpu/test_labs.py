import re
import shutil

import pytest

from tests.autograder.sample_class import hand_in_class, make_course, nbgrader, scores
from tools.labs import HIDDEN_TESTS, LABS, master, points
from tools.lessons import execute

# Beside other tests, which share the GPU, their kernels would end at other times.
DEPEND_ON_TIMES = ["01-timing", "04-pinning", "06-green-contexts"]


@pytest.mark.parametrize(
    "lab",
    [
        pytest.param(lab, marks=() if lab in DEPEND_ON_TIMES else pytest.mark.untimed)
        for lab in LABS
    ],
)
def test_the_model_solution_passes_and_is_right_on_the_real_gpu_too(lab, tmp_path):
    notebook = master(lab)
    for cell in notebook.cells:
        cell.source = cell.source.partition(HIDDEN_TESTS)[0]
    notebook, _ = execute(notebook, "gpu", tmp_path)

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert not [output for output in outputs if output.get("name") == "stderr"]
    printed = "".join(output.get("text", "") for output in outputs)
    real_runs = re.findall(r"On your GPU.*", printed)
    assert len(real_runs) == printed.count("no hazard")
    assert bool(real_runs) == any("check.run(" in cell.source for cell in notebook.cells)
    assert printed.count("Passed: ") >= len(points(lab))
    assert [line for line in real_runs if not line.endswith(" ms.")] == []
    timed = re.findall(r"result (\S+) \(modelled: (\S+)\)", printed)
    assert bool(timed) == (lab == "01-timing")
    for real_ms, modelled_ms in timed:  # lesson 01's "plus a fraction of a millisecond"
        assert 0.97 * float(modelled_ms) < float(real_ms) < float(modelled_ms) + 0.6
    figures = [output.data["text/plain"] for output in outputs if "data" in output]
    assert sum("for no points (measured on" in figure for figure in figures) == len(real_runs)


@pytest.mark.untimed
@pytest.mark.parametrize("half", [0, 1])  # of the class, so that two can be graded at once
def test_scores_are_the_same_when_the_notebook_runs_on_the_gpu(half, tmp_path):
    course, lab = make_course(tmp_path), "02-bandwidth"
    nbgrader(course, "generate_assignment", lab)
    deserved = hand_in_class(course, lab, every_wrong_answer=True)
    for student in list(deserved)[half::2]:
        shutil.rmtree(course.root / "submitted" / student)
        del deserved[student]
    nbgrader(course, "autograde", lab, device="gpu")
    assert scores(course, lab) == deserved
    for student in deserved:
        assert "Using a real GPU" in course.notebook(f"autograded/{student}", lab).read_text()
