"""The planted faults in CuPy. All but the graphs' twins also run on the virtual GPU."""

import time

import cupy as cp
import cupyx
import numpy as np

from gpulab.workloads import busy, host_work
from tools.planted import Loop

VALUES = 8_000_000  # 32 MB


def _randoms(*shape: int) -> np.ndarray:
    return np.random.default_rng(shape).random(shape, dtype=np.float32)


def _pinned(values: np.ndarray) -> np.ndarray:
    pinned: np.ndarray = cupyx.empty_like_pinned(values)
    pinned[...] = values
    return pinned


def _as_graph(work: Loop) -> Loop:
    work()
    cp.cuda.Device().synchronize()
    with cp.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        work()
        launch: Loop = stream.end_capture().launch
    return launch


def clip_on_the_host(round_trips: bool = True) -> Loop:
    start = cp.asarray(_randoms(VALUES // 2))

    def loop() -> None:
        x = start
        for _ in range(12):
            busy(1)
            if round_trips:
                clipped = np.minimum((x * 2).get(), 1)  # round_trips
                x = cp.asarray(clipped)  # round_trips
            else:
                x = cp.minimum(x * 2, 1)

    return loop


def stages_through_pinned_memory(round_trips: bool = True) -> Loop:
    on_host, x = _pinned(_randoms(VALUES)), cp.zeros(VALUES, cp.float32)

    def loop() -> None:
        for _ in range(20):
            cp.sqrt(x, out=x)
            busy(0.4)
            if round_trips:
                x.get(out=on_host)  # round_trips
                x.set(on_host)  # round_trips

    return loop


def rows_one_by_one(small_copies: bool = True) -> Loop:
    rows, table = _randoms(200, 256), cp.empty((200, 256), cp.float32)

    def loop() -> None:
        for _ in range(8):
            if small_copies:
                for index, row in enumerate(rows):
                    table[index].set(row)  # small_copies
            else:
                table.set(rows)
            busy(0.5)

    return loop


def scores_one_by_one(small_copies: bool = True) -> Loop:
    scores = cp.asarray(_randoms(100))

    def loop() -> None:
        for _ in range(10):
            busy(1)
            if small_copies:
                [float(score) for score in scores]  # small_copies
            else:
                scores.get()

    return loop


def a_new_pinned_buffer(repeated_pinning: bool = True) -> Loop:
    x = cp.empty(VALUES, cp.float32)

    def pin() -> np.ndarray:
        memory = cp.cuda.PinnedMemory(x.nbytes)  # repeated_pinning
        return np.frombuffer(cp.cuda.PinnedMemoryPointer(memory, 0), np.float32)

    def loop() -> None:
        on_host = pin()
        for step in range(12):
            if repeated_pinning and step:
                on_host = pin()  # repeated_pinning
            x.set(on_host)
            busy(8)

    return loop


def registering_each_time(repeated_pinning: bool = True) -> Loop:
    on_host, x, runtime = _randoms(4 * VALUES), cp.empty(4 * VALUES, cp.float32), cp.cuda.runtime

    def loop() -> None:
        for step in range(12):
            if repeated_pinning or step == 0:
                runtime.hostRegister(on_host.ctypes.data, on_host.nbytes, 0)  # repeated_pinning
            x.set(on_host)
            busy(0.1)
            if repeated_pinning or step == 11:
                runtime.hostUnregister(on_host.ctypes.data)  # repeated_pinning

    return loop


def emptying_the_pool(repeated_allocation: bool = True) -> Loop:
    x, pool = cp.zeros(8 * VALUES, cp.float32), cp.get_default_memory_pool()

    def loop() -> None:
        for _ in range(30):
            cp.sqrt(x + 1)  # repeated_allocation
            if repeated_allocation:
                pool.free_all_blocks()  # repeated_allocation

    return loop


def uploads_by_set(pageable_copies: bool = True) -> Loop:
    batch, x = _randoms(2 * VALUES), cp.empty(2 * VALUES, cp.float32)
    batch = batch if pageable_copies else _pinned(batch)

    def loop() -> None:
        for _ in range(10):
            x.set(batch)  # pageable_copies
            busy(1)

    return loop


def uploads_by_asarray(pageable_copies: bool = True) -> Loop:
    batch = _randoms(2 * VALUES)
    batch = batch if pageable_copies else _pinned(batch)

    def loop() -> None:
        for _ in range(10):
            cp.asarray(batch).sum()  # pageable_copies
            busy(0.5)

    return loop


def downloads_into_new_arrays(pageable_copies: bool = True) -> Loop:
    x = cp.zeros(2 * VALUES, cp.float32)
    out = None if pageable_copies else cupyx.empty_pinned(x.shape, x.dtype)

    def loop() -> None:
        for _ in range(8):
            busy(2)
            x.get(out=out)  # pageable_copies

    return loop


def logging_each_step(host_waits: bool = True) -> Loop:
    x = cp.ones(1000, cp.float32)

    def loop() -> None:
        log = []
        for _ in range(30):
            host_work(1.5, "prepare")
            busy(2)
            total = x.sum()
            log.append(float(total) if host_waits else total)  # host_waits

    return loop


def a_wait_after_each_kernel(host_waits: bool = True) -> Loop:
    x = cp.ones(VALUES // 2, cp.float32)

    def loop() -> None:
        for _ in range(400):
            cp.sqrt(x, out=x)
            if host_waits:
                cp.cuda.Device().synchronize()  # host_waits

    return loop


def one_stream(no_overlap: bool = True) -> Loop:
    count = 3
    sources = [_pinned(_randoms(VALUES)) for _ in range(count)]
    targets = [cupyx.empty_pinned(VALUES, np.float32) for _ in range(count)]
    buffers = [cp.empty(VALUES, cp.float32) for _ in range(count)]
    streams = [cp.cuda.Stream(non_blocking=True) for _ in range(1 if no_overlap else count)]

    def loop() -> None:
        for step in range(24):
            slot = step % count
            with streams[step % len(streams)]:
                buffers[slot].set(sources[slot])  # no_overlap
                busy(1.8)
                buffers[slot].get(out=targets[slot], blocking=no_overlap)  # no_overlap

    return loop


def many_small_ufuncs(launch_bound: bool = True) -> Loop:
    x = cp.ones(4096, cp.float32)

    def step() -> None:
        for _ in range(100):
            cp.sqrt(x, out=x)  # launch_bound

    run = step if launch_bound else _as_graph(step)
    return lambda: [run() for _ in range(15)]


def sorting_between_steps(host_work: bool = True) -> Loop:
    keys = _randoms(600_000)

    def loop() -> None:
        for _ in range(15):
            if host_work:
                np.sort(keys, kind="stable")  # host_work
            busy(3)

    return loop


def a_slow_disk_and_pageable_memory(host_work: bool = True, pageable_copies: bool = True) -> Loop:
    target = cp.zeros(2 * VALUES, cp.float32)
    out = np.zeros(2 * VALUES, np.float32)
    out = out if pageable_copies else _pinned(out)

    def loop() -> None:
        for _ in range(10):
            if host_work:
                time.sleep(0.008)  # host_work
            busy(1)
            target.get(out=out)  # pageable_copies

    return loop


def small_copies_and_a_round_trip(small_copies: bool = True, round_trips: bool = True) -> Loop:
    rows, table = _randoms(300, 64), cp.empty((300, 64), cp.float32)
    on_host, x = np.zeros(VALUES // 2, np.float32), cp.ones(VALUES // 2, cp.float32)

    def loop() -> None:
        for _ in range(8):
            for index, row in enumerate(rows if small_copies else ()):
                table[index].set(row)  # small_copies
            table.set(rows)
            busy(0.3)
            if round_trips:
                x.get(out=on_host)  # round_trips
                x.set(on_host)  # round_trips
            busy(0.3)
            cp.cuda.Device().synchronize()

    return loop


def healthy_matrix_products() -> Loop:
    a = cp.asarray(_randoms(2048, 2048))
    return lambda: [a @ a for _ in range(60)]


def healthy_full_link() -> Loop:
    sources = [_pinned(_randoms(VALUES)) for _ in range(3)]
    buffers = [cp.empty(VALUES, cp.float32) for _ in sources]
    streams = [cp.cuda.Stream(non_blocking=True) for _ in sources]

    def loop() -> None:
        for step in range(60):
            with streams[step % 3] as stream:
                stream.synchronize()
                buffers[step % 3].set(sources[step % 3])
                busy(0.3)

    return loop


def healthy_hidden_host_work() -> Loop:
    batch, x = _pinned(_randoms(VALUES)), cp.empty(VALUES, cp.float32)
    upload, compute = cp.cuda.Stream(non_blocking=True), cp.cuda.Stream(non_blocking=True)

    def loop() -> None:
        for step in range(30):
            host_work(1, "prepare")
            x.set(batch, stream=upload)
            compute.wait_event(upload.record())
            with compute:
                busy(3)
            if step % 15 == 14:
                compute.synchronize()

    return loop
