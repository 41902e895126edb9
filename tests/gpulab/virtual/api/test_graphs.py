"""A graph's time and hazards. tests/parity has its values and its errors."""

import numpy as np
import pytest

import gpulab
from gpulab.workloads import busy

FREED = "a graph uses freed memory"


@pytest.fixture
def stream(cp):
    return cp.cuda.Stream(non_blocking=True)


@pytest.fixture
def capture(stream):
    def captured(work):
        with stream:
            stream.begin_capture()
            result = work()
            return stream.end_capture(), result

    return captured


def traced(work):
    with gpulab.record() as trace:
        work()
    return trace


def test_it_is_one_call_and_takes_what_an_h100_does(cp, capture):
    x = cp.ones(1000, cp.float32)

    def step():
        for _ in range(200):
            cp.sqrt(x, out=x)

    eager, replayed = traced(step), traced(capture(step)[0].launch)
    assert (eager.ms, replayed.ms) == pytest.approx((2.15, 0.26), rel=0.25)
    assert [call.role for call in replayed.calls] == ["graph", "wait"]
    assert len(replayed.select("kernel")) == 200
    assert not gpulab.diagnose(replayed).findings


def test_a_result_has_no_value_until_the_launch(cp, capture):
    x = cp.ones(3)
    graph, y = capture(lambda: x + 1)
    assert np.isnan(y.get()).all()
    graph.launch()
    assert y.tolist() == [2, 2, 2]


@pytest.mark.parametrize("joins_first", [True, False])
def test_branches_overlap_and_their_races_are_found(cp, stream, capture, joins_first):
    x, side = cp.zeros(10), cp.cuda.Stream(non_blocking=True)

    def work():
        side.wait_event(stream.record())
        with side:
            busy(1, share=0.25)
            x.fill(1)
        busy(1, share=0.25)
        if joins_first:
            stream.wait_event(side.record())
        cp.add(x, 1, out=x)
        stream.wait_event(side.record())

    trace = traced(capture(work)[0].launch)
    assert trace.ms == pytest.approx(1, abs=0.1)
    races = {(each.first.site.text, each.second.site.text) for each in trace.hazards}
    assert races == (set() if joins_first else {("x.fill(1)", "cp.add(x, 1, out=x)")})


def test_a_launch_races_with_other_streams(cp, stream, capture):
    x = cp.zeros(10)
    graph, _ = capture(lambda: x.fill(1))
    assert len(traced(lambda: (graph.launch(stream), x.sum())).hazards) == 1


def test_an_input_that_was_replaced_and_not_refilled(cp, capture):
    held = {"x": cp.ones(10)}
    graph, y = capture(lambda: held["x"] * 2)
    assert traced(graph.launch).hazards == []
    held["x"] = cp.zeros(10)
    (hazard,) = traced(graph.launch).hazards
    assert (hazard.kind, y[0]) == (FREED, 2)
    assert 'held["x"] * 2' in hazard.first.site.text


def test_an_input_that_the_capture_itself_replaced_is_no_temporary(cp, capture):
    held = {"x": cp.ones(10)}
    graph, _ = capture(lambda: held.update(x=held["x"] * 2))
    held["copy"] = held["x"].copy()  # which is handed the old array's memory
    (hazard,) = traced(graph.launch).hazards
    assert "not `x = new`" in hazard.missing


def test_temporaries_are_safe_until_their_pool_hands_them_out(cp, stream, capture):
    x = cp.ones(10, cp.float32)
    double = cp.RawKernel('extern "C" __global__ void k(float* x) { x[threadIdx.x] *= 2; }', "k")

    def work():
        temporary = x + 1
        double((1,), (10,), (temporary,))
        cp.copyto(x, temporary)

    graph, _ = capture(work)
    assert (traced(graph.launch).hazards, x[0]) == ([], 4)
    with stream:
        bystander = cp.zeros(10, cp.float32)
    (hazard,) = traced(graph.launch).hazards
    assert (hazard.kind, bystander[0]) == (FREED, 10)
    assert "bystander = " in hazard.missing


def test_the_runtimes_copies_can_be_captured(cp, cupyx, stream, capture):
    runtime, pinned, x = cp.cuda.runtime, cupyx.zeros_pinned(4), cp.empty(4)
    ends = x.data.ptr, pinned.ctypes.data

    def work():
        runtime.memcpyAsync(*ends, x.nbytes, runtime.memcpyHostToDevice, stream.ptr)
        cp.add(x, 1, out=x)
        runtime.memcpyAsync(*ends[::-1], x.nbytes, runtime.memcpyDeviceToHost, stream.ptr)

    graph, _ = capture(work)
    pinned[:] = 5
    assert traced(lambda: (graph.launch(), graph.launch())).hazards == []
    assert pinned.tolist() == [7] * 4
    assert len(traced(lambda: (graph.launch(), pinned[0])).hazards) == 1


@pytest.mark.parametrize("fate", ["kept", "emptied", "dropped"])
def test_temporaries_end_with_their_pool(cp, capture, fate):
    x, pool = cp.ones(1000), cp.cuda.MemoryPool()
    with cp.cuda.using_allocator(pool.malloc):
        graph, result = capture(lambda: cp.sqrt(x + 3))
    if fate == "emptied":
        pool.free_all_blocks()
    if fate == "dropped":
        del pool
    hazards = traced(graph.launch).hazards
    assert {(each.kind, "keep the pool" in each.missing) for each in hazards} == (
        set() if fate == "kept" else {(FREED, True)}
    )
    assert result.shape == x.shape
