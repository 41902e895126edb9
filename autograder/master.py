"""A lab as it is graded: the instructor's notebook, with stubs in place of the model answers."""

import copy
import hashlib
import hmac
import json
import os
from dataclasses import dataclass
from pathlib import Path

from nbformat import NotebookNode
from nbgrader import preprocessors
from nbgrader.coursedir import CourseDirectory
from nbgrader.nbgraderformat import MetadataValidator, ValidationError
from nbgrader.utils import is_solution

from autograder.notebooks import (
    carries_points,
    defined_names,
    grade_id,
    points_by_cell,
    read_notebook,
)
from gpulab.check.inputs import SEED_VARIABLE
from gpulab.errors import GpuLabError

SEED_FILE = "private-seed.txt"
TO_STUBS = (
    preprocessors.LockCells,
    preprocessors.ClearSolutions,
    preprocessors.ClearOutput,
    preprocessors.ClearMarkScheme,
    preprocessors.ComputeChecksums,
)


@dataclass(frozen=True)
class Master:
    lab: str
    notebook: NotebookNode
    answer_names: dict[str, set[str]]  # by grade id: what the tests expect each answer to define

    @property
    def answers(self) -> list[NotebookNode]:
        return [cell for cell in self.notebook.cells if is_solution(cell)]

    def digest(self, seed: str = "") -> str:
        """Of all that can change a score. Prose cannot."""
        points = points_by_cell(self.notebook)
        graded = [
            (
                cell.source,
                points.get(grade_id(cell), cell.metadata.get("nbgrader", {}).get("points")),
            )
            for cell in self.notebook.cells
            if cell.cell_type == "code" or carries_points(cell)
        ]
        return hashlib.sha256((json.dumps(graded) + seed).encode()).hexdigest()


def source_path(coursedir: CourseDirectory, lab: str) -> Path:
    return Path(coursedir.format_path(coursedir.source_directory, ".", lab), f"{lab}.ipynb")


def load_master(coursedir: CourseDirectory, lab: str) -> Master:
    """From solutions/ as it now is, which has the last word on exercises, tests and points."""
    path = source_path(coursedir, lab)
    solved = read_notebook(path)
    notebook = copy.deepcopy(solved)
    try:
        MetadataValidator().validate_nb(notebook)
        for step in TO_STUBS:
            notebook, _ = step(parent=coursedir).preprocess(notebook, {})
    except (ValidationError, RuntimeError) as error:
        raise GpuLabError(f"{path} is not a valid lab: {str(error).splitlines()[0]}") from None
    names = {
        grade_id(stub): defined_names(stub.source) or defined_names(model.source)
        for stub, model in zip(notebook.cells, solved.cells, strict=True)
        if is_solution(stub) and stub.cell_type == "code"
    }
    return Master(lab, notebook, names)


def lab_seed(root: Path, lab: str) -> str:
    """Student code can read its kernel's seed, so each lab gets one that reveals no other."""
    path = root / SEED_FILE
    stored = path.read_text("utf-8-sig", errors="replace") if path.exists() else ""
    private = os.environ.get(SEED_VARIABLE) or stored.strip()
    return hmac.new(private.encode(), lab.encode(), "sha256").hexdigest() if private else ""
