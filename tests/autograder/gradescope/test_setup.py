"""setup.sh's choice of a Python. Stand-ins take the place of pip and uv, which install."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from autograder.course import ROOT

pytestmark = pytest.mark.skipif(not shutil.which("setpriv") or os.geteuid(), reason="needs root")
TOOLS = "bash", "dirname", "env", "ln", "mkdir", "setpriv"


def write_program(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


@pytest.fixture
def top():
    """The first Python on the path is in a folder that only root can enter."""
    with tempfile.TemporaryDirectory() as name:
        top = Path(name)
        for folder in ("source/gpulab", "tools"):
            (top / folder).mkdir(parents=True)
        for tool in TOOLS:
            (top / "tools" / tool).symlink_to(shutil.which(tool))
        for python in (top / "closed" / "python3", top / "open" / "python3"):
            write_program(python, f'case "$2" in *_base_executable*) echo {python};; esac')
        write_program(
            top / "source/.uv/bin/uv",
            f'python=$4; [ "$3" = --managed-python ] && python={top}/closed/python3\n'
            'echo "uv $*"; mkdir -p .venv/bin; ln -s "$python" .venv/bin/python',
        )
        shutil.copy(ROOT / "autograder" / "gradescope" / "setup.sh", top / "source")
        for path in [top, *filter(Path.is_dir, top.rglob("*"))]:
            path.chmod(0o700 if path.name == "closed" else 0o755)
        yield top


def set_up(top, *folders):
    path = ":".join(str(top / each) for each in (*folders, "tools"))
    command = ["bash", str(top / "source" / "setup.sh")]
    return subprocess.run(command, env={"PATH": path}, capture_output=True, text=True)


def test_a_python_that_only_root_can_run_is_passed_over(top):
    done = set_up(top, "closed", "open")
    assert done.returncode == 0, done.stderr
    assert (top / "source/.venv/bin/python").readlink() == top / "open" / "python3"


def test_with_no_other_one_is_fetched_and_if_that_is_no_better_the_build_fails(top):
    done = set_up(top, "closed")
    assert "--managed-python" in done.stdout
    assert done.returncode == 1
    assert "The user nobody cannot run" in done.stderr
