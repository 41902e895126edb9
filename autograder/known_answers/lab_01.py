"""Known answers for lab 01. These imports are the lab's own."""

import cupy as cp
import numpy as np
from cupyx.profiler import benchmark

from gpulab import clock


# %% summarise | right | sorts and interpolates by hand
def summarise(readings_ms, warm_ups):
    kept = sorted(readings_ms[warm_ups:])
    median, p99 = np.interp([0.5, 0.99], np.linspace(0, 1, len(kept)), kept)
    return {"p99": float(p99), "median": float(median)}


# %% summarise | wrong | keeps the warm-ups | ['median'] is 4.15
def summarise(readings_ms, warm_ups):
    return {"median": np.median(readings_ms), "p99": np.percentile(readings_ms, 99)}


# %% summarise | wrong | drops the slowest, not the first | ['p99'] is
def summarise(readings_ms, warm_ups):
    kept = sorted(readings_ms)[: len(readings_ms) - warm_ups]
    return {"median": np.median(kept), "p99": np.percentile(kept, 99)}


# %% speed_up | right | uses shares, as in the formula
def speed_up(parts_ms, factors):
    total = sum(parts_ms.values())
    saved = sum(parts_ms[name] / total * (1 - 1 / k) for name, k in factors.items())
    return 1 / (1 - saved)


# %% speed_up | right | changes its argument
def speed_up(parts_ms, factors):
    before = sum(parts_ms.values())
    for name in factors:
        parts_ms[name] /= factors[name]
    return before / sum(parts_ms.values())


# %% speed_up | wrong | averages the factors | should be 1.0989
def speed_up(parts_ms, factors):
    return sum(ms * factors.get(name, 1) for name, ms in parts_ms.items()) / sum(parts_ms.values())


# %% speed_up | wrong | divides new by old | upside down
def speed_up(parts_ms, factors):
    return sum(ms / factors.get(name, 1) for name, ms in parts_ms.items()) / sum(parts_ms.values())


# %% time_ms | right | uses the time module
def time_ms(work):
    import time

    def once():
        start = time.perf_counter()
        work()
        cp.cuda.runtime.deviceSynchronize()
        return time.perf_counter() - start

    return 1000 * sorted(once() for _ in range(11))[5]


# %% time_ms | wrong | never waits | returns before this
def time_ms(work):
    start = clock()
    work()
    return (clock() - start) * 1000


# %% time_ms | wrong | names work without calling it | never calls work
def time_ms(work):
    cp.cuda.Device().synchronize()
    start = clock()
    _ = work
    cp.cuda.Device().synchronize()
    return (clock() - start) * 1000


# %% time_ms | wrong | benchmark, whose events miss the other stream | returns before this
def time_ms(work):
    return np.median(benchmark(work, n_repeat=9, n_warmup=1).gpu_times) * 1000


# %% time_ms | wrong | waits on an idle stream | returns before this
def time_ms(work):
    readings = []
    for _ in range(9):
        start = clock()
        work()
        cp.cuda.Stream.null.synchronize()
        readings.append((clock() - start) * 1000)
    return np.median(readings)


# %% time_ms | wrong | takes the mean | The result is 5.0
def time_ms(work):
    work()
    cp.cuda.Device().synchronize()
    start = clock()
    for _ in range(10):
        work()
    cp.cuda.Device().synchronize()
    return (clock() - start) * 100


# %% time_ms | wrong | warms up, then trusts one reading | should be 4
def time_ms(work):
    for _ in range(4):
        work()
    cp.cuda.Device().synchronize()
    start = clock()
    work()
    cp.cuda.Device().synchronize()
    return (clock() - start) * 1000


# %% time_pair_ms | right | uses the host's clock
def time_pair_ms(first, second):
    streams = [cp.cuda.Stream(), cp.cuda.Stream()]
    start = clock()
    for stream, launch in zip(streams, [first, second], strict=True):
        with stream:
            launch()
    for stream in streams:
        stream.synchronize()
    return (clock() - start) * 1000


# %% time_pair_ms | wrong | stops on the second stream only | The result is 2.0
def time_pair_ms(first, second):
    one, other = cp.cuda.Stream(non_blocking=True), cp.cuda.Stream(non_blocking=True)
    begin = one.record()
    with one:
        first()
    with other:
        second()
    end = other.record()
    end.synchronize()
    return cp.cuda.get_elapsed_time(begin, end)


