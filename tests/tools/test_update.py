"""A student takes in a newer handout."""

import shutil
import subprocess
import sys
import zipfile

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell

from autograder.__main__ import main
from autograder.course import Course, read_notebook
from autograder.synthetic.demo import new_course
from tests.autograder.tiny_lab import LAB, add_code, cell, edit_solutions, lab_cell, solved
from tools.update import UpdateError, update

MINE = "def double(x):\n    return twice(x)"


@pytest.fixture(scope="module")
def handouts(tmp_path_factory):
    """The first, and a second in which one exercise is mended, one is gone and one is new."""
    top = tmp_path_factory.mktemp("handouts")
    source = Course(top / "source")
    source.notebook("solutions", LAB).parent.mkdir(parents=True)
    nbformat.write(solved(), source.notebook("solutions", LAB))
    course = new_course(top / "course", source=source)

    def revise(notebook):
        cell(notebook, "test-double").source += "\nassert double(0) == 0"
        stub = cell(notebook, "answer-square")
        stub.source = f"# Mended.\n{stub.source}"
        notebook.cells = [each for each in notebook.cells if not each.id.endswith("-negate")]
        notebook.cells.append(lab_cell(new_markdown_cell, "task-new", "A new task."))

    for name in ("first.zip", "my second.zip"):
        assert main(["handout"], course) == 0
        shutil.copy(course.root / "dist" / "feeding-the-gpu.zip", top / name)
        edit_solutions(course, revise)
    return top / "first.zip", top / "my second.zip"


@pytest.fixture
def mine(handouts, tmp_path):
    zipfile.ZipFile(handouts[0]).extractall(tmp_path)
    course = Course(tmp_path / "feeding-the-gpu")
    notebook = read_notebook(course.notebook("labs", LAB))
    add_code(notebook, "def twice(x): return x + x", after="task-double")
    cell(notebook, "answer-double").source = MINE
    cell(notebook, "answer-negate").source = "def negate(x): return -x"
    cell(notebook, "answer-essay").source = "Because ![](attachment:a.png)"
    cell(notebook, "answer-essay").attachments = {"a.png": {"image/png": "AAAA"}}
    cell(notebook, "test-square").source += "\nprint('my note')"
    nbformat.write(notebook, course.notebook("labs", LAB))
    return course


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_make_update_carries_the_answers_and_keeps_the_old_files(mine, handouts):
    path, helper = mine.notebook("labs", LAB), mine.root / "labs" / LAB / "helper.py"
    lesson, old_module = mine.root / "course" / "00-start.ipynb", mine.root / "gpulab" / "trace.py"
    helper.write_text("mine")
    old_module.write_text("gone")
    notes = read_notebook(lesson)
    notes.cells.append(new_code_cell("my notes"))
    nbformat.write(notes, lesson)
    before = {each: each.read_bytes() for each in (path, lesson, old_module)}

    command = ["make", "update", f"PYTHON={sys.executable}", f"ZIP={handouts[1]}"]
    subprocess.run(command, cwd=mine.root, check=True)
    new = read_notebook(path)
    nbformat.validate(new)
    sources = [each.source for each in new.cells]
    assert sources[4:6] == ["def twice(x): return x + x", MINE]
    assert cell(new, "answer-double").source == MINE
    assert "double(0) == 0" in cell(new, "test-double").source
    assert cell(new, "answer-square").source.startswith("# Mended.")
    assert cell(new, "answer-essay").attachments
    assert {"A new task.", "def negate(x): return -x"} <= set(sources)
    assert sum("my note" in source for source in sources) == 1
    assert not any("check.examples(negate" in source for source in sources)
    assert (helper.read_text(), old_module.exists()) == ("mine", False)
    for each, data in before.items():
        assert (mine.root / "earlier" / "1" / each.relative_to(mine.root)).read_bytes() == data

    after = contents(mine.root)
    assert update(mine.root, handouts[1]) == ["You have this handout already."]
    assert contents(mine.root) == after


def test_an_answer_is_found_after_an_editor_has_lost_the_ids(mine, handouts):
    path = mine.notebook("labs", LAB)
    notebook = read_notebook(path)
    for number, each in enumerate(notebook.cells):
        each.metadata, each.id = {}, f"cell-{number}"
    path.write_text(nbformat.writes(notebook), "utf-8-sig")
    update(mine.root, handouts[1])
    new = read_notebook(path)
    assert cell(new, "answer-double").source == MINE
    assert any(each.source.startswith("Because") for each in new.cells)


@pytest.mark.parametrize(
    ("edited", "said"),
    [
        (None, "is new."),
        ("explore", "is new, and keeps the cells that may be yours."),
        ("answer-double", "is new, and has your answers. Run its checks again."),
    ],
)
def test_a_lab_is_said_to_have_answers_only_if_it_has(edited, said, handouts, tmp_path):
    zipfile.ZipFile(handouts[0]).extractall(tmp_path)
    course = Course(tmp_path / "feeding-the-gpu")
    if edited:
        notebook = read_notebook(course.notebook("labs", LAB))
        cell(notebook, edited).source = MINE
        nbformat.write(notebook, course.notebook("labs", LAB))
    assert update(course.root, handouts[1])[0] == f"labs/{LAB}/{LAB}.ipynb {said}"


def test_a_damaged_lab_is_kept_and_named(mine, handouts):
    mine.notebook("labs", LAB).write_text('{"cells": [')
    assert "could not be read" in update(mine.root, handouts[1])[0]
    assert mine.notebook("earlier/1/labs", LAB).read_text() == '{"cells": ['


@pytest.mark.parametrize(
    ("names", "why"),
    [
        (None, "not a zip that can be read"),
        (["s1/a.ipynb"], "not a handout"),
        (["x/gpulab/__init__.py", "x/../../evil"], "leaves its folder"),
    ],
)
def test_another_file_changes_nothing(names, why, mine, tmp_path):
    path, before = tmp_path / "other.zip", contents(mine.root)
    path.write_text("words")
    if names:
        with zipfile.ZipFile(path, "w") as archive:
            for name in names:
                archive.writestr(name, "")
    with pytest.raises(UpdateError, match=why):
        update(mine.root, path)
    assert contents(mine.root) == before
