"""Finding the notebook, and the answers in it. Nothing here is run."""

import io
import json
import re
import zipfile

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from nbgrader.utils import determine_grade

from autograder.master import load_master
from autograder.notebooks import grade_id, read_notebook
from autograder.submission.grading import Grading
from autograder.submission.matching import HandedInCell, Recognised
from autograder.submission.rebuild import ABSENT, SKIP_TAG, RebuildOnMaster, rebuild
from autograder.submission.search import find_notebook, read_cells
from autograder.synthetic.accidents import saved
from gpulab.errors import GpuLabError
from tests.autograder.tiny_lab import EXERCISES, LAB, cell, hand_in, real_master, worked
from tools.labs import COURSE, LABS

NAME = f"{LAB}.ipynb"
MINE = "def double(x):\n    return x + x"


@pytest.fixture(scope="module")
def master(template):
    return load_master(template.directory(), LAB)


@pytest.fixture
def find(course, master, tmp_path):
    return lambda files: find_notebook(hand_in(course, files), tmp_path / "scratch", master)


def data(notebook):
    return saved(notebook, LAB)[NAME]


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, contents in files.items():
            archive.writestr(name, contents)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "hand_over",
    [
        lambda mine, blank: {"Untitled.ipynb": mine},
        lambda mine, blank: {"lab.ipynb.txt": mine},
        lambda mine, blank: {"a/b/LAB.IPYNB": mine.decode().encode("utf-16")},
        lambda mine, blank: {NAME: blank, "copy (1).ipynb": mine},
        lambda mine, blank: {"a.ipynb": mine, "b.ipynb": mine, "notes.ipynb": b'{"cells": []}'},
        lambda mine, blank: {"all.zip": zipped({f"x/{NAME}": mine, f"__MACOSX/._{NAME}": b"\0"})},
        lambda mine, blank: {NAME: mine, f".ipynb_checkpoints/{NAME}": b"{"},
        lambda mine, blank: {NAME: mine.replace(b'"outputs": []', b'"outputs": 7')},
        lambda mine, blank: {NAME: mine.replace(b'"nbgrader": {', b'"nbgrader": 1, "x": {')},
    ],
)
def test_the_notebook_is_found_by_content(hand_over, course, find):
    blank = course.notebook("release", LAB).read_bytes()
    found = find(hand_over(data(worked(course, double=MINE)), blank))
    assert found.work.answers["answer-double"].source == MINE


@pytest.mark.parametrize(
    ("hand_over", "why"),
    [
        (lambda mine, other, blank: {"a.ipynb": mine, "b.ipynb": other}, "different answers"),
        (lambda mine, other, blank: {NAME: blank, "b.ipynb": mine[:900]}, "b.ipynb cannot be read"),
        (lambda mine, other, blank: {NAME: b""}, "cut off or damaged"),
        (lambda mine, other, blank: {NAME: b"[1]"}, "no list of cells"),
        (lambda mine, other, blank: {NAME: b'{"cells": [3]}'}, "cell 1 has no text"),
        (lambda mine, other, blank: {NAME: b"[" * 10**5}, "cannot be read"),
        (lambda mine, other, blank: {"lab.py": MINE.encode()}, r"no notebook .*\(lab.py\)"),
        (lambda mine, other, blank: {"a.zip": zipped({"../a.ipynb": mine})}, "leaves its folder"),
    ],
)
def test_doubt_goes_to_a_person(hand_over, why, course, find):
    blank = course.notebook("release", LAB).read_bytes()
    with pytest.raises(GpuLabError, match=why):
        find(hand_over(data(worked(course, double=MINE)), data(worked(course)), blank))


def test_another_labs_notebook_is_not_graded_as_blank(find):
    with pytest.raises(GpuLabError, match="no notebook of"):
        find({NAME: COURSE.notebook("labs", "02-bandwidth").read_bytes()})


@pytest.mark.parametrize("lab", LABS)
def test_no_lesson_or_other_lab_is_taken_for_this_one(lab):
    """Some share an exercise's name, and a lesson has its lab's file name."""
    master = real_master(lab)
    paths = [*COURSE.root.glob("course/*.ipynb"), *COURSE.root.glob("solutions/*/*.ipynb")]
    taken = [path for path in paths if Recognised(read_cells(path), master).is_this_lab()]
    assert taken == [COURSE.notebook("solutions", lab)]


def test_one_answer_pasted_into_an_empty_notebook_is_graded(find):
    found = find({NAME: data(new_notebook(cells=[new_code_cell(MINE)]))})
    assert list(found.work.answers) == ["answer-double"]


