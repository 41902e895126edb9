"""The recorder, the supplied work and the commands, on real CuPy."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

import gpulab
from gpulab import check, plots, profile, service, session, workloads
from gpulab.hardware import cupti, discovery
from gpulab.hardware.backend import RealBackend
from tests.gpulab.check.pickled_answers import HELPER_FILE, PRELUDE, WAYS
from tests.parity import snippets
from tests.parity.outcomes import comparable, outcome
from tests.parity.test_parity import RECORDED
from tools.labs import run_cell
from tools.lessons import ROOT


def gpulab_command(*arguments):
    command = [sys.executable, "-m", "gpulab", *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


# Their time goes on compiling, and none depends on when work ends.
VALUES_ONLY = ["EVERYDAY", "CREATION", "ARITHMETIC", "REDUCTIONS", "LAYOUT", "KERNELS", "GENERATED"]


def snippets_in(*groups):
    return [line for group in groups for line in getattr(snippets, group).strip().splitlines()]


def assert_as_recorded(lines):
    changed = [
        f"{line} gives {str(now)[:120]}"
        for line in lines
        if comparable(now := outcome(line)) != comparable(RECORDED[line])
    ]
    assert len(lines) > 30
    assert not changed, "\n".join(changed)


@pytest.mark.untimed
@pytest.mark.parametrize("group", VALUES_ONLY)
def test_real_cupy_still_gives_the_values_that_were_recorded(group):
    assert_as_recorded(snippets_in(group))


def test_real_cupy_still_does_the_rest_as_was_recorded(device):
    # How SMs split depends on the card and on the driver, and the recording's is for CUDA 13.0.
    same_card = "H100" in device.name and discovery.find_driver().cuda == (13, 0)
    splits, values_only = snippets_in("GREEN_CONTEXTS"), snippets_in(*VALUES_ONLY)
    compared = [line for line in RECORDED if same_card or line not in splits]
    assert len(compared) > 300
    assert_as_recorded([line for line in compared if line not in values_only])


def mixed_program():
    import cupy as cp
    import cupyx
    from cupyx.profiler import time_range

    pageable, pinned = np.ones(2**20, np.float32), cupyx.zeros_pinned(2**19, np.float32)
    x, stream = cp.empty(2**20, cp.float32), cp.cuda.Stream(non_blocking=True)
    with time_range("first half"):
        x.set(pageable)
        workloads.enhance(x, out=x, ms=1)
        x.get(out=pageable)
    with stream:
        x[: 2**19].set(pinned)
        workloads.busy(10)  # long enough that a slow host, too, is left waiting for it
        x[: 2**19].get(out=pinned, blocking=False)
    workloads.host_work(0.5, "reply")
    stream.synchronize()


def test_the_real_and_the_virtual_trace_tell_the_same_story():
    def story(trace):
        spans = trace.select("upload", "kernel", "download")
        return [(span.name, span.stream, span.nbytes, span.pinned) for span in spans]

    mixed_program()
    with gpulab.record() as real:
        mixed_program()
    assert real.measured
    assert story(real) == story(check.simulate(mixed_program))
    assert [span.name for span in real.select("range", "host")] == ["first half", "reply"]
    assert [round(span.ms) for span in real.select("kernel")] == [1, 10]
    wait, kernel = (max(real.select(kind), key=lambda span: span.ms) for kind in ("wait", "kernel"))
    together_ns = min(wait.end_ns, kernel.end_ns) - max(wait.start_ns, kernel.start_ns)
    assert together_ns > (kernel.end_ns - kernel.start_ns) / 2
    assert sum(part.ms for part in gpulab.breakdown(real)) == pytest.approx(real.ms)


def test_spans_say_which_device_thread_and_call_they_belong_to():
    import cupy as cp
    from cupyx.profiler import time_range

    def upload(name):
        with time_range(name):
            x.set(np.ones(2**20))
            workloads.host_work(0.1, name)

    x = cp.empty(2**20)
    with gpulab.record(calls=True) as trace, ThreadPoolExecutor(1) as pool:
        upload("here")
        pool.submit(upload, "there").result()
        workloads.busy(0.1)
    calls = {span.correlation: span for span in trace.spans if span.name == "copy call"}
    assert [calls[span.correlation].thread for span in trace.select("upload")] == [0, 1]
    for kind in ("range", "host"):
        assert [(s.name, s.thread) for s in trace.select(kind)] == [("here", 0), ("there", 1)]
    (kernel,) = trace.select("kernel")
    assert {span.device for span in trace.select("upload", "kernel")} == {0}
    assert max(calls) < kernel.correlation < max(calls) + 100


def test_recording_calls_shows_pinning():
    import cupy as cp

    with gpulab.record(calls=True) as trace:
        cp.cuda.PinnedMemory(2**24)
    assert [span.name for span in trace.select("allocate")] == ["pin", "unpin"]


@pytest.mark.untimed
def test_more_records_than_one_buffer_holds():
    import cupy as cp

    x = cp.ones(4)
    with gpulab.record() as trace:
        for _ in range(100_000):
            cp.negative(x, out=x)
    assert len(trace.select("kernel")) == 100_000


def test_without_cupti_timing_works_and_says_what_is_lost(monkeypatch):
    def refuse(cuda_major):
        raise cupti.CuptiError("it was refused")

    def request():
        workloads.host_work(1, "decode")
        workloads.busy(5)

    monkeypatch.setattr(cupti, "load", refuse)
    monkeypatch.setattr(session, "_backend", RealBackend(discovery.find_gpu()))
    (trace,) = gpulab.typical_traces(request)
    assert 6 < trace.ms < 7
    assert "no copies or kernels, because it was refused" in trace.lost
    assert gpulab.breakdown(trace)["not recorded"] == pytest.approx(5, abs=0.5)
    assert "no copies or kernels" in plots.timeline(trace).description


@pytest.mark.untimed
@pytest.mark.parametrize("size", [1, 1000, 3_000_001])
def test_enhance_matches_its_twin(size):
    import cupy as cp

    values = np.random.default_rng(size).normal(size=size).astype(np.float32)
    twin = np.empty_like(values)
    workloads.ENHANCE.twin(values, twin, size, 0)
    np.testing.assert_array_equal(workloads.enhance(cp.asarray(values)).get(), twin)


@pytest.mark.untimed
def test_resize_matches_its_twin():
    import cupy as cp

    from gpulab.cases import a

    rng = np.random.default_rng(0)
    image, table = (rng.integers(0, 256, shape, np.uint8) for shape in (a.IMAGE_SHAPE, 256))
    twin = np.empty(a.THUMBNAIL_SHAPE, np.uint8)
    a.RESIZE.twin(image, table, twin, 0)
    np.testing.assert_array_equal(a.resize(cp.asarray(image), cp.asarray(table)).get(), twin)


@pytest.mark.untimed
def test_thumbnails_matches_its_twin():
    import cupy as cp

    from gpulab.capstone import fused

    frames = np.random.default_rng(0).integers(0, 256, fused.FRAMES_SHAPE, np.uint8)
    twin = np.empty(fused.THUMBNAILS_SHAPE, np.uint8)
    fused.KERNEL.twin(frames, twin, twin.shape[2], twin.size, 0)
    np.testing.assert_array_equal(fused.thumbnails(cp.asarray(frames)).get(), twin)


@pytest.mark.untimed
def test_the_replicas_run_here_and_give_the_right_results():
    from gpulab.cases import a, b, c

    assert a.serve(3) == [255, 254, 253]
    assert [float(loss) for loss in b.train(2, 1_000_000)] == [1, 0.5]
    result, log = c.analyse(np.full(1000, 2.0**64, np.float32))
    np.testing.assert_allclose([*log[:, 2], result[0]], 2.0 ** (64 / 2 ** np.arange(1, 8)), 1e-5)


@pytest.mark.untimed
def test_a_refused_partition_falls_back_to_the_virtual_gpu():
    code = """
