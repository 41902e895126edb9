"""Known answers for lab 06. These imports are the lab's own."""

import math

import cupy as cp
import numpy as np
from cuda.core import ContextOptions, Device, SMResourceOptions

from gpulab import clock
from gpulab.workloads import enhance

gpu = Device()


# %% priority_wait_ms | right | halves an interval
def priority_wait_ms(kernels, percentile):
    low, high = 0, max(block for block, _ in kernels)
    for _ in range(50):
        middle = (low + high) / 2
        if sum(share * min(1, middle / block) for block, share in kernels) < percentile / 100:
            low = middle
        else:
            high = middle
    return high


# %% priority_wait_ms | wrong | always a whole block | a factor of 2
def priority_wait_ms(kernels, percentile):
    return max(block for block, _ in kernels)


# %% priority_wait_ms | wrong | uses the average block | should be 0.0111
def priority_wait_ms(kernels, percentile):
    return sum(block * share for block, share in kernels) * percentile / 100


# %% granted | right | lists the sizes on offer
def granted(total, capability, wanted):
    sizes = {7: range(2, total, 2), 8: range(4, total, 2)}.get(capability[0], range(8, total, 8))
    return next(([size, total - size] for size in sizes if size >= wanted), None)


# %% granted | right | takes 2 as the smallest group on 8.x, as cuda.core for CUDA 12 does
def granted(total, capability, wanted):
    group = wanted + -wanted % (8 if capability >= (9, 0) else 2)
    return (group, total - group) if group < total else None


# %% granted | wrong | gets what it asks for | is 10, and should be 16
def granted(total, capability, wanted):
    return (wanted, total - wanted) if wanted < total else None


# %% granted | wrong | steps of 8 on every card | is 8, and should be 4
def granted(total, capability, wanted):
    group = math.ceil(wanted / 8) * 8
    return (group, total - group) if group < total else None


# %% granted | wrong | leaves an empty remainder | is [80, 0], and should be None.
def granted(total, capability, wanted):
    step = 8 if capability[0] >= 9 else 2
    group = max(4 if capability[0] == 8 else step, math.ceil(wanted / step) * step)
    return (group, total - group) if group <= total else None


# %% on_partitions | right | launches both, and then fetches
def on_partitions(count, job):
    device = Device()
    (group,), rest = device.resources.sm.split(SMResourceOptions(count=[count]))
    streams = [device.create_context(ContextOptions([p])).create_stream() for p in (group, rest)]
    results = []
    for stream in streams:
        with cp.cuda.Stream.from_external(stream):
            results.append(job())
    for stream in streams:
        stream.sync()
    return tuple(cp.asnumpy(result) for result in results)


# %% on_partitions | wrong | splits twice from the whole device | The two share 16 SMs
def on_partitions(count, job):
    results = []
    for wanted in (count, gpu.resources.sm.sm_count - count):
        groups, _ = gpu.resources.sm.split(SMResourceOptions(count=wanted))
        context = gpu.create_context(ContextOptions(resources=groups))
        with cp.cuda.Stream.from_external(context.create_stream()):
            results.append(job().get())
    return results


# %% on_partitions | wrong | never makes the streams current | ['SMs in the group'] is 132
def on_partitions(count, job):
    groups, remainder = gpu.resources.sm.split(SMResourceOptions(count=count))
    results = []
    for part in (groups[0], remainder):
        stream = gpu.create_context(ContextOptions(resources=[part])).create_stream()
        results.append(job().get())
    return results


# %% streams_for | right | times with events, from the largest down
def streams_for(urgent, target_ms):
    best = None
    for count in range(128, 0, -8):
        (group,), rest = gpu.resources.sm.split(SMResourceOptions(count=count))
        contexts = [gpu.create_context(ContextOptions(resources=[part])) for part in (group, rest)]
        pair = [cp.cuda.Stream.from_external(context.create_stream()) for context in contexts]
        with pair[0] as stream:
            urgent()
            begin = stream.record()
            urgent()
            end = stream.record()
        end.synchronize()
        if cp.cuda.get_elapsed_time(begin, end) + 0.03 > target_ms:
            break
        best = pair
    return best


# %% streams_for | wrong | searches only up to 64 SMs | Its p99_ms is
def streams_for(urgent, target_ms):
    for count in range(8, 65, 8):
        (group,), rest = gpu.resources.sm.split(SMResourceOptions(count=count))
        contexts = [gpu.create_context(ContextOptions(resources=[part])) for part in (group, rest)]
        pair = [cp.cuda.Stream.from_external(context.create_stream()) for context in contexts]
        with pair[0] as stream:
            begin = stream.record()
            urgent()
            end = stream.record()
        end.synchronize()
        if cp.cuda.get_elapsed_time(begin, end) + 0.03 <= target_ms:
            break
    return pair


# %% streams_for | wrong | finds no size, and falls off its end | Did its search end before
def streams_for(urgent, target_ms):
    start = clock()
    urgent()
    cp.cuda.Device().synchronize()
    if (clock() - start) * 1e6 <= target_ms:
        return cp.cuda.Stream(), cp.cuda.Stream()


# %% streams_for | wrong | relies on priority | Its p99_ms is
def streams_for(urgent, target_ms):
    return cp.cuda.Stream(non_blocking=True, priority=-5), cp.cuda.Stream(non_blocking=True)


