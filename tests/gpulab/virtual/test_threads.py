"""Pools of threads, which are modelled, and other threads, which only have to work."""

import queue
import threading
import time
import weakref
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, as_completed, wait

import numpy as np
import pytest

import gpulab
from gpulab import check
from gpulab.virtual import threads
from gpulab.workloads import busy, host_work

BETWEEN_THREADS = "two threads use a buffer with no order"


def loader(workers, ahead=4, awaits_task=True, awaits_upload=True):
    """Each of 16 batches takes 4 ms to decode, and 1 ms on the GPU."""
    import cupy as cp
    import cupyx

    slots, x = [cupyx.zeros_pinned(1000) for _ in range(ahead)], cp.empty(1000)
    total, stream = cp.zeros(1), cp.cuda.Stream()

    def decode(number):
        host_work(4, "decode")
        slots[number % ahead][:] = number

    with ThreadPoolExecutor(workers) as pool, stream:
        futures = [pool.submit(decode, number) for number in range(ahead)]
        for number in range(16):
            futures[number].result() if awaits_task else host_work(10)
            x.set(slots[number % ahead])
            uploaded = stream.record()
            total += x[0]
            busy(1)
            if awaits_upload:
                uploaded.synchronize()
            if number + ahead < 16:
                futures.append(pool.submit(decode, number + ahead))
            if not awaits_upload:
                stream.synchronize()  # in time on this run, and too late to be sure
    return float(total[0])


def traced(work, *arguments, **options):
    with gpulab.record() as trace:
        trace.result = work(*arguments, **options)
    return trace


@pytest.mark.parametrize(("workers", "ms"), [(1, 65), (2, 34), (4, 20)])
def test_a_pools_tasks_overlap(gpu, workers, ms):
    loader(workers)
    trace = traced(loader, workers)
    assert (trace.result, trace.hazards, trace.notes) == (120, [], [])
    assert trace.ms == pytest.approx(ms, abs=1.5)
    assert len({span.thread for span in trace.select("host")}) == workers


def test_launching_from_several_threads_is_no_faster(cp):
    def launch(workers):
        with ThreadPoolExecutor(workers) as pool:
            list(pool.map(lambda _: [busy(0) for _ in range(20)], range(4)))

    assert traced(launch, 4).ms == pytest.approx(traced(launch, 1).ms, rel=0.05)


def test_every_run_is_the_same(gpu):
    first, *others = (check.simulate(loader, 3).spans for _ in range(3))
    assert others == [first, first]


def test_a_buffer_used_without_its_future_is_a_hazard_though_it_was_ready(gpu):
    trace = traced(loader, 4, awaits_task=False)
    assert trace.result == 120
    assert BETWEEN_THREADS in [hazard.kind for hazard in trace.hazards]
    assert "future.result()" in str(trace.hazards[0])


@pytest.mark.parametrize("main_ms", [1, 9], ids=["still running", "already done"])
@pytest.mark.parametrize(
    "see_first",
    [
        lambda futures: futures[0].result(),
        lambda futures: futures[0].exception(),
        lambda futures: wait(futures[:1]),
        lambda futures: wait(futures, return_when=FIRST_COMPLETED),
        lambda futures: wait(futures, timeout=0.01),
        lambda futures: next(as_completed(futures)),
    ],
    ids=["result", "exception", "wait", "wait for any", "wait that times out", "as_completed"],
)
@pytest.mark.parametrize(("uploaded", "hazards"), [(0, []), (1, [BETWEEN_THREADS])])
def test_any_way_of_seeing_a_task_end_gives_an_order_with_that_task_alone(
    cp, cupyx, see_first, main_ms, uploaded, hazards
):
    buffers = [cupyx.zeros_pinned(10) for _ in range(2)]

    def fill(buffer, ms):
        buffer[:] = 1
        host_work(ms)

    def work():
        with ThreadPoolExecutor(2) as pool:
            futures = [pool.submit(fill, buffers[0], 4), pool.submit(fill, buffers[1], 50)]
            host_work(main_ms)
            see_first(futures)
            cp.asarray(buffers[uploaded], blocking=True)

    assert [hazard.kind for hazard in traced(work).hazards] == hazards


def test_a_race_between_two_workers_calls_both_of_them_threads(cupyx):
    buffer = cupyx.zeros_pinned(10)

    def fill(value):
        buffer[:] = value
        host_work(1)

    def work():
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(fill, [1, 2]))

    (hazard,) = traced(work).hazards
    assert (hazard.first.action, hazard.second.action) == ("another thread", "this thread")


