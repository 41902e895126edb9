"""Known answers for lab 13. These imports are the lab's own."""

import math
from collections import deque
from concurrent.futures import ThreadPoolExecutor

import cupy as cp
import cupyx
import numpy as np

from gpulab.experiments import recorded_trace

jobs = {letter: recorded_trace(f"job_{letter}") for letter in "abcd"}


# %% plan_workers | right | adds workers until they keep up
def plan_workers(cores, ranks, image_ms, model_rate):
    plan = {"workers": 0, "rate": 1 / (image_ms / 1000 + 1 / model_rate)}
    for workers in range(1, cores // ranks):
        plan = {"workers": workers, "rate": min(model_rate, workers / image_ms * 1000)}
        if plan["rate"] >= model_rate:
            break
    return plan


# %% plan_workers | wrong | gives each rank all of the cores | should be 11
def plan_workers(cores, ranks, image_ms, model_rate):
    workers = min(math.ceil(model_rate * image_ms / 1000), cores - 1)
    return {"workers": workers, "rate": min(model_rate, workers * 1000 / image_ms)}


# %% plan_workers | wrong | rounds the workers down | should be 9
def plan_workers(cores, ranks, image_ms, model_rate):
    workers = min(int(model_rate * image_ms / 1000), cores // ranks - 1)
    return {"workers": workers, "rate": min(model_rate, workers * 1000 / image_ms)}


# %% plan_workers | wrong | treats no workers as one | should be 200
def plan_workers(cores, ranks, image_ms, model_rate):
    workers = min(math.ceil(model_rate * image_ms / 1000), cores // ranks - 1)
    return {"workers": workers, "rate": min(model_rate, max(workers, 1) * 1000 / image_ms)}


# %% plan_prefetch | right | tries each factor in turn
def plan_prefetch(workers, ranks, batch_bytes, step_ms, stall_ms, budget):
    size, factor, pinned = 2 ** math.ceil(math.log2(batch_bytes)), 0, 0
    while factor == 0 or factor * workers * step_ms < stall_ms:
        deeper = ranks * size * ((factor + 1) * workers + 2)
        if deeper > budget:
            break
        factor, pinned = factor + 1, deeper
    return {"prefetch_factor": factor, "pinned_bytes": pinned}


# %% plan_prefetch | wrong | does not round the batches up | should be 469762048
def plan_prefetch(workers, ranks, batch_bytes, step_ms, stall_ms, budget):
    wanted = max(1, math.ceil(stall_ms / (step_ms * workers)))
    factor = max(0, min(wanted, (budget // (ranks * batch_bytes) - 2) // workers))
    pinned = ranks * (workers * factor + 2) * batch_bytes
    return {"prefetch_factor": factor, "pinned_bytes": pinned if factor else 0}


# %% plan_prefetch | wrong | takes the factor for the whole queue's depth | should be 2
def plan_prefetch(workers, ranks, batch_bytes, step_ms, stall_ms, budget):
    size = 1 << (batch_bytes - 1).bit_length()
    wanted = max(1, math.ceil(stall_ms / step_ms))
    factor = max(0, min(wanted, (budget // (ranks * size) - 2) // workers))
    pinned = ranks * (workers * factor + 2) * size
    return {"prefetch_factor": factor, "pinned_bytes": pinned if factor else 0}


# %% plan_prefetch | wrong | leaves the two extra batches out of the budget | should be 2
def plan_prefetch(workers, ranks, batch_bytes, step_ms, stall_ms, budget):
    size = 1 << (batch_bytes - 1).bit_length()
    wanted = max(1, math.ceil(stall_ms / (step_ms * workers)))
    factor = min(wanted, budget // (ranks * size * workers))
    pinned = ranks * (workers * factor + 2) * size
    return {"prefetch_factor": factor, "pinned_bytes": pinned if factor else 0}


# %% threaded | right | each task uploads on its own stream, and waits for that
def threaded(decode, count, size, workers, slots):
    free = [cupyx.empty_pinned(size, np.float32) for _ in range(slots)]
    on_device = cp.empty((count, size), cp.float32)

    def load(index, buffer):
        decode(index, buffer)
        stream = cp.cuda.Stream(non_blocking=True)
        on_device[index].set(buffer, stream=stream)
        stream.synchronize()
        return buffer

    pool, futures = ThreadPoolExecutor(max_workers=workers), []
    for index in range(count):
        while free and len(futures) < count:
            futures.append(pool.submit(load, len(futures), free.pop()))
        free.append(futures[index].result())
        yield on_device[index]
    pool.shutdown()


# %% threaded | wrong | refills a slot without waiting for its upload | Hazard
def threaded(decode, count, size, workers, slots):
    buffers = [cupyx.empty_pinned(size, np.float32) for _ in range(slots)]
    with ThreadPoolExecutor(workers) as pool:
        pending = deque(pool.submit(decode, i, buffers[i]) for i in range(min(slots, count)))
        for i in range(count):
            pending.popleft().result()
            batch = cp.asarray(buffers[i % slots])
            if i + slots < count:
                pending.append(pool.submit(decode, i + slots, buffers[i % slots]))
            yield batch


# %% threaded | wrong | lets its buffers go while uploads are in flight | still in use
def threaded(decode, count, size, workers, slots):
    buffers = [cupyx.empty_pinned(size, np.float32) for _ in range(slots)]
    uploaded = [cp.cuda.Event() for _ in range(slots)]

    def fill(index):
        uploaded[index % slots].synchronize()
        decode(index, buffers[index % slots])

    with ThreadPoolExecutor(workers) as pool:
        pending = deque(pool.submit(fill, index) for index in range(min(slots, count)))
        for index in range(count):
            pending.popleft().result()
            batch = cp.empty(size, cp.float32)
            batch.set(buffers[index % slots])
            uploaded[index % slots].record()
            if index + slots < count:
                pending.append(pool.submit(fill, index + slots))
            yield batch


# %% threaded | wrong | gives every batch a pinned buffer, with pool.map | of pinned memory
def threaded(decode, count, size, workers, slots):
    buffers = [cupyx.empty_pinned(size, np.float32) for _ in range(count)]
    with ThreadPoolExecutor(workers) as pool:
        for index, _ in enumerate(pool.map(decode, range(count), buffers)):
            yield cp.asarray(buffers[index])


# %% threaded | wrong | decodes in rounds, and waits for each round | It takes
def threaded(decode, count, size, workers, slots):
    buffers = [cupyx.empty_pinned(size, np.float32) for _ in range(workers)]
    with ThreadPoolExecutor(workers) as pool:
        for first in range(0, count, workers):
            done = list(pool.map(decode, range(first, count), buffers))
            for buffer in buffers[: len(done)]:
                yield cp.asarray(buffer)
            cp.cuda.Device().synchronize()


# %% threaded | wrong | starts a thread for each slot | decodes run at once
def threaded(decode, count, size, workers, slots):
    buffers = [cupyx.empty_pinned(size, np.float32) for _ in range(slots)]
    with ThreadPoolExecutor(slots) as pool:
        pending = deque(pool.submit(decode, i, buffers[i]) for i in range(min(slots, count)))
        for i in range(count):
            pending.popleft().result()
            batch = cp.asarray(buffers[i % slots], blocking=True)
            if i + slots < count:
                pending.append(pool.submit(decode, i + slots, buffers[i % slots]))
            yield batch


# %% threaded | wrong | hands out its slots through a queue | Use only the pool's futures
def threaded(decode, count, size, workers, slots):
    import queue

    free = queue.Queue()
    for _ in range(slots):
        free.put(cupyx.empty_pinned(size, np.float32))

    def load(index):
        buffer = free.get()
        decode(index, buffer)
        batch = cp.asarray(buffer, blocking=True)
        free.put(buffer)
        return batch

    with ThreadPoolExecutor(workers) as pool:
        yield from pool.map(load, range(count))


# %% prefetching | right | one host wait, for the model, covers both buffers
def prefetching(read, count, size):
    upload = cp.cuda.Stream(non_blocking=True)
    slots = deque(
        (cupyx.empty_pinned(size, np.float32), cp.empty(size, cp.float32), cp.cuda.Event())
        for _ in range(2)
    )
    for index in range(count):
        on_host, on_device, used = slots[0]
        used.synchronize()
        read(index, on_host)
        on_device.set(on_host, stream=upload)
        upload.synchronize()
        yield on_device
        used.record()
        slots.rotate()
    cp.cuda.Device().synchronize()


# %% prefetching | wrong | guards only the pinned buffer | device buffer
def prefetching(read, count, size):
    upload = cp.cuda.Stream(non_blocking=True)
    on_host = [cupyx.empty_pinned(size, np.float32) for _ in range(2)]
    on_device = [cp.empty(size, cp.float32) for _ in range(2)]
    for index in range(count):
        read(index, on_host[index % 2])
        on_device[index % 2].set(on_host[index % 2], stream=upload)
        upload.synchronize()
        yield on_device[index % 2]


# %% prefetching | wrong | guards only the device buffer | pinned buffer
def prefetching(read, count, size):
    upload, used = cp.cuda.Stream(non_blocking=True), [cp.cuda.Event(), cp.cuda.Event()]
    on_host = [cupyx.empty_pinned(size, np.float32) for _ in range(2)]
    on_device = [cp.empty(size, cp.float32) for _ in range(2)]
    for index in range(count):
        read(index, on_host[index % 2])
        upload.wait_event(used[index % 2])
        on_device[index % 2].set(on_host[index % 2], stream=upload)
        cp.cuda.get_current_stream().wait_event(upload.record())
        yield on_device[index % 2]
        used[index % 2].record()
    upload.synchronize()


# %% prefetching | wrong | records before the yield | Hazard
def prefetching(read, count, size):
    upload, used = cp.cuda.Stream(non_blocking=True), [cp.cuda.Event(), cp.cuda.Event()]
    on_host = [cupyx.empty_pinned(size, np.float32) for _ in range(2)]
    on_device = [cp.empty(size, cp.float32) for _ in range(2)]
    for index in range(count):
        used[index % 2].synchronize()
        read(index, on_host[index % 2])
        on_device[index % 2].set(on_host[index % 2], stream=upload)
        cp.cuda.get_current_stream().wait_event(upload.record())
        used[index % 2].record()
        yield on_device[index % 2]
    upload.synchronize()


# %% prefetching | wrong | waits for everything | It takes
def prefetching(read, count, size):
    on_host, on_device = cupyx.empty_pinned(size, np.float32), cp.empty(size, cp.float32)
    for index in range(count):
        read(index, on_host)
        on_device.set(on_host)
        yield on_device
        cp.cuda.Device().synchronize()


# %% job_numbers | right | reads the figures off, to three places
def job_numbers():
    return {"a_workers": 41.6, "b_gain": 2.41, "c_gain": 7.38, "d_gain": 1.08}


# %% job_numbers | wrong | makes B's uploads free | Pinned ones still take time
def job_numbers():
    a, b, c, d = jobs.values()
    return {
        "a_workers": 4 * a.ms / a.busy_ms("kernel"),
        "b_gain": b.ms / (b.ms - b.busy_ms("upload")),
        "c_gain": c.ms / c.busy_ms("kernel"),
        "d_gain": d.ms / (d.ms - d.busy_ms("upload")),
    }


# %% job_numbers | wrong | forgets the workers that A has | They have four already
def job_numbers():
    return {"a_workers": 10.4, "b_gain": 2.41, "c_gain": 7.38, "d_gain": 1.08}


# %% job_limits | right | in capitals, and a list
def job_limits():
    return {"A": "B", "B": "D", "C": "A", "D": "C", "worthwhile": ["B"]}


# %% job_limits | wrong when graded | takes all of the host's time for loading | your choice for 'C'
def job_limits():
    return {"A": "b", "B": "d", "C": "b", "D": "c", "worthwhile": "b"}


# %% job_limits | wrong when graded | expects pinning to help job A too | 'worthwhile'
def job_limits():
    return {"A": "b", "B": "d", "C": "a", "D": "c", "worthwhile": "ab"}