# %% streams_for | wrong | takes the smallest partition | Its p99_ms is 0.4
def streams_for(urgent, target_ms):
    (group,), rest = gpu.resources.sm.split(SMResourceOptions(count=8))
    contexts = [gpu.create_context(ContextOptions(resources=[part])) for part in (group, rest)]
    return [cp.cuda.Stream.from_external(context.create_stream()) for context in contexts]


# %% streams_for | wrong | takes half of the GPU | has fewer SMs than it could
def streams_for(urgent, target_ms):
    (group,), rest = gpu.resources.sm.split(SMResourceOptions(count=64))
    contexts = [gpu.create_context(ContextOptions(resources=[part])) for part in (group, rest)]
    return [cp.cuda.Stream.from_external(context.create_stream()) for context in contexts]


# %% start_bulk | right | keeps the structure, and changes the streams
def start_bulk(bulk_stream, batch):
    with bulk_stream:
        x = cp.empty_like(batch)
    x.set(batch, stream=bulk_stream)
    with bulk_stream:
        for row in x:
            enhance(row, out=row, ms=1)
        return enhance(x, out=x, ms=1)


# %% start_bulk | wrong | leaves the last kernel on the default stream | can still reach
def start_bulk(bulk_stream, batch):
    with bulk_stream:
        x = cp.asarray(batch)
        enhance(x[0], out=x[0], ms=1)
        enhance(x[1], out=x[1], ms=1)
    cp.cuda.Stream.null.wait_event(bulk_stream.record())
    return enhance(x, out=x, ms=1)


# %% start_bulk | wrong | does the work in NumPy | should return while its kernels
def start_bulk(bulk_stream, batch):
    return cp.asarray(np.sqrt(np.sqrt(batch)), blocking=True)


# %% mechanism | right | a chain of ifs
def mechanism(service, target_ms):
    spare_ms = target_ms - service["urgent_ms"]
    if service["contended"] == "SMs":
        if service["kernel_ms"] <= spare_ms:
            return "plain"
        if service["block_ms"] <= spare_ms:
            return "priority"
        if service["fenced_ms"] <= target_ms:
            return "partition"
    return "none"


# %% mechanism | wrong | always partitions | should be 'plain'
def mechanism(service, target_ms):
    return "partition"


# %% mechanism | wrong | forgets what stays shared | is 'priority', and should be 'none'
def mechanism(service, target_ms):
    for name, wait_ms in [("plain", service["kernel_ms"]), ("priority", service["block_ms"])]:
        if wait_ms + service["urgent_ms"] <= target_ms:
            return name
    return "partition" if service["fenced_ms"] <= target_ms else "none"


# %% mechanism | wrong | forgets that memory stays shared | 'memory'}, 2) is 'priority'
def mechanism(service, target_ms):
    if service["contended"] == "link":
        return "none"
    for name, wait_ms in [("plain", service["kernel_ms"]), ("priority", service["block_ms"])]:
        if wait_ms + service["urgent_ms"] <= target_ms:
            return name
    return "partition" if service["fenced_ms"] <= target_ms else "none"


# %% mechanism | wrong | fences the urgent work in when plain | }, 5) is 'priority', and should be
def mechanism(service, target_ms):
    worst_ms = {
        "plain": service["kernel_ms"] + service["fenced_ms"],
        "priority": service["block_ms"] + service["urgent_ms"],
        "partition": service["fenced_ms"],
    }
    enough = [name for name in worst_ms if worst_ms[name] <= target_ms]
    return enough[0] if enough and service["contended"] == "SMs" else "none"


# %% mechanism | wrong | wants time to spare on the partition | is 'none', and should be 'partition'
def mechanism(service, target_ms):
    if service["contended"] != "SMs":
        return "none"
    for name, wait in [("plain", "kernel_ms"), ("priority", "block_ms")]:
        if service[wait] + service["urgent_ms"] <= target_ms:
            return name
    return "partition" if service["fenced_ms"] < target_ms else "none"


# %% mechanism | wrong | wants time to spare | 1.5) is 'partition', and should be 'priority'
def mechanism(service, target_ms):
    if service["contended"] == "SMs":
        if service["kernel_ms"] + service["urgent_ms"] < target_ms:
            return "plain"
        if service["block_ms"] + service["urgent_ms"] < target_ms:
            return "priority"
        if service["fenced_ms"] < target_ms:
            return "partition"
    return "none"


# %% on_partitions | wrong | runs on the rest first | on the group first
def on_partitions(count, job):
    groups, remainder = gpu.resources.sm.split(SMResourceOptions(count=count))
    results = {}
    for name, part in {"rest": remainder, "group": groups[0]}.items():
        context = gpu.create_context(ContextOptions(resources=[part]))
        with cp.cuda.Stream.from_external(context.create_stream()):
            results[name] = job().get()
    return results["group"], results["rest"]


# %% on_partitions | wrong | takes the smaller part for the group | is 36, and should be 96
def on_partitions(count, job):
    groups, remainder = gpu.resources.sm.split(SMResourceOptions(count=count))
    results = []
    for part in sorted((groups[0], remainder), key=lambda part: part.sm_count):
        context = gpu.create_context(ContextOptions(resources=[part]))
        with cp.cuda.Stream.from_external(context.create_stream()):
            results.append(job().get())
    return results