def test_a_task_does_not_know_of_a_wait_that_came_after_its_submission(gpu):
    (hazard,) = traced(loader, 4, awaits_upload=False).hazards
    assert (hazard.kind, hazard.first.action) == (BETWEEN_THREADS, "the upload")


@pytest.mark.parametrize(("order", "hazards"), [("event", 0), ("wait", 0), ("none", 1)])
def test_a_task_that_uploads_on_its_own_stream(cp, order, hazards):
    def upload(number):
        with cp.cuda.Stream(non_blocking=True) as stream:
            x = cp.asarray(np.full(100_000, number))
            if order == "wait":
                stream.synchronize()
            return x, stream.record()

    def work():
        with ThreadPoolExecutor(3) as pool:
            results = list(pool.map(upload, range(6)))
        for _, event in results if order == "event" else ():
            cp.cuda.get_current_stream().wait_event(event)
        return [int(x.max()) for x, _ in results]

    trace = traced(work)
    assert (trace.result, len(trace.hazards), trace.notes) == (list(range(6)), hazards, [])


def test_every_way_of_waiting_is_in_virtual_time(gpu):
    with gpulab.record() as trace, ThreadPoolExecutor(4) as pool:
        futures = {pool.submit(host_work, ms): ms for ms in (9000, 3000, 1000, 2000)}
        assert [futures[each] for each in wait(futures, None, FIRST_COMPLETED).done] == [1000]
        with pytest.raises(TimeoutError):
            next(iter(futures)).result(timeout=0.5)
        assert [futures[each] for each in as_completed(futures)] == [1000, 2000, 3000, 9000]
        last = pool.submit(lambda: pool.submit(host_work, 1000).result())
        while not last.done():
            pass
    assert trace.ms == pytest.approx(10_000, rel=0.01)


def test_errors_cancelling_and_initializers_are_pythons(cp):
    local = threading.local()
    pool = ThreadPoolExecutor(1, initializer=setattr, initargs=(local, "name", "ready"))
    failed, named = pool.submit(int, "x"), pool.submit(lambda: local.name)
    cancelled = pool.submit(print)
    assert cancelled.cancel()
    assert (type(failed.exception()), named.result()) == (ValueError, "ready")
    pool.shutdown()
    with pytest.raises(RuntimeError, match="after shutdown"):
        pool.submit(print)


def test_tasks_that_share_a_buffer_under_a_lock_have_no_hazard(cp, cupyx):
    lock, staging = threading.Lock(), cupyx.zeros_pinned(10)

    def upload(number):
        with lock, cp.cuda.Stream(non_blocking=True):
            staging[:] = number
            return float(cp.asarray(staging).sum())

    with gpulab.record() as trace, ThreadPoolExecutor(4) as pool:
        assert list(pool.map(upload, range(12))) == [10 * n for n in range(12)]
    assert (trace.hazards, trace.notes) == ([], [threads.ON_ONE_CLOCK])


def test_bare_threads_and_queues(cp, cupyx):
    free, full = queue.Queue(), queue.Queue()
    for _ in range(2):
        free.put(cupyx.zeros_pinned(10))

    def produce():
        cp.cuda.Stream().use()
        for number in range(20):
            (slot := free.get())[:] = number
            full.put(slot)

    with gpulab.record() as trace:
        (producer := threading.Thread(target=produce)).start()
        sums = []
        for _ in range(20):
            sums.append(float(cp.asarray(slot := full.get()).sum()))
            free.put(slot)
        producer.join()
    assert (sums, trace.hazards) == ([10 * n for n in range(20)], [])
    assert (cp.cuda.get_current_stream().ptr, trace.notes) == (0, [threads.ON_ONE_CLOCK])


@pytest.mark.parametrize("waiter", ["the task", "the main thread"])
def test_a_wait_that_the_model_cannot_see_does_not_hang(cp, waiter, monkeypatch):
    monkeypatch.setattr(threads, "PATIENCE_SECONDS", 0.02)
    said = []

    def say():
        said.append(float(cp.ones(2).sum()))

    def listen():
        while not said:
            time.sleep(0.001)

    task, main = (listen, say) if waiter == "the task" else (say, listen)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(task)
        main()
    assert said == [2]


def test_an_idle_worker_keeps_neither_its_last_tasks_arguments_nor_its_result(gpu):
    with ThreadPoolExecutor(1) as pool:
        given = np.zeros(3)
        result = pool.submit(np.copy, given).result()
        arrays = weakref.ref(given), weakref.ref(result)
        del given, result
        assert [array() is None for array in arrays] == [True, True]
