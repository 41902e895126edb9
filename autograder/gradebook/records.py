"""What we know of a submission that nbgrader's gradebook has no column for."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Self

from nbgrader.api import Gradebook
from nbgrader.coursedir import CourseDirectory

from autograder.intake.archives import digest, files_by_name
from gpulab import json_files

TIMESTAMP = "timestamp.txt"  # nbgrader's
# What is known in place of a time. These lie among the work, so they go wherever it is moved.
MARKED_LATE = "marked-late.txt"
UNCLEAR_TIME = "unclear-timestamp.txt"  # as it was written, such as with no zone
BOOKKEEPING_FILES = (TIMESTAMP, MARKED_LATE, UNCLEAR_TIME, "submission_secret.txt")


@dataclass(frozen=True)
class Folders:
    """Where one student's lab lies at each of nbgrader's steps."""

    coursedir: CourseDirectory
    lab: str
    student: str

    @property
    def submitted(self) -> Path:
        return self._at(self.coursedir.submitted_directory)

    @property
    def autograded(self) -> Path:
        return self._at(self.coursedir.autograded_directory)

    @property
    def feedback(self) -> Path:
        return self._at(self.coursedir.feedback_directory)

    @property
    def page(self) -> Path:
        return self.feedback / f"{self.lab}.html"

    def submitted_digest(self) -> str:
        return digest(files_by_name(self.submitted).items())

    def work_digest(self) -> str:
        return work_digest(files_by_name(self.submitted))

    def gradebook(self) -> Gradebook:
        return Gradebook(self.coursedir.db_url, self.coursedir.course_id)

    def _at(self, step: str) -> Path:
        return Path(self.coursedir.format_path(step, self.student, self.lab))


def work_digest(files: dict[str, Path]) -> str:
    """The same when only the time of submission has changed."""
    return digest((name, path) for name, path in files.items() if name not in BOOKKEEPING_FILES)


def unmatched_folder(coursedir: CourseDirectory, lab: str) -> Path:
    """It has a folder for each piece of work that is nobody's on the roster."""
    return Path(coursedir.root, "unmatched", lab)


def students_in(coursedir: CourseDirectory, step: str, lab: str) -> list[str]:
    """Listed and not globbed, since an id such as `ann[2]` is not a pattern."""
    before = coursedir.format_path(step, "\0", lab).partition("\0")[0]
    names = sorted(os.listdir(before)) if os.path.isdir(before) else []
    visible = [name for name in names if not name.startswith(".")]
    return [name for name in visible if os.path.isdir(coursedir.format_path(step, name, lab))]


class _Beside:
    """A JSON file beside a folder, not in it, where no file of a student's can take its place."""

    VERSION: ClassVar[int] = 1

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        path = _path_beside(folder)
        if not path.exists():
            return None
        data = json_files.read_json(path, "record")
        json_files.require_version(data, cls.VERSION, str(path))
        stored = json_files.convert(data, cls, str(path))
        stored.upgrade_from(data["version"])
        return stored

    def upgrade_from(self, version: int) -> None:
        """Fill in what that version lacked."""

    def write(self, folder: Path) -> None:
        write_whole(_path_beside(folder), json_files.to_text(self, self.VERSION))


@dataclass
class Receipt(_Beside):
    """Beside a submitted folder that came from a download."""

    VERSION = 2

    digest: str
    participant: str = ""  # Moodle's number for the student, which differs in each assignment
    sent_at: str = ""  # in UTC, if the download itself says; a roster may be newer than it
    time_may_be_made_up: bool = False

    def upgrade_from(self, version: int) -> None:
        if version == 1:  # which turned Canvas's LATE into a second after that day's due date
            self.time_may_be_made_up = True


@dataclass
class Record(_Beside):
    """Beside an autograded folder. Until grading has finished, it has no digests."""

    VERSION = 2

    submitted_digest: str = ""
    tests_digest: str = ""  # with the seed
    lab_digest: str = ""  # without it, since the seed may be set only while grading
    repairs: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    diagnoses: dict[str, str] = field(default_factory=dict)  # by exercise
    unanswered: list[str] = field(default_factory=list)
    no_sandbox: str = ""  # why

    def upgrade_from(self, version: int) -> None:
        if version == 1:  # which said only in words what was not answered
            diagnoses = self.diagnoses.items()
            self.unanswered = [name for name, text in diagnoses if "is not answered yet" in text]


def without_introduction(diagnosis: str) -> str:
    """A failed check's message, less the line that only names the answer."""
    return diagnosis.split(" does not pass yet.\n", 1)[-1]


def write_whole(path: Path, text: str, encoding: str = "utf-8") -> None:
    """Stopped halfway, this leaves the old file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    partial.write_text(text, encoding, errors="replace", newline="")
    partial.replace(path)


def _path_beside(folder: Path) -> Path:
    return folder.with_name(f"{folder.name}.json")
