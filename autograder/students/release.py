"""Regenerates labs/ from solutions/, and never overwrites a notebook that holds someone's work.

Each released notebook carries a fingerprint of its cells. If its cells still match, nobody has
worked in it; if the fingerprint is not that of a fresh release, it is stale.
"""

import hashlib
import json
from pathlib import Path

import nbformat

from autograder.course import Course
from autograder.notebooks import read_notebook
from gpulab.errors import GpuLabError

STAMP_VERSION = 1


def fingerprint(notebook: nbformat.NotebookNode) -> str:
    # Running the last cell in JupyterLab adds an empty one, which is not work.
    cells = [(cell.cell_type, cell.source) for cell in notebook.cells if cell.source.strip()]
    return hashlib.sha256(json.dumps(cells).encode()).hexdigest()


def released_fingerprint(notebook: nbformat.NotebookNode) -> str | None:
    stamp = notebook.metadata.get("gpulab")
    return stamp.get("released_sha256") if isinstance(stamp, dict) else None


def is_worked(notebook: nbformat.NotebookNode) -> bool:
    return fingerprint(notebook) != released_fingerprint(notebook)


def holds_work(path: Path) -> bool:
    """Anything that we cannot read or vouch for counts as work."""
    if not path.exists():
        return False
    try:
        return is_worked(read_notebook(path))
    except GpuLabError:
        return True


def student_version(scratch: Course, lab: str) -> nbformat.NotebookNode:
    notebook = read_notebook(scratch.generate(lab))
    stamp = {"version": STAMP_VERSION, "lab": lab, "released_sha256": fingerprint(notebook)}
    notebook.metadata["gpulab"] = stamp
    return notebook


def release(course: Course, labs: list[str]) -> None:
    worked = [lab for lab in labs if holds_work(course.notebook("labs", lab))]
    if worked:
        raise GpuLabError(
            f"Nothing was written: there is someone's work in labs/ for {', '.join(worked)}. "
            "Move those notebooks elsewhere, or name the labs to release: "
            "`python -m autograder release NN-topic`."
        )
    with course.scratch_copy() as scratch:
        notebooks = {lab: student_version(scratch, lab) for lab in labs}
    for lab, notebook in notebooks.items():
        path = course.notebook("labs", lab)
        path.parent.mkdir(parents=True, exist_ok=True)
        nbformat.write(notebook, path)
        print(f"Wrote {path.relative_to(course.root)}")
