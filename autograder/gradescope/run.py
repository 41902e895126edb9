"""What `run_autograder` does: grades /autograder/submission, and writes results/results.json.

The notebook runs twice. A student sees at once how the visible checks went, in a run that holds no
hidden test and no seed. The scores come from the other run, and show once grades are published.
"""

import copy
import json
import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from nbgrader.preprocessors import ClearHiddenTests
from traitlets.config import Config

from autograder.gradebook.entries import auto_scores
from autograder.gradebook.records import Record, without_introduction
from autograder.gradescope import bundle
from autograder.gradescope.isolation import AnotherUser
from autograder.intake.archives import copy_files
from autograder.master import Master
from autograder.notebooks import exercise_names, points_by_cell, points_by_exercise
from autograder.submission.execute import ExecuteLab
from autograder.submission.grading import Grading
from autograder.submission.rebuild import RebuildOnMaster
from autograder.submission.running.sandbox import LIBRARY, Isolation, Sandbox, problem_with
from autograder.submission.search import find_notebook
from gpulab import json_files
from gpulab.errors import GpuLabError

Scores = dict[str, float | None]  # by exercise


def grade(top: Path) -> dict[str, Any]:
    path = top / "source" / bundle.PATH
    path.parent.chmod(0o700)
    packed = json_files.load(path, "lab", bundle.Bundle, bundle.VERSION)
    master, config, sandbox = packed.master(), packed.config(), _isolation(top)
    visible, _ = ClearHiddenTests().preprocess(copy.deepcopy(master.notebook), {})
    _, shown = _run(top, replace(master, notebook=visible), config, sandbox, seed="")
    scores, record = _run(top, master, config, sandbox, packed.seed)

    worth = points_by_exercise(master.notebook)
    tests = [
        {
            "name": name,
            "score": scores.get(name) or 0,
            "max_score": points,
            "output": _verdict(name, scores, record),
            "visibility": "after_published",
        }
        for name, points in worth.items()
    ]
    for problem in record.problems:
        print(f"This submission needs a person: {problem}")
    return {
        "output": _first_look(list(worth), shown, bool(record.problems)),
        "visibility": "visible",
        "stdout_visibility": "hidden",
        "tests": tests,
        "extra_data": {"version": bundle.VERSION, "needs_a_person": bool(record.problems)},
    }


def _isolation(top: Path) -> Isolation | None:
    choices: list[Isolation] = [Sandbox((top, LIBRARY.parent))]
    if os.geteuid() == 0:
        choices.append(AnotherUser())
    chosen = next((each for each in choices if not problem_with(each)), None)
    print(f"Student code runs under {chosen.name}." if chosen else "NO SANDBOX for student code.")
    return chosen


def _run(
    top: Path, master: Master, config: Config, sandbox: Isolation | None, seed: str
) -> tuple[Scores, Record]:
    """The steps of `nbgrader autograde`, without a gradebook."""
    record, notebook = Record(), master.notebook
    with tempfile.TemporaryDirectory(prefix="submission-") as scratch:
        try:
            grading = Grading(
                find_notebook(top / "submission", Path(scratch), master), sandbox, seed
            )
            copy_files(top / "source" / bundle.DATA, grading.found.path.parent)
            for step in (RebuildOnMaster, ExecuteLab):
                notebook, _ = step(config=config).preprocess(notebook, {"gpulab": grading})
        except GpuLabError as error:
            return {}, Record(problems=[str(error)])
    grading.fill_in(record, notebook)
    names = exercise_names(points_by_cell(notebook))
    return {
        names[cell]: score for cell, score in auto_scores(notebook, grading.held).items()
    }, record


def _verdict(name: str, scores: Scores, record: Record) -> str:
    if scores.get(name) is None:
        return f"Not graded, so this 0 is not final: {'; '.join(record.problems)}"
    return without_introduction(record.diagnoses.get(name, "It passes."))


def _first_look(exercises: list[str], shown: Record, needs_a_person: bool) -> str:
    lines = [f"Note: {repair}." for repair in shown.repairs]
    if needs_a_person or shown.problems:
        why = "; ".join(shown.problems) or "a hidden test could not run"
        lines.append(f"NOT FULLY GRADED: {why}. Hand it in again, or tell your instructor.")
    if shown.diagnoses or not shown.problems:
        lines.append("The visible checks. Your points also depend on hidden tests.")
        for name in exercises:
            lines.append(f"{name}: {without_introduction(shown.diagnoses.get(name, 'It passes.'))}")
    return "\n\n".join(lines)


def main(top: Path) -> None:
    results = grade(top)
    (top / "results").mkdir(exist_ok=True)
    formats = {"output_format": "text", "test_output_format": "text"}  # so never a student's HTML
    (top / "results" / "results.json").write_text(json.dumps(results | formats, indent=2))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
