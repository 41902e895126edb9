"""A course folder, and nbgrader's own steps run on it."""

import logging
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jupyter_core.paths import jupyter_config_path
from nbgrader.api import Gradebook
from nbgrader.converters import GenerateAssignment, NbGraderException
from nbgrader.coursedir import CourseDirectory
from traitlets.config import Config
from traitlets.config.loader import PyFileConfigLoader

from autograder.config import configure
from autograder.gradebook.rubric import Rubric
from autograder.gradebook.scores import Standing, standings
from autograder.intake.archives import copy_files
from autograder.notebooks import grade_id, read_notebook
from autograder.submission.autograde import AutogradeLab
from gpulab.errors import GpuLabError

__all__ = ["ROOT", "Course", "grade_id", "read_notebook"]

ROOT = Path(__file__).parent.parent
CONFIG_FILE = "nbgrader_config.py"


@dataclass(frozen=True)
class Course:
    root: Path = ROOT

    def labs(self) -> list[str]:
        sources = sorted(self.root.glob("solutions/*/*.ipynb"))
        return [path.stem for path in sources if path.stem == path.parent.name]

    def notebook(self, folder: str, lab: str) -> Path:
        return self.root / folder / lab / f"{lab}.ipynb"

    def directory(self) -> CourseDirectory:
        """With the settings that the `nbgrader` command would use here."""
        if (self.root / CONFIG_FILE).exists():
            config = Config()
            for folder in [*reversed(jupyter_config_path()), str(self.root)]:
                if Path(folder, CONFIG_FILE).exists():
                    config.merge(PyFileConfigLoader(CONFIG_FILE, folder).load_config())
        else:
            config = configure(Config(), self.root)
        return CourseDirectory(config=config)

    def gradebook(self) -> Gradebook:
        directory = self.directory()
        return Gradebook(directory.db_url, directory.course_id)

    def rubric(self, lab: str) -> Rubric:
        directory = self.directory()
        return Rubric(directory, lab, directory.config)

    def standings(self, lab: str) -> list[Standing]:
        with self.gradebook() as gradebook:
            return standings(self.rubric(lab), gradebook)

    def generate(self, lab: str) -> Path:
        """Enter the lab in the gradebook, and write its student version under release/."""
        released = self.notebook("release", lab)
        with tempfile.TemporaryDirectory(prefix="release-") as earlier:
            copy_files(released.parent, Path(earlier))
            try:
                self._convert(GenerateAssignment, lab)
            except GpuLabError:
                copy_files(Path(earlier), released.parent)  # which nbgrader has removed
                raise
        return released

    def autograde(self, lab: str) -> None:
        self._convert(AutogradeLab, lab)

    @contextmanager
    def scratch_copy(self) -> Iterator["Course"]:
        """The same labs with an empty gradebook, so that the real one is left alone."""
        with tempfile.TemporaryDirectory(prefix="course-") as folder:
            shutil.copytree(self.root / "solutions", Path(folder, "solutions"))
            yield Course(Path(folder))

    def converter(self, kind: Any, lab: str, force: bool = True) -> Any:
        directory = self.directory()
        directory.assignment_id = lab
        log = logging.getLogger("autograder")
        log.setLevel(logging.ERROR)
        return kind(directory, config=directory.config, log=log, force=force)

    def _convert(self, kind: Any, lab: str) -> None:
        try:
            self.converter(kind, lab).start()
        except NbGraderException as error:
            raise GpuLabError(f"nbgrader could not process {lab}: {error}") from None
