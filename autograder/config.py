"""The course's nbgrader settings, shared by the `nbgrader` command, formgrader and our own."""

from pathlib import Path

from traitlets.config import Config

from autograder import nbgrader_internals
from autograder.results.feedback import LabFeedback
from autograder.submission.autograde import AutogradeLab

# Checks stop a runaway answer themselves. This is for a cell that hangs outside a check.
CELL_TIMEOUT_SECONDS = 120


def configure(config: Config, root: Path) -> Config:
    nbgrader_internals.install(AutogradeLab, LabFeedback)
    config.CourseDirectory.root = str(root.resolve())
    config.CourseDirectory.course_id = "feeding-the-gpu"
    config.CourseDirectory.source_directory = "solutions"
    config.Execute.timeout = CELL_TIMEOUT_SECONDS

    config.GenerateAssignment.preprocessors = nbgrader_internals.generating_steps()
    config.Autograde.sanitize_preprocessors = ["autograder.submission.rebuild.RebuildOnMaster"]
    config.Autograde.autograde_preprocessors = [
        "autograder.submission.execute.ExecuteLab",
        "nbgrader.preprocessors.SaveAutoGrades",
        "autograder.submission.execute.HoldUngradable",
        "nbgrader.preprocessors.AssignLatePenalties",
        "nbgrader.preprocessors.CheckCellMetadata",
    ]
    config.GenerateFeedback.preprocessors = [
        "nbgrader.preprocessors.GetGrades",
        "autograder.results.feedback.HideHiddenTests",
        "nbconvert.preprocessors.CSSHTMLHeaderPreprocessor",
    ]
    config.ExportApp.plugin_class = "autograder.results.export.StandingsCsv"
    return config
