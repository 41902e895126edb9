"""Records when work was handed in. Only facts are stored, since a due date can change."""

import re
from datetime import UTC
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import dateutil.parser

from autograder.gradebook.records import MARKED_LATE, TIMESTAMP, UNCLEAR_TIME, write_whole
from autograder.intake.people import Person
from autograder.intake.platforms import Delivery
from gpulab.errors import GpuLabError


def convert_times(people: list[Person], timezone: str, are_needed: bool) -> None:
    """Until they are needed, an unclear one is no error, and stays as it was written."""
    for person in people:
        try:
            person.handed_in_at = in_utc(person.handed_in_at, timezone)
        except GpuLabError:
            if are_needed:
                raise


def sent_at(delivery: Delivery) -> str:
    """By the download itself, or nothing. These sort as the times do."""
    if path := delivery.files.get(TIMESTAMP):
        return _if_clear(path.read_text("utf-8-sig", "replace").strip())
    return _if_clear(_first_time(delivery.senders))


def write_time(folder: Path, people: list[Person], marked_late: bool | None) -> None:
    written = _first_time(people)
    if time := _if_clear(written):
        write_whole(folder / TIMESTAMP, time)
        (folder / UNCLEAR_TIME).unlink(missing_ok=True)
    elif written:
        write_whole(folder / UNCLEAR_TIME, written)
    if marked_late:
        write_whole(folder / MARKED_LATE, "The download marks this late, and gives no time.\n")
    elif marked_late is not None:
        (folder / MARKED_LATE).unlink(missing_ok=True)


def _first_time(people: list[Person]) -> str:
    return next((person.handed_in_at for person in people if person.handed_in_at), "")


def _if_clear(written: str) -> str:
    try:
        return in_utc(written, timezone="")
    except GpuLabError:
        return ""


def in_utc(written: str, timezone: str) -> str:
    if written in ("", "-"):
        return ""
    try:
        time = dateutil.parser.parse(written)
        year_first = re.match(r"\d{4}", written)
        if not year_first and time != dateutil.parser.parse(written, dayfirst=True):
            raise ValueError("its day and month could be either way round")
    except (ValueError, OverflowError) as error:
        raise GpuLabError(
            f"The time of submission {written!r} cannot be read ({error}). "
            "Write it as 2027-01-31 23:59."
        ) from None
    try:
        time = time if time.tzinfo else time.replace(tzinfo=ZoneInfo(timezone))
    except (ValueError, ZoneInfoNotFoundError, OSError):
        raise GpuLabError(
            f"The time of submission {written!r} needs a zone, such as --timezone Europe/Paris."
        ) from None
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
