"""What one thread was in at each moment, given stretches of time that may nest."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from typing import Generic, TypeVar

Label = TypeVar("Label", bound=Hashable)
Interval = tuple[int, int, Label]  # its start and its end, in nanoseconds


class Intervals(Generic[Label]):
    """Where intervals nest, the moment belongs to the innermost."""

    def __init__(self, intervals: Iterable[Interval[Label]] = ()) -> None:
        self._pieces = [piece for piece in _flattened(intervals) if piece[0] < piece[1]]
        self._ends = [end_ns for _, end_ns, _ in self._pieces]

    def __len__(self) -> int:
        return len(self._pieces)

    def at(self, time_ns: int) -> Label | None:
        index = bisect_right(self._ends, time_ns)
        is_inside = index < len(self._pieces) and self._pieces[index][0] <= time_ns
        return self._pieces[index][2] if is_inside else None

    def covered_ns(self, start_ns: int, end_ns: int) -> int:
        return sum(length_ns for _, length_ns in self._between(start_ns, end_ns))

    def longest(self, start_ns: int, end_ns: int) -> Label | None:
        spent: Counter[Label] = Counter()
        for label, length_ns in self._between(start_ns, end_ns):
            spent[label] += length_ns
        return spent.most_common(1)[0][0] if spent else None

    def _between(self, start_ns: int, end_ns: int) -> Iterator[tuple[Label, int]]:
        for index in range(bisect_right(self._ends, start_ns), len(self._pieces)):
            begins_ns, ends_ns, label = self._pieces[index]
            if begins_ns >= end_ns:
                return
            yield label, min(ends_ns, end_ns) - max(begins_ns, start_ns)


def outermost(intervals: Iterable[Interval[Label]]) -> list[Interval[Label]]:
    outer: list[Interval[Label]] = []
    for interval in _outer_first(intervals):
        if not outer or interval[0] >= outer[-1][1]:
            outer.append(interval)
    return outer


def _outer_first(intervals: Iterable[Interval[Label]]) -> list[Interval[Label]]:
    return sorted(intervals, key=lambda interval: (interval[0], -interval[1]))


def _flattened(intervals: Iterable[Interval[Label]]) -> Iterator[Interval[Label]]:
    around: list[Interval[Label]] = []
    reached_ns = 0

    def advance(until_ns: float) -> Iterator[Interval[Label]]:
        nonlocal reached_ns
        while around and around[-1][1] <= until_ns:
            _, end_ns, label = around.pop()
            yield reached_ns, end_ns, label
            reached_ns = max(reached_ns, end_ns)

    for interval in _outer_first(intervals):
        yield from advance(interval[0])
        if around:
            yield reached_ns, interval[0], around[-1][2]
        reached_ns = interval[0]
        around.append(interval)
    yield from advance(float("inf"))
