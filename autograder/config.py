"""The course's nbgrader settings, shared by the `nbgrader` command, formgrader and our own."""

import os
import sysconfig
import warnings
from importlib import import_module
from pathlib import Path

from nbgrader.converters import GenerateAssignment
from nbgrader.preprocessors import SaveCells
from traitlets.config import Config

from autograder.preprocessors import AllowNewProse
from autograder.results.feedback import LabFeedback
from autograder.submission.autograde import AutogradeLab

# Checks stop a runaway answer themselves. This is for a cell that hangs outside a check.
CELL_TIMEOUT_SECONDS = 120


def configure(config: Config, root: Path) -> Config:
    _put_our_commands_on_path()
    _use_our_converters()
    # nbgrader's database layer gives this harmless notice for every new submission.
    warnings.filterwarnings("ignore", message="Object of type <Submitted")
    config.CourseDirectory.root = str(root.resolve())
    config.CourseDirectory.course_id = "feeding-the-gpu"
    config.CourseDirectory.source_directory = "solutions"
    config.Execute.timeout = CELL_TIMEOUT_SECONDS

    # By name, since formgrader shows these settings as JSON.
    generating = GenerateAssignment.preprocessors.default()
    generating.insert(generating.index(SaveCells), AllowNewProse)
    config.GenerateAssignment.preprocessors = [f"{s.__module__}.{s.__name__}" for s in generating]
    config.Autograde.sanitize_preprocessors = ["autograder.submission.rebuild.RebuildOnMaster"]
    config.Autograde.autograde_preprocessors = [
        "autograder.submission.execute.ExecuteLab",
        "nbgrader.preprocessors.SaveAutoGrades",
        "autograder.preprocessors.HoldUngradable",
        "nbgrader.preprocessors.AssignLatePenalties",
        "nbgrader.preprocessors.CheckCellMetadata",
    ]
    config.GenerateFeedback.preprocessors = [
        "nbgrader.preprocessors.GetGrades",
        "autograder.preprocessors.HideHiddenTests",
        "nbconvert.preprocessors.CSSHTMLHeaderPreprocessor",
    ]
    config.ExportApp.plugin_class = "autograder.results.export.StandingsCsv"
    return config


def _use_our_converters() -> None:
    """nbgrader has no setting for these two classes, so they go where its apps look them up."""
    for module in ("autogradeapp", "api"):
        vars(import_module(f"nbgrader.apps.{module}"))["Autograde"] = AutogradeLab
    for module in ("generatefeedbackapp", "api"):
        vars(import_module(f"nbgrader.apps.{module}"))["GenerateFeedback"] = LabFeedback


def _put_our_commands_on_path() -> None:
    """nbgrader runs `alembic` by name, which fails in an environment that was not activated."""
    commands, path = sysconfig.get_path("scripts"), os.environ.get("PATH", "")
    if commands not in path.split(os.pathsep):
        os.environ["PATH"] = os.pathsep.join([commands, path])
