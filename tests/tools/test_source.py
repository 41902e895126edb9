"""`make source`: one setting says where every notebook installs the library from."""

import shutil
import tomllib

import pytest

from autograder.notebooks import read_notebook
from tools.lessons import LESSONS, ROOT, code_hash
from tools.source import INSTALL_LINE, library_source, stamp

GIT_URL = "feeding-the-gpu @ git+https://example.org/my%20class/course.git@v1#subdirectory=a"
SAMPLES = ["course/00-start.ipynb", "solutions/01-timing/01-timing.ipynb"]


def first_cell(path):
    return next(cell.source for cell in read_notebook(path).cells if cell.cell_type == "code")


def set_source(root, toml_value):
    (root / "pyproject.toml").write_text(f"[tool.gpulab]\nsource = {toml_value}\n")


def contents(root):
    return [(root / name).read_bytes() for name in SAMPLES]


@pytest.fixture
def root(tmp_path):
    for name in SAMPLES:
        (tmp_path / name).parent.mkdir(parents=True)
        shutil.copy(ROOT / name, tmp_path / name)
    return tmp_path


def test_every_notebook_installs_from_the_source_in_pyproject():
    notebooks = [*LESSONS, *ROOT.glob("solutions/[!.]*/*.ipynb"), *ROOT.glob("labs/[!.]*/*.ipynb")]
    ours = [path for path in notebooks if path.parent.name in ("course", path.stem)]
    found = {source for path in ours for source in INSTALL_LINE.findall(first_cell(path)) or [path]}
    assert found == {library_source()}, "run `make source`"


def test_a_source_that_is_a_wheel_is_the_one_that_make_wheel_builds():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    source = library_source()
    assert not source.endswith(".whl") or f"feeding_the_gpu-{version}-py3-none-any.whl" in source


def test_a_new_source_reaches_each_notebook_and_leaves_recorded_outputs_current(root):
    lesson = root / SAMPLES[0]
    before = read_notebook(lesson)
    set_source(root, f'"{GIT_URL}"')
    assert stamp(root) == [root / name for name in SAMPLES]
    assert all(f'install --quiet "{GIT_URL}"\n' in first_cell(root / name) for name in SAMPLES)
    assert code_hash(read_notebook(lesson)) == code_hash(before)
    assert stamp(root) == []

    set_source(root, f"'{library_source()}'")
    stamp(root)
    assert read_notebook(lesson) == before


@pytest.mark.parametrize(
    "value", ["''", "'a\" b'", "'$HOME/a.whl'", r"'C:\a.whl'", "'{a}'", "'-e .'", "1", "['a']"]
)
def test_a_source_that_the_cell_would_misread_is_refused(root, value):
    before = contents(root)
    set_source(root, value)
    with pytest.raises(ValueError, match=r"tool\.gpulab\.source is .* Give one wheel"):
        stamp(root)
    assert contents(root) == before


def test_a_notebook_without_the_cell_is_named_and_nothing_is_written(root):
    lab = root / SAMPLES[1]
    lab.write_text(lab.read_text("utf-8").replace("%pip install", "pass  #"), "utf-8")
    before = contents(root)
    set_source(root, f'"{GIT_URL}"')
    with pytest.raises(ValueError, match=r"01-timing\.ipynb does not install the library"):
        stamp(root)
    assert contents(root) == before
