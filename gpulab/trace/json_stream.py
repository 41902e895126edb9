"""Reads the one long list in a Trace Event file piece by piece, so that gigabytes fit in memory."""

import re
from collections.abc import Iterator
from typing import Generic, TextIO, TypeVar

import msgspec

PIECE = 2**21  # characters
LONGEST_EVENT = 2**26
MOST_TRIES = 8
LIST_BEGINS = re.compile(r'^\s*\[|"traceEvents"\s*:\s*\[')
BETWEEN_EVENTS = re.compile(r"\}\s*,(?=\s*\{)")
LIST_ENDS = re.compile(r"(^|\})\s*,?\s*\]")
# The profiler prints a rate over no time as C does, which is not JSON.
NOT_A_NUMBER = re.compile(r'":\s*-?(inf|nan|Infinity|NaN)(?=\s*[,}])')

Event = TypeVar("Event")


class CutOffError(Exception):
    """The text ends before the list does."""


class EventStream(Generic[Event]):
    """Afterwards, `around` is the text that came before the list and after it.

    Raises msgspec.DecodeError for text that is damaged.
    """

    def __init__(self, head: str, rest: TextIO, decoder: msgspec.json.Decoder[list[Event]]) -> None:
        self._rest, self._decoder = rest, decoder
        while not (opening := LIST_BEGINS.search(head)):
            if len(head) > LONGEST_EVENT:
                raise msgspec.DecodeError("it has no list traceEvents")
            if not (more := rest.read(len(head))):
                raise CutOffError
            head += more
        self.around, self._text = head[: opening.start()], head[opening.end() :]

    def __iter__(self) -> Iterator[Event]:
        while more := self._rest.read(max(PIECE, len(self._text))):
            self._text += more
            try:
                yield from self._take_until(BETWEEN_EVENTS)
            except msgspec.DecodeError:
                if len(self._text) > LONGEST_EVENT:
                    raise
        try:
            yield from self._take_until(LIST_ENDS)
        except msgspec.DecodeError as error:
            raise (
                error if re.search(r'["\]]\s*\}\s*$', self._text[-200:]) else CutOffError
            ) from None
        if self.around.strip() and not self._text.rstrip().endswith("}"):
            raise CutOffError
        self.around += self._text

    def _take_until(self, boundary: re.Pattern[str]) -> list[Event]:
        """What looks like a boundary may be inside a name. If so, the events before it fail."""
        places = list(boundary.finditer(self._text, max(0, len(self._text) - PIECE // 8)))
        error = msgspec.DecodeError("an event has no end")
        for place in reversed((places or list(boundary.finditer(self._text)))[-MOST_TRIES:]):
            end = place.start() + place[0].startswith("}")
            try:
                events = self._decode(f"[{self._text[:end]}]")
            except msgspec.DecodeError as failure:
                error = failure
            else:
                self._text = self._text[place.end() :]
                return events
        raise error

    def _decode(self, text: str) -> list[Event]:
        try:
            return self._decoder.decode(text)
        except msgspec.DecodeError:
            return self._decoder.decode(NOT_A_NUMBER.sub('": null', text))
