"""Runs one exercise of a lab in this process, which is much quicker than a notebook kernel."""

import io
import itertools
import linecache
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import partial
from typing import Any
from unittest.mock import patch

from nbformat import NotebookNode

from autograder import known_answers
from autograder.course import Course
from autograder.notebooks import (
    ANSWER_PREFIX,
    HIDDEN_TESTS,
    TEST_PREFIX,
    grade_id,
    points_by_exercise,
    read_notebook,
)
from gpulab import shadowing

COURSE = Course()
LABS = COURSE.labs()
KNOWN = [answer for lab in LABS for answer in known_answers.load(lab)]
_cells_run = itertools.count()


def master(lab: str) -> NotebookNode:
    return read_notebook(COURSE.notebook("solutions", lab))


def points(lab: str) -> dict[str, float]:
    """What each exercise that has a test is worth."""
    return points_by_exercise(master(lab))


EXERCISES = [(lab, exercise) for lab in LABS for exercise in points(lab)]


def run_cell(source: str, namespace: dict[str, Any]) -> None:
    """Like IPython, this keeps the cell's text in linecache."""
    name = f"<cell {next(_cells_run)}>"
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    shadowing.before_cell(source, namespace)
    exec(compile(source, name, "exec"), namespace)


def answered(notebook: NotebookNode, exercise: str) -> dict[str, Any]:
    """The names that the imports, the given code and this answer define."""
    namespace = {"__name__": "__main__"}
    for cell in notebook.cells:
        name = grade_id(cell)
        if name in ("imports", ANSWER_PREFIX + exercise) or name.startswith("given-"):
            run_cell(cell.source, namespace)
    return namespace


def prepared_test(notebook: NotebookNode, exercise: str, hidden: bool = True) -> Callable[[], None]:
    """Runs all that the test needs. The result runs the test."""
    test = next(cell.source for cell in notebook.cells if grade_id(cell) == TEST_PREFIX + exercise)
    source = test if hidden else test.partition(HIDDEN_TESTS)[0]
    return partial(run_cell, source, answered(notebook, exercise))


def run_exercise(notebook: NotebookNode, exercise: str, hidden: bool = True) -> None:
    prepared_test(notebook, exercise, hidden)()


@contextmanager
def unwatched() -> Iterator[None]:
    """Checks print nothing here, and make no extra run on a real GPU."""
    with patch.dict("os.environ", NBGRADER_EXECUTION="bench"), redirect_stdout(io.StringIO()):
        yield
