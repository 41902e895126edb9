"""`gpulab diagnose`, as a user meets it."""

import json
import re
import subprocess
import sys

import pytest

from gpulab.cli import main
from tests.gpulab.trace.constructed import pageable_training
from tools.lessons import ROOT


@pytest.fixture
def profile(tmp_path):
    return str(pageable_training().save(tmp_path))


def test_json_has_the_promised_keys_and_the_page_is_written(profile, tmp_path, capsys):
    assert main(["diagnose", profile, "--json", "--html", str(tmp_path / "page.html")]) == 0
    data = json.loads(capsys.readouterr().out)
    (gpu,) = data["gpus"]
    assert (data["version"], gpu["index"], gpu["name"]) == (1, 0, "NVIDIA A100")
    assert (gpu["kernels"], gpu["kernel_ms"], gpu["limit"]) == (6, 6, "link")
    assert gpu["wall_ms"] == pytest.approx(66.6, abs=0.1)
    finding = gpu["findings"][0]
    assert (finding["kind"], finding["count"], finding["lesson"]) == ("pageable_copies", 6, "04")
    assert finding["sites"] == [{"file": "", "line": 0, "text": "aten::to, in forward"}]
    assert finding["evidence"] in (tmp_path / "page.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--gpu", "3"], "no GPU work on GPU 3. It has some on 0"),
        (["--link-gbps", "0"], "above 0"),
        (["--link-gbps", "nan"], "above 0"),
        (["--html", "nowhere/page.html"], "does not exist"),
        (["--html", "run.json"], "must be different files"),
    ],
)
def test_bad_options_give_status_2(profile, options, words, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["diagnose", profile, *options]) == 2
    printed = capsys.readouterr()
    assert (printed.out, (tmp_path / "run.json").read_text()) == ("", pageable_training().text())
    assert words in printed.err


def test_it_needs_no_device_and_no_plotting(profile):
    code = (
        "import sys; from gpulab.cli import main; main(['diagnose', sys.argv[1]]); "
        "print(sorted({'simpy', 'cupy', 'torch', 'matplotlib'} & set(sys.modules)))"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, profile], text=True)
    assert printed.endswith("\n[]\n")


def test_the_readme_shows_what_it_prints(capsys, monkeypatch):
    readme = (ROOT / "README.md").read_text("utf-8")
    monkeypatch.chdir(ROOT)
    assert main(["diagnose", re.search(r"gpulab diagnose (examples/\S+)", readme)[1]]) == 0
    shown = re.search(r"```text\n(.*?)```", readme, re.DOTALL)[1].splitlines()
    assert set(shown) - {"..."} <= set(capsys.readouterr().out.splitlines())
