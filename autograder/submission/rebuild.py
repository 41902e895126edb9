"""Rebuilds a submission on the instructor's notebook.

Set-up, given code and tests always come from the instructor. The answers, and any cells of the
student's own, are put in their places.
"""

import copy
import re
from collections import defaultdict
from typing import Any
from urllib.parse import unquote

from nbformat import NotebookNode, from_dict, v4
from nbgrader.preprocessors import NbGraderPreprocessor
from nbgrader.utils import is_grade, is_solution

from autograder.notebooks import defined_names, grade_id, is_test, words
from autograder.submission.grading import Grading
from autograder.submission.matching import HandedInCell, Recognised
from autograder.submission.running.outputs import inert_markdown, pictures_in

SKIP_TAG = "skip-execution"
EDITED = "edited, and put back"
# A notebook cannot say whether a cell was deleted from it, or added to the lab afterwards.
ABSENT = "supplied from the current lab, which may be newer than this copy"


class RebuildOnMaster(NbGraderPreprocessor):
    def preprocess(self, nb: NotebookNode, resources: Any) -> tuple[NotebookNode, Any]:
        grading: Grading = resources["gpulab"]
        grading.repairs += _repairs(grading.found.work)
        return rebuild(grading.found.work), resources


def rebuild(work: Recognised) -> NotebookNode:
    notebook = copy.deepcopy(work.master.notebook)
    own_after: dict[str, list[HandedInCell]] = defaultdict(list)
    anchor = ""
    for cell in work.cells:
        if cell in work.places:
            anchor = _anchor(cell, work, anchor)
        elif cell.source.strip():
            own_after[anchor].append(cell)

    originals = [cell for cell in notebook.cells if grade_id(cell)]
    present, past_set_up = set(work.places.values()), False
    skipped = _unneeded_examples(work)
    notebook.cells, waiting = [], own_after[""]
    for original in originals:
        name = grade_id(original)
        # Own cells wait for the set-up, and for restored cells, since they may use either.
        past_set_up |= is_solution(original)
        if is_solution(original) or is_test(original) or (past_set_up and name in present):
            notebook.cells += [_own_cell(cell, cell in skipped) for cell in waiting]
            waiting = []
        notebook.cells.append(_with_answer(original, work) if is_solution(original) else original)
        waiting += own_after[name]
    notebook.cells += [_own_cell(cell, cell in skipped) for cell in waiting]
    return notebook


def _anchor(cell: HandedInCell, work: Recognised, previous: str) -> str:
    """Cells before an answer must run before it, and a spare stub marks no place."""
    name = work.places[cell]
    return previous if work.answers.get(name, cell) is not cell else name


def _with_answer(stub: NotebookNode, work: Recognised) -> NotebookNode:
    answer = work.answers.get(grade_id(stub))
    if answer is not None and stub.cell_type == "code":
        stub.source = answer.source
    elif answer is not None:
        _fill_markdown(stub, answer)
    elif is_grade(stub) and _has_own_cells(work, stub.cell_type):
        # nbgrader gives 0 where the checksum matches. This answer may be in another cell.
        del stub.metadata.nbgrader["checksum"]
    return stub


def _has_own_cells(work: Recognised, cell_type: str) -> bool:
    cells = [cell for cell in work.own_cells() if cell.cell_type == cell_type]
    return not all(map(work.is_released_text, cells))


def _own_cell(cell: HandedInCell, skip: bool) -> NotebookNode:
    if cell.cell_type == "code":
        return v4.new_code_cell(cell.source, metadata={"tags": [SKIP_TAG]} if skip else {})
    return _fill_markdown(v4.new_markdown_cell(), cell)


def _fill_markdown(target: NotebookNode, cell: HandedInCell) -> NotebookNode:
    """nbconvert shows no page at all if one picture in it is missing or has an awkward name."""
    pictures = {unquote(name): pictures_in(bundle) for name, bundle in cell.attachments.items()}
    plain_names = {name: f"picture-{n}" for n, name in enumerate(pictures, 1) if pictures[name]}

    def relink(link: re.Match[str]) -> str:
        if name := plain_names.get(unquote(link[1])):
            return f"attachment:{name}"
        return link[0].replace("attachment:", "attachment\N{ZERO WIDTH SPACE}:")

    target.source = re.sub(r"attachment:([^\s)]*)", relink, inert_markdown(cell.source))
    if plain_names:
        target.attachments = from_dict({new: pictures[old] for old, new in plain_names.items()})
    return target


def _unneeded_examples(work: Recognised) -> list[HandedInCell]:
    """The lab's cells for no points are slow, so they run only if the student builds on them."""
    code = [cell for cell in work.own_cells() if cell.cell_type == "code"]
    examples = [cell for cell in code if work.is_released_text(cell)]
    written = [cell for cell in [*code, *work.answers.values()] if cell not in examples]
    used = words(" ".join(cell.source for cell in written))
    return [] if any(defined_names(cell.source) & used for cell in examples) else examples


def _repairs(work: Recognised) -> list[str]:
    changes: dict[str, list[str]] = defaultdict(list)
    changes["answers found in other cells"] += work.recovered
    changes["duplicates, of which the one in effect was graded"] += work.duplicated
    labels = {cell.label for cell in work.cells}
    for original in work.master.notebook.cells:
        name = grade_id(original)
        if not name or original.cell_type != "code" or is_solution(original):
            continue
        copies = list(work.places.values()).count(name)
        if copies > 1:
            changes["duplicates, run once"].append(name)
        elif not copies:
            changes[EDITED if name in labels else ABSENT].append(name)
    return [f"{change}: {', '.join(names)}" for change, names in changes.items() if names]
