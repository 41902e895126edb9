"""Every name in docs/reference.md has an example in its docstring, and the example works."""

import doctest
import pkgutil
import re

import pytest

from tests.released.surface import PUBLIC
from tools.labs import run_cell
from tools.lessons import ROOT

PAGE = (ROOT / "docs/reference.md").read_text("utf-8")
NAMES = re.findall(r"^\.\. auto\w+:: (\S+)", PAGE, re.MULTILINE)
(PRELUDE,) = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize("name", NAMES)
def test_its_example_works(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    run_cell(PRELUDE, names)
    docstring = pkgutil.resolve_name(name).__doc__
    test = doctest.DocTestParser().get_doctest(docstring, names, name, None, 0)
    assert test.examples
    assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test).failed == 0


@pytest.mark.parametrize("package", ["gpulab", "gpulab.plots", "gpulab.check", "gpulab.host"])
def test_the_page_has_every_function_that_the_package_offers(package):
    offered = {*pkgutil.resolve_name(package).__all__, *PUBLIC[package].split()}
    assert {f"{package}.{name}" for name in offered - {"CheckFailedError"}} <= set(NAMES)
