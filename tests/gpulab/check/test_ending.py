"""A check leaves no process behind."""

import psutil
import pytest

from gpulab.check import launcher
from gpulab.check.usage import kill_all
from tests.leftovers import followed
from tests.waiting import wait_until

NOTEBOOK = """
import subprocess, sys
import gpulab
from gpulab import check

gpulab.setup()
check.launcher.CAN_FORK = sys.argv[1] == "True"
check.simulate(lambda: subprocess.run(["sleep", "600"]))
"""
LEADER = """
import os, subprocess

os.setsid()
subprocess.run(["sleep", "600"])
"""


@pytest.mark.parametrize("forks", {False, launcher.CAN_FORK})
def test_a_waiting_answer_ends_with_a_killed_notebook(forks, monkeypatch):
    monkeypatch.setenv("GPULAB_DEVICE", "virtual")
    with followed(NOTEBOOK, forks) as (notebook, alive):
        assert wait_until(lambda: "sleep" in alive())
        notebook.kill()
        wait_until(lambda: not alive())
        assert alive() == []


def test_a_process_too_new_to_be_listed_is_killed_with_its_leader():
    with followed(LEADER) as (leader, alive):
        assert wait_until(lambda: "sleep" in alive())
        kill_all([psutil.Process(leader.pid)])
        wait_until(lambda: not alive())
        assert alive() == []
