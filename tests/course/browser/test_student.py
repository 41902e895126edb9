"""A student's first hour, in a real browser: its stumbles, a pass and a score."""

import re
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
from tests.waiting import wait_until
from tools.labs import COURSE

LAB, NARROW = "01-timing", 700
ANSWER = """def summarise(readings_ms, warm_ups):
    kept = readings_ms[{start}:]
    return dict(median=np.median(kept), p99=np.percentile(kept, 99))"""

pytestmark = needs_chromium


@pytest.fixture
def course(tmp_path):
    course = Course(tmp_path / "course")
    for folder in ("autograder", "course", "tools", f"solutions/{LAB}"):
        shutil.copytree(COURSE.root / folder, course.root / folder)
    for file in ("Makefile", "nbgrader_config.py"):
        shutil.copy(COURSE.root / file, course.root)
    course.notebook("labs", LAB).parent.mkdir(parents=True)
    with COURSE.scratch_copy() as scratch:
        nbformat.write(student_version(scratch, LAB), course.notebook("labs", LAB))
    return course


@pytest.fixture
def page(course, tmp_path):
    with make_course(course.root, tmp_path) as address, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page()
        page.set_default_timeout(PATIENCE_SECONDS * 1000)
        page.goto(address)
        yield page


def test_from_make_course_to_a_score_and_the_next_lesson(page, course):
    lesson = Notebook(page, "Start here")
    import_before_setting_up(lesson)
    move_the_slider(lesson)
    lesson = save_and_reopen(lesson, course)

    lesson.panel.locator(f"a[href*='labs/{LAB}']").first.click()
    lab = Notebook(page, "Lab 01")
    open_a_hint(lab)
    stumble_and_pass(lab)
    lab.follow("lesson 02", "02 · Bandwidth")
    use_the_terminal(lab, course)


def import_before_setting_up(lesson):
    stored = lesson.cell("plots.timeline(trace)").locator(".jp-OutputArea img")
    expect(stored).to_have_attribute("alt", re.compile("Figure: Kernels run for"))
    imports = lesson.cell("import cupy as cp")
    lesson.run(imports)
    expect(imports.locator(".jp-OutputArea")).to_contain_text("Run this notebook's first cell")


def move_the_slider(lesson):
    what_if = lesson.cell("plots.what_if(")
    lesson.run_up_to(what_if)
    figure = what_if.locator("img.widget-image")
    expect(figure).to_be_visible()
    before, source = figure.screenshot(), figure.get_attribute("src")
    what_if.get_by_role("slider").press("ArrowRight")
    expect(figure).not_to_have_attribute("src", source)
    expect(figure).to_have_js_property("complete", True)
    assert figure.screenshot() != before

    wide = lesson.page.viewport_size
    lesson.page.set_viewport_size(wide | {"width": NARROW})
    for part in (figure, what_if.locator(".widget-readout")):
        fits = f"part => part.getBoundingClientRect().right <= {NARROW}"
        lesson.page.wait_for_function(fits, arg=part.element_handle())
    lesson.page.set_viewport_size(wide)


def save_and_reopen(lesson, course):
    path = course.root / "course/00-start.ipynb"
    lesson.choose("File", "Save Notebook")
    assert wait_until(lambda: "Using the virtual GPU" in path.read_text(), PATIENCE_SECONDS)
    lesson.choose("Kernel", "Shut Down Kernel")
    lesson.page.reload()
    lesson = Notebook(lesson.page, "Start here")
    saved = lesson.cell("plots.what_if(")
    saved.locator(".jp-InputPrompt").click()
    expect(saved.locator(".jp-OutputArea img")).to_have_attribute("alt", re.compile("virtual H100"))
    return lesson


def open_a_hint(lab):
    hint = lab.panel.locator("details").first
    expect(hint.locator("p")).to_be_hidden()
    hint.locator("summary").click()
    expect(hint.locator("p")).to_be_visible()


def stumble_and_pass(lab):
    answer, check = lab.cell("def summarise("), lab.cell("check.examples(")
    verdict = check.locator(".jp-OutputArea")
    lab.run_up_to(lab.cell("import cupy as cp"))
    lab.run(check)
    expect(verdict).to_contain_text("`summarise` is not defined yet")
    for start, words in [("0", "summarise does not pass yet"), ("warm_ups", "Passed: summarise")]:
        lab.write(answer, ANSWER.format(start=start))
        lab.run(answer)
        lab.run(check)
        expect(verdict).to_contain_text(words)

    lab.choose("File", "Save Notebook")
    progress = lab.cell("check.progress(")
    lab.run(progress)
    expect(progress.locator(".jp-OutputArea")).to_contain_text("2 of 16 points")


def use_the_terminal(lab, course):
    """It is opened from a folder that has no Makefile."""
    lab.page.get_by_role("menuitem", name="File", exact=True).click()
    for item in ("New", "Terminal"):
        lab.page.locator(".lm-Menu-itemLabel").get_by_text(item, exact=True).click()
    lab.page.locator(".jp-Terminal .xterm-screen").click()
    log = course.root / "typed.log"
    lab.page.keyboard.type(f"(gpulab doctor; make score; echo ended) > {log} 2>&1\n")
    assert wait_until(lambda: log.exists() and "ended" in log.read_text(), PATIENCE_SECONDS)
    assert "Lessons will use the virtual" in log.read_text()
    assert "01-timing: 2 of 16 points" in log.read_text()
