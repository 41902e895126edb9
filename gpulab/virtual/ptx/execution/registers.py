"""One function call's registers, for all the threads of a batch."""

import numpy as np

from gpulab.virtual.ptx.execution.lanes import Lanes
from gpulab.virtual.ptx.instructions.datatypes import Values, as_bits

NEVER_WRITTEN = np.zeros(1, np.uint8)


class Registers:
    """Instructions see only the selected threads, so threads that sit out cost nothing.

    Values are spread back into whole-batch arrays only when the selection changes.
    """

    def __init__(self, everyone: Lanes, lasting: set[str]) -> None:
        self.lanes = self._everyone = everyone
        self._lasting = lasting
        self._stored: dict[str, Values] = {}
        self._selected: dict[str, Values] = {}
        self._changed: set[str] = set()

    def __getitem__(self, name: str) -> Values:
        values = self._selected.get(name)
        if values is None:
            stored = self._stored.get(name, NEVER_WRITTEN)
            values = stored if len(stored) == 1 else stored[self.lanes.indices]
            self._selected[name] = values
        return values

    def __setitem__(self, name: str, values: Values) -> None:
        self._selected[name] = values
        self._changed.add(name)

    def select(self, lanes: Lanes) -> None:
        if lanes is self.lanes:
            return
        for name in self._changed & self._lasting:
            self._store(name, as_bits(self._selected[name]))
        self.lanes, self._selected, self._changed = lanes, {}, set()

    def _store(self, name: str, values: Values) -> None:
        stored = self._stored.get(name)
        if len(values) == 1 and (stored is None or self.lanes is self._everyone):
            self._stored[name] = values  # no other thread has a value that this could replace
            return
        if stored is None or len(stored) == 1:
            width = max(self._everyone.indices[-1] + 1, 2)
            stored = np.full(width, 0 if stored is None else stored[0], values.dtype)
            self._stored[name] = stored
        stored[self.lanes.indices] = values
