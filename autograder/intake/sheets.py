"""Reads a roster, a Canvas gradebook or a Moodle worksheet, as a spreadsheet may have saved it."""

import csv
import io
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from bs4.dammit import UnicodeDammit

from autograder.gradebook.records import write_whole
from autograder.intake.people import Person
from gpulab.errors import GpuLabError
from gpulab.units import MiB, format_bytes

LARGEST_SHEET = 20 * MiB
FORMULA = re.compile(r"\s*[=+@-].|[\t\r]", re.DOTALL)
# A dash or a plus, a space and words. With no bracket, reference or operator, it can do nothing.
PLAIN_WORDS = re.compile(r"[+-]+ +[^\W\d][\w\s.,;:?'’-]*!?")
CODE_FENCE = re.compile(r"(```|~~~)\w*")
NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?")
PARTICIPANT = re.compile(r"[^\W\d][^\d]*(\d+)")  # "Participant 41", in any language
# For each field of a Person, its headings without case, spaces or punctuation.
ROSTER_HEADINGS = {
    "id": "id studentid username login userid idnumber student",
    "first_name": "firstname givenname first",
    "last_name": "lastname surname familyname last name fullname",
    "email": "email emailaddress",
    "lms_user_id": "lmsuserid",
    "handed_in_at": "timestamp submittedat",
    "group": "group groups team",
}
HEADINGS = {
    "roster": ROSTER_HEADINGS,
    "canvas": ROSTER_HEADINGS
    | {
        "id": "sisloginid",
        "last_name": "lastname student",
        "lms_user_id": "id",
        "student_number": "sisuserid",
    },
    "moodle": ROSTER_HEADINGS
    | {"id": "username", "student_number": "idnumber", "handed_in_at": "lastmodifiedsubmission"},
}
Kind = Literal["roster", "canvas", "moodle"]


@dataclass
class Sheet:
    path: Path
    kind: Kind
    separator: str
    header: list[str]
    rows: dict[int, list[str]]  # by line number, each as long as the header

    def column(self, headings: str) -> int | None:
        plain = [_plain(heading) for heading in self.header]
        return next((plain.index(each) for each in headings.split() if each in plain), None)

    def add_column(self, heading: str) -> None:
        self.header.append(heading)
        for row in self.rows.values():
            row.append("")

    def people(self) -> dict[int, Person]:
        """By line number."""
        columns = {name: self.column(headings) for name, headings in HEADINGS[self.kind].items()}
        people: dict[int, Person] = {}
        lines: dict[str, int] = {}
        for line, row in self.rows.items():
            person = self._person(row, columns)
            ids = {"roster": person.id, "canvas": person.lms_user_id}
            identity = ids.get(self.kind, self._identifier(row))
            if self.kind == "canvas" and not identity:
                continue  # Points Possible, and Canvas's other notes
            where = f"{self.path}, line {line}"
            if not re.search(r"\w", identity):
                raise GpuLabError(f"{where}: the student has no id.")
            if re.fullmatch(r"\d[.,]\d+E\+\d+", identity):
                raise GpuLabError(
                    f"{where}: a spreadsheet has rounded the id to {identity}. "
                    "Download the file again, or format that column as text."
                )
            first = lines.setdefault(identity, line)
            if first == line:
                people[line] = person
            elif self.rows[first] != row:
                raise GpuLabError(f"{where}: the id {identity!r} is also on line {first}.")
        if not people:
            raise GpuLabError(f"{self.path} has a header, and lists no student.")
        return people

    def _identifier(self, row: list[str]) -> str:
        """Moodle's. Under a heading in another language, it is taken to come first."""
        return row[self.column("identifier") or 0].strip()

    def _person(self, row: list[str], columns: dict[str, int | None]) -> Person:
        person = Person(**{name: _text(row[at]) for name, at in columns.items() if at is not None})
        if not person.first_name and "," in person.last_name:
            person.last_name, person.first_name = map(str.strip, person.last_name.split(",", 1))
        if self.kind == "moodle":
            number = PARTICIPANT.fullmatch(self._identifier(row))
            person.participant = number[1] if number else ""
            if self.column("fullname") is None and len(row) > 1:  # in another language
                person.last_name = _text(row[1])
                person.email = next((c.strip() for c in row if re.fullmatch(r"\S+@\S+", c)), "")
        return person


