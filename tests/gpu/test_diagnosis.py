"""`gpulab run` and `gpulab.diagnose`, on what a real GPU does now."""

import json
import sys
from importlib.util import find_spec

import pytest

import gpulab
from tests.gpu.test_hardware import gpulab_command

needs_lines = pytest.mark.skipif(sys.version_info < (3, 12), reason="lines need Python 3.12")

TRAINING = """\
import nvtx, torch
model, batch = torch.nn.Linear(2048, 2048).cuda(), torch.rand(16384, 2048)
optimiser = torch.optim.SGD(model.parameters(), 0.01)
for step in range(12):
    with nvtx.annotate("step"):
        on_device = batch.cuda()
        model(on_device).square().mean().backward()
        optimiser.step()
"""


@needs_lines
def test_a_recording_with_calls_names_the_line():
    import cupy as cp

    values = cp.arange(200.0)
    with gpulab.record(calls=True) as trace:
        for index in range(200):
            float(values[index])
    finding = gpulab.diagnose(trace).findings[0]
    assert (finding.kind, finding.count) == ("small_copies", 200)
    assert finding.sites[0].text == "float(values[index])"


@needs_lines
@pytest.mark.skipif(not (find_spec("torch") and find_spec("nvtx")), reason="needs PyTorch and nvtx")
def test_run_diagnoses_a_pytorch_script_apart_from_its_startup(tmp_path):
    script, report = tmp_path / "train.py", tmp_path / "report.json"
    script.write_text(TRAINING)
    done = gpulab_command("run", "--device", "gpu", "--report", report, script)
    assert done.returncode == 0, done.stderr
    data = json.loads(report.read_text())
    finding, (gpu,) = data["findings"][0], data["diagnosis"]["gpus"]
    assert (finding["kind"], finding["sites"][0]["line"]) == ("pageable_copies", 6)
    assert "pin_memory=True" in finding["remedy"]
    assert gpu["startup_ms"] > gpu["wall_ms"]
    assert gpu["startup_ms"] + gpu["wall_ms"] == pytest.approx(data["wall_ms"], rel=0.01)
    assert "host: step" in data["breakdown_ms"]
