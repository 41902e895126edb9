"""All that a score depends on besides the student's own work and marks, as it now is."""

import logging
from datetime import timedelta
from pathlib import Path
from typing import Any

from nbgrader.coursedir import CourseDirectory
from nbgrader.preprocessors import AssignLatePenalties
from traitlets.config import Config

from autograder.gradebook.records import MARKED_LATE, UNCLEAR_TIME, Folders, Record
from autograder.master import lab_seed, load_master, source_path
from autograder.notebooks import points_by_cell
from gpulab.errors import GpuLabError

QUIET = logging.Logger("penalties", logging.ERROR)  # nbgrader's rule speaks for each late student


class Rubric:
    """`config` is the running command's, since nbgrader's `coursedir` can hold an older one."""

    def __init__(self, coursedir: CourseDirectory, lab: str, config: Config) -> None:
        self.coursedir, self.lab = coursedir, lab
        self.late_rule = AssignLatePenalties(config=config).plugin_class(config=config, log=QUIET)
        # An assignment of the instructor's own, which is not laid out as a lab, has no master.
        self.master = load_master(coursedir, lab) if source_path(coursedir, lab).exists() else None
        self.points = points_by_cell(self.master.notebook) if self.master else None
        self.seed = lab_seed(Path(coursedir.root), lab)
        self.lab_digest = self.master.digest() if self.master else ""
        self.tests_digest = self.master.digest(self.seed) if self.master else ""

    def folders(self, student: str) -> Folders:
        return Folders(self.coursedir, self.lab, student)

    def out_of(self, assignment: Any) -> float:
        return assignment.max_score if self.points is None else sum(self.points.values(), 0.0)

    def has_changed_since(self, record: Record) -> bool:
        if self.master is None:
            return False
        if record.lab_digest:
            return record.lab_digest != self.lab_digest
        return record.tests_digest not in (self.tests_digest, self.lab_digest)  # version 1

    def late_penalties(self, submission: Any) -> dict[str, float]:
        """By notebook, worked out afresh. The gradebook's own date from the last autograde."""
        late = self._seconds_late(submission)
        return {
            each.name: self._penalty(submission.student.id, each.score, late) if late else 0.0
            for each in submission.notebooks
        }

    def is_only_marked_late(self, submission: Any) -> bool:
        return self._has_in_place_of_a_time(submission, MARKED_LATE)

    def has_an_unclear_time(self, submission: Any) -> bool:
        return self._has_in_place_of_a_time(submission, UNCLEAR_TIME)

    def _has_in_place_of_a_time(self, submission: Any, name: str) -> bool:
        """Neither matters until there is a due date."""
        if submission.timestamp or not submission.assignment.duedate:
            return False
        return (self.folders(submission.student.id).autograded / name).exists()

    def _seconds_late(self, submission: Any) -> float:
        if self.is_only_marked_late(submission):  # so as little as it can have been
            return max(0.0, 1 - (submission.extension or timedelta()).total_seconds())
        return submission.total_seconds_late if submission.assignment.duedate else 0.0

    def _penalty(self, student: str, score: float, seconds_late: float) -> float:
        try:
            penalty = float(
                self.late_rule.late_submission_penalty(student, score, seconds_late) or 0
            )
        except Exception as error:
            rule = type(self.late_rule).__name__
            raise GpuLabError(f"The late rule {rule} failed for {student}: {error!r}") from None
        return max(0.0, min(penalty, score))
