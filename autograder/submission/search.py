"""Finds a lab's notebook among a student's files by what is in it, not by its name."""

import json
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nbformat import from_dict
from nbgrader.utils import compute_checksum

from autograder.gradebook.records import BOOKKEEPING_FILES
from autograder.intake.archives import ONE_STUDENT, copy_files, files_in, unpack
from autograder.master import Master
from autograder.submission.matching import HandedInCell, Recognised
from gpulab.errors import GpuLabError

MOST_CELLS = 1000
# How Canvas, and browsers, rename a file that has been seen before.
RENAMED_MODULE = re.compile(r"(\w+)(?:-\d+| ?\(\d+\))\.py")


@dataclass(frozen=True)
class Found:
    path: Path
    work: Recognised
    repairs: list[str]


def find_notebook(submitted: Path, scratch: Path, master: Master) -> Found:
    """Copies the files to `scratch`, and looks there. An error says why a person must look."""
    ONE_STUDENT.check_folder(submitted)
    copy_files(submitted, scratch)
    paths = files_in(scratch)
    readable, unreadable = _read_notebooks(paths, scratch, master)
    if not readable:
        for archive in [path for path in paths if path.suffix.lower() == ".zip"]:
            unpack(archive, archive.with_name(f"{archive.name} contents"), ONE_STUDENT)
            ONE_STUDENT.check_folder(scratch)
        readable, unreadable = _read_notebooks(files_in(scratch), scratch, master)
    if not readable:
        names = ", ".join([path.name for path in paths if path.name not in BOOKKEEPING_FILES][:5])
        absent = f"no notebook of {master.lab} is among the files ({names or 'there are none'})"
        if any(map(_may_be_a_notebook, paths)):
            absent += "; it may be the lesson, or another lab"
        raise GpuLabError("; ".join(unreadable) or absent)

    expected = f"{master.lab}.ipynb"

    def rank(path: Path) -> tuple[int, bool]:
        return len(readable[path].answers), path.name == expected

    best = max(readable, key=rank)
    work, name = readable[best], best.relative_to(scratch).as_posix()
    others = [
        path
        for path, other in readable.items()
        if other.answers and _written(other) != _written(work)
    ]
    if rivals := [path.name for path in others if rank(path) == rank(best)]:
        raise GpuLabError(f"{', '.join([best.name, *rivals])} hold different answers; keep one")
    if unreadable and len(work.answers) < len(master.answers):
        raise GpuLabError(f"{name} is unfinished, and {'; '.join(unreadable)}")

    repairs = [f"the notebook was handed in as {name}"] if name != expected else []
    repairs += [f"{path.name} has other answers, and was not graded" for path in others]
    return Found(best, work, repairs + unreadable + _restore_module_names(best.parent))


def _read_notebooks(
    paths: list[Path], top: Path, master: Master
) -> tuple[dict[Path, Recognised], list[str]]:
    readable, unreadable = {}, []
    for path in filter(_may_be_a_notebook, paths):
        try:
            work = Recognised(read_cells(path), master)
        except (ValueError, RecursionError) as error:
            unreadable.append(f"{path.relative_to(top).as_posix()} cannot be read ({error})")
        else:
            if work.is_this_lab():
                readable[path] = work
    return readable, unreadable


def _may_be_a_notebook(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(4096).lstrip(b"\xef\xbb\xbf \t\r\n")
    has_cells = b'"cells"' in start or b'"nbformat"' in start
    return path.suffix.lower() == ".ipynb" or (start.startswith(b"{") and has_cells)


def read_cells(path: Path) -> list[HandedInCell]:
    """Much more lenient than nbformat: damage outside the cells' text costs nothing."""
    try:
        cells = _field(json.loads(path.read_bytes()), "cells")
    except json.JSONDecodeError as error:
        raise ValueError(f"its JSON is cut off or damaged at line {error.lineno}") from None
    if not isinstance(cells, list):
        raise ValueError("it has no list of cells")
    if len(cells) > MOST_CELLS:
        raise ValueError(f"it has more than {MOST_CELLS:,} cells")
    return [_read_cell(cell, number) for number, cell in enumerate(cells, 1)]


def _read_cell(cell: Any, number: int) -> HandedInCell:
    source = _text(_field(cell, "source"))
    if source is None:
        raise ValueError(f"cell {number} has no text")
    label = _field(cell, "metadata", "nbgrader", "grade_id") or _field(cell, "id")
    attachments = _field(cell, "attachments")
    pictures = {
        name: {kind: _text(data) or "" for kind, data in bundle.items()}
        for name, bundle in (attachments.items() if isinstance(attachments, dict) else ())
        if isinstance(bundle, dict)
    }
    cell_type = "markdown" if _field(cell, "cell_type") in ("markdown", "raw") else "code"
    return HandedInCell(cell_type, source, str(label or ""), _is_unedited(cell, source), pictures)


def _is_unedited(cell: dict[str, Any], source: str) -> bool:
    try:
        checksum = compute_checksum(from_dict(cell | {"source": source}))
    except (AttributeError, KeyError, TypeError, ValueError):  # its metadata is lost or damaged
        return False
    return bool(checksum == _field(cell, "metadata", "nbgrader", "checksum"))


def _field(data: Any, *keys: str) -> Any:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data


def _text(lines: Any) -> str | None:
    if not isinstance(lines, str | list) or not all(isinstance(line, str) for line in lines):
        return None
    return "".join(lines)


def _written(work: Recognised) -> list[str]:
    return [cell.source for cell in [*work.answers.values(), *work.own_cells()]]


def _restore_module_names(folder: Path) -> list[str]:
    repairs = []
    for path in sorted(folder.glob("*.py"), reverse=True):
        match = RENAMED_MODULE.fullmatch(path.name)
        if match and not (module := folder / f"{match[1]}.py").exists():
            shutil.copyfile(path, module)
            repairs.append(f"{path.name} was used as {module.name}")
    return repairs
