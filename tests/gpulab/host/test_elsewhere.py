"""Units 07 and 08 on an imitation of Windows and macOS: no /proc, no affinity, no `resource`."""

import json

import nbformat
import pytest

from tests import claims
from tools.labs import master, points
from tools.lessons import ROOT, execute

UNITS = ["07-numa", "08-linux-tuning"]
NOT_LINUX = """
import mmap, os, pathlib, platform, sys
import psutil  # first, as its build for Linux needs what is removed below
import gpulab.host.files

platform.system = lambda: "Windows"
gpulab.host.files.LIVE_ROOT = pathlib.Path.cwd()
os.environ["PATH"] = ""
sys.modules["resource"] = None
del os.sched_getaffinity, os.sched_setaffinity, mmap.MAP_PRIVATE, mmap.PROT_READ
"""


def printed_elsewhere(notebook, folder, epilogue=""):
    notebook.cells.insert(0, nbformat.v4.new_code_cell(NOT_LINUX))
    notebook, last_words = execute(notebook, "virtual", folder, epilogue)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert not [output for output in outputs if output.get("name") == "stderr"]
    return "".join(output.get("text", "") for output in outputs), last_words


@pytest.mark.parametrize("unit", UNITS)
def test_the_lesson_teaches_from_its_recordings(unit, tmp_path):
    lesson = nbformat.read(ROOT / "course" / f"{unit}.ipynb", as_version=4)
    experiments = sum(cell.source.count("= run_or_recall(") for cell in lesson.cells)
    printed, false_claims = printed_elsewhere(lesson, tmp_path, claims.epilogue(unit))
    assert printed.count("What follows was recorded on") == experiments > 0
    assert json.loads(false_claims) == {}


@pytest.mark.parametrize("unit", UNITS)
def test_the_lab_can_be_finished(unit, tmp_path):
    printed, _ = printed_elsewhere(master(unit), tmp_path)
    assert printed.count("Passed: ") >= len(points(unit))
