"""Each way that a score leaves the course. Each returns the scores shown, by student."""

import contextlib
import csv
import re
import sqlite3
from pathlib import Path

from bs4 import BeautifulSoup
from nbgrader.apps import ExportApp, NbGraderAPI
from nbgrader.utils import notebook_hash

from autograder.__main__ import main
from tests.autograder.tiny_lab import LAB

LATE_RULE = """
import math
from nbgrader.plugins import BasePlugin

class TenthEachDay(BasePlugin):
    def late_submission_penalty(self, student_id, score, total_seconds_late):
        return score * 0.1 * math.ceil(total_seconds_late / 86400)

c.AssignLatePenalties.plugin_class = TenthEachDay
"""


def formgrader(course):
    directory = course.directory()
    return NbGraderAPI(directory, config=directory.config)


def press_in_formgrader(course, student, cell, points, extra_credit=None):
    """What its handler does when points are typed, or Resolve is pressed."""
    with course.gradebook() as gradebook:
        grade = gradebook.find_grade(cell, LAB, LAB, student)
        grade.manual_score, grade.extra_credit = points, extra_credit
        grade.needs_manual_grade = points is None and grade.auto_score is None
        gradebook.db.commit()


def dump(course):
    with contextlib.closing(sqlite3.connect(course.root / "gradebook.db")) as database:
        return list(database.iterdump())


def _read_export(path):
    with path.open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        assert row["score"] or row["notes"] or row["status"] == "missing", "withheld with no reason"
    return {row["student_id"]: float(row["score"]) for row in rows if row["score"]}


def our_export(course):
    assert main(["export", "-o", str(course.root / "grades.csv")], course) == 0
    return _read_export(course.root / "grades.csv")


def nbgrader_export(course):
    with contextlib.chdir(course.root):
        app = ExportApp()
        try:
            app.initialize(["--log-level=ERROR"])
            app.start()
        finally:
            app.reset()
    return _read_export(course.root / "grades.csv")


def filled_sheet(course):
    with course.gradebook() as gradebook:
        students = [student.id for student in gradebook.students]
    source, target = course.root / "sheet.csv", course.root / "filled.csv"
    source.write_text("\n".join(["id", *students]))
    assert main(["export", LAB, "--sheet", str(source), "-o", str(target)], course) == 0
    with target.open(encoding="utf-8-sig") as file:
        return {row["id"]: float(row[LAB]) for row in csv.DictReader(file) if row[LAB]}


def score_on(page):
    return float(re.search(rf"<h4>{LAB} \(Score: (\S+) /", page.read_text("utf-8"))[1])


def pages(course):
    return {page.parts[-3]: score_on(page) for page in course.root.glob(f"feedback/*/{LAB}/*.html")}


def generated_feedback(course):
    succeeded = formgrader(course).generate_feedback(LAB, force=False)["success"]
    assert succeeded == bool(pages(course))
    return pages(course)


def released_feedback(course):
    """For the submission that was last graded."""
    api = formgrader(course)
    api.release_feedback(LAB)
    folder = Path(api.config.Exchange.root, api.coursedir.course_id, "feedback")
    shown = {}
    for secret in course.root.glob(f"autograded/*/{LAB}/submission_secret.txt"):
        page = folder / f"{notebook_hash(secret=secret.read_text(), notebook_id=LAB)}.html"
        if page.exists():
            shown[secret.parts[-3]] = score_on(page)
    return shown


def report(course):
    """As the last `grade` wrote it."""
    page = BeautifulSoup(
        (course.root / "reports" / f"{LAB}.html").read_text("utf-8"), "html.parser"
    )
    shown = {}
    for row in page.find_all("table")[-1].find_all("tr")[1:]:
        student, *_, score, _ = row.find_all("td", recursive=False)
        assert bool(student.a) == (score.text != "–"), "only a final score has a page"
        if student.a:
            shown[student.a.text] = float(score.text)
    return shown
