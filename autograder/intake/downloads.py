"""Sorts the files of a download, from a platform or as a plain folder, by who sent them."""

from collections.abc import Iterable
from pathlib import Path

from autograder.intake import platforms
from autograder.intake.archives import files_by_name
from autograder.intake.people import Person
from autograder.intake.platforms import Delivery, Files

WORK = (".ipynb", ".zip")


def sort_by_student(top: Path, lab: str, labs: list[str]) -> tuple[list[Delivery], list[str]]:
    """Also returns the names of files that are nobody's, or are for another lab."""
    files, left_aside = _without_wrappers(files_by_name(top), labs)
    deliveries = []
    if _is_from_a_platform(files):
        deliveries = platforms.take_deliveries(files)
        added_by_hand = _holders_of_work(files)
        left_aside += [name for name in files if _top(name) not in added_by_hand]
        files = {name: path for name, path in files.items() if _top(name) in added_by_hand}
    is_alone = not deliveries and len(_holders_of_work(files)) == 1
    deliveries += _take_plain(files, lab, labs, is_alone)
    return deliveries, left_aside + list(files)


def _take_plain(files: Files, lab: str, labs: list[str], is_alone: bool) -> list[Delivery]:
    """A folder, a notebook or a zip for each student. Among others, LAB.ipynb is the blank lab."""
    deliveries: dict[str, Delivery] = {}
    of_other_labs = {*labs, *(f"{each}.json" for each in labs)} - {lab}
    for name in list(files):
        first, *rest = name.split("/")
        if rest and rest[0] not in of_other_labs:
            student, within = first, "/".join(rest[1:] if rest[0] == lab and rest[1:] else rest)
        elif not rest and _is_work(name) and (is_alone or Path(name).stem not in labs):
            student, within = Path(name).stem, f"{lab}{Path(name).suffix.lower()}"
        else:
            continue
        delivery = deliveries.setdefault(student, Delivery(student, [Person(student)]))
        delivery.add(within, files.pop(name))
    return list(deliveries.values())


def _without_wrappers(files: Files, labs: list[str]) -> tuple[Files, list[str]]:
    """Zipping a folder of submissions puts them all one level down, perhaps beside other files."""
    candidates = _folders(files) & _holders_of_work(files) or _folders(files)
    if len(candidates) != 1 or _is_from_a_platform(files):
        return files, []
    prefix = f"{candidates.pop()}/"
    inside = {n.removeprefix(prefix): path for n, path in files.items() if n.startswith(prefix)}
    beside = [name for name in files if not name.startswith(prefix)]
    notebooks = [name for name in beside if _is_work(name) and Path(name).stem not in labs]
    if not _is_a_class(inside, labs, has_rivals=bool(notebooks or _folders(beside))):
        return files, []
    inside, left_aside = _without_wrappers(inside, labs)
    return inside, beside + [prefix + name for name in left_aside]


def _is_a_class(files: Files, labs: list[str], has_rivals: bool) -> bool:
    """As opposed to one student's folder. Beside what may be other students, that takes more."""
    entries, folders, work = set(map(_top, files)), _folders(files), _holders_of_work(files)
    if entries & set(labs):
        return False
    if len(work & folders) > 1:
        return True
    if entries & {f"{lab}.ipynb" for lab in labs}:
        return False
    if _is_from_a_platform(files):
        return True
    if has_rivals:
        return len(work) > 2
    only_a_folder = len(folders) == 1 and work <= folders
    return len(work | folders) > 1 or only_a_folder


def _is_from_a_platform(files: Files) -> bool:
    """A stray such as `grades_2027_12_final.csv` looks like Canvas's, so work is what counts."""
    entries = _holders_of_work(files) or set(map(_top, files))
    return platforms.GRADESCOPE_LIST in files or any(map(platforms.is_a_platforms, entries))


def _holders_of_work(names: Iterable[str]) -> set[str]:
    return {_top(name) for name in names if _is_work(name)}


def _folders(names: Iterable[str]) -> set[str]:
    return {_top(name) for name in names if "/" in name}


def _top(name: str) -> str:
    return name.split("/")[0]


def _is_work(name: str) -> bool:
    return name.lower().endswith(WORK)
