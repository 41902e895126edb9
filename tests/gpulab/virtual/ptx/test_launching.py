"""A user's kernel among streams, checks, files and commands."""

import json
import subprocess
import sys

import numpy as np
import pytest

import gpulab
from gpulab import check, plots
from gpulab.errors import GpuLabError
from tools.lessons import ROOT, execute

FILL = """extern "C" __global__ void fill(int* a, int start, int step) {
    a[start + step * threadIdx.x] = 1;
}"""


@pytest.mark.parametrize(
    ("second", "hazards"), [((64, 1), 0), ((1, 2), 0), ((62, 1), 1), ((0, 2), 1)]
)
def test_between_streams_only_the_bytes_that_were_touched_count(second, hazards, cp):
    a, fill = cp.empty(128, cp.int32), cp.RawKernel(FILL, "fill")
    with gpulab.record() as trace:
        for arguments in [(0, 2), second]:
            fill((1,), (32,), (a, *arguments), stream=cp.cuda.Stream(non_blocking=True))
    assert len(trace.hazards) == hazards


def test_a_pointer_works_from_a_table_and_from_an_earlier_launch(cp, launch):
    a, b = cp.zeros(1, cp.int32), cp.zeros(1, cp.int32)
    table = cp.array([a.data.ptr, 0], cp.uint64)
    launch("int** table, int* b", "table[1] = b;", 1, 1, table, b)
    assert launch("int** table", "*table[t] = t + 5;", 1, 2, table).hazards == []
    assert (a.item(), b.item()) == (5, 6)


def test_printf_formats_as_c_does(launch, capsys):
    body = (
        r'printf("%d|%5.2f|%s|%c|%lld|%x|%u%%\n", -t, t / 4.0, "é", 65 + t, -1ll << 40, 255, -1);'
    )
    launch("", body, 1, 2)
    assert capsys.readouterr().out.splitlines() == [
        "0| 0.00|é|A|-1099511627776|ff|4294967295%",
        "-1| 0.25|é|B|-1099511627776|ff|4294967295%",
    ]


def test_printf_takes_a_width_from_its_arguments(launch, capsys):
    launch("", 'printf("%*d|%e", 3, 4, 1.5);', 1, 1)
    assert capsys.readouterr().out == "  4|1.500000e+00"


def test_a_remainder_of_128_bits_is_pythons(cp):
    code = """extern "C" __global__ void k(size_t* x, size_t m) {
        x[threadIdx.x] = (unsigned __int128)x[threadIdx.x] * x[threadIdx.x] % m;
    }"""
    numbers, modulus = [3**40, 2**64 - 1, 7**22, 5], 2**61 - 1
    x = cp.array(numbers, cp.uint64)
    cp.RawKernel(code, "k", ("--device-int128",))((1,), (4,), (x, modulus))
    assert x.tolist() == [number**2 % modulus for number in numbers]


def test_a_kernel_that_waits_for_the_clock_takes_that_long(launch):
    body = "long long start = clock64(); while (clock64() - start < 17550000) {}"
    assert launch("", body, 1, 32).busy_ms("kernel") == pytest.approx(10, rel=0.03)


def test_modelled_time_grows_with_wasted_sectors(cp, launch):
    a = cp.empty(2**21, cp.int32)
    dense, sparse = (launch("int* a, int s", "a[i * s] = 1;", 1024, 256, a, s) for s in (1, 8))
    assert sparse.busy_ms("kernel") > 1.5 * dense.busy_ms("kernel")


def test_a_grid_of_threads_for_blocks_is_refused_at_once(cp):
    with pytest.raises(GpuLabError, match="at most 1,073,741,824 threads"):
        cp.RawKernel(FILL, "fill")((2**23,), (256,), (cp.empty(1, cp.int32), 0, 0))


