"""Known answers for lab 11. These imports are the lab's own."""

from math import ceil, floor, log2

import cupy as cp
import cupyx
import numpy as np

from gpulab import breakdown, capstone
from gpulab.service import FRAMES_SHAPE, THUMBNAILS_SHAPE


# %% link_bound | right | the least of three rates
def link_bound(up_mb, down_mb, one_way_gbps, two_way_gbps):
    loads = [(up_mb, one_way_gbps), (down_mb, one_way_gbps), (up_mb + down_mb, two_way_gbps)]
    return min(gbps * 1e9 / (mb * 1e6) for mb, gbps in loads if mb)


# %% link_bound | wrong | the directions take turns | should be 1000
def link_bound(up_mb, down_mb, one_way_gbps, two_way_gbps):
    return 1000 * one_way_gbps / (up_mb + down_mb)


# %% link_bound | wrong | ignores the two-way limit | should be 2800
def link_bound(up_mb, down_mb, one_way_gbps, two_way_gbps):
    return 1000 * one_way_gbps / max(up_mb, down_mb)


# %% link_bound | wrong | divides by a size of 0 | ZeroDivisionError
def link_bound(up_mb, down_mb, one_way_gbps, two_way_gbps):
    rates = one_way_gbps / up_mb, one_way_gbps / down_mb, two_way_gbps / (up_mb + down_mb)
    return 1000 * min(rates)


# %% slot_range | right | counts up
def slot_range(period_ms, unqueued_ms, latency_ms, buffers_mib, budget_mib):
    slot_bytes = sum(1 << (int(size * 2**20) - 1).bit_length() for size in buffers_mib)
    fewest = next(n for n in range(1, 999) if n * period_ms >= unqueued_ms)
    fits = [n for n in range(999) if n * slot_bytes <= budget_mib * 2**20]
    return fewest, max(n for n in fits if n * period_ms <= latency_ms)


