"""A score is the same in whichever order downloads came in and the due date was set."""

import json
import shutil

import nbformat
import pytest

from autograder.__main__ import main
from tests.autograder import ways_out
from tests.autograder.intake.test_platforms import CANVAS, write_sheet, write_zip
from tests.autograder.tiny_lab import LAB, configure, worked

LATE = "a_LATE_11_501_a.ipynb"


@pytest.fixture
def right(course):
    """A notebook that earns 6, in a course that takes a tenth for each day late."""
    configure(course, ways_out.LATE_RULE)
    return nbformat.writes(worked(course))


def set_due(course, due):
    with course.gradebook() as gradebook:
        gradebook.update_or_create_assignment(LAB, duedate=f"{due} UTC")


def folder_of(course, student):
    return course.root / "submitted" / student / LAB


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


@pytest.mark.parametrize("due_first", [True, False])
def test_late_with_no_time_follows_the_due_date(due_first, course, take, right):
    if due_first:
        set_due(course, "2026-12-20 12:00:00")
    take({LATE: right})
    course.autograde(LAB)
    for due in ("2026-12-05 12:00:00", "2026-12-20 12:00:59"):
        set_due(course, due)
        assert ways_out.our_export(course) == ways_out.nbgrader_export(course) == {"11": 5.4}
        assert ways_out.generated_feedback(course) == {"11": 5.4}
    (standing,) = course.standings(LAB)
    assert standing.timestamp == ""
    assert "marked late with no time" in standing.notes[-1]


def test_late_work_stays_late_when_it_is_moved_to_its_owner(course, take, right):
    set_due(course, "2026-12-20 12:00:00")
    take({LATE: right}, [["id"], ["s1"]])
    shutil.move(course.root / "unmatched" / LAB / "a_11", folder_of(course, "s1"))
    course.autograde(LAB)
    assert ways_out.our_export(course) == {"s1": 5.4}


def test_a_time_that_an_earlier_release_made_up_goes_at_the_next_import(course, take, right):
    take({LATE.replace("LATE_", ""): right})
    folder = folder_of(course, "11")
    receipt = folder.with_name(f"{LAB}.json")
    digest = json.loads(receipt.read_text())["digest"]
    receipt.write_text(json.dumps({"version": 1, "digest": digest, "participant": ""}))
    (folder / "timestamp.txt").write_text("2026-12-20 12:00:01 UTC")
    take({LATE: right})
    assert set(contents(folder)) == {"a.ipynb", "marked-late.txt"}

    (folder / "timestamp.txt").write_text("2026-12-23 11:00:00 UTC")  # looked up by the instructor
    take({LATE: right})
    set_due(course, "2026-12-20 12:00:00")
    course.autograde(LAB)
    assert ways_out.our_export(course) == {"11": 4.2}


def test_a_time_that_came_before_the_due_date_was_set_is_not_lost(course, take, right):
    roster = [["id", "timestamp"], ["s1", "2026-12-22 11:00 +00:00"], ["s2", "2026-12-22 11:00"]]
    files = {"s1.ipynb": right, "s2.ipynb": right}
    take(files, roster)
    course.autograde(LAB)
    assert ways_out.our_export(course) == {"s1": 6, "s2": 6}
    set_due(course, "2026-12-20 12:00:00")
    assert ways_out.our_export(course) == {"s1": 4.8}
    assert "--timezone" in course.standings(LAB)[1].notes[0]
    take(files, roster, "America/New_York")
    course.autograde(LAB)
    assert ways_out.our_export(course) == {"s1": 4.8, "s2": 4.2}


@pytest.mark.parametrize("first_was", ["repaired", "replaced by an earlier release"])
def test_an_older_download_does_not_replace_newer_work(first_was, course, take):
    first, folder = {"a_11_501_a.ipynb": "first"}, folder_of(course, "11")
    take(first)
    if first_was == "repaired":
        (folder / "a.ipynb").write_text("mended")
    take({LATE: "second"})
    if first_was != "repaired":
        folder.with_name(f"{LAB}.earlier-1.json").unlink()
    newer = contents(folder)
    assert "earlier hand-in of 11's, so the newer one was kept" in take(first)[0]
    assert contents(folder) == newer

    shutil.rmtree(folder)  # as the notice offers
    take(first)
    assert contents(folder) == {"a.ipynb": "first"}


def test_where_downloads_give_times_the_latest_counts(course, take):
    kept = []
    for day, text in [(2, "b"), (1, "never seen"), (3, "c"), (4, "b"), (2, "b")]:
        take({f"Lab_s1_attempt_2027-02-0{day}-08-00-00_a.ipynb": text}, timezone="UTC")
        stored = contents(folder_of(course, "s1"))
        kept.append((stored["timestamp.txt"][8:10], stored["a.ipynb"]))
    assert kept == [("02", "b"), ("02", "b"), ("03", "c"), ("04", "b"), ("04", "b")]


@pytest.mark.parametrize("rows", [[["id", "name"]], CANVAS[:2]])
def test_a_roster_of_nobody_is_refused(rows, course, tmp_path, capsys):
    download, roster = write_zip(tmp_path / "d.zip", [LATE]), write_sheet(tmp_path / "r.csv", rows)
    assert main(["grade", LAB, str(download), "--roster", str(roster)], course) == 1
    assert "r.csv has a header, and lists no student" in capsys.readouterr().err
    assert course.standings(LAB) == []