def test_a_check_carries_kernels_and_modules_from_outside_the_answer(cp):
    module, kernel = cp.RawModule(code=FILL), cp.RawKernel(FILL, "fill")

    def answer(a):
        module.get_function("fill")((1,), (2,), (a, 0, 1))
        kernel((1,), (1,), (a, 3, 1))
        return a

    with check.run(answer, check.on_device(np.zeros(4, np.int32))) as run:
        run.returns(np.int32([1, 1, 0, 1]), on="device")
        run.own_kernels(at_most=2)
        with pytest.raises(Exception, match="launches 2 kernels, and the limit is 1"):
            run.own_kernels(at_most=1)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("a[0] = b;", r'kernel.cu\(2\): error: identifier "b" is undefined'),
        ("__shared__ int s[99999]; s[*a] = 1; *a = s[1];", "too much shared data"),
        ("for (int j = 1; j != a[1]; j += 2) a[0] += j;", "never ends.*\n.*\n.*kernel k, line 2"),
    ],
)
def test_a_check_gives_the_compilers_error_or_the_endless_line(body, words, cp):
    kernel = cp.RawKernel(f'extern "C" __global__ void k(int* a) {{\n{body} }}', "k")
    with pytest.raises(check.CheckFailedError, match=words):
        check.run(lambda: kernel((1,), (1,), (cp.zeros(2, cp.int32),))).__enter__()


def test_the_report_has_each_launchs_counts_and_the_trace_keeps_them(tmp_path):
    script = f"import cupy as cp\nfill = cp.RawKernel({FILL!r}, 'fill')\na = cp.empty(256, 'i4')\n"
    script += "for step in (1, 8, 9, 9):\n    fill((1,), (32,), (a, 0, step))\n"
    (tmp_path / "s.py").write_text(script)
    options = [
        "--device",
        "virtual",
        "--report",
        "r.json",
        "--trace",
        "t.json",
        "--timeline",
        "t.png",
    ]
    command = [sys.executable, "-m", "gpulab", "run", *options, "s.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 3
    assert "kernel fill, launched 4 times\n  global stores: 25 sectors a request" in done.stderr

    report = json.loads((tmp_path / "r.json").read_text())
    assert report["kernels"][1] | {"lines": []} == {
        **{"name": "fill", "grid": [1, 1, 1], "block": [32, 1, 1], "lines": []},
        **{"global_load_requests": 0, "global_load_sectors": 0},
        **{"global_store_requests": 1, "global_store_sectors": 32},
        **{"shared_load_wavefronts": 0, "shared_store_wavefronts": 0},
    }
    (hazard,) = report["hazards"]
    assert (hazard["count"], hazard["first"]["site"]["line"], hazard["second"]["site"]["line"]) == (
        2,
        5,
        2,
    )
    launches = gpulab.load_trace(tmp_path / "t.json").launches
    assert [each.counts["global_store_sectors"] for each in launches] == [4, 32, 32, 32]


@pytest.fixture
def no_compiler(tmp_path, monkeypatch):
    """As on macOS, for the processes that this test starts."""
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['cuda.pathfinder'] = None")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    return tmp_path


def test_with_no_compiler_the_lesson_shows_its_recordings(no_compiler):
    notebook, _ = execute(ROOT / "course" / "09-cuda-kernels.ipynb", "virtual", no_compiler)
    shown = json.dumps([cell.get("outputs") for cell in notebook.cells])
    assert "run_first_kernel was not run: it needs NVIDIA's compiler" in shown
    assert "32 wavefronts a request" in shown


def test_with_no_compiler_a_check_cannot_be_graded_and_a_calculation_can(no_compiler):
    script = """
import gpulab, pytest
from tools.labs import master, run_exercise
gpulab.setup()
run_exercise(master("09-cuda-kernels"), "least_padding")
with pytest.raises(gpulab.errors.CannotGradeError, match="cannot be graded here.*NVRTC"):
    run_exercise(master("09-cuda-kernels"), "white_balance")
"""
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)


@pytest.mark.parametrize(
    ("memory", "stride", "words"),
    [
        ("global", 1, "4 sectors, and 100%"),
        ("global", 3, "12 sectors, and 33%"),
        ("global", 0, "1 sector, and 12%"),
        ("shared", 0, "1 wavefront, from 1 bank"),
        ("shared", 24, "8 wavefronts, from 4 banks"),
        ("shared", 33, "1 wavefront, from 32 banks"),
    ],
)
def test_the_picture_of_a_warp_says_what_it_costs(memory, stride, words):
    assert words in repr(plots.warp({"mine": (memory, np.arange(32) * stride)}, title="A warp"))
