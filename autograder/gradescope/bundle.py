"""The lab as it travels to Gradescope: its tests and their seed, and no model answer."""

from dataclasses import dataclass

import nbformat
from traitlets.config import Config

from autograder.master import Master

VERSION = 1
PATH = "private/lab.json"  # within the zip
DATA = "data"  # the lab's other files
LIMITS = "timeout", "memory_bytes", "notebook_timeout"


@dataclass
class Bundle:
    lab: str
    notebook: str
    answer_names: dict[str, list[str]]
    seed: str  # this lab's own, which reveals no other
    limits: dict[str, int | None]  # settings of ExecuteLab

    def master(self) -> Master:
        names = {cell: set(names) for cell, names in self.answer_names.items()}
        return Master(self.lab, nbformat.reads(self.notebook, as_version=4), names)

    def config(self) -> Config:
        return Config({"ExecuteLab": self.limits})