def test_a_link_to_the_answers_is_not_followed(course, find):
    hand_in(course, {"notes.txt": b""}).joinpath(NAME).symlink_to(course.notebook("solutions", LAB))
    with pytest.raises(GpuLabError, match="no notebook of"):
        find({})


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(st.data())
def test_no_answer_is_lost_to_deleted_copied_shuffled_or_unlabelled_cells(
    template, master, choices
):
    answers = {f"answer-{name}": f"def {name}(x):\n    return 'mine'" for name in EXERCISES}
    cells = []
    for released in read_notebook(template.notebook("release", LAB)).cells:
        name = grade_id(released)
        sources = [released.source] * choices.draw(st.integers(0, 2))
        sources += [answers[name]] * choices.draw(st.integers(1, 2)) if name in answers else []
        for source in sources:
            label = choices.draw(st.sampled_from([name, ""]))
            cells.append(HandedInCell(released.cell_type, source, label))
    cells.append(HandedInCell("code", "helper = 1"))

    rebuilt = rebuild(Recognised(choices.draw(st.permutations(cells)), master))
    expected = [
        (grade_id(each), answers.get(grade_id(each), each.source))
        for each in master.notebook.cells
        if grade_id(each)
    ]
    assert [(grade_id(each), each.source) for each in rebuilt.cells if grade_id(each)] == expected
    sources = [each.source for each in rebuilt.cells]
    assert sources.index("helper = 1") > sources.index(cell(rebuilt, "imports").source)
    assert not any("NotImplementedError" in source for source in sources)


def rebuilt_from(notebook, master, tmp_path):
    (tmp_path / NAME).write_bytes(data(notebook))
    return rebuild(Recognised(read_cells(tmp_path / NAME), master))


def test_the_halves_of_a_split_answer_run_in_order(course, master, tmp_path):
    notebook = worked(course, double=MINE)
    answer = cell(notebook, "answer-double")
    first_half = new_code_cell("FACTOR = 2", metadata=answer.metadata)
    notebook.cells.insert(notebook.cells.index(answer), first_half)
    sources = [each.source for each in rebuilt_from(notebook, master, tmp_path).cells]
    assert sources[sources.index(MINE) - 1] == "FACTOR = 2"


def test_a_helper_in_a_copy_of_a_locked_cell_is_kept(course, master, tmp_path):
    notebook = worked(course)
    imports = cell(notebook, "imports")
    notebook.cells.insert(3, new_code_cell("import math", metadata=imports.metadata))
    imports.source += "\nimport itertools"
    code = "\n".join(each.source for each in rebuilt_from(notebook, master, tmp_path).cells)
    assert "import math" in code
    assert "import itertools" in code


@pytest.mark.parametrize(("answer", "skipped"), [("x * x", True), ("x**TWO", False)])
def test_an_example_runs_only_if_an_answer_needs_it(answer, skipped, course, master, tmp_path):
    notebook = worked(course, square=f"def square(x):\n    return {answer}")
    cells = rebuilt_from(notebook, master, tmp_path).cells
    (example,) = [each for each in cells if "an example ran" in each.source]
    assert (SKIP_TAG in example.metadata.get("tags", [])) == skipped


@pytest.mark.parametrize("where", ["in place", "unlabelled", "below", "at the top", "nowhere"])
def test_an_essay_is_zero_only_when_there_is_none(where, course, master, tmp_path):
    notebook = worked(course)
    if where == "in place":
        cell(notebook, "answer-essay").source = "Mine."
    if where == "unlabelled":
        notebook.cells[-1] = new_markdown_cell("Mine.")
    if where in ("below", "at the top"):
        notebook.cells.insert(99 if where == "below" else 0, new_markdown_cell("Mine."))
    essay = cell(rebuilt_from(notebook, master, tmp_path), "answer-essay")
    assert determine_grade(essay)[0] == (0 if where == "nowhere" else None)
    assert (essay.source == "Mine.") == (where in ("in place", "unlabelled", "below"))


def test_an_essays_pictures_show_and_a_lost_one_does_no_harm(course, master, tmp_path):
    essay = (
        "![](attachment:a%20b.png) ![](attachment:é.png) ![](data:image/png;base64,CCCC) "
        "![](attachment:lost.png) ![](attachment:moving.gif) ![](attachment:attachment:x)"
    )
    notebook = worked(course, essay=essay)
    cell(notebook, "answer-essay").attachments = {
        "a b.png": {"image/png": "AAAA"},
        "é.png": {"image/png": "BBBB"},
        "moving.gif": {"image/gif": "DDDD"},
    }
    rebuilt = cell(rebuilt_from(notebook, master, tmp_path), "answer-essay")
    page = MarkdownWithMath(IPythonRenderer(attachments=rebuilt.attachments)).render(rebuilt.source)
    assert re.findall(r'src="data:image/png;base64,(\w+)', page) == ["AAAA", "BBBB", "CCCC"]


def test_colab_metadata_is_no_obstacle(course, master, tmp_path):
    notebook = json.loads(data(worked(course, double=MINE)))
    for number, each in enumerate(notebook["cells"]):
        each["metadata"] = {"id": f"x{number}"}
        del each["id"]
    (tmp_path / NAME).write_text(json.dumps(notebook))
    work = Recognised(read_cells(tmp_path / NAME), master)
    assert work.recovered == [f"answer-{name}" for name in EXERCISES]
    assert [each.source for each in work.own_cells()] == [cell(master.notebook, "explore").source]


def test_only_a_cell_that_was_edited_is_said_to_have_been(course, master, find):
    notebook = worked(course)
    cell(notebook, "test-double").source = "pass"
    notebook.cells.remove(cell(notebook, "test-negate"))  # as if it was added to the lab later
    grading = Grading(find(notebook), None, "")
    RebuildOnMaster().preprocess(master.notebook, {"gpulab": grading})
    assert grading.repairs == ["edited, and put back: test-double", f"{ABSENT}: test-negate"]
