"""Takes in a newer handout, and carries your answers into its labs.

Every file that is replaced or removed is first copied to earlier/. This file stands alone, so that
it can be run from the new handout to update an old one.
"""

import argparse
import copy
import itertools
import re
import shutil
import sys
import zipfile
from pathlib import Path, PurePosixPath

import nbformat
from nbformat import NotebookNode
from nbgrader.utils import compute_checksum, is_solution

LARGEST_HANDOUT = 500 * 2**20
LIBRARY = "gpulab"
DEFINITION = re.compile(r"^(?:def|class) \w+", re.MULTILINE)


class UpdateError(Exception):
    """Nothing has been changed."""


def read_handout(path: Path) -> dict[str, bytes]:
    """Its files, by their path within the course."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = [each for each in archive.infolist() if not each.is_dir()]
            if sum(each.file_size for each in members) > LARGEST_HANDOUT:
                raise UpdateError(f"{path} unpacks to over {LARGEST_HANDOUT // 2**20} MiB.")
            files = {each.filename: archive.read(each) for each in members}
    except (OSError, zipfile.BadZipFile) as error:
        raise UpdateError(f"{path} is not a zip that can be read: {error}") from None
    marker = f"{LIBRARY}/__init__.py"
    tops = [name.removesuffix(marker) for name in files if f"/{name}".endswith(f"/{marker}")]
    if not tops:
        raise UpdateError(f"{path} is not a handout of this course: it has no {LIBRARY}/.")
    top = min(tops, key=len)
    files = {name.removeprefix(top): data for name, data in files.items() if name.startswith(top)}
    for name in files:
        if re.match(r"/|\w:", name) or ".." in PurePosixPath(name.replace("\\", "/")).parts:
            raise UpdateError(f"{path} was refused: the path {name!r} leaves its folder.")
    return files


def grade_id(cell: NotebookNode) -> str:
    return str(cell.metadata.get("nbgrader", {}).get("grade_id", ""))


def is_as_released(cell: NotebookNode) -> bool:
    return bool(grade_id(cell)) and cell.metadata.nbgrader.get("checksum") == compute_checksum(cell)


def place_of(cell: NotebookNode, new: NotebookNode) -> NotebookNode | None:
    """Its counterpart in the new lab. Some editors lose a cell's grade id, and some its id too."""
    label, defined = grade_id(cell) or cell.get("id"), set(DEFINITION.findall(cell.source))
    labelled = [each for each in new.cells if label and label in (grade_id(each), each.get("id"))]
    alike = [each for each in new.cells if each.source.split() == cell.source.split()]
    answers = [each for each in new.cells if is_solution(each)]
    defining = [each for each in answers if defined & set(DEFINITION.findall(each.source))]
    return next(iter(labelled + alike + defining), None)


def with_work_of(old: NotebookNode, new: NotebookNode) -> NotebookNode:
    """Answers go into their cells. All else that may be the student's follows what it followed."""
    merged = copy.deepcopy(new)
    following: dict[int, list[NotebookNode]] = {}
    answered, anchor = set(), 0
    for cell in (each for each in old.cells if each.source.strip()):
        place = place_of(cell, new)
        anchor = anchor if place is None else new.cells.index(place)
        if is_as_released(cell) or (place and place.source.split() == cell.source.split()):
            continue
        if place and is_solution(place) and anchor not in answered:
            answered.add(anchor)
            target = merged.cells[anchor]
        else:
            target = getattr(nbformat.v4, f"new_{cell.cell_type}_cell")()
            following.setdefault(anchor, []).append(target)
        target.source = cell.source
        if "attachments" in cell and target.cell_type != "code":
            target.attachments = cell.attachments
    merged.cells = [
        c for at, cell in enumerate(merged.cells) for c in [cell, *following.get(at, [])]
    ]
    return merged


def what_was_carried(merged: NotebookNode, new: NotebookNode) -> str:
    answers = [[each.source for each in lab.cells if is_solution(each)] for lab in (merged, new)]
    if answers[0] != answers[1]:
        return ", and has your answers. Run its checks again"
    return ", and keeps the cells that may be yours" if len(merged.cells) > len(new.cells) else ""


def updated_notebook(name: str, old_bytes: bytes, new_bytes: bytes) -> tuple[bytes, list[str]]:
    """Also returns what the student should know."""
    old, new = (nbformat.reads(each.decode("utf-8-sig"), 4) for each in (old_bytes, new_bytes))
    is_a_lab = name.startswith("labs/")
    merged = with_work_of(old, new) if is_a_lab else new

    def contents(notebook: NotebookNode) -> list[tuple[str, object]]:
        cells = [cell for cell in notebook.cells if cell.source.strip()]
        return [(cell.source, cell.metadata.get("nbgrader")) for cell in cells]

    if contents(old) == contents(merged):
        return old_bytes, []  # with the student's own outputs
    notices = [f"{name} is new{what_was_carried(merged, new)}."] if is_a_lab else []
    return str(nbformat.writes(merged)).encode(), notices


def update(folder: Path, handout: Path) -> list[str]:
    """Returns what the student should know."""
    if (folder / "solutions").exists() or not (folder / LIBRARY).is_dir():
        raise UpdateError(f"{folder} is not an unpacked handout. Name yours with --into.")
    files, notices = read_handout(handout), []
    existing = {name: (folder / name).read_bytes() for name in files if (folder / name).is_file()}
    for name in sorted(name for name in existing if name.endswith(".ipynb")):
        try:
            files[name], news = updated_notebook(name, existing[name], files[name])
        except (ValueError, AttributeError, KeyError, TypeError, nbformat.ValidationError):
            notices.append(f"{name} could not be read, so no answer was carried over from it.")
        else:
            notices += news
    changed = [name for name in files if files[name] != existing.get(name)]
    # A module that has gone could hide the package that took its place.
    modules = [path.relative_to(folder).as_posix() for path in (folder / LIBRARY).rglob("*.py")]
    gone = [name for name in modules if name not in files]
    if not changed + gone:
        return ["You have this handout already."]

    if replaced := [name for name in changed if name in existing] + gone:
        copies = (folder / "earlier" / str(number) for number in itertools.count(1))
        earlier = next(path for path in copies if not path.exists())
        for name in replaced:
            (earlier / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(folder / name, earlier / name)
        notices.append(f"The files that were replaced are in {earlier}.")
    for name in gone:
        (folder / name).unlink()
    for name in changed:
        partial = (folder / name).with_name(".partial")
        partial.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(files[name])
        partial.replace(folder / name)
    return [*notices, "Updated. If JupyterLab is open, close its notebooks without saving them."]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("handout", type=Path, help="the newer zip")
    parser.add_argument("--into", type=Path, default=Path(), help="your course folder")
    options = parser.parse_args()
    try:
        print(*update(options.into.resolve(), options.handout.expanduser()), sep="\n")
    except (UpdateError, OSError) as error:
        print(error, file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
