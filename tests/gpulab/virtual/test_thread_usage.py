"""Which of the real time between two calls is charged to the script."""

import sys
import time
from types import SimpleNamespace

import pytest

from gpulab.virtual import thread_usage, threads, user_time

PAUSE_NS = 4_000_000


@pytest.mark.parametrize(
    ("cpu_ns", "waits_before", "waits_after", "charged_ns"),
    [
        pytest.param(5_000, 7, 7, 0, id="another process had the core"),
        pytest.param(PAUSE_NS, 7, 7, PAUSE_NS, id="it computed"),
        pytest.param(5_000, 7, 8, PAUSE_NS, id="it waited for a file"),
        pytest.param(5_000, None, None, PAUSE_NS, id="the system does not say"),
    ],
)
def test_a_pause_is_charged_unless_it_was_forced(
    gpu, monkeypatch, cpu_ns, waits_before, waits_after, charged_ns
):
    now = SimpleNamespace(wall_ns=0, cpu_ns=0, waits=waits_before)
    monkeypatch.setattr(threads, "time", SimpleNamespace(perf_counter_ns=lambda: now.wall_ns))
    monkeypatch.setattr(thread_usage, "time", SimpleNamespace(thread_time_ns=lambda: now.cpu_ns))
    monkeypatch.setattr(thread_usage, "so_far", lambda: thread_usage.Usage(now.cpu_ns, now.waits))
    user_time.follow_real_time()
    start_ns = gpu.scheduler.now_ns

    now.wall_ns, now.cpu_ns, now.waits = PAUSE_NS, cpu_ns, waits_after
    gpu.threads.arrive()
    assert gpu.scheduler.now_ns - start_ns == charged_ns


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux counts a thread's waits")
def test_a_real_sleep_counts_as_a_wait():
    before = thread_usage.so_far()
    time.sleep(0.01)
    assert thread_usage.so_far().waits > before.waits
