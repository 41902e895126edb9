"""Brings a download into nbgrader's submitted/ folder. Nothing that is there is ever lost."""

import glob
import itertools
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from nbgrader.coursedir import CourseDirectory

from autograder.course import Course
from autograder.gradebook.records import (
    MARKED_LATE,
    TIMESTAMP,
    Folders,
    Receipt,
    students_in,
    unmatched_folder,
    work_digest,
)
from autograder.intake.archives import WHOLE_CLASS, copy_file, digest, files_by_name, unpack
from autograder.intake.downloads import sort_by_student
from autograder.intake.owners import find_owners
from autograder.intake.people import Person, enrol, known_people, unused_id
from autograder.intake.platforms import Delivery
from autograder.intake.sheets import read_sheet
from autograder.intake.times import convert_times, sent_at, write_time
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
        senders = [sender for each in deliveries for sender in each.senders]
        convert_times(listed + senders, sources.timezone, are_needed=bool(due or sources.timezone))

        known = known_people(coursedir, gradebook, lab)
        enrol(listed, known, gradebook, overwrite=True)
        owned, nobodys = find_owners(deliveries, known, gradebook, has_roster=bool(listed))
        for student, delivery in owned.items():
            folder = Folders(coursedir, lab, student.id).submitted
            notices += _receive(delivery, folder, student)
            if (folder / MARKED_LATE).exists() and not due:
                notices.append(f"Canvas marks {student.id} late, but the lab has no due date here.")

        # Work waits in unmatched/ until it has an owner, or someone has moved it into submitted/.
        moved = _placed_by_hand(coursedir, lab) if nobodys else set()
        for delivery in deliveries:
            folder = unmatched_folder(coursedir, lab) / unused_id(Person(delivery.label), [])
            if delivery in nobodys and work_digest(delivery.files) not in moved:
                notices += _receive(delivery, folder)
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


def _receive(delivery: Delivery, folder: Path, owner: Person | None = None) -> list[str]:
    """Returns notices. The same download again changes no work, so a repair that the instructor
    has made in submitted/ stays. An older one changes nothing at all."""
    who, people = (owner.id, [owner]) if owner else (delivery.label, delivery.senders)
    participant = owner.participant if owner else ""
    receipt = Receipt(digest(delivery.files.items()), participant, sent_at(delivery))
    stored, notices = Receipt.read(folder) if folder.exists() else None, []
    if stored and _is_superseded(delivery, receipt, stored, folder):
        return [
            f"This download has an earlier hand-in of {who}'s, so the newer one was kept. "
            f"To grade the earlier one, move {folder} away and run this again."
        ]
    if stored is None or stored.digest != receipt.digest:
        if earlier := _replace(folder, delivery, stored):
            notices.append(f"{who} handed in again; the earlier files are in {earlier}.")
    elif delivery.marked_late and stored.time_may_be_made_up:
        (folder / TIMESTAMP).unlink(missing_ok=True)
    elif delivery.marked_late is False and (folder / MARKED_LATE).exists():
        notices.append(f"{who} was marked late, and in this download is not.")
    write_time(folder, people, delivery.marked_late)
    receipt.write(folder)
    return notices


def _is_superseded(delivery: Delivery, receipt: Receipt, stored: Receipt, folder: Path) -> bool:
    """Where the downloads give no times, only work that was replaced before is known to be old."""
    if receipt.sent_at and stored.sent_at and receipt.sent_at != stored.sent_at:
        return receipt.sent_at < stored.sent_at
    if receipt.digest == stored.digest:
        return False
    work = work_digest(delivery.files)
    for earlier in folder.parent.glob(f"{glob.escape(folder.name)}.earlier-*/"):
        as_received = Receipt.read(earlier)  # since its files may have been repaired
        if as_received and as_received.digest == receipt.digest:
            return True
        if work_digest(files_by_name(earlier)) == work:
            return True
    return False


def _replace(folder: Path, delivery: Delivery, stored: Receipt | None) -> Path | None:
    """Returns where earlier files went."""
    partial = folder.with_name(f".{folder.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    for name, path in delivery.files.items():
        copy_file(path, partial / name)
    earlier = None
    if folder.exists():
        names = (folder.with_name(f"{folder.name}.earlier-{n}") for n in itertools.count(1))
        earlier = folder.rename(next(name for name in names if not name.exists()))
        if stored:
            stored.write(earlier)
    partial.rename(folder)
    return earlier
