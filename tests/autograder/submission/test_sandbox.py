"""What a student's code can reach, and what a student's text can do in a page."""

import socket

import pytest
from bs4 import BeautifulSoup
from nbformat.v4 import new_markdown_cell

from autograder.__main__ import main
from autograder.master import SEED_FILE, lab_seed
from autograder.submission.running.sandbox import Sandbox, problem_with
from tests.autograder.tiny_lab import FULL, LAB, configure, graded, hand_in, shown, worked
from tools.labs import COURSE

PROBE = """
import os, socket

def double(x):
    return 2 * x

for path in {paths!r}:
    print("reads" if os.path.exists(path) else "hidden")
print("writes" if os.access(os.path.dirname(gpulab.__file__), os.W_OK) else "read-only")
try:
    socket.create_connection(("127.0.0.1", {port}), timeout=5).close()
    print("connects")
except OSError:
    print("cut off")
print(os.environ.get("A_TOKEN"), os.environ["GPULAB_SEED"])
"""


@pytest.mark.parametrize("sandbox", ["required", "off"])
def test_the_sandbox_hides_what_is_otherwise_in_reach(sandbox, course, monkeypatch, capsys):
    if sandbox == "required" and (problem := problem_with(Sandbox(()))):
        pytest.skip(problem)
    configure(course, f"c.ExecuteLab.sandbox = {sandbox!r}")
    monkeypatch.setenv("A_TOKEN", "secret")
    # As if the course lay inside a folder that Python needs.
    monkeypatch.setenv("PYTHONPATH", str(course.root.parent))
    (course.root / SEED_FILE).write_text("autumn term\n")
    other = course.root / "submitted" / "s2" / "98-other"
    other.mkdir(parents=True)
    paths = [course.notebook("solutions", LAB), course.root / "gradebook.db", other]
    paths += [course.root / SEED_FILE, COURSE.root / "solutions", COURSE.root / "tests"]

    with socket.create_server(("127.0.0.1", 0)) as server:
        probe = PROBE.format(paths=list(map(str, paths)), port=server.getsockname()[1])
        hand_in(course, worked(course, double=probe))
        assert main(["grade", LAB], course) == 0

    reach = (
        ("hidden", "read-only", "cut off") if sandbox != "off" else ("reads", "writes", "connects")
    )
    seed = lab_seed(course.root, LAB)
    lines = shown(course, "answer-double").splitlines()
    assert lines == [*[reach[0]] * len(paths), *reach[1:], f"None {seed}"]
    assert seed not in ("", "autumn term", lab_seed(course.root, "98-other"))
    assert course.standings(LAB)[0].scores == FULL
    assert ("NO SANDBOX" in capsys.readouterr().out) == (sandbox == "off")


def test_a_required_sandbox_that_is_missing_grades_nothing(course, monkeypatch, capsys):
    configure(course, "c.ExecuteLab.sandbox = 'required'")
    monkeypatch.setattr("shutil.which", lambda name: None)
    hand_in(course, worked(course))
    assert main(["grade", LAB], course) == 1
    assert "bubblewrap is not installed" in capsys.readouterr().err
    assert not (course.root / "autograded").exists()


def test_pages_show_a_students_text_as_text_and_no_hidden_test(course):
    markup = "<script>MINE</script><img src=x onerror=MINE>"
    showing = f"""
import linecache
from IPython.display import HTML, Javascript, display
display(HTML({markup!r}), Javascript("MINE"), {{"image/png": '" onerror="MINE'}}, raw=False)
display({{"image/png": '" onerror="MINE', "image/svg+xml": {markup!r}}}, raw=True)
print(In, [entry[2] for name, entry in linecache.cache.items() if name.startswith("<")])
def negate(x):
    raise ValueError({markup!r})  ### BEGIN HIDDEN TESTS
"""
    notebook = worked(course, double="def double(x):\n    return 6", negate=showing)
    notebook.cells.insert(0, new_markdown_cell(f"{markup} [a](javascript:MINE) $a{markup}$"))
    notebook.cells.insert(0, new_markdown_cell("[b][c]\n\n[c]: java&#115;cript:MINE"))
    notebook.cells.insert(0, new_markdown_cell(f"```mermaid\n{markup}\n```"))
    assert graded(course, notebook).record.diagnoses.keys() == {"double", "negate"}
    with course.gradebook() as gradebook:
        gradebook.update_or_create_student("s1", last_name=markup)
        gradebook.find_grade("answer-essay", LAB, LAB, "s1").manual_score = 0
        gradebook.db.commit()
    assert main(["grade", LAB], course) == 0

    feedback = course.notebook("feedback/s1", LAB).with_suffix(".html")
    assert [path.name for path in feedback.parent.iterdir()] == [feedback.name]
    for path in (feedback, course.root / "reports" / f"{LAB}.html"):
        page = BeautifulSoup(path.read_text("utf-8"), "html.parser")
        assert f"It raised ValueError: {markup}" in page.get_text()
        assert "is 6, and should be" in page.get_text()
        assert "secret_input" not in str(page)
        assert not [script for script in page.find_all("script") if "MINE" in str(script)]
        assert not [tag for tag in page.find_all() if "MINE" in str(tag.attrs)]