# %% slot_range | wrong | ignores the pool's rounding | should be 4
def slot_range(period_ms, unqueued_ms, latency_ms, buffers_mib, budget_mib):
    most = min(latency_ms // period_ms, budget_mib // sum(buffers_mib))
    return ceil(unqueued_ms / period_ms), most


# %% slot_range | wrong | ignores the latency | should be 5
def slot_range(period_ms, unqueued_ms, latency_ms, buffers_mib, budget_mib):
    slot_mib = sum(2 ** ceil(log2(size)) for size in buffers_mib)
    return ceil(unqueued_ms / period_ms), floor(budget_mib / slot_mib)


# %% slot_range | wrong | rounds up by adding one | [0] is 3, and should be 2
def slot_range(period_ms, unqueued_ms, latency_ms, buffers_mib, budget_mib):
    slot_mib = sum(2 ** ceil(log2(size)) for size in buffers_mib)
    return int(unqueued_ms / period_ms) + 1, min(latency_ms // period_ms, budget_mib // slot_mib)


# %% diagnose | right | goes by the breakdown and the sizes of copies
def diagnose(trace):
    idle = {kind: 0 for kind in ("host", "allocate")}
    for part in breakdown(trace):
        idle[part.kind] = idle.get(part.kind, 0) + part.ms / trace.ms
    uploads = trace.select("upload")
    signs = {
        "compute": idle["kernel"] > 0.9,
        "small copies": np.median([span.nbytes for span in uploads]) < 10_000,
        "host work": idle["host"] > 0.6,
        "pinning": idle["allocate"] > 0.4,
        "pageable": not any(span.pinned for span in uploads),
        "link": breakdown(trace).overlap_ms > 0.1 * trace.ms,
        "round trips": len(uploads) > 2 * len(trace.select("range")),
        "no overlap": True,
    }
    return next(fault for fault, shows in signs.items() if shows)


# %% diagnose | wrong | asks the tool | the diagnosis is yours to make
def diagnose(trace):
    import gpulab

    (gpu,) = gpulab.diagnose(trace).gpus
    if not gpu.findings:
        return "compute" if gpu.limit == "kernels" else "link"
    names = {
        "repeated_pinning": "pinning",
        "pageable_copies": "pageable",
        "host_waits": "no overlap",
    }
    return names.get(gpu.findings[0].kind, gpu.findings[0].kind.replace("_", " "))


# %% diagnose | wrong | blames the largest part | and the fault is
def diagnose(trace):
    largest = max(breakdown(trace), key=lambda part: part.ms)
    names = {"kernel": "compute", "host": "host work", "allocate": "pinning"}
    return names.get(largest.kind, "link")


# %% diagnose | wrong | blames any pageable copy | It says 'pageable'
def diagnose(trace):
    if not all(span.pinned for span in trace.select("upload")):
        return "pageable"
    crossings = len(trace.select("upload")) / len(trace.select("range"))
    if crossings > 1:
        return "small copies" if crossings > 24 else "round trips"
    full = {"kernel": "compute", "upload": "link", "download": "link", "host": "host work"}
    for kind, fault in (full | {"allocate": "pinning"}).items():
        if trace.busy_ms(kind) > (0.85 if kind == "kernel" else 0.55) * trace.ms:
            return fault
    return "no overlap"


# %% diagnose | wrong | asks about pageable memory before the count | the fault is 'small copies'
def diagnose(trace):
    for kind, fault, share in [
        ("kernel", "compute", 0.85),
        ("host", "host work", 0.5),
        ("allocate", "pinning", 0.5),
    ]:
        if trace.busy_ms(kind) > share * trace.ms:
            return fault
    uploads = trace.select("upload")
    if not uploads[0].pinned:
        return "pageable"
    crossings = len(uploads) / len(trace.select("range"))
    if crossings > 1:
        return "small copies" if crossings > 24 else "round trips"
    return "link" if breakdown(trace).overlap_ms > 0.1 * trace.ms else "no overlap"


# %% diagnose | wrong | calls any busy direction a full link | 'link', and the fault is 'pageable'
def diagnose(trace):
    full = {"kernel": "compute", "upload": "link", "download": "link", "host": "host work"}
    for kind, fault in (full | {"allocate": "pinning"}).items():
        if trace.busy_ms(kind) > (0.5 if kind in ("host", "allocate") else 0.8) * trace.ms:
            return fault
    uploads = trace.select("upload")
    crossings = len(uploads) / len(trace.select("range"))
    if crossings > 1:
        return "small copies" if crossings > 24 else "round trips"
    return "no overlap" if uploads[0].pinned else "pageable"


# %% diagnose | wrong | blames any allocation | 'pinning', and the fault is 'no overlap'
def diagnose(trace):
    if trace.select("allocate"):
        return "pinning"
    if trace.busy_ms("kernel") > 0.85 * trace.ms:
        return "compute"
    if trace.busy_ms("host") > 0.5 * trace.ms:
        return "host work"
    uploads = trace.select("upload")
    per_request = len(uploads) / len(trace.select("range"))
    if per_request > 1:
        return "small copies" if per_request > 24 else "round trips"
    if not uploads[0].pinned:
        return "pageable"
    return "link" if breakdown(trace).overlap_ms > 0.1 * trace.ms else "no overlap"


# %% serve_simply | right | uses CuPy's own kernels
def serve_simply(feed):
    frames = cupyx.empty_pinned(FRAMES_SHAPE, np.uint8)
    reply = cupyx.empty_pinned(THUMBNAILS_SHAPE, np.uint8)
    with cp.cuda.Stream(non_blocking=True, priority=-1):
        for request in range(feed.count):
            feed.receive(request, frames)
            bright = cp.sqrt(cp.asarray(frames).astype(cp.float32) / 255)
            rows = bright[:, 0::2] + bright[:, 1::2]
            ((rows[:, :, 0::2] + rows[:, :, 1::2]) * (255 / 4)).astype(cp.uint8).get(out=reply)
            feed.send(request, reply)


# %% serve_simply | right | warms up with a copy, and passes its arguments by name
def serve_simply(feed):
    f = cupyx.zeros_pinned(FRAMES_SHAPE, np.uint8)
    t = cupyx.empty_pinned(THUMBNAILS_SHAPE, np.uint8)
    capstone.thumbnails(cp.asarray(f)).get(out=t)
    for r in range(feed.count):
        feed.receive(request=r, frames=f)
        feed.send(request=r, thumbnails=capstone.thumbnails(cp.asarray(f)).get(out=t))


# %% serve_simply | wrong | pageable buffers | pinned arrays
def serve_simply(feed):
    frames = np.zeros(FRAMES_SHAPE, np.uint8)
    for request in range(feed.count):
        feed.receive(request, frames)
        feed.send(request, capstone.thumbnails(cp.asarray(frames)).get())


# %% serve_simply | wrong | keeps one pixel of each four | do not hold their own thumbnails
def serve_simply(feed):
    frames = cupyx.empty_pinned(FRAMES_SHAPE, np.uint8)
    reply = cupyx.empty_pinned(THUMBNAILS_SHAPE, np.uint8)
    for request in range(feed.count):
        feed.receive(request, frames)
        (cp.sqrt(cp.asarray(frames)[:, ::2, ::2] / 255) * 255).astype(cp.uint8).get(out=reply)
        feed.send(request, reply)


# %% serve_simply | wrong | does the work in NumPy | do not come from its kernels
def serve_simply(feed):
    frames = cupyx.empty_pinned(FRAMES_SHAPE, np.uint8)
    reply = cupyx.empty_pinned(THUMBNAILS_SHAPE, np.uint8)
    for request in range(feed.count):
        feed.receive(request, frames)
        capstone.thumbnails(cp.asarray(frames)).get(out=reply)
        bright = np.sqrt(frames / np.float32(255))
        rows = bright[:, 0::2] + bright[:, 1::2]
        reply[:] = (rows[:, :, 0::2] + rows[:, :, 1::2]) * (255 / 4)
        feed.send(request, reply)


# %% serve_simply | wrong | sends before the download has ended | Hazard
def serve_simply(feed):
    frames = cupyx.empty_pinned(FRAMES_SHAPE, np.uint8)
    reply = cupyx.empty_pinned(THUMBNAILS_SHAPE, np.uint8)
    for request in range(feed.count):
        feed.receive(request, frames)
        capstone.thumbnails(cp.asarray(frames)).get(out=reply, blocking=False)
        feed.send(request, reply)


# %% serve | right | a stream for each engine, and a queue of events
def serve(feed):
    def pinned(shape):
        return cupyx.empty_pinned(shape, np.uint8)

    upload, compute, download = (cp.cuda.Stream(non_blocking=True, priority=-5) for _ in range(3))
    on_host = [(pinned(FRAMES_SHAPE), pinned(THUMBNAILS_SHAPE)) for _ in range(3)]
    free = [(a, b, cp.empty_like(a), cp.empty_like(b)) for a, b in on_host]
    in_flight = []

    def finish_oldest():
        request, landed, slot = in_flight.pop(0)
        landed.synchronize()
        feed.send(request, slot[1])
        free.append(slot)

    for request in range(feed.count):
        if not free:
            finish_oldest()
        frames, reply, there, back = slot = free.pop()
        feed.receive(request, frames)
        there.set(frames, stream=upload)
        compute.wait_event(upload.record())
        with compute:
            capstone.thumbnails(there, out=back)
        download.wait_event(compute.record())
        back.get(out=reply, stream=download, blocking=False)
        in_flight.append((request, download.record(), slot))
    while in_flight:
        finish_oldest()


# %% serve | wrong | waits behind the batch job | Its request_ms is
def serve(feed):
    frames = [cupyx.empty_pinned(FRAMES_SHAPE, np.uint8) for _ in range(4)]
    replies = [cupyx.empty_pinned(THUMBNAILS_SHAPE, np.uint8) for _ in range(4)]
    streams = [cp.cuda.Stream(non_blocking=True) for _ in range(4)]
    for request in range(feed.count + 4):
        with streams[request % 4] as stream:
            if request >= 4:
                stream.synchronize()
                feed.send(request - 4, replies[request % 4])
            if request < feed.count:
                feed.receive(request, frames[request % 4])
                result = capstone.thumbnails(cp.asarray(frames[request % 4]))
                result.get(out=replies[request % 4], blocking=False)


# %% serve | wrong | priority, and one request at a time | Its request_ms is
def serve(feed):
    frames = cupyx.empty_pinned(FRAMES_SHAPE, np.uint8)
    reply = cupyx.empty_pinned(THUMBNAILS_SHAPE, np.uint8)
    with cp.cuda.Stream(non_blocking=True, priority=-1):
        for request in range(feed.count):
            feed.receive(request, frames)
            feed.send(request, capstone.thumbnails(cp.asarray(frames)).get(out=reply))


# %% serve | wrong | holds the replies until the end | of pinned memory
def serve(feed):
    frames = [cupyx.empty_pinned(FRAMES_SHAPE, np.uint8) for _ in range(4)]
    replies = [cupyx.empty_pinned(THUMBNAILS_SHAPE, np.uint8) for _ in range(feed.count)]
    streams = [cp.cuda.Stream(non_blocking=True, priority=-1) for _ in range(4)]
    for request, reply in enumerate(replies):
        with streams[request % 4] as stream:
            stream.synchronize()
            feed.receive(request, frames[request % 4])
            capstone.thumbnails(cp.asarray(frames[request % 4])).get(out=reply, blocking=False)
    cp.cuda.Device().synchronize()
    for request, reply in enumerate(replies):
        feed.send(request, reply)


# %% serve | wrong | replies late, from a deep queue | Its p99_ms is
def serve(feed):
    frames = [cupyx.empty_pinned(FRAMES_SHAPE, np.uint8) for _ in range(3)]
    replies = [cupyx.empty_pinned(THUMBNAILS_SHAPE, np.uint8) for _ in range(12)]
    streams = [cp.cuda.Stream(non_blocking=True, priority=-1) for _ in range(3)]
    for request in range(feed.count + 12):
        with streams[request % 3] as stream:
            stream.synchronize()
            if request >= 12:
                feed.send(request - 12, replies[request % 12])
            if request < feed.count:
                feed.receive(request, frames[request % 3])
                result = capstone.thumbnails(cp.asarray(frames[request % 3]))
                result.get(out=replies[request % 12], blocking=False)


# %% serve | wrong | forgets the last replies | got no reply
def serve(feed):
    frames = cupyx.empty_pinned(FRAMES_SHAPE, np.uint8)
    reply = cupyx.empty_pinned(THUMBNAILS_SHAPE, np.uint8)
    for request in range(feed.count):
        if request:
            feed.send(request - 1, reply)
        feed.receive(request, frames)
        capstone.thumbnails(cp.asarray(frames)).get(out=reply)