# %% time_pair_ms | wrong | stops on an event that waits for neither | stream must wait for both
def time_pair_ms(first, second):
    streams = [cp.cuda.Stream(non_blocking=True) for _ in range(2)]
    begin = cp.cuda.get_current_stream().record()
    for stream, launch in zip(streams, [first, second], strict=True):
        with stream:
            launch()
    end = cp.cuda.get_current_stream().record()
    for stream in [*streams, cp.cuda.get_current_stream()]:
        stream.synchronize()
    return cp.cuda.get_elapsed_time(begin, end)


# %% time_pair_ms | wrong | starts the clock after the launches | start before both launches
def time_pair_ms(first, second):
    with cp.cuda.Stream(non_blocking=True) as one:
        first()
    with cp.cuda.Stream(non_blocking=True) as other:
        second()
    start = clock()
    one.synchronize()
    other.synchronize()
    return (clock() - start) * 1000


# %% time_pair_ms | wrong | waits between the launches | before you wait for either
def time_pair_ms(first, second):
    start = clock()
    for launch in (first, second):
        with cp.cuda.Stream(non_blocking=True) as stream:
            launch()
            stream.synchronize()
    return (clock() - start) * 1000


# %% time_pair_ms | wrong | waits for the device | waits for the other job too
def time_pair_ms(first, second):
    start = clock()
    for launch in (first, second):
        with cp.cuda.Stream(non_blocking=True):
            launch()
    cp.cuda.Device().synchronize()
    return (clock() - start) * 1000


# %% time_pair_ms | wrong | uses one stream | one after the other
def time_pair_ms(first, second):
    start = clock()
    first()
    second()
    cp.cuda.Stream.null.synchronize()
    return (clock() - start) * 1000


# %% time_pair_ms | wrong | the default stream and a blocking one | its own non-blocking stream
def time_pair_ms(first, second):
    start = clock()
    first()
    with cp.cuda.Stream() as other:
        second()
    other.synchronize()
    return (clock() - start) * 1000


# %% time_pair_ms | wrong | answers in seconds | a factor of 1,000
def time_pair_ms(first, second):
    streams = [cp.cuda.Stream(non_blocking=True) for _ in range(2)]
    start = clock()
    for stream, work in zip(streams, (first, second), strict=True):
        with stream:
            work()
    for stream in streams:
        stream.synchronize()
    return clock() - start


# %% split_ms | right | uses events
def split_ms(stages, request):
    stream, times = cp.cuda.get_current_stream(), {}
    for name in stages:
        stream.synchronize()
        begin = stream.record()
        request = stages[name](request)
        end = stream.record()
        end.synchronize()
        times[name] = cp.cuda.get_elapsed_time(begin, end)
    return times


# %% split_ms | wrong | never waits, so the download takes the blame | ['kernel'] is 0.0
def split_ms(stages, request):
    times = {}
    for name, stage in stages.items():
        start = clock()
        request = stage(request)
        times[name] = (clock() - start) * 1000
    return times


# %% split_ms | wrong | charges the first stage for earlier work | ['decode'] is 9.0
def split_ms(stages, request):
    times = {}
    for name, stage in stages.items():
        start = clock()
        request = stage(request)
        cp.cuda.Device().synchronize()
        times[name] = (clock() - start) * 1000
    return times


# %% split_ms | wrong | gives every stage the request | what the one before it returned
def split_ms(stages, request):
    times = {}
    for name, stage in stages.items():
        cp.cuda.Device().synchronize()
        start = clock()
        stage(request)
        cp.cuda.Device().synchronize()
        times[name] = (clock() - start) * 1000
    return times


# %% mean_log | right | converts after the loop
def mean_log(step, count):
    means = [step(i).mean() for i in range(count)]
    return np.array([float(mean) for mean in means], np.float32)


# %% mean_log | wrong | float in the loop | The host waits here
def mean_log(step, count):
    return np.array([float(step(i).mean()) for i in range(count)], np.float32)


# %% mean_log | wrong | takes the means in NumPy | the limit is 16 ms
def mean_log(step, count):
    return np.array([step(i).get().mean() for i in range(count)])


# %% time_pair_ms | right | warms each stream with a kernel of its own
def time_pair_ms(first, second):
    with cp.cuda.Stream(non_blocking=True) as one:
        cp.arange(1).get()
        with cp.cuda.Stream(non_blocking=True) as other:
            cp.arange(1).get()
            start = clock()
            second()
        first()
    one.synchronize()
    other.synchronize()
    return (clock() - start) * 1000
