"""Nsight Systems' tables, filled with runs that we recorded on the H100."""

import json

import pytest

from gpulab import diagnose, load_trace
from tests.gpulab.diagnosis import RECORDED
from tests.gpulab.trace.constructed import export_as_nsight


@pytest.mark.parametrize(
    "program", ["uploads_by_set", "registering_each_time", "one_stream", "many_small_ufuncs"]
)
def test_an_export_gives_the_finding_that_our_own_trace_gives(program, tmp_path):
    trace = load_trace(RECORDED / f"cupy-{program}.json.gz")
    ours = diagnose(trace).gpus[0]
    exported = diagnose(export_as_nsight(trace, tmp_path / "run.sqlite", processes=2))
    assert [gpu.index for gpu in exported.gpus] == [0, 1]
    for gpu in exported.gpus:
        assert (gpu.name, gpu.kernels, gpu.kernel_ms) == (ours.name, ours.kernels, ours.kernel_ms)
        assert gpu.findings[0].kind == ours.findings[0].kind
        assert gpu.findings[0].saving_ms == pytest.approx(ours.findings[0].saving_ms, rel=0.1)
        assert gpu.findings[0].sites[0].text.endswith(", in epoch")


def test_it_is_only_read_and_the_environment_stays_out(tmp_path):
    trace = load_trace(RECORDED / "cupy-uploads_by_set.json.gz")
    path = export_as_nsight(trace, tmp_path / "a #1 ?mode=rwc.sqlite")
    before = path.read_bytes()
    diagnosis = diagnose(path)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)
    shown = [repr(diagnosis), diagnosis._repr_html_(), json.dumps(diagnosis.to_dict())]
    assert b"hunter2" in before
    assert "hunter2" not in "".join(shown) + repr(vars(load_trace(path)))
