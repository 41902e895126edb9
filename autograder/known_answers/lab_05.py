"""Known answers for lab 05. These imports are the lab's own."""

import cupy as cp
import cupyx
import numpy as np

from gpulab.workloads import enhance


# %% pipeline_ms | right | a table of finishing times
def pipeline_ms(chunks):
    ends = np.zeros((len(chunks) + 1, 4))
    for i, stages in enumerate(chunks, start=1):
        for j, ms in enumerate(stages, start=1):
            ends[i, j] = max(ends[i - 1, j], ends[i, j - 1]) + ms
    return ends[-1, -1]


# %% pipeline_ms | wrong | the slowest stage alone | is 3, and should be 6
def pipeline_ms(chunks):
    return np.sum(chunks, axis=0).max()


# %% pipeline_ms | wrong | the formula for equal chunks | should be 14
def pipeline_ms(chunks):
    mean = np.mean(chunks, axis=0)
    return mean.sum() + (len(chunks) - 1) * mean.max()


# %% add_pipelined | right | queues stage by stage, on blocking streams
def add_pipelined(a, b, out):
    upload, compute, download = cp.cuda.Stream(), cp.cuda.Stream(), cp.cuda.Stream()
    pairs, sums = [], []
    with upload:
        for x, y in zip(np.array_split(a, 4), np.array_split(b, 4), strict=True):
            pairs.append((cp.asarray(x), cp.asarray(y), upload.record()))
    with compute:
        for x, y, uploaded in pairs:
            compute.wait_event(uploaded)
            sums.append((x + y, compute.record()))
    with download:
        for (total, added), target in zip(sums, np.array_split(out, 4), strict=True):
            download.wait_event(added)
            cp.asnumpy(total, out=target, blocking=False)
    cp.cuda.Device().synchronize()
    return out


