"""Brings a download into nbgrader's submitted/ folder. Nothing that is there is ever lost."""

import itertools
import re
import shutil
import tempfile
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import dateutil.parser
from nbgrader.coursedir import CourseDirectory

from autograder.course import Course
from autograder.gradebook.records import (
    Folders,
    Receipt,
    students_in,
    unmatched_folder,
    work_digest,
    write_whole,
)
from autograder.intake.archives import WHOLE_CLASS, copy_file, digest, files_by_name, unpack
from autograder.intake.downloads import sort_by_student
from autograder.intake.owners import find_owners
from autograder.intake.people import Person, enrol, known_people, unused_id
from autograder.intake.platforms import Delivery
from autograder.intake.sheets import read_sheet
from gpulab.errors import GpuLabError
from gpulab.units import counted


@dataclass(frozen=True)
class Sources:
    download: Path | None = None
    roster: Path | None = None
    timezone: str = ""  # of times that name none


def take_in(course: Course, lab: str, sources: Sources) -> list[str]:
    """Returns what the instructor should know. Every input is read before anything is written."""
    coursedir = course.directory()
    listed = list(read_sheet(sources.roster).people().values()) if sources.roster else []
    with (
        tempfile.TemporaryDirectory(prefix="download-") as scratch,
        course.gradebook() as gradebook,
    ):
        due = gradebook.find_assignment(lab).duedate
        deliveries, notices = _read_download(course, lab, sources.download, Path(scratch))
        for person in [*listed, *(sender for each in deliveries for sender in each.senders)]:
            wanted = due or sources.timezone
            person.handed_in_at = _utc(person.handed_in_at, sources.timezone) if wanted else ""

        known = known_people(coursedir, gradebook, lab)
        enrol(listed, known, gradebook, overwrite=True)
        owned, nobodys = find_owners(deliveries, known, gradebook, has_roster=bool(listed))
        for student, delivery in owned.items():
            folder = Folders(coursedir, lab, student.id).submitted
            if earlier := _store(delivery, folder, student.participant):
                notices.append(f"{student.id} handed in again; the earlier files are in {earlier}.")
            if not _write_time(folder, [student], delivery, due) and delivery.marked_late:
                notices.append(f"Canvas marks {student.id} late, but the lab has no due date here.")

        # Work waits in unmatched/ until it has an owner, or someone has moved it into submitted/.
        moved = _placed_by_hand(coursedir, lab) if nobodys else set()
        for delivery in deliveries:
            folder = unmatched_folder(coursedir, lab) / unused_id(Person(delivery.label), [])
            if delivery in nobodys and work_digest(delivery.files) not in moved:
                _store(delivery, folder)
                _write_time(folder, delivery.senders, delivery, due)
                notices.append(f"{delivery.label} matches no one student. It is in {folder}.")
            elif folder.exists() and work_digest(files_by_name(folder)) == work_digest(
                delivery.files
            ):
                shutil.rmtree(folder)  # the same files are now in submitted/
    return notices


def _placed_by_hand(coursedir: CourseDirectory, lab: str) -> set[str]:
    """The digests of submitted folders that no receipt accounts for."""
    students = students_in(coursedir, coursedir.submitted_directory, lab)
    folders = [Folders(coursedir, lab, student) for student in students]
    receipts = filter(None, (Receipt.read(each.submitted) for each in folders))
    return {each.work_digest() for each in folders} - {receipt.digest for receipt in receipts}


def _write_time(
    folder: Path, people: list[Person], delivery: Delivery, due: datetime | None
) -> bool:
    """Returns whether a time is known."""
    times = [person.handed_in_at for person in people if person.handed_in_at]
    if due and delivery.marked_late:  # Canvas gives no time, only that it was late
        times.append(f"{due + timedelta(seconds=1)} UTC")
    if times:
        write_whole(folder / "timestamp.txt", times[0])
    return bool(times)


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
            f"{download} holds no submission of {lab}. It should be a download from Canvas, "
            "Moodle, Blackboard or Gradescope, or hold a folder or a notebook for each student."
        )
    if not left_aside:
        return deliveries, []
    count, examples = counted(len(left_aside), "file"), ", ".join(left_aside[:5])
    return deliveries, [f"Left aside {count} of no student or of another lab, such as {examples}."]


def _store(delivery: Delivery, folder: Path, participant: str = "") -> Path | None:
    """Returns where earlier files went. The same download again changes nothing, so a repair
    that the instructor has made in submitted/ stays."""
    receipt, stored = Receipt(digest(delivery.files.items()), participant), Receipt.read(folder)
    if folder.exists() and stored and stored.digest == receipt.digest:
        receipt.write(folder)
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
