"""Known answers for lab 10. These imports are the lab's own."""

import cupy as cp
import cupyx
import numpy as np

from gpulab.cases import a, b, c


# %% numbers_a | right | rounded by hand
def numbers_a():
    rates = dict(upload_gbps=0.72, download_gbps=0.18, best_per_second=488)
    return dict(kernel_percent=4.8, other_ms=14.6, **rates)


# %% numbers_a | wrong | forgets the download | Have you counted both directions?
def numbers_a():
    rates = dict(upload_gbps=0.72, download_gbps=0.18, best_per_second=556)
    return dict(kernel_percent=4.8, other_ms=14.9, **rates)


# %% numbers_a | wrong | in MB a second | Check the units
def numbers_a():
    rates = dict(upload_gbps=720, download_gbps=180, best_per_second=488)
    return dict(kernel_percent=4.8, other_ms=14.6, **rates)


# %% judge_a | right | suspects the link's width
def judge_a():
    return {"bottleneck": "C", "fits": ["c"], "measure": "e", "second_gpu": "b"}


# %% judge_a | right | suspects the host
def judge_a():
    return {"bottleneck": "c", "fits": "b", "measure": "c", "second_gpu": "b"}


# %% judge_a | wrong when graded | calls the link saturated | your choice for 'fits'
def judge_a():
    return {"bottleneck": "c", "fits": "a", "measure": "c", "second_gpu": "d"}


# %% judge_a | wrong | ticks everything | should be one letter
def judge_a():
    return {"bottleneck": "abcd", "fits": "abcde", "measure": "abcde", "second_gpu": "abcd"}


# %% serve | right | registers an array, and fetches into another
def serve(count):
    image, thumbnail = np.zeros(a.IMAGE_SHAPE, np.uint8), np.empty(a.THUMBNAIL_SHAPE, np.uint8)
    table, there, receipts = cp.asarray(a.colour_table()), cp.empty_like(image), []
    cp.cuda.runtime.hostRegister(image.ctypes.data, image.nbytes, 0)
    for number in range(count):
        a.receive(number, image)
        there.set(image)
        receipts.append(a.send(a.resize(there, table).get(out=thumbnail)))
    cp.cuda.runtime.hostUnregister(image.ctypes.data)
    return receipts


# %% serve | wrong | reuses the buffer, and still rebuilds the table | idle during these host stages
def serve(count):
    image, receipts = cupyx.empty_pinned(a.IMAGE_SHAPE, np.uint8), []
    for number in range(count):
        a.receive(number, image)
        receipts.append(a.send(a.resize(cp.asarray(image), cp.asarray(a.colour_table())).get()))
    return receipts


# %% serve | wrong | does the work in NumPy | never launches `resize`
def serve(count):
    table, image, receipts = a.colour_table(), np.zeros(a.IMAGE_SHAPE, np.uint8), []
    for number in range(count):
        a.receive(number, image)
        receipts.append(a.send(table[image[::2, ::2]]))
    return receipts


# %% serve_fast | right | a stream for each engine
def serve_fast(count):
    upload, compute, download = (cp.cuda.Stream() for _ in range(3))
    table = cp.asarray(a.colour_table())
    free = [
        (
            cupyx.empty_pinned(a.IMAGE_SHAPE, np.uint8),
            cp.empty(a.IMAGE_SHAPE, cp.uint8),
            cp.empty(a.THUMBNAIL_SHAPE, cp.uint8),
            cupyx.empty_pinned(a.THUMBNAIL_SHAPE, np.uint8),
        )
        for _ in range(4)
    ]
    in_progress, receipts = [], []
    for number in range(count):
        image, there, resized, thumbnail = buffers = free.pop()
        a.receive(number, image)
        there.set(image, upload)
        compute.wait_event(upload.record())
        with compute:
            a.resize(there, table, out=resized)
        download.wait_event(compute.record())
        resized.get(download, out=thumbnail, blocking=False)
        in_progress.append((download.record(), buffers))
        while in_progress and (not free or number == count - 1):
            landed, buffers = in_progress.pop(0)
            landed.synchronize()
            receipts.append(a.send(buffers[3]))
            free.append(buffers)
    return receipts


