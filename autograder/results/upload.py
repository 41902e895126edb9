"""Fills a lab's scores into the instructor's own sheet: Canvas's, Moodle's or a plain roster."""

import re
from pathlib import Path

from autograder.course import Course
from autograder.gradebook.exercises import is_entered
from autograder.gradebook.scores import Status
from autograder.intake.people import key, known_people, match
from autograder.intake.sheets import NUMBER, Sheet, read_sheet, write_csv
from gpulab.errors import GpuLabError
from gpulab.units import counted


def fill_sheet(
    course: Course, lab: str, source: Path, target: Path, heading: str = ""
) -> list[str]:
    """Writes a copy in which only final scores have changed. Returns notices for the user."""
    sheet = read_sheet(source)
    if target.exists() and target.samefile(source):
        raise GpuLabError(f"{source} is your own sheet. Write the filled one to another file.")
    if sheet.kind == "roster" and not _columns_for(sheet, lab, heading):
        sheet.add_column(heading or lab)
    column = _only(_columns_for(sheet, lab, heading), sheet, repr(heading) if heading else lab)
    people = sheet.people()
    with course.gradebook() as gradebook:
        matches = match(list(people.values()), known_people(course.directory(), gradebook, lab))
        if not is_entered(gradebook, lab):
            raise GpuLabError(f"The gradebook has no {lab}. Grade it first.")
        worth = course.rubric(lab).out_of(gradebook.find_assignment(lab))
    if not matches:
        raise GpuLabError(f"No row of {source} is a student of ours. Is it this lab's sheet?")

    maximum = _maximum(sheet, column)
    out_of = maximum or worth
    unplaced = {standing.student: standing for standing in course.standings(lab)}
    notices, filled = [], 0
    for line, person in people.items():
        standing = unplaced.pop(matches[person].id) if person in matches else None
        row, who = sheet.rows[line], person.name or f"line {line}"
        if standing is None or standing.score is None:
            why = standing.status if standing else Status.MISSING
            notices.append(f"Left as it was: {who} ({why}).")
        elif row[column].strip().upper() == "EX":
            notices.append(f"Left as it was: {who} (excused).")
        else:
            row[column] = f"{round(standing.score * out_of / (worth or 1), 2):g}"
            filled += 1
    absent = [name for name, standing in unplaced.items() if standing.status != Status.MISSING]
    notices += [f"{name} handed in work, and has no row in the sheet." for name in absent]

    if sheet.kind == "canvas" and not maximum:
        notices.append(
            f"{source} gives no Points Possible for {sheet.header[column]!r}, so the scores are "
            f"out of {worth:g}. Give it {worth:g} points in Canvas, or fill that cell in."
        )

    separator = ";" if sheet.separator == ";" else ","  # the two that both platforms read
    write_csv(target, [sheet.header, *sheet.rows.values()], separator, bom=True)
    scaled = f", scaled from {worth:g} points to {out_of:g}" if out_of != worth else ""
    done = f"Wrote {target}: {counted(filled, 'score')} in {sheet.header[column]!r}{scaled}."
    return [*notices, done]


def _columns_for(sheet: Sheet, lab: str, heading: str) -> list[int]:
    """Those that could be meant."""
    if heading:
        exact = [at for at, each in enumerate(sheet.header) if key(each) == key(heading)]
        return exact or [at for at, each in enumerate(sheet.header) if key(heading) in key(each)]
    if sheet.kind == "canvas":
        return _named_after(sheet, lab)
    grade = sheet.column("grade" if sheet.kind == "moodle" else "grade score")
    if sheet.kind == "roster":
        return _named_after(sheet, lab) or ([] if grade is None else [grade])
    if grade is not None:
        return [grade]
    # In any language, Moodle's grade comes just before the maximum, which is the same in every row.
    constant = [at for at in range(2, len(sheet.header)) if _constant_number(sheet, at)]
    return [at - 1 for at in constant[-1:]]


def _named_after(sheet: Sheet, lab: str) -> list[int]:
    number, _, topic = lab.partition("-")
    by_number = rf"\blab\W*0*{re.escape(number.lstrip('0'))}\b"
    titles = [re.sub(r"\(\d+\)", "", key(each).replace("-", " ")) for each in sheet.header]
    by_name = [at for at, title in enumerate(titles) if lab.replace("-", " ") in title]
    numbered = [at for at, title in enumerate(titles) if re.search(by_number, title)]
    by_topic = [at for at, title in enumerate(titles) if title.strip() == topic.replace("-", " ")]
    return by_name or numbered or by_topic


def _only(columns: list[int], sheet: Sheet, wanted: str) -> int:
    if len(columns) != 1:
        raise GpuLabError(
            f"{sheet.path} has {counted(len(columns), 'column')} for {wanted}. "
            f"Choose one with --column: {', '.join(map(repr, sheet.header))}."
        )
    return columns[0]


def _maximum(sheet: Sheet, column: int) -> float | None:
    if sheet.kind == "roster":
        return None
    if sheet.kind == "canvas":
        possible = [row for row in sheet.rows.values() if "points possible" in map(key, row)]
        written = possible[0][column].strip() if possible else ""
        if written and _number(written) is None:
            raise GpuLabError(f"{sheet.path} gives {written!r} as the points possible.")
        return _number(written)
    english = sheet.column("maximumgrade")
    maximum = _constant_number(sheet, column + 1 if english is None else english)
    if maximum is None:
        raise GpuLabError(
            f"{sheet.path} does not have one maximum grade, as a number, in every row. "
            "Grade the assignment in points, and add no rows to the worksheet."
        )
    return maximum


def _constant_number(sheet: Sheet, column: int) -> float | None:
    values = {_number("".join(row[column : column + 1])) for row in sheet.rows.values()}
    return values.pop() if len(values) == 1 else None


def _number(cell: str) -> float | None:
    return float(cell.replace(",", ".")) if NUMBER.fullmatch(cell.strip()) else None
