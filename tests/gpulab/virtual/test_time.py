"""When things run, against figures worked out by hand from the profile."""

from dataclasses import replace

import numpy as np
import pytest

import gpulab
from gpulab import session
from gpulab.errors import GpuLabError
from gpulab.virtual import scheduler
from gpulab.workloads import busy

N = 8_000_000


def took_ms(work):
    with gpulab.record() as trace:
        work()
    return trace.ms


def about(ms):
    return pytest.approx(ms, abs=0.05)


@pytest.fixture
def link(h100):
    """Round numbers: 8 MB takes 1 ms each way, and 1.6 ms both ways at once."""

    def start(copy_engines=2):
        rates = replace(h100.link, upload_gbps=8, download_gbps=8, both_ways_gbps=10)
        card = replace(h100.card, copy_engines=copy_engines)
        session.start_virtual(replace(h100, link=rates, card=card))
        import cupy as cp
        import cupyx

        x, y = cp.empty(N, cp.uint8), cp.empty(N, cp.uint8)
        p, q = cupyx.zeros_pinned(N, np.uint8), cupyx.zeros_pinned(N, np.uint8)
        a, b = cp.cuda.Stream(non_blocking=True), cp.cuda.Stream(non_blocking=True)
        return x, y, p, q, a, b

    return start


def test_one_direction_is_one_queue(link):
    x, y, p, q, a, b = link()
    assert took_ms(lambda: x.set(p)) == about(1)
    assert took_ms(lambda: (x.set(p, a), y.set(q, b))) == about(2)


@pytest.mark.parametrize(("engines", "ms"), [(2, 1.6), (1, 2)])
def test_both_directions_share_the_two_way_limit(link, engines, ms):
    x, y, p, q, a, b = link(engines)
    assert took_ms(lambda: (x.set(p, a), y.get(b, out=q, blocking=False))) == about(ms)


def test_a_copy_speeds_up_when_the_other_direction_ends(link):
    x, y, p, q, a, b = link()
    half = slice(N // 2)
    assert took_ms(lambda: (x.set(p, a), y[half].get(b, out=q[half], blocking=False))) == about(1.3)


def test_a_large_pageable_copy_holds_the_host_and_a_pinned_one_does_not(link):
    x, _, p, *_ = link()
    for source, least_ms, most_ms in [(p, 0, 0.02), (np.zeros(N, np.uint8), 6, 8)]:
        with gpulab.record():
            busy(5)
            start = gpulab.clock()
            x.set(source)
            assert least_ms < (gpulab.clock() - start) * 1000 < most_ms


@pytest.mark.parametrize(("non_blocking", "ms"), [(False, 3), (True, 1)])
def test_the_default_stream_is_a_barrier_only_to_blocking_streams(cp, non_blocking, ms):
    streams = [cp.cuda.Stream(non_blocking=non_blocking) for _ in range(2)]

    def work():
        for stream in (streams[0], cp.cuda.Stream.null, streams[1]):
            with stream:
                busy(1, share=0.25)

    assert took_ms(work) == about(ms)


@pytest.mark.parametrize(("share", "ms"), [(1, 6), (0.5, 4), (0.25, 2)])
def test_kernels_overlap_only_where_there_is_room(cp, share, ms):
    def work():
        for _ in range(3):
            with cp.cuda.Stream(non_blocking=True):
                busy(2, share)

    assert took_ms(work) == about(ms)


@pytest.mark.parametrize(("priority", "start_ms"), [(0, 4), (-1, 0.5)])
def test_priority_goes_next_but_evicts_nothing(cp, priority, start_ms):
    with gpulab.record() as trace:
        with cp.cuda.Stream(non_blocking=True):
            busy(4)  # eight waves of 0.5 ms
        with cp.cuda.Stream(non_blocking=True, priority=priority):
            busy(0.01, share=0.01)
    assert trace.select("kernel")[1].start_ns / 1e6 == about(start_ms)


def test_polling_ends_soon_after_the_work(cp):
    with gpulab.record() as trace:
        busy(5000)
        event, turns = cp.cuda.Stream.null.record(), 0
        while not event.done:
            turns += 1
    assert trace.ms == pytest.approx(5000, rel=0.002)
    assert turns < 20_000


def test_a_run_gives_the_same_trace_every_time(h100):
    def trace():
        session.start_virtual(h100)
        import cupy as cp

        with gpulab.record() as recorded:
            for size in range(1, 40):
                with cp.cuda.Stream(non_blocking=size % 2):
                    cp.asarray(np.ones(size * 999)).sum()
        return recorded

    assert trace() == trace()


@pytest.mark.parametrize("waits", [False, True])
def test_too_many_operations_are_refused(cp, monkeypatch, waits):
    monkeypatch.setattr(scheduler, "MOST_OPERATIONS", 50)
    with pytest.raises(GpuLabError, match="at most 50"), gpulab.record():
        for _ in range(51):
            busy(0)
            if waits:
                cp.cuda.Device().synchronize()


def test_a_product_with_a_small_result_is_bound_by_memory(cp):
    row = cp.ones((1, 2**20))
    with gpulab.record() as trace:
        row @ row.T
    assert trace.busy_ms("kernel") < 0.05
