"""Runs on the H100 with planted faults, against what their mended twins really saved."""

from dataclasses import replace
from statistics import median

import pytest

import gpulab
from gpulab.diagnosis.advice import KINDS
from tests.gpulab.diagnosis import RECORDED
from tools.planted.outcomes import outcomes_in

RUNS = list(outcomes_in(RECORDED))
FAULTY = [run for run in RUNS if run.savings_ms]
COURSE = {run.program: run for run in RUNS if run.recorder == "course"}


def test_every_kind_is_planted_for_each_library():
    for recorders in [("cupy",), ("pytorch", "profiler", "stacks")]:
        planted = {fault for r in FAULTY if r.recorder in recorders for fault in r.savings_ms}
        assert planted == set(KINDS)


@pytest.mark.parametrize("run", FAULTY, ids=str)
def test_the_planted_fault_comes_first_at_its_line_with_its_saving(run):
    assert run.planted_come_first
    for fault in run.savings_ms:
        assert run.error(fault) < 0.25
        assert run.recorder == "profiler" or run.names_its_line(fault)


def test_the_median_error_is_within_a_tenth():
    assert median(run.error(fault) for run in FAULTY for fault in run.savings_ms) < 0.1


@pytest.mark.parametrize("run", [run for run in RUNS if run.is_healthy], ids=str)
def test_a_healthy_run_has_no_finding(run):
    assert run.gpu.findings == []
    assert run.gpu.limit == ("link" if "link" in run.program else "kernels")


@pytest.mark.parametrize("run", RUNS, ids=str)
def test_the_unedited_graph_gives_back_the_measured_time(run):
    assert run.gpu.wall_ms + run.gpu.startup_ms == pytest.approx(run.trace.ms, rel=0.01)
    assert run.gpu.kernel_ms <= run.gpu.mended_ms <= run.gpu.wall_ms


@pytest.mark.parametrize(
    ("program", "first"),
    [
        ("recommendations", ["small_copies"]),
        ("case_a", ["host_work", "repeated_pinning"]),
        ("case_c", ["round_trips"]),
        ("untuned_service", ["host_work", "pageable_copies"]),
    ],
)
def test_it_agrees_with_lessons_10_and_11(program, first):
    gpu = COURSE[program].gpu
    assert [each.kind for each in gpu.findings[: len(first)]] == first
    assert gpu.limit != "kernels"


def test_case_b_is_bound_by_its_kernels_with_little_to_gain():
    gpu = COURSE["case_b"].gpu
    assert gpu.limit == "kernels"
    assert gpu.wall_ms / gpu.mended_ms < 1.15


@pytest.mark.parametrize("program", ["recommendations", "case_c", "untuned_service"])
def test_a_recording_without_calls_has_the_same_first_finding(program):
    run = COURSE[program]
    diagnosis = gpulab.diagnose(replace(run.trace, calls=[]))
    assert diagnosis.findings[0].kind == run.gpu.findings[0].kind
    assert "calls=True" in diagnosis.notes[0]


def test_a_remedy_is_in_the_runs_own_terms():
    remedies = {
        run.recorder: run.gpu.findings[0].remedy
        for run in FAULTY
        if list(run.savings_ms) == ["pageable_copies"]
    }
    assert "cupyx.empty_pinned" in remedies.pop("cupy")
    assert remedies
    assert all("pin_memory=True" in remedy for remedy in remedies.values())
