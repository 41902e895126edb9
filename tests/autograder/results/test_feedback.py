"""Feedback pages: who has one, and how it reads."""

import re

import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import expect, sync_playwright

from autograder.__main__ import main
from autograder.course import ROOT
from autograder.results.page import mathml
from autograder.synthetic.accidents import saved, truncated
from tests.autograder import ways_out
from tests.autograder.sample_class import nbgrader
from tests.autograder.tiny_lab import LAB, cell, configure, edit_solutions, graded, hand_in, worked
from tests.course.browser.jupyterlab import CHROMIUM, make_course, needs_chromium

LONG = "def double(x):\n    raise ValueError('a long line, ' * 40)"


def test_formgrader_says_when_it_graded_or_wrote_nothing(course, tmp_path):
    configure(course, f"c.Exchange.root = {str(tmp_path)!r}")
    hand_in(course, truncated(worked(course), LAB))
    api = ways_out.formgrader(course)
    for step in (api.autograde, api.generate_feedback, api.release_feedback):
        assert not step(LAB, "s1")["success"]
    assert "cut off or damaged" in api.generate_feedback(LAB, "s1")["log"]


def test_a_cleared_mark_takes_the_page_and_its_link_away(course):
    graded(course, worked(course, essay="Because."))
    for points, shown in [(1, {"s1": 7}), (None, {})]:
        ways_out.press_in_formgrader(course, "s1", "answer-essay", points)
        assert main(["grade", LAB], course) == 0
        assert ways_out.pages(course) == ways_out.report(course) == shown


def test_the_contents_number_only_what_has_points(course):
    graded(course, worked(course))  # whose blank essay gets the comment "No response."
    ways_out.generated_feedback(course)
    page = BeautifulSoup(course.rubric(LAB).folders("s1").page.read_text("utf-8"), "html.parser")
    assert ["Score:" in entry.text for entry in page.select("#toc li")] == [True] * 4
    assert page.select_one("#toc p").text == "Comments on: essay"
    assert page.find("a", attrs={"name": page.select_one("#toc p a")["href"][1:]})


def test_a_notebook_from_a_folder_costs_nobody_else_their_page(course, tmp_path):
    configure(course, f"c.Exchange.root = {str(tmp_path)!r}")
    from_the_exchange = {"timestamp.txt": b"2027-01-01 00:00:00 UTC", "submission_secret.txt": b"a"}
    hand_in(course, worked(course), "s1")
    hand_in(course, saved(worked(course), LAB) | from_the_exchange, "s2")
    assert main(["grade", LAB], course) == 0
    assert "s1 did not submit through the exchange" in nbgrader(course, "release_feedback", LAB)
    assert list(map(ways_out.score_on, tmp_path.glob("feeding-the-gpu/feedback/*"))) == [6]


@pytest.mark.parametrize(
    "tex",
    [
        r"\text{<img src=x onerror=f()>}",
        r"\href{javascript:f()}{x}",
        r"\style{color:red}{x}",
        "{^^",
    ],
)
def test_a_students_formula_stays_a_formula(tex):
    assert not re.search("<img|href=|style=", mathml(tex, "inline"))


@needs_chromium
def test_a_page_reads_offline_on_a_phone_and_the_report_in_jupyterlab(course, tmp_path):
    task = r"As in [lesson 02](../../course/02-bandwidth.ipynb), $t = \frac{n}{b} \times 2$."
    edit_solutions(course, lambda notebook: cell(notebook, "task-double").update(source=task))
    hand_in(course, worked(course, double=LONG))
    assert main(["grade", LAB], course) == 0
    (course.root / "Makefile").write_bytes((ROOT / "Makefile").read_bytes())

    with make_course(course.root, tmp_path) as address, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        page = browser.new_page(viewport={"width": 375, "height": 800}, is_mobile=True)
        page.goto((course.root / "reports" / f"{LAB}.html").as_uri())
        assert page.locator(".scrolls").first.evaluate("box => box.scrollWidth <= box.clientWidth")
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        page.get_by_role("link", name="s1").click()
        expect(page.locator("math mfrac")).to_be_visible()
        expect(page.locator("math")).to_contain_text("×")
        expect(page.get_by_text("As in lesson 02")).to_be_visible()
        assert [url for url in asked if not url.startswith(("file:", "data:"))] == []
        assert page.locator("a[href]:not([href^='#'])").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 375
        diagnosis = page.locator("pre", has_text="ValueError: a long line").last
        assert diagnosis.evaluate("box => box.scrollWidth <= box.clientWidth")

        page = browser.new_page()
        page.goto(address.replace("?", f"lab/tree/reports/{LAB}.html?"))
        report = page.frame_locator(".jp-HTMLViewer iframe")
        expect(report.get_by_text(f"feedback/s1/{LAB}/{LAB}.html")).to_be_visible()
        assert report.get_by_role("link").count() == 0
        report.get_by_text("Diagnoses", exact=True).click()
        expect(report.locator("details pre", has_text="a long line")).to_be_visible()
