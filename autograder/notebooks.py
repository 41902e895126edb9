"""Reads notebooks, and names the parts of a lab."""

import re
from collections.abc import Iterable
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbgrader.utils import is_grade, is_solution, is_task

from gpulab.errors import GpuLabError

ANSWER_PREFIX = "answer-"
TEST_PREFIX = "test-"
HIDDEN_TESTS = "### BEGIN HIDDEN TESTS"
# Not parsed as Python, since an answer with a syntax error is still that exercise's answer.
DEFINITION = re.compile(r"^(?:(?:def|class) +(\w+)|([\w, ]+)=(?!=))", re.MULTILINE)


def read_notebook(path: Path) -> NotebookNode:
    try:
        notebook: NotebookNode = nbformat.reads(path.read_text("utf-8-sig"), as_version=4)
    except OSError as error:
        raise GpuLabError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, AttributeError, TypeError, nbformat.ValidationError) as error:
        raise GpuLabError(f"{path} is not a readable notebook: {error}") from None
    return notebook


def grade_id(cell: NotebookNode) -> str:
    return str(cell.metadata.get("nbgrader", {}).get("grade_id", ""))


def exercise_name(cell_id: str) -> str:
    return cell_id.removeprefix(TEST_PREFIX).removeprefix(ANSWER_PREFIX)


def exercise_names(cell_ids: Iterable[str]) -> dict[str, str]:
    """A different name for each. Of `test-x` and a hand-marked `answer-x`, the test is x."""
    names: dict[str, str] = {}
    for cell_id in sorted(cell_ids, key=lambda each: (not each.startswith(TEST_PREFIX), each)):
        name = exercise_name(cell_id)
        while name in names.values():
            name = f"{name} ({cell_id})"
        names[cell_id] = name
    return names


def is_test(cell: NotebookNode) -> bool:
    """As opposed to an answer that carries its own points, which a person marks."""
    return bool(is_grade(cell) and not is_solution(cell))


def error_of(cell: NotebookNode) -> NotebookNode | None:
    return next((each for each in cell.get("outputs", []) if each.output_type == "error"), None)


def carries_points(cell: NotebookNode) -> bool:
    return bool(is_grade(cell) or is_task(cell))


def points_by_cell(notebook: NotebookNode) -> dict[str, float]:
    cells = filter(carries_points, notebook.cells)
    return {grade_id(cell): float(cell.metadata.nbgrader.points) for cell in cells}


def points_by_exercise(notebook: NotebookNode, by_hand: bool = False) -> dict[str, float]:
    """What each tested exercise is worth, and with `by_hand` also those that a person marks."""
    names = exercise_names(points_by_cell(notebook))
    cells = filter(carries_points if by_hand else is_test, notebook.cells)
    return {names[grade_id(cell)]: cell.metadata.nbgrader.points for cell in cells}


def defined_names(source: str) -> set[str]:
    """The functions, classes and variables that a cell defines at its top level."""
    definitions = (match for match in DEFINITION.finditer(source) if not match[0][0].isspace())
    return {name for match in definitions for name in words(match[1] or match[2])}


def words(source: str) -> set[str]:
    return set(re.findall(r"\w+", source))


def same_text(one: str, other: str) -> bool:
    """Other editors change line endings and trailing spaces."""
    return one.split() == other.split()
