import tomllib

import nbgrader
import pytest
from packaging.requirements import Requirement

from autograder.course import ROOT
from autograder.nbgrader_internals import TESTED_VERSIONS


def test_an_untested_nbgrader_stops_even_a_caller_that_ignores_errors(course, monkeypatch):
    monkeypatch.setattr(nbgrader, "__version__", "0.10.0")
    with pytest.raises(SystemExit, match=r"not been tested with nbgrader 0\.10\.0.*pip install"):
        course.directory()


def test_only_tested_versions_are_installed():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    wanted = map(Requirement, extras["optional-dependencies"]["course"])
    (allowed,) = [each.specifier for each in wanted if each.name == "nbgrader"]
    assert tuple(allowed.filter(f"0.9.{patch}" for patch in range(50))) == TESTED_VERSIONS