# %% serve_fast | right | makes each of six slots when it is first needed
def serve_fast(count):
    table = cp.asarray(a.colour_table(), blocking=True)
    in_progress, receipts = [], []

    def finish_oldest():
        stream, image, thumbnail = in_progress.pop(0)
        stream.synchronize()
        receipts.append(a.send(thumbnail))
        return stream, image, thumbnail

    def new_slot():
        image = cupyx.empty_pinned(a.IMAGE_SHAPE, np.uint8)
        thumbnail = cupyx.empty_pinned(a.THUMBNAIL_SHAPE, np.uint8)
        return cp.cuda.Stream(non_blocking=True), image, thumbnail

    for number in range(count):
        stream, image, thumbnail = finish_oldest() if len(in_progress) == 6 else new_slot()
        a.receive(number, image)
        with stream:
            a.resize(cp.asarray(image), table).get(out=thumbnail, blocking=False)
        in_progress.append((stream, image, thumbnail))
    while in_progress:
        finish_oldest()
    return receipts


# %% serve_fast | wrong | no overlap | Its image_ms is 2.
def serve_fast(count):
    table, receipts = cp.asarray(a.colour_table()), []
    image = cupyx.empty_pinned(a.IMAGE_SHAPE, np.uint8)
    for number in range(count):
        a.receive(number, image)
        receipts.append(a.send(a.resize(cp.asarray(image), table).get()))
    return receipts


# %% serve_fast | wrong | sends before the download has ended | the host reads a buffer in flight
def serve_fast(count):
    table, receipts = cp.asarray(a.colour_table()), []
    image = cupyx.empty_pinned(a.IMAGE_SHAPE, np.uint8)
    thumbnail = cupyx.empty_pinned(a.THUMBNAIL_SHAPE, np.uint8)
    for number in range(count):
        a.receive(number, image)
        a.resize(cp.asarray(image), table).get(out=thumbnail, blocking=False)
        receipts.append(a.send(thumbnail))
    return receipts


# %% numbers_b | right | rounded by hand
def numbers_b():
    return dict(step_ms=212, idle_ms=31.8, best_gain=1.18, copy_ms=16.7)


# %% numbers_b | wrong | takes 15% of the kernel time | a share of the step
def numbers_b():
    return dict(step_ms=207, idle_ms=27, best_gain=1.15, copy_ms=16.7)


# %% numbers_b | wrong | counts in MiB | not powers of 2
def numbers_b():
    return dict(step_ms=212, idle_ms=31.8, best_gain=1.18, copy_ms=200 * 2**20 / 12e6)


# %% judge_b | right | letters in another order
def judge_b():
    return {"bottleneck": "d", "unknown": "D, A, C", "pinning": "b", "batches": ("c",)}


# %% judge_b | wrong when graded | agrees with the team | your choice for 'bottleneck'
def judge_b():
    return {"bottleneck": "a", "unknown": "acd", "pinning": "a", "batches": "a"}


# %% judge_b | wrong when graded | reads utilisation as a share of peak | your choice for 'unknown'
def judge_b():
    return {"bottleneck": "d", "unknown": "ac", "pinning": "b", "batches": "c"}


# %% train | right | pageable, on a second stream
def train(steps, values):
    upload, on_host = cp.cuda.Stream(non_blocking=True), np.zeros(values, np.float32)
    on_device, losses = cp.empty((2, values), cp.float32), []
    used = [cp.cuda.Event(), cp.cuda.Event()]
    for number in range(steps):
        b.load(number, on_host)
        used[number % 2].synchronize()
        on_device[number % 2].set(on_host, upload)
        upload.synchronize()
        losses.append(b.step(on_device[number % 2]))
        used[number % 2].record()
    cp.cuda.Device().synchronize()
    return losses


# %% train | wrong | pins, and does not prefetch | Look for gaps between the steps
def train(steps, values):
    on_host, losses = cupyx.empty_pinned(values, np.float32), []
    for number in range(steps):
        b.load(number, on_host)
        losses.append(b.step(cp.asarray(on_host, blocking=True)))
    return losses


# %% train | wrong | returns host numbers | on the device
def train(steps, values):
    return [float(loss) for loss in b.train(steps, values)]


