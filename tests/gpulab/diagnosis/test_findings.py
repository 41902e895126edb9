"""The rules for findings, on the virtual GPU and on constructed files."""

import numpy as np
import pytest

import gpulab
from gpulab import check
from gpulab.errors import GpuLabError
from gpulab.workloads import busy, host_work
from tests.gpulab.trace.constructed import Profile, pageable_training


def diagnosis_of(work):
    with gpulab.record() as trace:
        work()
    return gpulab.diagnose(trace)


def kinds(diagnosis):
    return [finding.kind for finding in diagnosis.findings]


@pytest.mark.parametrize(
    ("card", "given", "gbps", "source"),
    [
        ("Tesla T4", None, 12, "PCIe 3"),
        ("NVIDIA GeForce RTX 4090", None, 25, "PCIe 4"),
        ("NVIDIA H100 PCIe", None, 50, "PCIe 5"),
        ("Mystery", None, 25, "assumed"),
        ("Tesla T4", 10, 10, "as you gave it"),
    ],
)
def test_the_saving_is_at_the_links_rate_and_says_whence(card, given, gbps, source, tmp_path):
    finding = gpulab.diagnose(pageable_training().save(tmp_path, card=card), None, given).findings[
        0
    ]
    assert finding.saving_ms == pytest.approx(6 * (10 - 50 / gbps), rel=0.02)
    assert source in finding.evidence


def test_pinned_copies_in_the_trace_give_the_rate(tmp_path):
    profile = pageable_training()
    profile.call("cudaMemcpyAsync", 70_000)
    profile.work("gpu_memcpy", "Memcpy HtoD (Pinned -> Device)", 70_010, 1000, bytes=7_000_000)
    (gpu,) = gpulab.diagnose(profile.save(tmp_path)).gpus
    assert (gpu.link_gbps, gpu.link_source) == (7, "from the pinned copies in this trace")


@pytest.mark.parametrize(("host_ms", "expected"), [(0.4, []), (0.7, ["host_waits"])])
def test_a_saving_under_a_twentieth_is_not_listed(cp, host_ms, expected):
    def loop():
        for _ in range(20):
            host_work(host_ms)
            busy(10)
            cp.cuda.Device().synchronize()

    assert kinds(diagnosis_of(loop)) == expected


def test_time_that_two_faults_explain_goes_to_the_higher(cp):
    def loop():
        x = cp.ones(2**21)
        for _ in range(5):
            x = cp.asarray((x + 1).get())

    assert kinds(diagnosis_of(loop)) == ["round_trips"]


def test_requests_of_one_size_are_not_round_trips(cp, cupyx):
    frames, reply = cupyx.zeros_pinned(2**21), cupyx.zeros_pinned(2**21)

    def serve():
        for _ in range(8):
            x = cp.asarray(frames) + 1
            busy(0.5)
            x.get(out=reply)

    assert kinds(diagnosis_of(serve)) == ["no_overlap"]


def test_one_step_of_short_kernels_is_enough_and_its_loading_is_startup(tmp_path):
    profile = Profile()
    profile.call("cudaLaunchKernel", 0, 50_000)
    profile.work("kernel", "loaded lazily", 50_003, 2)
    for number in range(1, 20):
        profile.kernel(50_000 + 40 * number, 2, f"kernel {number}")
    (gpu,) = gpulab.diagnose(profile.save(tmp_path)).gpus
    assert (kinds(gpu), round(gpu.startup_ms)) == (["launch_bound"], 50)


def test_the_capstones_programs_get_their_faults(gpu):
    from gpulab import capstone

    expected = {
        "compute": [],
        "link": [],
        "host work": ["host_work"],
        "pinning": ["repeated_pinning"],
        "pageable": ["pageable_copies"],
        "small copies": ["small_copies"],
        "round trips": ["round_trips"],
    }
    for trace, fault in capstone.mystery_traces(np.random.default_rng(5), each=1):
        first = kinds(gpulab.diagnose(trace))[:1]
        if fault == "no overlap":  # a blocking download prevents it, whatever the streams
            assert first in (["no_overlap"], ["host_waits"])
        else:
            assert first == expected[fault]


def test_an_answer_that_is_being_checked_cannot_ask_it(gpu, tmp_path):
    trace = gpulab.load_trace(pageable_training().save(tmp_path))
    with pytest.raises(check.CheckFailedError, match="the diagnosis is yours to make"):
        check.examples(lambda trace: kinds(gpulab.diagnose(trace)), [((trace,), [])])


def test_a_profiler_object_is_told_how_to_export():
    with pytest.raises(GpuLabError, match="export_chrome_trace"):
        gpulab.diagnose(object())


def test_a_loop_over_items_is_told_to_batch_them(cp):
    rows = np.ones((100, 128))
    diagnosis = diagnosis_of(lambda: [(cp.asarray(row) * 2).get() for row in rows])
    assert (kinds(diagnosis)[0], diagnosis.findings[0].count) == ("small_copies", 200)


@pytest.mark.parametrize("is_pinned", [False, True])
def test_a_scripts_set_up_hides_no_fault_and_is_none(cp, cupyx, gpu, is_pinned):
    batch = cupyx.zeros_pinned(2**21) if is_pinned else np.zeros(2**21)
    with gpulab.record() as trace:
        x = cp.ones(2**21)
        host_work(300, "load")
        x.set(np.ones(2**21))
        for _ in range(10):
            x.set(batch)
            busy(8 if is_pinned else 1)
        x.get()
        gpu.scheduler.spend(300_000_000)
        x.sum()
    trace.whole_program = True
    diagnosis = gpulab.diagnose(trace)
    assert kinds(diagnosis)[:1] == ([] if is_pinned else ["pageable_copies"])
    assert diagnosis.gpus[0].startup_ms == pytest.approx(600, abs=5)


def test_copies_cannot_overlap_one_another_in_one_direction(tmp_path):
    profile = Profile()
    pinned = "gpu_memcpy", "Memcpy HtoD (Pinned -> Device)"
    for number in range(20):
        profile.call("cudaMemcpyAsync", 10 * number)
        launched = {} if number >= 10 else {"correlation": None}  # before the profiler began
        profile.work(*pinned, 5 + 1020 * number, 1000, bytes=25_000_000, **launched)
        profile.kernel(1008 + 1020 * number, 15, launched=10 * number + 5)
    assert kinds(gpulab.diagnose(profile.save(tmp_path))) == []


def test_work_that_the_file_lacks_is_not_saved_by_a_graph(tmp_path):
    profile = Profile()
    for number in range(30):
        profile.call("cudaLaunchKernel", 20 * number)
        profile.kernel(1000 + 1000 * number, 2, launched=20 * number + 10)
    diagnosis = gpulab.diagnose(profile.save(tmp_path))
    assert kinds(diagnosis) == []
    assert any("30 launches have no kernel" in note for note in diagnosis.notes)
