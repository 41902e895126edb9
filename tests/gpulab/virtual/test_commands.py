"""A launch or a copy can be kept and issued later, as a graph's are."""

import numpy as np
import pytest

import gpulab
from gpulab import workloads
from gpulab.virtual.api.streams import queue_of
from gpulab.virtual.ptx.compiler import nvrtc

TWICE = (
    'extern "C" __global__ void twice(float* x, float* y) { y[threadIdx.x] = 2 * x[threadIdx.x]; }'
)
PROGRAMS = [
    "y = cp.sqrt(x) + 1",
    "y = cp.zeros(4, 'f'); y += x",
    "y = cp.add(x, x, out=cp.empty_like(x))",
    "y = x.astype(cp.int32).sum()",
    "y = x.reshape(2, 2).T.ravel()",
    "y = x[x.argsort()]",
    "y = cp.zeros(4, 'f'); y[x.argsort()[:2]] = x[:2]",
    "y = workloads.enhance(x)",
    "y = cp.empty_like(x); cp.RawKernel(TWICE, 'twice')((1,), (4,), (x, y))",
]


def kept_commands(gpu, work):
    commands = []
    gpu.listeners = [lambda command, writes: commands.append(command)]
    work()
    gpu.listeners = []
    return commands


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_kept_launch_reads_its_inputs_when_it_is_issued(program, gpu, cp):
    if "TWICE" in program and not nvrtc.is_available():
        pytest.skip("there is no NVRTC")
    new_values = np.array([16, 9, 4, 1], np.float32)
    names, fresh = ({"cp": cp, "workloads": workloads, "TWICE": TWICE} for _ in range(2))
    names["x"], fresh["x"] = cp.arange(4, dtype=cp.float32), cp.asarray(new_values)
    exec(program, fresh)
    commands = kept_commands(gpu, lambda: exec(program, names))
    assert names["y"].tolist() != fresh["y"].tolist()

    names["x"].set(new_values)
    with gpulab.record() as trace:
        for command in commands:
            gpu.issue(queue_of(), command)
    assert names["y"].tolist() == fresh["y"].tolist()
    assert [span.name for span in trace.select("kernel")] == [each.name for each in commands]


def test_kept_copies_move_new_data_and_can_race(gpu, cp, cupyx):
    source, target = (cupyx.zeros_pinned(4, np.float32) for _ in range(2))
    x = cp.empty(4, cp.float32)
    upload, download = kept_commands(gpu, lambda: (x.set(source), x.get(out=target)))
    source[:] = 7
    with gpulab.record() as trace:
        gpu.issue(queue_of(cp.cuda.Stream(non_blocking=True)), upload)
        gpu.issue(queue_of(), download)
    assert target.tolist() == [7] * 4
    assert [hazard.kind for hazard in trace.hazards] == ["read after write with no order"]


def test_a_kept_launch_keeps_no_buffer_allocated(gpu, cp):
    commands = kept_commands(gpu, lambda: cp.ones(1000)[cp.arange(3)] * 2)
    assert len(commands) == 4
    assert cp.get_default_memory_pool().used_bytes() == 0


def test_spans_say_which_device_thread_and_call_they_belong_to(cp):
    x = cp.empty(2**20)
    with gpulab.record() as trace:
        x.fill(1)
        x.set(np.ones(2**20))
    (kernel,), (upload,), (call, *_) = map(trace.select, ("kernel", "upload", "wait"))
    assert [(s.device, s.thread, s.correlation) for s in (kernel, upload, call)] == [
        *((0, None, 1), (0, None, 2), (None, 0, 2))
    ]
