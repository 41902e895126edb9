"""Sorts the files of a Canvas download, a Moodle download or a plain folder by student."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from autograder.intake.archives import files_in
from autograder.intake.people import Person
from autograder.submission.search import NBGRADERS_FILES

CANVAS = re.compile(
    r"(?:(?!LATE_|anon_)(?P<name>.+?)_|(?=LATE_|anon_))(?P<late>(?:LATE|late)_)?"
    r"(?P<user>[1-9]\d*|anon_[^_]+)_(?:[1-9]\d*_(?P<file>.+)|(?P<entry>(?:text|link)\.html))"
)
MOODLE = re.compile(r"(?P<name>.+?)_(?P<participant>\d+)_assignsubmission_[a-z]+_?(?P<file>.*)")


@dataclass
class Delivery:
    sender: Person
    files: dict[str, Path] = field(default_factory=dict)  # by the name that the student gave
    marked_late: bool = False

    def add(self, name: str, path: Path) -> None:
        while name in self.files or name in (".", ".."):
            name = f"again-{name}"
        self.files[name] = path


def sort_by_student(top: Path, lab: str, labs: list[str]) -> tuple[list[Delivery], list[str]]:
    """Also returns the names of files that are nobody's, or are for another lab."""
    top = _without_wrappers(top, labs)
    deliveries: dict[str, Delivery] = {}
    left_aside = []

    def delivery(identity: str, sender: Person) -> Delivery:
        return deliveries.setdefault(identity, Delivery(sender))

    for path in files_in(top):
        first, *rest = path.relative_to(top).parts
        if moodle := MOODLE.fullmatch(first):
            sender = Person(last_name=moodle["name"], participant=moodle["participant"])
            name = "/".join(filter(None, [moodle["file"], *rest])) or first
            delivery(f"moodle/{sender.participant}", sender).add(_not_nbgraders(name), path)
        elif not rest and (canvas := CANVAS.fullmatch(first)):
            sender = Person(last_name=canvas["name"] or "", lms_user_id=canvas["user"])
            theirs = delivery(f"canvas/{sender.lms_user_id}", sender)
            theirs.add(_not_nbgraders(canvas["file"] or canvas["entry"]), path)
            theirs.marked_late |= bool(canvas["late"])
        elif not rest and path.suffix.lower() in (".ipynb", ".zip"):
            delivery(path.stem, Person(path.stem)).add(f"{lab}{path.suffix.lower()}", path)
        elif rest and rest[0] not in {*labs, *(f"{each}.json" for each in labs)} - {lab}:
            within = rest[1:] if rest[0] == lab and rest[1:] else rest
            delivery(first, Person(first)).add("/".join(within), path)
        else:
            left_aside.append("/".join([first, *rest]))
    return list(deliveries.values()), left_aside


def _without_wrappers(top: Path, labs: list[str]) -> Path:
    """Zipping a folder of submissions puts them all one level down."""
    paths = [path.relative_to(top).parts for path in files_in(top)]
    if len({parts[0] for parts in paths}) != 1 or len(paths[0]) == 1:
        return top
    folder = top / paths[0][0]
    inside = {parts[1] for parts in paths}
    if MOODLE.fullmatch(folder.name) or inside & {*labs, *(f"{lab}.ipynb" for lab in labs)}:
        return top  # a class of one
    students = [name for name in inside if (folder / name).is_dir() or name.endswith(".ipynb")]
    from_a_platform = any(CANVAS.fullmatch(name) or MOODLE.fullmatch(name) for name in inside)
    only_a_folder = len(inside) == 1 and len(paths[0]) > 2
    wraps = from_a_platform or len(students) > 1 or only_a_folder
    return _without_wrappers(folder, labs) if wraps else top


def _not_nbgraders(name: str) -> str:
    """A student must not set their own time of submission."""
    return f"uploaded-{name}" if name.lower() in NBGRADERS_FILES else name
