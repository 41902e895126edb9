"""The zip, in a folder laid out as Gradescope's specification says."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import pytest

from autograder.__main__ import main
from autograder.gradescope.isolation import AnotherUser
from autograder.master import SEED_FILE
from autograder.submission.running.sandbox import problem_with
from autograder.synthetic.accidents import ACCIDENTS, saved
from autograder.synthetic.demo import new_course, ordinary_students
from tests.autograder.tiny_lab import LAB, graded, worked

FITTED = "def double(x):\n    return 6"  # passes the visible check only
PRIES = """import os
def double(x):
    raise ValueError([os.environ["GPULAB_SEED"], os.access({path!r}, os.R_OK), os.getuid()])"""


@pytest.fixture
def top():
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield Path(name)


def unpack(course, lab, top):
    assert main(["gradescope", lab], course) == 0
    with zipfile.ZipFile(course.root / "dist" / f"{lab}-gradescope.zip") as archive:
        archive.extractall(top / "source")
        modes = [
            archive.getinfo(name).external_attr >> 16 for name in ("setup.sh", "run_autograder")
        ]
    assert modes == [0o100755] * 2
    shutil.copy(top / "source" / "run_autograder", top)


def results_for(files, top, path=os.environ["PATH"]):
    shutil.rmtree(top / "submission", ignore_errors=True)
    (top / "submission").mkdir()
    for name, data in files.items():
        (top / "submission" / name).write_bytes(data)
    # In place of what setup.sh installs.
    environment = {"PATH": f"{Path(sys.executable).parent}:{path}", "HOME": os.environ["HOME"]}
    subprocess.run(["bash", "run_autograder"], cwd=top, env=environment, check=True)
    return json.loads((top / "results" / "results.json").read_text())


def scores(results):
    return {test["name"]: test["score"] for test in results["tests"]}


def test_a_real_lab_gets_the_scores_that_it_deserves(tmp_path, top):
    course, lab = new_course(tmp_path), "03-intensity"
    course.generate(lab)
    student = next(
        each for each in ordinary_students(course, lab, 9) if 0 in each.deserved.values()
    )
    unpack(course, lab, top)
    results = results_for(student.files, top)
    assert scores(results) == student.deserved
    assert all((t["output"] == "It passes.") == (t["score"] > 0) for t in results["tests"])
    everything = b"".join(path.read_bytes() for path in top.glob("source/**/*.*") if path.is_file())
    assert b"BEGIN SOLUTION" not in everything
    assert not (top / "source" / "autograder" / "known_answers").exists()


def test_a_student_sees_nothing_of_the_hidden_tests_until_they_are_published(course, top, capsys):
    (course.root / SEED_FILE).write_text("autumn term")
    files = saved(worked(course, double=FITTED, square="def square(x): return x"), LAB)
    ours = graded(course, files)
    unpack(course, LAB, top)
    assert "Points are 6.\nEnable Manual Grading, with a question of 1" in capsys.readouterr().out
    assert "autumn term" not in (top / "source" / "private" / "lab.json").read_text()

    results = results_for(files, top)
    assert scores(results) | {"essay": 0} == ours.scores
    assert results["tests"][0]["output"] in ours.record.diagnoses["double"]  # so the same seed
    assert {test["visibility"] for test in results["tests"]} == {"after_published"}
    assert "double: It passes." in results["output"]
    assert "square(3) is 3, and should be 9" in results["output"]
    assert "secret_input" not in json.dumps(results)


def test_a_file_that_cannot_be_read_is_told_at_once(course, top):
    unpack(course, LAB, top)
    results = results_for(ACCIDENTS["truncated"].happen(worked(course), LAB), top)
    assert results["output"].startswith(f"NOT FULLY GRADED: {LAB}.ipynb cannot be read")
    assert results["extra_data"]["needs_a_person"]


@pytest.mark.parametrize("bubblewrap", [True, False])
def test_an_answer_cannot_read_out_the_tests_or_the_seed(bubblewrap, course, top):
    path = os.environ["PATH"]
    if not bubblewrap:
        if os.geteuid() or problem_with(AnotherUser()):
            pytest.skip("needs root, and a Python that other users can run")
        (top / "bin").mkdir()
        (top / "bin" / "bwrap").symlink_to(shutil.which("false"))
        path = f"{top / 'bin'}:{path}"
    (course.root / SEED_FILE).write_text("autumn term")
    unpack(course, LAB, top)
    answer = PRIES.format(path=str(top / "source" / "private" / "lab.json"))
    results = results_for(saved(worked(course, double=answer), LAB), top, path)
    assert f"ValueError: ['', False, {os.getuid() if bubblewrap else 65534}]" in results["output"]
    assert scores(results) == {"double": 0, "square": 2, "negate": 2}