# %% train | wrong | prefetches into the batch in use | write after
def train(steps, values):
    upload, on_host = cp.cuda.Stream(non_blocking=True), cupyx.empty_pinned(values, np.float32)
    on_device, losses = cp.empty(values, cp.float32), []
    for number in range(steps):
        b.load(number, on_host)
        on_device.set(on_host, upload)
        upload.synchronize()
        losses.append(b.step(on_device))
    return losses


# %% train | wrong | gives each slot a stream, with no order | it must follow the step before
def train(steps, values):
    streams, losses = [cp.cuda.Stream(non_blocking=True) for _ in range(8)], []
    on_host = [cupyx.empty_pinned(values, np.float32) for _ in streams]
    for number in range(steps):
        with streams[number % 8] as stream:
            stream.synchronize()
            b.load(number, on_host[number % 8])
            losses.append(b.step(cp.asarray(on_host[number % 8])))
    cp.cuda.Device().synchronize()
    return losses


# %% train | right | a stream for each slot, joined by an event
def train(steps, values):
    streams, losses = [cp.cuda.Stream(non_blocking=True) for _ in range(2)], []
    on_host = [cupyx.empty_pinned(values, np.float32) for _ in streams]
    last_step = cp.cuda.Event()
    for number in range(steps):
        with streams[number % 2] as stream:
            stream.synchronize()
            b.load(number, on_host[number % 2])
            batch = cp.asarray(on_host[number % 2])
            stream.wait_event(last_step)
            losses.append(b.step(batch))
            last_step.record()
    cp.cuda.Device().synchronize()
    return losses


# %% numbers_c | right | rounded by hand
def numbers_c():
    gains = dict(best_gain=9.3, full_log_gain=1.6, small_log_gain=4.3)
    return dict(outside_percent=89, crossings=14, **gains)


# %% numbers_c | wrong | forgets the two ends | both ends of the request
def numbers_c():
    gains = dict(best_gain=9.33, full_log_gain=1.81, small_log_gain=9.33)
    return dict(outside_percent=89.3, crossings=12, **gains)


# %% numbers_c | wrong | gives a fraction | as a fraction or as a percentage
def numbers_c():
    gains = dict(best_gain=9.33, full_log_gain=1.62, small_log_gain=4.26)
    return dict(outside_percent=0.893, crossings=14, **gains)


# %% judge_c | right | lists of letters
def judge_c():
    return {"bottleneck": ["b"], "unknown": ["a", "c", "d"], "proposals": ["d", "c"]}


# %% judge_c | wrong when graded | would drop the log | your choice for 'proposals'
def judge_c():
    return {"bottleneck": "b", "unknown": "acd", "proposals": "acd"}


# %% judge_c | wrong | answers in words | should be letters from 'abcd'
def judge_c():
    return {"bottleneck": "round trips", "unknown": "acd", "proposals": "cd"}


# %% analyse | right | keeps the full log, and drops the re-uploads
def analyse(signal):
    x, on_host, log = cp.empty_like(signal), np.empty_like(signal), []
    x.set(signal)
    for _ in range(c.STAGES):
        c.stage(x).get(out=on_host)
        log.append([on_host.min(), on_host.max(), on_host.mean()])
    return on_host, np.array(log[:-1])


# %% analyse | wrong | loses the log | the log must survive
def analyse(signal):
    x = cp.asarray(signal)
    for _ in range(c.STAGES):
        c.stage(x)
    return x.get(), np.zeros((6, 3), np.float32)


# %% analyse | wrong | unchanged | and the limit is 13.3 ms
def analyse(signal):
    return c.analyse(signal)


# %% analyse | wrong | does the work in NumPy | never launches `enhance`
def analyse(signal):
    results = [signal ** (0.5**stage) for stage in range(1, 8)]
    return results[-1], np.array([[x.min(), x.max(), x.mean()] for x in results[:-1]])


# %% numbers_a | wrong | leaves the kernel in the other time | The kernel accounts for some time
def numbers_a():
    rates = {"upload_gbps": 0.72, "download_gbps": 0.18, "best_per_second": 488}
    return rates | {"kernel_percent": 4.8, "other_ms": 15.42}


