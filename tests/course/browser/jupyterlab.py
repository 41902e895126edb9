"""Starts JupyterLab with `make course`, and works in it as a student does."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest
from playwright.sync_api import expect

from gpulab.check.usage import family, kill_all
from tests.waiting import wait_until
from tools.lessons import ROOT

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
needs_chromium = pytest.mark.skipif(
    not CHROMIUM, reason="needs `chromium` on PATH: on Debian, `apt-get install chromium`"
)
PATIENCE_SECONDS = 300  # only a failure waits this long
expect.set_options(timeout=PATIENCE_SECONDS * 1000)


@contextmanager
def make_course(course, home):
    """Yields the address that would open in the student's browser. Settings stay in `home`."""
    places = ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"]
    environment = os.environ | {place: str(home / place) for place in places}
    environment |= {"GPULAB_DEVICE": "virtual", "PYTHONPATH": str(ROOT)}
    # Otherwise a question about Jupyter's news covers a corner of the page.
    settings = home / "JUPYTER_CONFIG_DIR/lab/user-settings/@jupyterlab/apputils-extension"
    settings.mkdir(parents=True)
    (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')
    flags = "--no-browser --allow-root --port=0"
    flags += " --LabApp.news_url=None --LabApp.extension_manager=readonly"  # both go online
    command = ["make", "course", f"PYTHON={sys.executable}", f"JUPYTER_FLAGS={flags}"]
    log = home / "server.log"
    with log.open("w") as output:
        server = psutil.Popen(
            command, cwd=course, env=environment, stdout=output, stderr=subprocess.STDOUT
        )

    def has_started():
        return "is running at" in log.read_text() and any(home.glob("*/jpserver-*.html"))

    try:
        wait_until(lambda: has_started() or server.poll() is not None, PATIENCE_SECONDS)
        assert has_started(), log.read_text()
        started = json.loads(next(home.glob("*/jpserver-*.json")).read_text())
        yield f"{started['url']}?token={started['token']}"
    finally:
        kill_all(family(server))
        server.wait()


class Notebook:
    """The open notebook with this title, once its kernel is ready."""

    def __init__(self, page, title):
        self.page = page
        self.panel = page.locator(".jp-NotebookPanel", has=page.locator("h1", has_text=title))
        expect(self.panel.locator(".jp-Toolbar-kernelName")).to_contain_text("Python")
        expect(page.locator("#jp-main-statusbar")).to_contain_text("| Idle")

    def follow(self, link, title):
        self.panel.get_by_role("link", name=link).last.click()
        return Notebook(self.page, title)

    def cell(self, text):
        editor = self.page.locator(".jp-InputArea-editor", has_text=text)
        return self.panel.locator(".jp-CodeCell", has=editor).first

    def run(self, cell):
        cell.locator(".jp-InputPrompt").click()
        self.page.keyboard.press("Control+Enter")

    def run_up_to(self, cell):
        cell.locator(".jp-InputPrompt").click()
        self.choose("Run", "Run All Above Selected Cell")
        self.run(cell)

    def write(self, cell, source):
        cell.locator(".cm-content").click()
        self.page.keyboard.press("ControlOrMeta+a")
        self.page.keyboard.insert_text(source)

    def choose(self, menu, item):
        self.page.get_by_role("menuitem", name=menu, exact=True).click()
        self.page.locator(".lm-Menu-itemLabel").get_by_text(item, exact=True).click()
