"""The course's nbgrader settings, shared by the `nbgrader` command, formgrader and our own."""

from pathlib import Path

from traitlets.config import Config

from autograder import nbgrader_internals
from autograder.gradebook.exercises import UpdateExercises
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

    config.GenerateAssignment.preprocessors = nbgrader_internals.generating_steps(UpdateExercises)
    config.Autograde.sanitize_preprocessors = ["autograder.submission.rebuild.RebuildOnMaster"]
    config.Autograde.autograde_preprocessors = [
        "autograder.submission.execute.ExecuteLab",
        "nbgrader.preprocessors.CheckCellMetadata",
    ]
    config.GenerateFeedback.preprocessors = [
        "nbgrader.preprocessors.GetGrades",
        "autograder.results.page.ShowStanding",
        "autograder.results.page.HideHiddenTests",
        "autograder.results.page.RemoveDeadLinks",
        "nbconvert.preprocessors.CSSHTMLHeaderPreprocessor",
    ]
    config.GenerateFeedback.exporter_class = "autograder.results.page.FeedbackExporter"
    config.ExchangeFactory.release_feedback = "autograder.results.exchange.ReleaseFinalFeedback"
    config.ExportApp.plugin_class = "autograder.results.export.StandingsCsv"
    return config
