"""Brings nbgrader's late penalties up to date without running a notebook.

nbgrader works them out only as it autogrades. A grade by hand, an extension or a new due date
comes later, and would leave the old penalty in the export.
"""

import logging

from nbformat.v4 import new_notebook
from nbgrader.api import Gradebook
from nbgrader.coursedir import CourseDirectory
from nbgrader.preprocessors import AssignLatePenalties

from autograder.gradebook.records import Folders
from autograder.nbgrader_internals import resources_for

QUIET = logging.Logger("penalties", logging.ERROR)  # nbgrader warns twice for each late student


def refresh_penalty(folders: Folders) -> None:
    step = AssignLatePenalties(parent=folders.coursedir, log=QUIET)
    step.preprocess(
        new_notebook(), resources_for(folders.coursedir.db_url, folders.lab, folders.student)
    )


def refresh_penalties(coursedir: CourseDirectory, gradebook: Gradebook, lab: str) -> None:
    for submission in gradebook.assignment_submissions(lab):
        is_a_lab = [notebook.name for notebook in submission.notebooks] == [lab]
        if is_a_lab and (submission.total_seconds_late or submission.late_submission_penalty):
            refresh_penalty(Folders(coursedir, lab, submission.student.id))
    gradebook.db.expire_all()
