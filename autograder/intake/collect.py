"""Brings a download into nbgrader's submitted/ folder. Nothing that is there is ever lost."""

import itertools
import re
import shutil
import tempfile
from dataclasses import dataclass
from datetime import UTC, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import dateutil.parser

from autograder.course import Course
from autograder.gradebook.records import Folders, Receipt, write_whole
from autograder.intake.archives import WHOLE_CLASS, copy_file, digest, unpack
from autograder.intake.downloads import Delivery, sort_by_student
from autograder.intake.people import enrol, known_people
from autograder.intake.sheets import read_sheet
from gpulab.errors import GpuLabError
from gpulab.units import counted


@dataclass(frozen=True)
class Sources:
    download: Path | None = None
    roster: Path | None = None
    timezone: str = ""  # of the roster's times


def take_in(course: Course, lab: str, sources: Sources) -> list[str]:
    """Returns what the instructor should know. Every input is read before anything is written."""
    coursedir = course.directory()
    listed = list(read_sheet(sources.roster).people().values()) if sources.roster else []
    with (
        tempfile.TemporaryDirectory(prefix="download-") as scratch,
        course.gradebook() as gradebook,
    ):
        due = gradebook.find_assignment(lab).duedate
        for person in listed:
            wanted = due or sources.timezone
            person.handed_in_at = _utc(person.handed_in_at, sources.timezone) if wanted else ""
        deliveries, notices = _read_download(course, lab, sources.download, Path(scratch))

        known = known_people(coursedir, gradebook, lab)
        enrol(listed, known, gradebook, overwrite=True)
        on_the_roll = set(known)
        students = enrol([each.sender for each in deliveries], known, gradebook, overwrite=False)
        for delivery in deliveries:
            student = students[delivery.sender]
            folder = Folders(coursedir, lab, student.id).submitted
            if earlier := _store(delivery, folder):
                notices.append(f"{student.id} handed in again; the earlier files are in {earlier}.")
            if listed and student not in on_the_roll:
                notices.append(f"{student.id} handed in work, and is not on the roster.")
            # Canvas gives no time, only that it was late.
            just_late = f"{due + timedelta(seconds=1)} UTC" if due and delivery.marked_late else ""
            if time := student.handed_in_at or just_late:
                write_whole(folder / "timestamp.txt", time)
            elif delivery.marked_late:
                notices.append(f"Canvas marks {student.id} late, but the lab has no due date here.")
    return notices


def _read_download(
    course: Course, lab: str, download: Path | None, scratch: Path
) -> tuple[list[Delivery], list[str]]:
    submitted = course.root / course.directory().submitted_directory
    if download is None or download.resolve() == submitted.resolve():
        return [], []
    if not download.exists():
        raise GpuLabError(f"There is no {download}.")
    if not download.is_dir():
        unpack(download, scratch, WHOLE_CLASS)
    top = download if download.is_dir() else scratch
    deliveries, left_aside = sort_by_student(top, lab, course.labs())
    if not deliveries:
        raise GpuLabError(
            f"{download} holds no submission of {lab}. It should be a download from Canvas or "
            "Moodle, or hold a folder or a notebook for each student."
        )
    if not left_aside:
        return deliveries, []
    count, examples = counted(len(left_aside), "file"), ", ".join(left_aside[:5])
    return deliveries, [f"Left aside {count} of no student or of another lab, such as {examples}."]


def _store(delivery: Delivery, folder: Path) -> Path | None:
    """Returns where earlier files went. The same download again changes nothing, so a repair
    that the instructor has made in submitted/ stays."""
    receipt = Receipt(digest(delivery.files.items()), delivery.sender.participant)
    if folder.exists() and receipt == Receipt.read(folder):
        return None
    partial = folder.with_name(f".{folder.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    for name, path in delivery.files.items():
        copy_file(path, partial / name)
    earlier = None
    if folder.exists():
        names = (folder.with_name(f"{folder.name}.earlier-{n}") for n in itertools.count(1))
        earlier = folder.rename(next(name for name in names if not name.exists()))
    partial.rename(folder)
    receipt.write(folder)
    return earlier


def _utc(written: str, timezone: str) -> str:
    if written in ("", "-"):
        return ""
    try:
        time = dateutil.parser.parse(written)
        year_first = re.match(r"\d{4}", written)
        if not year_first and time != dateutil.parser.parse(written, dayfirst=True):
            raise ValueError("its day and month could be either way round")
    except (ValueError, OverflowError) as error:
        raise GpuLabError(
            f"The roster's time {written!r} cannot be read ({error}). Write it as 2027-01-31 23:59."
        ) from None
    try:
        time = time if time.tzinfo else time.replace(tzinfo=ZoneInfo(timezone))
    except (ValueError, ZoneInfoNotFoundError, OSError):
        raise GpuLabError(
            f"The roster's time {written!r} needs a known zone, such as --timezone Europe/Paris."
        ) from None
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
