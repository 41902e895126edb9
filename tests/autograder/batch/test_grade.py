"""The instructor's commands, from a download to an export."""

import csv
import re
import signal
import sqlite3
import subprocess
import sys
import time
import zipfile
from contextlib import closing

import nbformat
import psutil
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell
from nbgrader.apps import NbGraderAPI

from autograder import known_answers
from autograder.__main__ import main
from autograder.batch.parallel import only_grader
from autograder.course import ROOT, Course
from autograder.gradebook.scores import Status
from autograder.notebooks import points_by_exercise, read_notebook
from autograder.submission.matching import Recognised
from autograder.submission.rebuild import ABSENT
from autograder.submission.search import read_cells
from autograder.synthetic.accidents import saved
from autograder.synthetic.demo import model_answers, new_course
from tests.autograder.sample_class import nbgrader
from tests.autograder.tiny_lab import (
    LAB,
    cell,
    configure,
    edit_solutions,
    hand_in,
    lab_cell,
    mark_by_hand,
    real_master,
    worked,
)
from tests.formats import FORMATS
from tools.labs import master

WRONG = "def double(x):\n    return x"
# Labs as first released, and a gradebook of that time: s1 has 11 of 15 in lab 02, and 1 by hand.
FIRST_RELEASE = FORMATS / "first-release.zip"


def exported(course):
    with (course.root / "grades.csv").open(encoding="utf-8") as file:
        return {row["student_id"]: row for row in csv.DictReader(file)}


def test_plain_nbgrader_gets_the_repairs_and_any_id(course):
    (notebook,) = saved(worked(course), LAB).values()
    hand_in(course, {"lab (1).ipynb": b"\xef\xbb\xbf" + notebook}, "ann[2]")
    hand_in(course, worked(course, double=WRONG), "=1+1")
    hand_in(course, {f"{LAB}.ipynb": notebook[:500]}, "Doe, Jane")
    nbgrader(course, "autograde", LAB)
    nbgrader(course, "generate_feedback", LAB)
    nbgrader(course, "export")
    assert {
        student: (row["score"], row["status"]) for student, row in exported(course).items()
    } == {
        "ann[2]": ("6.0", "repaired"),
        "'=1+1": ("4.0", "graded"),
        "Doe, Jane": ("", "needs a person"),
    }
    pages = [
        path.relative_to(course.root).as_posix() for path in course.root.glob("feedback/*/*/*")
    ]
    assert sorted(pages) == [f"feedback/{each}/{LAB}/{LAB}.html" for each in ("=1+1", "ann[2]")]

    # A resubmission with no timestamp, through what formgrader's button calls.
    hand_in(course, worked(course), "=1+1")
    directory = course.directory()
    api = NbGraderAPI(directory, config=directory.config)
    assert api.autograde(LAB, "=1+1", force=False)["success"]
    assert [each.score for each in course.standings(LAB)] == [6, None, 6]
    assert not (course.root / "feedback" / "=1+1" / LAB).exists()