# %% add_pipelined | wrong | no events | read after write with no order
def add_pipelined(a, b, out):
    upload, compute, download = (cp.cuda.Stream(non_blocking=True) for _ in range(3))
    x, y = cp.empty_like(a), cp.empty_like(b)
    for i in range(4):
        part = slice(i * len(a) // 4, (i + 1) * len(a) // 4)
        x[part].set(a[part], stream=upload)
        y[part].set(b[part], stream=upload)
        with compute:
            cp.add(x[part], y[part], out=x[part])
        x[part].get(out=out[part], stream=download, blocking=False)
    cp.cuda.Device().synchronize()
    return out


# %% add_pipelined | wrong | returns before the downloads end | the caller, given the result
def add_pipelined(a, b, out):
    upload, compute, download = (cp.cuda.Stream(non_blocking=True) for _ in range(3))
    x, y = cp.empty_like(a), cp.empty_like(b)
    for i in range(4):
        part = slice(i * len(a) // 4, (i + 1) * len(a) // 4)
        x[part].set(a[part], stream=upload)
        y[part].set(b[part], stream=upload)
        compute.wait_event(upload.record())
        with compute:
            cp.add(x[part], y[part], out=x[part])
        download.wait_event(compute.record())
        x[part].get(out=out[part], stream=download, blocking=False)
    return out


# %% add_pipelined | wrong | orders the streams from the host | It records no event
def add_pipelined(a, b, out):
    up, work, down = (cp.cuda.Stream(non_blocking=True) for _ in range(3))
    x, y = cp.empty_like(a), cp.empty_like(b)
    for part in (slice(i * len(a) // 4, (i + 1) * len(a) // 4) for i in range(4)):
        x[part].set(a[part], stream=up)
        y[part].set(b[part], stream=up)
        up.synchronize()
        with work:
            cp.add(x[part], y[part], out=x[part])
        work.synchronize()
        x[part].get(out=out[part], stream=down, blocking=False)
    down.synchronize()
    return out


# %% add_pipelined | wrong | a get that waits | overlap for 0%
def add_pipelined(a, b, out):
    upload, compute, download = (cp.cuda.Stream(non_blocking=True) for _ in range(3))
    x, y = cp.empty_like(a), cp.empty_like(b)
    for i in range(4):
        part = slice(i * len(a) // 4, (i + 1) * len(a) // 4)
        x[part].set(a[part], stream=upload)
        y[part].set(b[part], stream=upload)
        compute.wait_event(upload.record())
        with compute:
            cp.add(x[part], y[part], out=x[part])
        download.wait_event(compute.record())
        x[part].get(out=out[part], stream=download)
    return out


# %% add_pipelined | wrong | does the work in NumPy | do not come from its kernels
def add_pipelined(a, b, out):
    return np.add(a, b, out=out)


# %% process_large | right | three streams and events
def process_large(source, target, chunk, kernel):
    upload, compute, download = (cp.cuda.Stream(non_blocking=True) for _ in range(3))
    both, emptied = cp.empty((2, chunk), cp.float32), [cp.cuda.Event(), cp.cuda.Event()]
    for i, start in enumerate(range(0, len(source), chunk)):
        stop = min(start + chunk, len(source))
        x = both[i % 2, : stop - start]
        upload.wait_event(emptied[i % 2])
        x.set(source[start:stop], upload)
        compute.wait_event(upload.record())
        with compute:
            kernel(x)
        download.wait_event(compute.record())
        x.get(download, out=target[start:stop], blocking=False)
        emptied[i % 2].record(download)
    download.synchronize()
    return target


# %% process_large | wrong | overwrites a buffer before its download | write after
def process_large(source, target, chunk, kernel):
    upload, compute = cp.cuda.Stream(non_blocking=True), cp.cuda.Stream(non_blocking=True)
    both = cp.empty((2, chunk), cp.float32)
    for i, start in enumerate(range(0, len(source), chunk)):
        stop = min(start + chunk, len(source))
        x = both[i % 2, : stop - start]
        x.set(source[start:stop], upload)
        compute.wait_event(upload.record())
        with compute:
            kernel(x)
            x.get(out=target[start:stop], blocking=False)
    compute.synchronize()
    return target


# %% process_large | wrong | a new stream, and so new memory, for each chunk | of device memory
def process_large(source, target, chunk, kernel):
    for start in range(0, len(source), chunk):
        with cp.cuda.Stream(non_blocking=True):
            x = cp.asarray(source[start : start + chunk])
            kernel(x)
            x.get(out=target[start : start + chunk], blocking=False)
    cp.cuda.Device().synchronize()
    return target


# %% process_large | wrong | one stream | The GPU's work is on one stream
def process_large(source, target, chunk, kernel):
    for start in range(0, len(source), chunk):
        x = cp.asarray(source[start : start + chunk])
        kernel(x)
        x.get(out=target[start : start + chunk], blocking=False)
    cp.cuda.Device().synchronize()
    return target


# %% enhance_all | right | one device array, and the peaks at the end
def enhance_all(batches, results):
    streams, x = [cp.cuda.Stream() for _ in range(2)], cp.empty_like(batches)
    for i in range(len(batches)):
        with streams[i % 2]:
            x[i].set(batches[i])
            enhance(x[i], out=x[i], ms=0.3).get(out=results[i], blocking=False)
    return results, x.max(axis=1).get()  # the default stream waits for the blocking ones


# %% enhance_all | wrong | leaves the default stream in the loop | a barrier to all blocking streams
def enhance_all(batches, results):
    streams, peaks = [cp.cuda.Stream() for _ in range(3)], cp.empty(len(batches), cp.float32)
    for i, batch in enumerate(batches):
        with streams[i % 3]:
            x = cp.asarray(batch)
            enhance(x, out=x, ms=0.3).get(out=results[i], blocking=False)
        peaks[i] = x.max()
    return results, peaks.get()


# %% enhance_all | wrong | only makes the streams non-blocking | does not order itself against
def enhance_all(batches, results):
    streams = [cp.cuda.Stream(non_blocking=True) for _ in range(3)]
    peaks = cp.empty(len(batches), cp.float32)
    for i, batch in enumerate(batches):
        with streams[i % 3]:
            x = cp.asarray(batch)
            enhance(x, out=x, ms=0.3).get(out=results[i], blocking=False)
        peaks[i] = x.max()
    cp.cuda.Device().synchronize()
    return results, peaks.get()


# %% enhance_all | wrong | get without out | These copies use pageable memory
def enhance_all(batches, results):
    streams, peaks = [cp.cuda.Stream() for _ in range(3)], cp.empty(len(batches), cp.float32)
    for i, batch in enumerate(batches):
        with streams[i % 3]:
            x = cp.asarray(batch)
            results[i] = enhance(x, out=x, ms=0.3).get(blocking=False)
            peaks[i] = x.max()
    return results, peaks.get()


# %% three_streams | right | a stream for each row, in turn
def three_streams(rows, results):
    streams, x = [cp.cuda.Stream(non_blocking=True) for _ in range(3)], cp.empty_like(rows)
    for i in range(len(rows)):
        with streams[i % 3]:
            x[i].set(rows[i])
            enhance(x[i], out=x[i], ms=0.3).get(out=results[i], blocking=False)
    while not all(stream.done for stream in streams):
        pass
    return results


# %% three_streams | wrong | unchanged | recorded too early
def three_streams(rows, results):
    upload, compute, download = (cp.cuda.Stream(non_blocking=True) for _ in range(3))
    x = cp.empty_like(rows)
    for i in range(len(rows)):
        uploaded = upload.record()
        x[i].set(rows[i], stream=upload)
        compute.wait_event(uploaded)
        with compute:
            enhance(x[i], out=x[i], ms=0.3)
        download.wait_event(compute.record())
        x[i].get(out=results[i], stream=download, blocking=False)
    download.synchronize()
    return results


# %% three_streams | wrong | waits for the device after each upload | The host waits here
def three_streams(rows, results):
    upload, compute, download = (cp.cuda.Stream(non_blocking=True) for _ in range(3))
    x = cp.empty_like(rows)
    for i in range(len(rows)):
        x[i].set(rows[i], stream=upload)
        cp.cuda.Device().synchronize()
        with compute:
            enhance(x[i], out=x[i], ms=0.3)
        download.wait_event(compute.record())
        x[i].get(out=results[i], stream=download, blocking=False)
    download.synchronize()
    return results


# %% three_streams | right | the host waits for each upload, and for nothing else
def three_streams(rows, results):
    upload, compute, download = (cp.cuda.Stream(non_blocking=True) for _ in range(3))
    x = cp.empty_like(rows)
    for i in range(len(rows)):
        x[i].set(rows[i], stream=upload)
        upload.synchronize()
        with compute:
            enhance(x[i], out=x[i], ms=0.3)
        download.wait_event(compute.record())
        x[i].get(out=results[i], stream=download, blocking=False)
    download.synchronize()
    return results


# %% three_streams | wrong | gives up on streams | The GPU's work is on one stream
def three_streams(rows, results):
    x = cp.empty_like(rows)
    for i in range(len(rows)):
        x[i].set(rows[i])
        enhance(x[i], out=x[i], ms=0.3).get(out=results[i])
    return results


# %% reply_behind | right | queues everything, then replies in order
def reply_behind(rows, reply):
    landing, landed = cupyx.empty_like_pinned(rows), []
    for row, target in zip(rows, landing, strict=True):
        enhance(row, ms=1).get(out=target, blocking=False)
        landed.append(cp.cuda.Stream.null.record())
    replies = []
    for event, target in zip(landed, landing, strict=True):
        event.synchronize()
        replies.append(reply(target))
    return replies


# %% reply_behind | wrong | unchanged | the host reads a buffer in flight
def reply_behind(rows, reply):
    landing = [cupyx.empty_pinned(rows.shape[1], np.float32) for _ in range(2)]
    stream, replies = cp.cuda.Stream(non_blocking=True), []
    for i in range(len(rows)):
        with stream:
            enhance(rows[i], ms=1).get(out=landing[i % 2], blocking=False)
        if i > 0:
            replies.append(reply(landing[(i - 1) % 2]))
    stream.synchronize()
    replies.append(reply(landing[(len(rows) - 1) % 2]))
    return replies


# %% reply_behind | wrong | waits for each row | and the limit is 25.5 ms
def reply_behind(rows, reply):
    return [reply(enhance(row, ms=1).get()) for row in rows]


# %% upload_ahead | right | keeps the arrays in a list
def upload_ahead(rows):
    upload, compute = cp.cuda.Stream(non_blocking=True), cp.cuda.Stream(non_blocking=True)
    results, kept = cp.empty_like(rows), []
    for i in range(len(rows)):
        with upload:
            kept.append(cp.asarray(rows[i]))
        compute.wait_event(upload.record())
        with compute:
            enhance(kept[-1], out=results[i], ms=0.3)
    compute.synchronize()
    return results


# %% upload_ahead | wrong | unchanged | memory reused while still in use
def upload_ahead(rows):
    upload, compute = cp.cuda.Stream(non_blocking=True), cp.cuda.Stream(non_blocking=True)
    results = cp.empty_like(rows)
    for i in range(len(rows)):
        with upload:
            x = cp.asarray(rows[i])
        compute.wait_event(upload.record())
        with compute:
            enhance(x, out=results[i], ms=0.3)
    compute.synchronize()
    return results


# %% upload_ahead | wrong | waits after every row | and the limit is 2.61 ms
def upload_ahead(rows):
    results = cp.empty_like(rows)
    for i in range(len(rows)):
        enhance(cp.asarray(rows[i]), out=results[i], ms=0.3)
        cp.cuda.Device().synchronize()
    return results


# %% upload_ahead | wrong | keeps only the last eight buffers | Hazard
def upload_ahead(rows):
    from collections import deque

    upload, compute = cp.cuda.Stream(non_blocking=True), cp.cuda.Stream(non_blocking=True)
    results, recent = cp.empty_like(rows), deque(maxlen=8)
    for i in range(len(rows)):
        with upload:
            recent.append(cp.asarray(rows[i]))
        compute.wait_event(upload.record())
        with compute:
            enhance(recent[-1], out=results[i], ms=0.3)
    compute.synchronize()
    return results


# %% add_pipelined | wrong | each upload waits for the last download | waits for another's download
def add_pipelined(a, b, out):
    upload, compute, download = (cp.cuda.Stream(non_blocking=True) for _ in range(3))
    x, y = cp.empty_like(a), cp.empty_like(b)
    for chunk in range(4):
        part = slice(chunk * len(a) // 4, (chunk + 1) * len(a) // 4)
        upload.wait_event(download.record())
        x[part].set(a[part], stream=upload)
        y[part].set(b[part], stream=upload)
        compute.wait_event(upload.record())
        with compute:
            cp.add(x[part], y[part], out=x[part])
        download.wait_event(compute.record())
        x[part].get(out=out[part], stream=download, blocking=False)
    download.synchronize()
    return out


# %% add_pipelined | wrong | returns an array of its own | the caller's own `out`
def add_pipelined(a, b, out):
    upload, compute, download = (cp.cuda.Stream(non_blocking=True) for _ in range(3))
    x, y, result = cp.empty_like(a), cp.empty_like(b), cupyx.empty_like_pinned(out)
    for chunk in range(4):
        part = slice(chunk * len(a) // 4, (chunk + 1) * len(a) // 4)
        x[part].set(a[part], stream=upload)
        y[part].set(b[part], stream=upload)
        compute.wait_event(upload.record())
        with compute:
            cp.add(x[part], y[part], out=x[part])
        download.wait_event(compute.record())
        x[part].get(out=result[part], stream=download, blocking=False)
    download.synchronize()
    return result


# %% process_large | wrong | stops one value short | wrong in 1 of 2,049
def process_large(source, target, chunk, kernel):
    buffers = [cp.empty(chunk, cp.float32) for _ in range(2)]
    streams = [cp.cuda.Stream(non_blocking=True) for _ in buffers]
    for i, start in enumerate(range(0, len(source) - 1, chunk)):
        part = slice(start, start + chunk)
        x = buffers[i % 2][: len(source[part])]
        with streams[i % 2]:
            x.set(source[part])
            kernel(x)
            x.get(out=target[part], blocking=False)
    cp.cuda.Device().synchronize()
    return target


# %% upload_ahead | wrong | returns without waiting | Or have the host synchronize
def upload_ahead(rows):
    stream, results = cp.cuda.Stream(non_blocking=True), cp.empty_like(rows)
    with stream:
        for i in range(len(rows)):
            results[i].set(rows[i])
            enhance(results[i], out=results[i], ms=0.3)
    return results
