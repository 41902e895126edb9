"""`gpulab run`, as a user meets it."""

import json
import subprocess
import sys

import pytest

from gpulab import load_trace

RACY = """import cupy as cp, cupyx
from cupyx.profiler import time_range
a, b = cp.cuda.Stream(non_blocking=True), cp.cuda.Stream(non_blocking=True)
x = cp.empty(1024, cp.float32)
host = cupyx.zeros_pinned(1024, cp.float32)
with time_range('say "é"'):
    x.set(host, a)
    with b:
        y = x + 1
"""


@pytest.fixture
def run(tmp_path):
    def run_script(source, *options, arguments=(), encoding="utf-8"):
        (tmp_path / "script.py").write_bytes(source.encode(encoding))
        command = [sys.executable, "-m", "gpulab", "run", "--device", "virtual", *options]
        command += ["script.py", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return run_script


def test_stdout_is_the_scripts_and_the_summary_goes_to_stderr(run, tmp_path):
    (tmp_path / "beside.py").write_text("N = 1000")
    done = run(
        "import sys, beside, cupy as cp, numpy as np\r\nif __name__ == '__main__':\r\n"
        "    print(int(cp.asarray(np.arange(beside.N)).sum()), sys.argv[1:])\r\n",
        arguments=["--device", "x y"],
        encoding="utf-8-sig",
    )
    assert (done.returncode, done.stdout) == (0, "499500 ['--device', 'x y']\n")
    for words in ("modelled on a virtual H100", "upload   |", "1 upload (0 pageable)", "No hazard"):
        assert words in done.stderr


def test_a_hazard_gives_status_3_and_all_three_files(run, tmp_path):
    options = ["--report", "r.json", "--trace", "t.json", "--timeline", "t.png"]
    done = run(RACY + "import os, sys; os.chdir('/'); sys.exit(5)", *options)
    assert done.returncode == 3
    assert "script.py, line 7: x.set(host, a)" in done.stderr
    report = json.loads((tmp_path / "r.json").read_text())
    assert [hazard["second"]["site"]["line"] for hazard in report["hazards"]] == [9]
    assert report["kernels"] == []
    assert sum(report["breakdown_ms"].values()) == pytest.approx(report["wall_ms"])
    assert load_trace(tmp_path / "t.json").select("range")[0].name == 'say "é"'
    assert (tmp_path / "t.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("source", "status", "words"),
    [
        ("import sys; sys.exit(9)", 9, "ended with status 9; this covers only what ran"),
        ("import sys; sys.exit('bad news')", 1, "bad news"),
        ("import cupy as cp\ncp.ones(3)[7]", 1, "IndexError"),
        ("def broken(:", 1, "SyntaxError"),
        ("import cupy as cp\ncp.linalg.tensorinv(cp.ones(4))", 1, "no cupy.linalg.tensorinv"),
    ],
)
def test_otherwise_the_status_is_the_scripts_own(run, source, status, words):
    done = run(source)
    assert done.returncode == status
    assert words in done.stderr
    assert "gpulab/" not in done.stderr


def test_the_scripts_clock_reads_modelled_time(run):
    source = "import time\nstart = time.time()\ntime.sleep(900)\nprint(round(time.time() - start))"
    assert run(source).stdout == "900\n"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--report", "nowhere/r.json"], "does not exist"),
        (["--trace", "."], "it is a folder"),
        (["--report", "script.py"], "must be different files"),
        (["--device", "tpu"], "--device is 'tpu'"),
        (["missing.py"], "Cannot read the script missing.py"),
    ],
)
def test_bad_options_stop_it_before_the_script_runs(run, tmp_path, options, words):
    done = run("print('ran')", *options)
    assert (done.returncode, done.stdout) == (2, "")
    assert words in done.stderr
    assert (tmp_path / "script.py").read_text() == "print('ran')"


SOLVER = """import cupy as cp
x = cp.ones(1000)
for step in range(50):
    x = (cp.sqrt(x + 1) * 2 - 1) * x / x + 0
    if cp.abs(x).max() > 100:
        break
"""


def test_it_ends_with_the_findings_and_the_report_has_them(run, tmp_path):
    done = run(SOLVER, "--report", "r.json")
    report = json.loads((tmp_path / "r.json").read_text())
    lines = {each["kind"]: each["sites"][0]["line"] for each in report["findings"]}
    assert (done.returncode, lines) == (0, {"launch_bound": 4, "host_waits": 5})
    assert report["diagnosis"]["gpus"][0]["launching_ms"] > report["wall_ms"] / 2
    assert "launching took" in done.stderr
    assert done.stderr.splitlines()[-1].startswith("Predicted with all of them mended")


def test_it_says_that_the_virtual_gpu_does_not_see_pytorch(run, tmp_path):
    (tmp_path / "torch.py").write_text("")
    done = run("import torch", "--report", "r.json")
    assert "whose work the virtual GPU does not see" in done.stderr
    assert json.loads((tmp_path / "r.json").read_text())["findings"] == []


def test_the_scripts_own_code_costs_what_it_took_and_the_date_is_real(run):
    done = run(
        "import time, datetime, cupy as cp\n"
        "start, real = time.perf_counter(), datetime.datetime.now()\n"
        "while (datetime.datetime.now() - real).total_seconds() < 0.2: pass\n"
        "took = (datetime.datetime.now() - real).total_seconds()\n"
        "print(time.perf_counter() - start >= took, abs(time.time() - real.timestamp()) < 60)\n"
        "cp.ones(20_000_000).sum()\n"
    )
    assert done.stdout == "True True\n"


def test_our_own_work_is_not_charged(run):
    source = (
        "import time, cupy as cp\nx = cp.ones(4_000_000)\n"
        "start, real = time.time(), time.process_time()\n"
        "for _ in range(10): cp.exp(x, out=x)\n"
        "print((time.time() - start) / (time.process_time() - real) < 0.5)"
    )
    assert run(source).stdout == "True\n"


@pytest.mark.parametrize(
    "source",
    [
        "import threading\nthreading.Timer(0.2, cp.cuda.malloc_managed, [8]).start()",
        "from concurrent.futures import *\nThreadPoolExecutor().submit(cp.cuda.malloc_managed, 8)",
        "try: cp.cuda.malloc_managed(8)\nexcept Exception: pass",
    ],
)
def test_a_refusal_anywhere_makes_the_run_incomplete(run, source, tmp_path):
    done = run(f"import cupy as cp\n{source}", "--report", "r.json")
    assert (done.returncode, "No hazard" in done.stderr) == (4, False)
    assert "The run is incomplete" in done.stderr
    assert json.loads((tmp_path / "r.json").read_text())["hazards_checked"] is False


def test_more_busy_tasks_than_cores_and_timeit(run):
    done = run(
        "import os, timeit, cupy as cp\nfrom concurrent.futures import ThreadPoolExecutor\n"
        "with ThreadPoolExecutor(4 * os.cpu_count()) as pool:\n"
        "    task = lambda n: (cp.ones(9), sum(range(50_000 + 999 * n)))\n"
        "    print(len(list(pool.map(task, range(60)))))\n"
        "print(round(timeit.timeit(lambda: __import__('time', globals()).sleep(50), number=2)))"
    )
    assert (done.returncode, done.stdout) == (0, "60\n100\n")
    assert "the GIL" in done.stderr
