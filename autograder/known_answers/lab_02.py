"""Known answers for lab 02. These imports are the lab's own."""

import cupy as cp
import cupyx
import numpy as np
from cupyx.profiler import benchmark

from gpulab import clock


# %% ceiling_gbps | right | a table for one lane
def ceiling_gbps(card, slot):
    generation, lanes = np.minimum(card, slot)
    return lanes * [0.25, 0.5, 64 / 65, 128 / 65, 256 / 65][generation - 1]


# %% ceiling_gbps | wrong | leaves it in bits | bits or bytes
def ceiling_gbps(card, slot):
    generation, lanes = min(card[0], slot[0]), min(card[1], slot[1])
    return lanes * [2, 4, 8 * 128 / 130, 16 * 128 / 130, 32 * 128 / 130][generation - 1]


# %% ceiling_gbps | wrong | takes the lesser pair whole | should be 3.938
def ceiling_gbps(card, slot):
    generation, lanes = min(card, slot)
    return lanes * [0.25, 0.5, 64 / 65, 128 / 65, 256 / 65][generation - 1]


# %% sweep_ms | right | slices one buffer, and uses the host's clock
def sweep_ms(sizes):
    host, there = cupyx.empty_pinned(max(sizes), np.uint8), cp.empty(max(sizes), cp.uint8)

    def once(nbytes):
        start = clock()
        there[:nbytes].set(host[:nbytes])
        cp.cuda.Device().synchronize()
        return (clock() - start) * 1000

    return np.array([np.median([once(nbytes) for _ in range(5)]) for nbytes in sizes])