# %% numbers_a | wrong | takes a MB for a MiB | best_per_second is not 473.8. A MB is 1e6 bytes
def numbers_a():
    rates = {"upload_gbps": 0.72, "download_gbps": 0.18, "best_per_second": 473.8}
    return rates | {"kernel_percent": 4.8, "other_ms": 14.6}


# %% numbers_b | wrong | is 5% out, where no bytes are involved | step_ms is not 222. Write out
def numbers_b():
    return {"step_ms": 222, "idle_ms": 31.8, "best_gain": 1.18, "copy_ms": 16.7}


# %% serve_fast | wrong | always finishes three at the end | fewer images than it has slots
def serve_fast(count):
    table, receipts = cp.asarray(a.colour_table(), blocking=True), []
    streams = [cp.cuda.Stream(non_blocking=True) for _ in range(3)]
    images = [cupyx.empty_pinned(a.IMAGE_SHAPE, np.uint8) for _ in streams]
    thumbnails = [cupyx.zeros_pinned(a.THUMBNAIL_SHAPE, np.uint8) for _ in streams]

    def finish(number):
        streams[number % 3].synchronize()
        receipts.append(a.send(thumbnails[number % 3]))

    for number in range(count):
        if number >= 3:
            finish(number - 3)
        a.receive(number, images[number % 3])
        with streams[number % 3]:
            resized = a.resize(cp.asarray(images[number % 3]), table)
            resized.get(out=thumbnails[number % 3], blocking=False)
    for number in range(count - 3, count):
        finish(number)
    return receipts


# %% serve | wrong | reads the receipt off the thumbnail | never sent
def serve(count):
    image, receipts = cupyx.empty_pinned(a.IMAGE_SHAPE, np.uint8), []
    table, there = cp.asarray(a.colour_table()), cp.empty_like(image)
    for number in range(count):
        a.receive(number, image)
        there.set(image)
        receipts.append(int(a.resize(there, table).get()[0, 0, 0]))
    return receipts


# %% train | right | makes no more slots than steps
def train(steps, values):
    upload, slots, losses = cp.cuda.Stream(non_blocking=True), min(4, steps), []
    on_host = cupyx.empty_pinned((slots, values), np.float32)
    on_device, used = cp.empty_like(on_host), [cp.cuda.Event() for _ in range(slots)]
    for number in range(steps):
        slot = number % slots
        used[slot].synchronize()
        b.load(number, on_host[slot])
        on_device[slot].set(on_host[slot], upload)
        upload.synchronize()
        losses.append(b.step(on_device[slot]))
        used[slot].record()
    return losses


# %% train | wrong | imports the step, and keeps no order | must follow the step before
def train(steps, values):
    from gpulab.cases.b import step

    streams, losses = [cp.cuda.Stream(non_blocking=True) for _ in range(2)], []
    on_host = cupyx.empty_pinned((2, values), np.float32)
    for number in range(steps):
        with streams[number % 2] as stream:
            stream.synchronize()
            b.load(number, on_host[number % 2])
            losses.append(step(cp.asarray(on_host[number % 2])))
    return losses


# %% train | wrong | fixes the size of a batch | should have `values` values
def train(steps, values):
    on_host = cupyx.empty_pinned(5_000_000, np.float32)
    on_device = [cp.empty_like(on_host) for _ in range(2)]
    upload, used, losses = cp.cuda.Stream(non_blocking=True), [cp.cuda.Event()] * 2, []
    for number in range(steps):
        slot = number % 2
        upload.synchronize()
        b.load(number, on_host)
        upload.wait_event(used[slot])
        on_device[slot].set(on_host, stream=upload)
        cp.cuda.Stream.null.wait_event(upload.record())
        losses.append(b.step(on_device[slot]))
        used[slot] = cp.cuda.Stream.null.record()
    cp.cuda.Device().synchronize()
    return losses


# %% analyse | wrong | downloads into the caller's signal | its result into an argument
def analyse(signal):
    x, log = cp.empty_like(signal), []
    x.set(signal)
    for _ in range(c.STAGES - 1):
        c.stage(x)
        log.append(cp.stack([x.min(), x.max(), x.mean()]))
    return c.stage(x).get(out=signal), cp.stack(log).get()