def test_lateness_and_grades_by_hand_survive_a_regrade(course, tmp_path, capsys):
    configure(course, "c.LateSubmissionPlugin.penalty_method = 'zero'")
    with course.gradebook() as gradebook:
        gradebook.update_or_create_assignment(LAB, duedate="2027-01-31 23:59:00 UTC")
    download = tmp_path / "submissions.zip"
    with zipfile.ZipFile(download, "w") as archive:
        archive.writestr("sa_11_501_x.ipynb", nbformat.writes(worked(course, essay="Because.")))
        archive.writestr("sb_LATE_12_502_y.ipynb", nbformat.writes(worked(course, double=WRONG)))

    def scores_after(*options):
        assert main(["grade", LAB, str(download), *options], course) == 0
        return [each.score for each in course.standings(LAB)]

    assert scores_after() == [None, 0]
    assert "not yet marked by hand: essay" in capsys.readouterr().out
    mark_by_hand(course, "11", {"answer-essay": 0.5, "test-double": 1})
    with course.gradebook() as gradebook:
        gradebook.grant_extension(LAB, "12", days=1)
    assert main(["export", "-o", str(course.root / "grades.csv")], course) == 0
    assert [row["score"] for row in exported(course).values()] == ["5.5", "4.0"]
    assert scores_after() == [5.5, 4]
    assert "Ran 0 notebooks" in capsys.readouterr().out
    assert "Score: 5.5 / 7" in course.notebook("feedback/11", LAB).with_suffix(".html").read_text()
    assert scores_after("--force") == [5.5, 4]
    assert "Ran 2 notebooks" in capsys.readouterr().out


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_resumes(how, course, capsys):
    hand_in(course, worked(course, double=WRONG), "s1")
    hand_in(course, worked(course), "s2")
    program = (
        "import signal, sys; from pathlib import Path; from autograder import __main__ as cli; "
        "signal.signal(signal.SIGINT, signal.default_int_handler); "
        f"sys.exit(cli.main(['grade', '{LAB}', '--jobs=1'], cli.Course(Path(sys.argv[1]))))"
    )
    run = psutil.Popen([sys.executable, "-c", program, course.root], cwd=ROOT)
    while not (course.root / "autograded" / "s2" / LAB).exists():
        assert run.poll() is None
        time.sleep(0.02)
    helpers = run.children(recursive=True)
    assert helpers
    run.send_signal(how)
    assert run.wait() in (-signal.SIGKILL, 130)
    _, alive = psutil.wait_procs(helpers, timeout=3)
    assert [each for each in alive if each.status() != psutil.STATUS_ZOMBIE] == []

    with closing(sqlite3.connect(course.root / "gradebook.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert [each.score for each in course.standings(LAB)] == [4, None]
    assert main(["grade", LAB], course) == 0
    assert [each.score for each in course.standings(LAB)] == [4, 6]
    assert "Ran 1 notebook; 1 had not changed" in capsys.readouterr().out


def test_two_commands_do_not_grade_one_lab_at_once(course, capsys):
    with only_grader(course, LAB):
        assert main(["grade", LAB], course) == 1
    assert "already being graded" in capsys.readouterr().err


def test_the_first_releases_gradebook_and_notebooks_grade_whole_after_the_lab_changes(tmp_path):
    course, lab = new_course(tmp_path), "02-bandwidth"
    zipfile.ZipFile(FIRST_RELEASE).extractall(tmp_path)
    assert [(each.status, each.score) for each in course.standings(lab)] == [(Status.GRADED, 12)]

    def revise(notebook):
        notebook.cells.remove(cell(notebook, "next"))
        cell(notebook, "title").source += "\n\nRevised."
        cell(notebook, "imports").source += "\nimport math"
        cell(
            notebook, "test-normalise"
        ).source = f"assert LIMIT == math.e\n{cell(notebook, 'test-normalise').source}"
        notebook.cells.insert(3, lab_cell(new_code_cell, "given-limit", "LIMIT = math.e"))
        notebook.cells.insert(1, lab_cell(new_markdown_cell, "preface", "New prose."))

    edit_solutions(course, revise, lab)
    assert main(["setup", lab], course) == main(["grade", lab], course) == 0
    (standing,) = course.standings(lab)
    assert (standing.score, standing.scores["upload_all"]) == (12, 1)
    assert standing.notes == [f"{ABSENT}: given-limit"]


def test_every_exercise_of_the_first_release_is_still_recognised(tmp_path):
    zipfile.ZipFile(FIRST_RELEASE).extractall(tmp_path)
    paths = sorted(tmp_path.glob("labs/*/*.ipynb"))
    assert len(paths) == 7
    for path in paths:
        lab, released = path.stem, read_notebook(path)
        assert points_by_exercise(released).items() <= points_by_exercise(master(lab)).items()
        answers = model_answers(Course(), lab)
        nbformat.write(known_answers.submission(released, answers), path)
        work = Recognised(read_cells(path), real_master(lab))
        assert len(work.answers) == len(points_by_exercise(released))
        assert list(work.places.values()).count("setup") == 1  # or it would count as repaired


def test_the_handout_runs_alone_and_gives_nothing_away(tmp_path):
    course, lab = new_course(tmp_path / "course"), "02-bandwidth"
    assert main(["handout", lab], course) == 0
    with zipfile.ZipFile(course.root / "dist" / "feeding-the-gpu.zip") as archive:
        archive.extractall(tmp_path)
        everything = b"".join(archive.read(name) for name in archive.namelist())
    top = tmp_path / "feeding-the-gpu"
    assert {path.name for path in top.iterdir() if path.is_dir()} == {
        *("course", "docs", "gpulab", "labs", "tools")
    }
    for secret in (b"BEGIN SOLUTION", b"BEGIN HIDDEN", b'hidden_rng(\\"', b"import autograder"):
        assert secret not in everything
    for page in [*top.rglob("*.md"), *top.rglob("*.ipynb")]:
        links = re.findall(r"\]\(([\w./-]+\.(?:md|ipynb|png|py))[#)]", page.read_text("utf-8"))
        assert [link for link in links if not (page.parent / link).exists()] == [], page

    path = Course(top).notebook("labs", lab)
    answers = model_answers(course, lab)
    nbformat.write(known_answers.submission(read_notebook(path), answers[:1]), path)
    scored = subprocess.run(
        ["make", "score", f"PYTHON={sys.executable}"], cwd=top, capture_output=True, text=True
    )
    assert scored.stdout.count("is not answered yet") == len(answers) - 1
