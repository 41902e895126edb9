import shutil

import nbformat
import pytest

from autograder.course import Course
from autograder.synthetic.demo import new_course
from tests.autograder.tiny_lab import LAB, solved


@pytest.fixture(scope="session")
def template(tmp_path_factory):
    source = Course(tmp_path_factory.mktemp("source"))
    source.notebook("solutions", LAB).parent.mkdir(parents=True)
    nbformat.write(solved(), source.notebook("solutions", LAB))
    course = new_course(tmp_path_factory.mktemp("template"), source=source)
    course.generate(LAB)
    return course


@pytest.fixture
def course(template, tmp_path, monkeypatch):
    """A course with the tiny lab in its gradebook."""
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.delenv("GPULAB_SEED", raising=False)
    return Course(shutil.copytree(template.root, tmp_path / "course"))
