"""Works out which of a student's cells is which cell of the lab, whatever has become of them."""

from dataclasses import dataclass, field

from nbformat import NotebookNode
from nbgrader.utils import is_solution

from autograder.master import Master
from autograder.notebooks import (
    HIDDEN_TESTS,
    defined_names,
    exercise_name,
    grade_id,
    is_test,
    same_text,
)


@dataclass(eq=False)
class HandedInCell:
    """All that we take from a student's cell. Its tags, outputs and points are not trusted."""

    cell_type: str
    source: str
    label: str = ""  # its grade id, or failing that its cell id
    unedited: bool = False  # since its release, which may be an older one
    attachments: dict[str, dict[str, str]] = field(default_factory=dict)


class Recognised:
    """`places` gives the grade id of each cell that is, or stands in for, one of the lab's."""

    def __init__(self, cells: list[HandedInCell], master: Master) -> None:
        self.cells = cells
        self.master = master
        self.places: dict[HandedInCell, str] = {}
        self.answers: dict[str, HandedInCell] = {}
        self.duplicated: list[str] = []
        self.recovered: list[str] = []
        self._named = {grade_id(each): each for each in master.notebook.cells if grade_id(each)}
        for cell in cells:
            self._place(cell)
        for stub in master.answers:
            self._choose_among_copies(stub)
        for stub in master.answers:
            if grade_id(stub) not in self.answers:
                self._recover(stub)

    def own_cells(self) -> list[HandedInCell]:
        return [cell for cell in self.cells if cell not in self.places and cell.source.strip()]

    def is_released_text(self, cell: HandedInCell) -> bool:
        released = map(_as_released, self.master.notebook.cells)
        return cell.unedited or any(same_text(cell.source, text) for text in released)

    def is_this_lab(self) -> bool:
        """A lesson or another lab may share the set-up and an exercise's name, but not most."""
        exercises = {grade_id(cell) for cell in self.master.answers}
        present = exercises & set(self.places.values())
        little_else = len(self.places) >= len(self.own_cells())
        return 2 * len(present) > len(exercises) or (bool(present) and little_else)

    def _place(self, cell: HandedInCell) -> None:
        named = self._named
        alike = [name for name in named if same_text(cell.source, _as_released(named[name]))]
        if len(alike) == 1:
            self.places[cell] = alike[0]
        # A locked cell that was edited may hold the student's work, so it counts as their own.
        elif cell.label in named and (cell.unedited or is_solution(named[cell.label])):
            self.places[cell] = cell.label

    def _choose_among_copies(self, stub: NotebookNode) -> None:
        name = grade_id(stub)
        copies = [cell for cell in self.cells if self.places.get(cell) == name]
        worked = [c for c in copies if c.source.strip() and not self.is_released_text(c)]
        if len(copies) > 1:
            self.duplicated.append(name)
        if worked:
            self.answers[name] = self._in_effect(worked, name)
            # The others may be halves of a split cell, so they run as the student's own.
            for cell in worked:
                if cell is not self.answers[name]:
                    del self.places[cell]

    def _in_effect(self, candidates: list[HandedInCell], name: str) -> HandedInCell:
        """The one that the exercise's test would see if the notebook ran from top to bottom."""
        tests = {
            grade_id(cell)
            for cell in filter(is_test, self.master.notebook.cells)
            if exercise_name(grade_id(cell)) == exercise_name(name)
        }
        tested_at = [i for i, cell in enumerate(self.cells) if self.places.get(cell) in tests]
        before = [c for c in candidates if self.cells.index(c) < max(tested_at, default=0)]
        return (before or candidates)[-1]

    def _recover(self, stub: NotebookNode) -> None:
        name = grade_id(stub)
        if stub.cell_type == "code":
            wanted = self.master.answer_names[name]
            code = [cell for cell in self.own_cells() if cell.cell_type == "code"]
            candidates = [cell for cell in code if wanted & defined_names(cell.source)]
        else:
            candidates = self._prose_in_the_place_of(name)
        if candidates := [cell for cell in candidates if not self.is_released_text(cell)]:
            self.answers[name] = self._in_effect(candidates, name)
            self.places[self.answers[name]] = name
            self.recovered.append(name)

    def _prose_in_the_place_of(self, name: str) -> list[HandedInCell]:
        order = list(self._named)
        question_and_stub = order[max(0, order.index(name) - 1) : order.index(name) + 1]
        found, after = [], ""
        for cell in self.cells:
            if cell in self.places:
                after = self.places[cell]
            elif after in question_and_stub and cell.cell_type != "code" and cell.source.strip():
                found.append(cell)
        return found


def _as_released(cell: NotebookNode) -> str:
    return str(cell.source.partition(HIDDEN_TESTS)[0])
