"""A student's first hour, in a real browser: a lesson, a slider, a hint, a failure and a pass."""

import shutil

import nbformat
import pytest
from playwright.sync_api import expect, sync_playwright

from autograder.course import Course
from autograder.students.release import student_version
from tests.course.browser.jupyterlab import (
    CHROMIUM,
    PATIENCE_SECONDS,
    Notebook,
    make_course,
    needs_chromium,
)
from tools.labs import COURSE

LAB = "01-timing"
ANSWER = """def summarise(readings_ms, warm_ups):
    kept = readings_ms[{start}:]
    return dict(median=np.median(kept), p99=np.percentile(kept, 99))"""

pytestmark = needs_chromium


@pytest.fixture
def page(tmp_path):
    course = Course(tmp_path / "course")
    shutil.copytree(COURSE.root / "course", course.root / "course")
    shutil.copy(COURSE.root / "Makefile", course.root)
    course.notebook("labs", LAB).parent.mkdir(parents=True)
    with COURSE.scratch_copy() as scratch:
        nbformat.write(student_version(scratch, LAB), course.notebook("labs", LAB))

    with make_course(course.root, tmp_path) as address, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page()
        page.set_default_timeout(PATIENCE_SECONDS * 1000)
        page.goto(address)
        yield page


def test_from_make_course_to_a_passed_check_and_the_next_lesson(page):
    lesson = Notebook(page, "Start here")
    what_if = lesson.cell("plots.what_if(")
    lesson.run_up_to(what_if)
    figure = what_if.locator("img.widget-image")
    expect(figure).to_be_visible()
    before = figure.screenshot()
    source = figure.get_attribute("src")
    what_if.get_by_role("slider").press("ArrowRight")
    expect(figure).not_to_have_attribute("src", source)
    expect(figure).to_have_js_property("complete", True)
    assert figure.screenshot() != before

    lesson.panel.locator(f"a[href*='labs/{LAB}']").first.click()
    lab = Notebook(page, "Lab 01")
    hint = lab.panel.locator("details").first
    expect(hint.locator("p")).to_be_hidden()
    hint.locator("summary").click()
    expect(hint.locator("p")).to_be_visible()

    answer, check = lab.cell("def summarise("), lab.cell("check.examples(")
    lab.write(answer, ANSWER.format(start="0"))
    lab.run_up_to(check)
    expect(check.locator(".jp-OutputArea")).to_contain_text("summarise does not pass yet")
    lab.write(answer, ANSWER.format(start="warm_ups"))
    lab.run(answer)
    lab.run(check)
    expect(check.locator(".jp-OutputArea")).to_contain_text("Passed: summarise")

    lab.follow("lesson 02", "02 · Bandwidth")