# %% sweep_ms | wrong | sends whole floats | no pinned upload of 3,000,001 bytes
def sweep_ms(sizes):
    pairs = [(cp.empty(n // 4, "f4"), cupyx.zeros_pinned(n // 4, "f4")) for n in sizes]
    return [benchmark(x.set, (a,), n_repeat=5).gpu_times.min() * 1000 for x, a in pairs]


# %% sweep_ms | wrong | sorts its sizes | and should be
def sweep_ms(sizes):
    pairs = [(cp.empty(n, "u1"), cupyx.zeros_pinned(n, "u1")) for n in sorted(sizes)]
    return [benchmark(x.set, (a,), n_repeat=5).gpu_times.min() * 1000 for x, a in pairs]


# %% sweep_ms | wrong | never waits | Does the timer wait for it?
def sweep_ms(sizes):
    times = []
    for nbytes in sizes:
        host, there = cupyx.zeros_pinned(nbytes, np.uint8), cp.empty(nbytes, cp.uint8)
        times.append(np.median(benchmark(there.set, (host,), n_repeat=5).cpu_times) * 1000)
    return times


# %% sweep_ms | wrong | uses pageable memory | No upload is pinned
def sweep_ms(sizes):
    times = []
    for nbytes in sizes:
        host, there = np.zeros(nbytes, np.uint8), cp.empty(nbytes, cp.uint8)
        times.append(np.median(benchmark(there.set, (host,), n_repeat=5).gpu_times) * 1000)
    return times


# %% sweep_ms | wrong | lets asarray stage a pageable array | Is your array pinned?
def sweep_ms(sizes):
    hosts = [np.zeros(nbytes, np.uint8) for nbytes in sizes]
    results = [benchmark(cp.asarray, (host,), n_repeat=5, n_warmup=1) for host in hosts]
    return [np.median(result.gpu_times) * 1000 for result in results]


# %% sweep_ms | wrong | makes its array inside the timer | Is only the copy timed?
def sweep_ms(sizes):
    def upload(nbytes):
        cp.asarray(cupyx.zeros_pinned(nbytes, np.uint8))

    return [np.median(benchmark(upload, (n,), n_repeat=5).gpu_times) * 1000 for n in sizes]


# %% sweep_ms | wrong | times downloads | It uploads nothing
def sweep_ms(sizes):
    pairs = [(cp.empty(n, "u1"), cupyx.zeros_pinned(n, "u1")) for n in sizes]
    results = [benchmark(x.get, kwargs={"out": a}, n_repeat=5) for x, a in pairs]
    return [np.median(result.gpu_times) * 1000 for result in results]


# %% sweep_ms | wrong | counts values, not bytes | no pinned upload of 4,096 bytes
def sweep_ms(sizes):
    times = []
    for n in sizes:
        host, there = cupyx.zeros_pinned(n, np.float32), cp.empty(n, cp.float32)
        result = benchmark(there.set, (host,), n_repeat=5, n_warmup=1)
        times.append(np.median(result.gpu_times) * 1000)
    return times


# %% fit_link | right | the line through the two end points
def fit_link(sizes, times_ms):
    (n0, t0), *_, (n1, t1) = sorted(zip(sizes, times_ms, strict=True))
    slope = (t1 - t0) / (n1 - n0)
    return {"latency_ms": t0 - slope * n0, "gbps": 1e-6 / slope}


def predict_ms(link, nbytes):
    return 1000 * nbytes / (link["gbps"] * 1e9) + link["latency_ms"]


# %% fit_link | wrong | an unweighted fit | ['latency_ms'] is -
def fit_link(sizes, times_ms):
    slope, intercept = np.polyfit(sizes, times_ms, 1)
    return {"latency_ms": intercept, "gbps": 1e-6 / slope}


def predict_ms(link, nbytes):
    return link["latency_ms"] + nbytes / link["gbps"] / 1e6


# %% fit_link | wrong | calls the smallest copy the latency | ['latency_ms'] is 0.01562
def fit_link(sizes, times_ms):
    return {"latency_ms": min(times_ms), "gbps": max(sizes) / max(times_ms) / 1e6}


def predict_ms(link, nbytes):
    return link["latency_ms"] + nbytes / link["gbps"] / 1e6


# %% upload_all | right | packs into pinned memory, and splits
def upload_all(arrays):
    ends = np.cumsum([array.size for array in arrays])
    packed = cupyx.empty_pinned(int(ends[-1]), np.float32)
    np.concatenate([array.reshape(-1) for array in arrays], out=packed)
    pieces = cp.split(cp.asarray(packed), ends[:-1].tolist())
    return [piece.reshape(array.shape) for piece, array in zip(pieces, arrays, strict=True)]


# %% upload_all | wrong | packs each array in the order of its memory | is wrong in
def upload_all(arrays):
    ends = np.cumsum([array.size for array in arrays])
    packed = cp.asarray(np.concatenate([array.ravel("K") for array in arrays]))
    pieces = cp.split(packed, ends[:-1].tolist())
    return [piece.reshape(array.shape) for piece, array in zip(pieces, arrays, strict=True)]


# %% upload_all | wrong | one copy for each array | It makes 1,000 uploads
def upload_all(arrays):
    return [cp.asarray(array) for array in arrays]


# %% upload_all | wrong | pads every array to the largest | and the limit is
def upload_all(arrays):
    padded = np.zeros((len(arrays), max(array.size for array in arrays)), np.float32)
    for row, array in zip(padded, arrays, strict=True):
        row[: array.size] = array.ravel()
    there = cp.asarray(padded)
    return [there[i, : array.size].reshape(array.shape) for i, array in enumerate(arrays)]


# %% upload_all | wrong | keeps a device buffer for each size | between other calls
buffers = {}


def upload_all(arrays):
    packed = np.concatenate([array.ravel() for array in arrays])
    on_device = buffers.setdefault(packed.size, cp.empty_like(packed))
    on_device.set(packed)
    ends = np.cumsum([array.size for array in arrays])
    pieces = zip(arrays, ends.tolist(), strict=True)
    return [on_device[end - array.size : end].reshape(array.shape) for array, end in pieces]


# %% upload_all | wrong | stays in NumPy | should be a CuPy array
def upload_all(arrays):
    return [array.copy() for array in arrays]


# %% normalise | right | one multiply and one add, in place
def normalise(images, mean, std):
    scale, shift = cp.asarray(np.stack([1 / (255 * std), -mean / std]))
    there = cp.empty(images.shape, cp.uint8)
    there.set(images)
    result = there * scale
    result += shift
    return result


# %% normalise | wrong | asarray with a dtype converts on the host | It uploads 9.188 MiB
def normalise(images, mean, std):
    return (cp.asarray(images, dtype=cp.float32) / 255 - cp.asarray(mean)) / cp.asarray(std)


# %% normalise | wrong | does the work in NumPy | It uploads 9.188 MiB
def normalise(images, mean, std):
    return cp.asarray((images.astype(np.float32) / 255 - mean) / std)


# %% normalise | wrong | leaves mean and std on the host | Upload it first
def normalise(images, mean, std):
    return (cp.asarray(images).astype(cp.float32) / 255 - mean) / std


# %% normalise | wrong | widens to float64 | is float64, and should be float32
def normalise(images, mean, std):
    return (cp.asarray(images) / 255 - cp.asarray(mean)) / cp.asarray(std)


# %% normalise | wrong | scales the caller's mean and std | Does it change them?
def normalise(images, mean, std):
    mean *= 255
    std *= 255
    return (cp.asarray(images).astype(cp.float32) - cp.asarray(mean)) / cp.asarray(std)


# %% sweep_ms | wrong | keeps its times in a dict, by size | even where a size comes twice
def sweep_ms(sizes):
    times_ms = {}
    for nbytes in sizes:
        on_host, on_device = cupyx.zeros_pinned(nbytes, np.uint8), cp.empty(nbytes, cp.uint8)
        result = benchmark(on_device.set, (on_host,), n_repeat=9, n_warmup=1)
        times_ms[nbytes] = np.median(result.gpu_times) * 1000
    return list(times_ms.values())