import gpulab
from gpulab.hardware import green
from cuda.core import Device
green._partition_once = lambda: Device(99)
gpulab.setup(green_contexts=True)
import cupy, cuda.core
print(cupy.arange(3), cuda.core.Device().name)
"""
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert "refused to make one" in done.stdout
    assert "[0 1 2] virtual H100" in done.stdout


@pytest.mark.parametrize(("ms", "share"), [(0.3, 1), (4, 1), (7.7, 1), (3, 0.25)])
def test_busy_takes_its_declared_time(ms, share):
    (trace,) = gpulab.typical_traces(lambda: workloads.busy(ms, share))
    assert trace.busy_ms("kernel") == pytest.approx(ms, rel=0.03)


def test_host_stages_cost_about_what_they_declare():
    def stages():
        service.shrink(service.to_float(service.decode(0)))

    (real,) = gpulab.typical_traces(stages)
    assert [span.name for span in real.select("host")] == ["decode", "to_float", "shrink"]
    for measured, modelled in zip(real.select("host"), check.simulate(stages).spans, strict=True):
        assert modelled.ms / 3 < measured.ms < modelled.ms * 3


@pytest.mark.untimed
@pytest.mark.parametrize("way", WAYS)
def test_an_answer_written_against_real_cupy_is_carried(way, tmp_path, monkeypatch):
    monkeypatch.setenv("NBGRADER_EXECUTION", "autograde")  # no second run on the real GPU
    (tmp_path / "my_helper.py").write_text(HELPER_FILE)
    monkeypatch.syspath_prepend(tmp_path)
    namespace = {"__name__": "__main__"}
    run_cell(PRELUDE + WAYS[way], namespace)
    x = np.arange(100, dtype=np.float32)
    with check.run(namespace["answer"], x) as run:
        run.returns(2 * x)
        run.computes_on_gpu()


def test_a_recording_can_begin_again_after_an_interrupt():
    recording = gpulab.record(calls=True)
    recording.__enter__()
    session._after_cell(SimpleNamespace(error_in_exec=KeyboardInterrupt()))
    with gpulab.record(calls=True) as trace:
        workloads.busy(1)
    assert [span.name for span in trace.select("kernel")] == ["busy"]


@pytest.mark.untimed
def test_run_records_a_plain_script(tmp_path):
    script, report, trace = tmp_path / "s.py", tmp_path / "report.json", tmp_path / "trace.json"
    script.write_text(
        "import cupy as cp, numpy as np, sys\nfrom cupyx.profiler import time_range\n"
        "with time_range('sum'):\n    print(int(cp.asarray(np.arange(1000)).sum()))\nsys.exit(7)\n"
    )
    done = gpulab_command("run", "--device", "gpu", "--report", report, "--trace", trace, script)
    assert (done.returncode, done.stdout) == (7, "499500\n")
    assert "measured on" in done.stderr
    assert json.loads(report.read_text())["uploads"] == {"count": 1, "bytes": 8000}
    assert "sum" in [span.name for span in gpulab.load_trace(trace).select("range")]


def test_calibrate_writes_a_profile_of_this_card(tmp_path, device):
    assert gpulab_command("calibrate", "-o", tmp_path / "mine.json").returncode == 0
    mine = profile.load(str(tmp_path / "mine.json"))
    assert mine.card == device.card
    assert mine.compute.memory_gbps > 2 * mine.link.upload_gbps


@pytest.mark.untimed
def test_doctor_finds_nothing_wrong():
    done = gpulab_command("doctor")
    assert done.returncode == 0
    assert "CUPTI records copies and kernels" in done.stdout


@pytest.mark.untimed
def test_a_hidden_gpu_is_named_as_the_cause(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("GPULAB_DEVICE", "auto")
    code = "import gpulab; gpulab.setup(); import cupy; print(cupy.arange(3))"
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert "CUDA_VISIBLE_DEVICES" in done.stdout
    assert "virtual GPU" in done.stdout
    assert done.stdout.endswith("[0 1 2]\n")
