"""Runs a lesson, and stamps its outputs with a hash of the code that produced them."""

import hashlib
import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import nbformat
from nbclient import NotebookClient
from traitlets.config import Config

from gpulab.plots.widgets import WIDGET_VIEW
from tools.source import INSTALL_LINE, ROOT

LESSONS = sorted(ROOT.glob("course/*.ipynb"))
STAMP_VERSION = 1
CELL_TIMEOUT_SECONDS = 300


def code_hash(notebook: nbformat.NotebookNode) -> str:
    # Where the library is installed from changes no output.
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    sources = [INSTALL_LINE.sub("", cell.source) for cell in cells]
    return hashlib.sha256(json.dumps(sources).encode()).hexdigest()


def execute(
    source: Path | nbformat.NotebookNode, device: str, folder: Path, epilogue: str = ""
) -> tuple[nbformat.NotebookNode, str]:
    """Run a notebook in `folder`, then `epilogue` in the same kernel; return what that prints."""
    notebook = nbformat.read(source, as_version=4) if isinstance(source, Path) else source
    notebook.cells.append(nbformat.v4.new_code_cell(epilogue))
    search_path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"GPULAB_DEVICE": device, "PYTHONPATH": search_path}
    with tempfile.TemporaryDirectory(prefix="kernel-") as sockets:
        client = NotebookClient(
            notebook,
            config=_without_ports(Path(sockets)),
            timeout=CELL_TIMEOUT_SECONDS,
            record_timing=False,
            store_widget_state=False,
            coalesce_streams=True,
        )
        client.execute(cwd=str(folder), env=environment)
    printed = "".join(output.get("text", "") for output in notebook.cells.pop().outputs)
    return notebook, printed


def _without_ports(sockets: Path) -> Config:
    """A kernel's ports are picked before it starts, so a parallel run can take one first."""
    config = Config()
    if sys.platform != "win32":
        config.KernelManager.transport = "ipc"
        config.KernelManager.ip = str(sockets / "socket")
    return config


def figures_from(lesson: str, code: str, device: str = "gpu") -> Any:
    """Run a lesson and then `code`, which sets `figures` from the lesson's variables."""
    epilogue = f"{code}\nimport json\nprint(json.dumps(figures))"
    with tempfile.TemporaryDirectory() as folder:
        _, printed = execute(ROOT / "course" / f"{lesson}.ipynb", device, Path(folder), epilogue)
    return json.loads(printed)


def write_recorded(notebook: nbformat.NotebookNode, path: Path) -> None:
    # A saved widget has no kernel behind it and shows as an error. Its picture stays.
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            output.get("data", {}).pop(WIDGET_VIEW, None)
    notebook.metadata["language_info"] = {"name": "python"}
    notebook.metadata["gpulab"] = {"version": STAMP_VERSION, "code_sha256": code_hash(notebook)}
    nbformat.write(notebook, path)