def read_sheet(path: Path) -> Sheet:
    try:
        if path.stat().st_size > LARGEST_SHEET:
            raise GpuLabError(
                f"{path} is over {format_bytes(LARGEST_SHEET)}, the limit for a sheet."
            )
        data = path.read_bytes()
    except OSError as error:
        raise GpuLabError(f"Cannot read {path}: {error.strerror}.") from None
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise GpuLabError(f"{path} is a workbook. Save it as CSV, and give that.")

    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    readings = [_read_with(separator, text, path) for separator in ",;\t|"]
    if not (sheets := [sheet for sheet in readings if sheet is not None]):
        raise GpuLabError(
            f"{path} has no header row that can be used. It should be a Canvas gradebook export, "
            "a Moodle grading worksheet, or a roster with a column named id."
        )
    sheet = max(
        sheets, key=lambda each: (len(each.header), -max(map(len, each.rows.values()), default=0))
    )
    for line, row in sheet.rows.items():
        if len(row) > len(sheet.header):
            raise GpuLabError(
                f"{path}, line {line} has more cells than the header. Is a quote lost?"
            )
        row += [""] * (len(sheet.header) - len(row))
    return sheet


def write_csv(
    path: Path, rows: Iterable[list[str]], separator: str = ",", bom: bool = False
) -> None:
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(map(_harmless, row) for row in rows)
    try:
        write_whole(path, text.getvalue(), "utf-8-sig" if bom else "utf-8")
    except OSError as error:
        raise GpuLabError(f"Cannot write {path}: {error.strerror}.") from None


def _harmless(cell: str) -> str:
    """A spreadsheet would run a name such as `=1+1`, so it gets the apostrophe that marks text."""
    is_safe = not FORMULA.match(cell) or NUMBER.fullmatch(cell) or PLAIN_WORDS.fullmatch(cell)
    return cell if is_safe else f"'{cell}"


def _read_with(separator: str, text: str, path: Path) -> Sheet | None:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        rows = [(reader.line_num, _without_empty_end(row)) for row in reader]
    except csv.Error as error:
        raise GpuLabError(f"{path}, line {reader.line_num} is not CSV: {error}.") from None
    filled = [(line, row) for line, row in rows if row and not _is_a_fence(row)]
    for at, (_, header) in enumerate(filled[:20]):  # a title may come first
        below = filled[at + 1 :]
        if kind := _kind(header, [row for _, row in below]):
            return Sheet(path, kind, separator, header, dict(below))
    return None


def _kind(header: list[str], rows: list[list[str]]) -> Kind | None:
    headings = set(map(_plain, header))
    starts_as_canvas = header[0].strip().casefold() in ("student", "lastname")
    if {"id", "section"} <= headings and (starts_as_canvas or "sisloginid" in headings):
        return "canvas"
    if "identifier" in headings or (len(header) >= 7 and rows and all(map(_is_participant, rows))):
        return "moodle"
    return "roster" if headings & set(ROSTER_HEADINGS["id"].split()) else None


def _is_a_fence(row: list[str]) -> bool:
    """As a roster has above and below it, when it was copied from a chat or a wiki."""
    return len(row) == 1 and bool(CODE_FENCE.fullmatch(row[0].strip()))


def _is_participant(row: list[str]) -> bool:
    """A word and a number, as opposed to a login such as s1001 or STU42."""
    identifier = row[0].strip()
    return bool(PARTICIPANT.fullmatch(identifier)) and not (
        identifier.islower() or identifier.isupper()
    )


def _without_empty_end(row: list[str]) -> list[str]:
    while row and not row[-1].strip():
        row.pop()
    return row


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.casefold())


def _text(cell: str) -> str:
    cell = cell.strip()
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell[1:]) else cell
