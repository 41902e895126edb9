"""Takes the mechanism out of a lesson, to see that the claim about it then fails."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import nbformat

from gpulab.experiments import NEEDS, PYTORCH
from tests import claims
from tools.bench.results import Result
from tools.lessons import LESSONS, execute


def still_true(lesson: Path, edited: list[claims.Claim], device: str) -> list[str]:
    """Of these claims, those that hold in one run of the lesson with all of their edits."""
    notebook = nbformat.read(lesson, as_version=4)
    for claim in edited:
        assert claim.without
        for cell in notebook.cells:
            cell.source = cell.source.replace(*claim.without)
    quotes = [claim.quote for claim in edited]
    with tempfile.TemporaryDirectory() as folder:
        _, printed = execute(notebook, device, Path(folder), claims.epilogue(lesson.stem, quotes))
    return [quote for quote in quotes if quote not in json.loads(printed)]


def measure() -> Iterator[Result]:
    for lesson in LESSONS:
        edited = [claim for claim in claims.claims_of(lesson.stem) if claim.without]
        if modelled := [claim for claim in edited if not claim.recalled]:
            held = [quote for each in modelled for quote in still_true(lesson, [each], "virtual")]
            yield _result(lesson, len(modelled), held)
        recalled = [claim for claim in edited if claim.recalled]
        if recalled and NEEDS[PYTORCH]():  # a run takes minutes, so these share one
            yield _result(lesson, len(recalled), still_true(lesson, recalled, "gpu"))


def _result(lesson: Path, tried: int, held: list[str]) -> Result:
    name = f"Lesson {lesson.stem[:2]}: of {tried} claims, still true with no mechanism"
    return Result(" ".join([name, *map(repr, held)]), len(held), "", at_most=0)
