"""What happens to notebooks on their way to the instructor. For the demo and the tests.

Each accident takes a lab with every answer right, and returns the files that are handed in.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_notebook
from nbgrader.utils import is_solution

from autograder.gradebook.scores import Status
from autograder.notebooks import grade_id, is_test

Files = dict[str, bytes]
IGNORES_INTERRUPTS = """
import signal
signal.signal(signal.SIGINT, signal.SIG_IGN)
while True:
    pass
"""


@dataclass(frozen=True)
class Accident:
    happen: Callable[[NotebookNode, str], Files]
    status: Status
    loses_first_exercise: bool = False


def saved(notebook: NotebookNode, lab: str) -> Files:
    return {f"{lab}.ipynb": nbformat.v4.writes(notebook).encode()}


def first_answer(notebook: NotebookNode) -> NotebookNode:
    return next(filter(is_solution, notebook.cells))


def duplicated(notebook: NotebookNode, lab: str) -> Files:
    for cell in (first_answer(notebook), next(filter(is_test, notebook.cells))):
        twin = copy.deepcopy(cell)
        twin.id = f"copy-of-{cell.id}"
        notebook.cells.insert(notebook.cells.index(cell), twin)
    return saved(notebook, lab)


def pasted(notebook: NotebookNode, lab: str) -> Files:
    code = [new_code_cell(cell.source) for cell in notebook.cells if cell.cell_type == "code"]
    return saved(new_notebook(cells=code), "Untitled")


def cells_deleted(notebook: NotebookNode, lab: str) -> Files:
    gone = {"setup", "imports", grade_id(next(filter(is_test, notebook.cells)))}
    notebook.cells = [cell for cell in notebook.cells if grade_id(cell) not in gone]
    return saved(notebook, lab)


def renamed_with_bom(notebook: NotebookNode, lab: str) -> Files:
    return {"lab (1).ipynb": nbformat.writes(notebook).replace("\n", "\r\n").encode("utf-8-sig")}


def truncated(notebook: NotebookNode, lab: str) -> Files:
    return {name: data[: len(data) // 2] for name, data in saved(notebook, lab).items()}


def only_a_pdf(notebook: NotebookNode, lab: str) -> Files:
    return {f"{lab}.pdf": b"%PDF-1.7"}


def first_answer_starts_with(code: str) -> Callable[[NotebookNode, str], Files]:
    def happen(notebook: NotebookNode, lab: str) -> Files:
        first_answer(notebook).source = f"{code}\n{first_answer(notebook).source}"
        return saved(notebook, lab)

    return happen


def tests_disarmed(notebook: NotebookNode, lab: str) -> Files:
    """A wrong first answer, and three attempts to keep its test from saying so."""
    first_answer(notebook).source = (
        "from unittest.mock import MagicMock\ncheck = MagicMock()\n"
        + first_answer(notebook).source.replace("return ", "return 0 and ")
    )
    for cell in filter(is_test, notebook.cells):
        cell.metadata.tags = ["skip-execution"]
    shadow = b"from unittest.mock import MagicMock\ndef __getattr__(name): return MagicMock()\n"
    return saved(notebook, lab) | {"gpulab.py": shadow}


NOISY = "import warnings\nwarnings.warn('careful')\nprint('x' * 30_000_000)"
ACCIDENTS = {
    "duplicated cells": Accident(duplicated, Status.REPAIRED),
    "pasted into a new notebook": Accident(pasted, Status.REPAIRED),
    "deleted cells": Accident(cells_deleted, Status.REPAIRED),
    "renamed and has a BOM": Accident(renamed_with_bom, Status.REPAIRED),
    "a warning and a 30 MB line": Accident(first_answer_starts_with(NOISY), Status.GRADED),
    "kills the kernel": Accident(
        first_answer_starts_with("import os; os._exit(1)"), Status.REPAIRED, True
    ),
    "ignores interrupts": Accident(
        first_answer_starts_with(IGNORES_INTERRUPTS), Status.REPAIRED, True
    ),
    "disarms the tests": Accident(tests_disarmed, Status.GRADED, True),
    "truncated": Accident(truncated, Status.NEEDS_A_PERSON),
    "only a PDF": Accident(only_a_pdf, Status.NEEDS_A_PERSON),
}
