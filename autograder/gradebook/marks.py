"""What the points that a person entered were given for.

A mark belongs to the file that was on the screen, and to the exercise's points at the time. When
either changes the mark stays in the gradebook, but is in doubt until someone changes it, clears it
or presses Resolve in formgrader. The doubts are kept in the gradebook too, in a table of our own.
"""

import json
from dataclasses import dataclass, field
from typing import Any, Self

from nbgrader.api import Gradebook

from autograder.gradebook.records import Record
from autograder.nbgrader_internals import grades_of, read_note, write_note
from gpulab import json_files

VERSION = 1
OTHER_FILE = "for an earlier file"
# A record of version 1 said this, and nothing else, of such marks.
KEPT_BY_VERSION_1 = "grades entered by hand for an earlier version were kept"

Mark = tuple[float | None, float | None]  # the points, and the extra credit


@dataclass(frozen=True)
class Doubt:
    mark: Mark
    given: str  # as in "marked for an earlier file"


@dataclass
class Marks:
    """Of one submission."""

    work_digest: str = ""  # of the files that formgrader shows
    doubts: dict[str, Doubt] = field(default_factory=dict)  # by grade id

    @classmethod
    def read(cls, gradebook: Gradebook, submission: Any, record: Record | None) -> Self:
        """With only the doubts that nobody has settled."""
        marks = cls()
        if note := read_note(gradebook, submission):
            data, source = json.loads(note), f"The gradebook's note on {submission.student.id}"
            json_files.require_version(data, VERSION, source)
            marks = json_files.convert(data, cls, source)
        elif record and KEPT_BY_VERSION_1 in record.repairs:
            marks.doubt(grades_of(submission), OTHER_FILE)
        unsettled = {g.name: mark_of(g) for g in grades_of(submission) if g.needs_manual_grade}
        marks.doubts = {
            name: doubt for name, doubt in marks.doubts.items() if unsettled.get(name) == doubt.mark
        }
        return marks

    def doubt(self, grades: list[Any], given: str) -> None:
        for grade in filter(is_marked, grades):
            self.doubts.setdefault(grade.name, Doubt(mark_of(grade), given))

    def write(self, gradebook: Gradebook, submission: Any) -> None:
        """Formgrader's flag then says which marks are in doubt. The caller commits."""
        for grade in grades_of(submission):
            has_no_score = grade.auto_score is None and grade.manual_score is None
            grade.needs_manual_grade = has_no_score or grade.name in self.doubts
        write_note(gradebook, submission, json_files.to_text(self, VERSION))


def mark_of(grade: Any) -> Mark:
    return grade.manual_score, grade.extra_credit or None


def is_marked(grade: Any) -> bool:
    return mark_of(grade) != (None, None)
