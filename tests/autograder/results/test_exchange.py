"""A hub: nbgrader's exchange, with a Unix user for each student."""

import multiprocessing
import os
import re
import shutil
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import nbformat
import pytest
from nbgrader.auth import Authenticator
from nbgrader.coursedir import CourseDirectory
from nbgrader.exchange import default as exchange
from traitlets.config import Config

from autograder.__main__ import main
from autograder.master import load_master
from tests.autograder import ways_out
from tests.autograder.sample_class import nbgrader
from tests.autograder.tiny_lab import LAB, configure, worked
from tools.labs import COURSE, LABS

USERS = {"daemon": 1, "bin": 2}  # accounts that every Linux has


@pytest.fixture
def hub():
    if os.geteuid():
        pytest.skip("needs root, to act as other users")
    with tempfile.TemporaryDirectory() as name:
        top = Path(name)
        top.chmod(0o755)
        (top / "exchange").mkdir()
        (top / "exchange").chmod(0o1777)
        for user, uid in USERS.items():
            (top / user).mkdir(mode=0o700)
            os.chown(top / user, uid, uid)
        yield top


def become(hub, user):
    os.setgroups([])
    os.setgid(USERS[user])
    os.setuid(USERS[user])
    os.chdir(hub / user)
    os.environ.pop("JUPYTERHUB_USER", None)


def as_user(hub, user, function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork"), become, (hub, user)) as pool:
        return pool.submit(function, *arguments).result()


def use_exchange(step):
    """With the students' settings from docs/instructors.md."""
    settings = {"root": "../exchange", "cache": "cache", "assignment_dir": "labs"}
    coursedir = CourseDirectory(course_id="feeding-the-gpu", assignment_id=LAB)
    step(coursedir, Authenticator(), config=Config({"Exchange": settings})).start()


def pages_within_reach(*folders):
    return [
        name for top in folders for _, _, names in os.walk(top) for name in names if ".html" in name
    ]


def test_each_student_fetches_their_own_score_and_reaches_no_other(course, hub):
    configure(course, f"c.Exchange.root = {str(hub / 'exchange')!r}")
    nbgrader(course, "release_assignment", LAB)
    answers = {"daemon": {}, "bin": {"double": "def double(x): return x", "essay": "Because."}}
    for user in USERS:
        as_user(hub, user, use_exchange, exchange.ExchangeFetchAssignment)
        nbformat.write(worked(course, **answers[user]), hub / user / "labs" / LAB / f"{LAB}.ipynb")
        as_user(hub, user, use_exchange, exchange.ExchangeSubmit)
    nbgrader(course, "collect", LAB)

    def fetched_after_release():
        assert main(["grade", LAB], course) == 0
        ways_out.formgrader(course).release_feedback(LAB)
        for user in USERS:
            shutil.rmtree(hub / user / "labs" / LAB / "feedback", ignore_errors=True)
            as_user(hub, user, use_exchange, exchange.ExchangeFetchFeedback)
        pages = hub.glob(f"*/labs/{LAB}/feedback/*/*.html")
        return {page.relative_to(hub).parts[0]: ways_out.score_on(page) for page in pages}

    ways_out.formgrader(course).autograde(LAB, "bin")
    ways_out.press_in_formgrader(course, "bin", "answer-essay", 1)
    assert fetched_after_release() == {"daemon": 6, "bin": 5}

    everywhere = hub / "exchange", hub / "bin", course.root
    assert len(pages_within_reach(*everywhere)) > 4
    assert as_user(hub, "daemon", pages_within_reach, *everywhere) == []
    with pytest.raises(PermissionError):  # which holds the others' secrets
        as_user(hub, "daemon", os.listdir, hub / "exchange" / "feeding-the-gpu" / "inbound")

    ways_out.press_in_formgrader(course, "bin", "answer-essay", None)
    assert fetched_after_release() == {"daemon": 6}


@pytest.mark.parametrize("lab", LABS)
def test_a_lab_needs_only_what_a_hub_has(lab):
    text = nbformat.writes(load_master(COURSE.directory(), lab).notebook)
    assert "make score" not in text
    links = re.findall(r"\]\((\.[^)#]*)", text)
    assert links
    assert [link for link in links if not link.startswith(("../../course/", "../../docs/"))] == []
