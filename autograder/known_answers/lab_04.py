"""Known answers for lab 04. These imports are the lab's own."""

import math

import cupy as cp
import cupyx
import numpy as np


# %% break_even_uses | right | counts up
def break_even_uses(nbytes, setup_ms, pageable_gbps, pinned_gbps):
    for uses in range(1, 100_000):
        if setup_ms + uses * nbytes / pinned_gbps / 1e6 < uses * nbytes / pageable_gbps / 1e6:
            return uses
    return None


# %% break_even_uses | wrong | subtracts the rates | is 3, and should be 6
def break_even_uses(nbytes, setup_ms, pageable_gbps, pinned_gbps):
    if pinned_gbps <= pageable_gbps:
        return None
    return math.ceil(setup_ms / (nbytes / (pinned_gbps - pageable_gbps) / 1e6))


# %% break_even_uses | wrong | rounds to the nearest | is 5, and should be 6
def break_even_uses(nbytes, setup_ms, pageable_gbps, pinned_gbps):
    saved_ms = (nbytes / pageable_gbps - nbytes / pinned_gbps) / 1e6
    return round(setup_ms / saved_ms) if saved_ms > 0 else None


# %% break_even_uses | wrong | forgets that pinned can be slower | and should be None.
def break_even_uses(nbytes, setup_ms, pageable_gbps, pinned_gbps):
    if pinned_gbps == pageable_gbps:
        return None
    return math.ceil(setup_ms / (nbytes / pageable_gbps - nbytes / pinned_gbps) * 1e6)


# %% budget | right | uses bit_length
def budget(buffers, workers, ram_bytes, headroom_bytes):
    each = sum(count << max(9, (nbytes - 1).bit_length()) for nbytes, count in buffers)
    most = max(0, math.floor((ram_bytes - headroom_bytes) / each))
    return dict(per_worker=each, total=each * workers, fits=workers <= most, most_workers=most)


# %% budget | wrong | ignores rounding | ['per_worker'] is 600000000
def budget(buffers, workers, ram_bytes, headroom_bytes):
    each = sum(nbytes * count for nbytes, count in buffers)
    most = max(0, (ram_bytes - headroom_bytes) // each)
    return dict(per_worker=each, total=each * workers, fits=workers <= most, most_workers=most)


# %% budget | wrong | ignores the headroom | ['fits'] is True
def budget(buffers, workers, ram_bytes, headroom_bytes):
    each = sum(count << max(9, (nbytes - 1).bit_length()) for nbytes, count in buffers)
    most = ram_bytes // each
    return dict(per_worker=each, total=each * workers, fits=workers <= most, most_workers=most)


# %% BoundedPool | right | allocates on demand, and polls
class BoundedPool:
    def __init__(self, count, shape):
        self.unmade, self.shape, self.released = count, shape, {}

    def acquire(self, wait):
        if self.unmade:
            self.unmade -= 1
            memory = cp.cuda.alloc_pinned_memory(4 * math.prod(self.shape))
            return np.frombuffer(memory, np.float32, math.prod(self.shape)).reshape(self.shape)
        while self.released:
            for key, (buffer, event) in self.released.items():
                if event.done:
                    del self.released[key]
                    return buffer
            if not wait:
                break
        return None

    def release(self, buffer, event):
        self.released[id(buffer)] = (buffer, event)


# %% BoundedPool | right | waits for the newest
class BoundedPool:
    def __init__(self, count, shape):
        self.idle = [(cupyx.empty_pinned(shape, np.float32), cp.cuda.Event()) for _ in range(count)]

    def acquire(self, wait):
        self.idle.sort(key=lambda pair: pair[1].done)
        if not self.idle or not (wait or self.idle[-1][1].done):
            return None
        buffer, event = self.idle.pop()
        event.synchronize()
        return buffer

    def release(self, buffer, event):
        self.idle.append((buffer, event))


# %% BoundedPool | wrong | ignores the event | ['refuses while in flight'] is False
class BoundedPool:
    def __init__(self, count, shape):
        self.free = [cupyx.empty_pinned(shape, np.float32) for _ in range(count)]

    def acquire(self, wait):
        return self.free.pop(0) if self.free else None

    def release(self, buffer, event):
        self.free.append(buffer)


# %% BoundedPool | wrong | waits in release | ['release does not wait'] is False
class BoundedPool:
    def __init__(self, count, shape):
        self.free = [cupyx.empty_pinned(shape, np.float32) for _ in range(count)]

    def acquire(self, wait):
        return self.free.pop(0) if self.free else None

    def release(self, buffer, event):
        event.synchronize()
        self.free.append(buffer)


# %% BoundedPool | wrong | asks only the oldest | ['finds the one that is free'] is False
class BoundedPool:
    def __init__(self, count, shape):
        self.idle = [(cupyx.empty_pinned(shape, np.float32), cp.cuda.Event()) for _ in range(count)]

    def acquire(self, wait):
        if not self.idle or not (wait or self.idle[0][1].done):
            return None
        buffer, event = self.idle.pop(0)
        event.synchronize()
        return buffer

    def release(self, buffer, event):
        self.idle.append((buffer, event))


# %% BoundedPool | wrong | waits for every released buffer | ['waits for just one buffer'] is False
class BoundedPool:
    def __init__(self, count, shape):
        self.free, self.released = [cupyx.empty_pinned(shape, np.float32) for _ in range(count)], []

    def acquire(self, wait):
        if wait and not self.free and not any(event.done for _, event in self.released):
            for _, event in self.released:
                event.synchronize()
        for position in reversed(range(len(self.released))):
            if self.released[position][1].done:
                self.free.append(self.released.pop(position)[0])
        return self.free.pop() if self.free else None

    def release(self, buffer, event):
        self.released.append((buffer, event))


# %% BoundedPool | wrong | keeps what it waited for | ['lends that buffer only once'] is False
class BoundedPool:
    def __init__(self, count, shape):
        self.idle = [(cupyx.empty_pinned(shape, "f4"), cp.cuda.Event()) for _ in range(count)]

    def acquire(self, wait):
        free = [position for position, (_, event) in enumerate(self.idle) if event.done]
        if free:
            return self.idle.pop(free[0])[0]
        if wait and self.idle:
            self.idle[0][1].synchronize()
            return self.idle[0][0]
        return None

    def release(self, buffer, event):
        self.idle.append((buffer, event))


# %% BoundedPool | wrong | lends pageable arrays | The buffers are pageable
class BoundedPool:
    def __init__(self, count, shape):
        self.idle = [(np.empty(shape, np.float32), cp.cuda.Event()) for _ in range(count)]

    def acquire(self, wait):
        if wait and self.idle and not any(event.done for _, event in self.idle):
            self.idle[0][1].synchronize()
        done = [i for i, (_, event) in enumerate(self.idle) if event.done]
        return self.idle.pop(done[0])[0] if done else None

    def release(self, buffer, event):
        self.idle.append((buffer, event))


# %% BoundedPool | wrong | waits before it looks | ['waits only if none is free'] is False
class BoundedPool:
    def __init__(self, count, shape):
        self.idle = [(cupyx.empty_pinned(shape, np.float32), cp.cuda.Event()) for _ in range(count)]

    def acquire(self, wait):
        if wait and self.idle:
            self.idle[0][1].synchronize()
        done = [i for i, (_, event) in enumerate(self.idle) if event.done]
        return self.idle.pop(done[0])[0] if done else None

    def release(self, buffer, event):
        self.idle.append((buffer, event))


# %% choose_pool | right | keeps a list of rates
def choose_pool(measure, nbytes, budget_bytes, least_gain):
    block, rates = 1 << max(9, (nbytes - 1).bit_length()), []
    for count in range(1, budget_bytes // block + 1):
        rate = measure(count)
        if rates and rate / rates[-1] - 1 < least_gain:
            break
        rates.append(rate)
    return [len(rates), len(rates) * block]


# %% choose_pool | wrong | tries every size and takes the best | ['choice'][0] is 5
def choose_pool(measure, nbytes, budget_bytes, least_gain):
    block = 1 << max(9, (nbytes - 1).bit_length())
    best = max(range(1, budget_bytes // block + 1), key=measure, default=0)
    return best, best * block


# %% choose_pool | wrong | ignores rounding | ['choice'][0] is 4
def choose_pool(measure, nbytes, budget_bytes, least_gain):
    rates = []
    for count in range(1, budget_bytes // nbytes + 1):
        rate = measure(count)
        if rates and rate / rates[-1] - 1 < least_gain:
            break
        rates.append(rate)
    return len(rates), len(rates) * nbytes


# %% choose_pool | wrong | wants more than the least gain | ['choice'][0] is 1, and should be 2
def choose_pool(measure, nbytes, budget_bytes, least_gain):
    block, kept, last = 1 << max(9, (nbytes - 1).bit_length()), 0, 0
    while (kept + 1) * block <= budget_bytes:
        rate = measure(kept + 1)
        if rate <= last * (1 + least_gain):
            break
        kept, last = kept + 1, rate
    return kept, kept * block


# %% choose_pool | wrong | forgets the smallest block | ['choice'][0] is 3, and should be 2
def choose_pool(measure, nbytes, budget_bytes, least_gain):
    block, count = 2 ** math.ceil(math.log2(nbytes)), 0
    while (count + 1) * block <= budget_bytes:
        if count and measure(count + 1) < measure(count) * (1 + least_gain):
            break
        count += 1
    return count, count * block


# %% choose_pool | wrong | will not fill the budget exactly | ['choice'][0] is 1, and should be 2
def choose_pool(measure, nbytes, budget_bytes, least_gain):
    block, rates = 1 << max(9, (nbytes - 1).bit_length()), []
    while (len(rates) + 1) * block < budget_bytes:
        rate = measure(len(rates) + 1)
        if rates and rate / rates[-1] - 1 < least_gain:
            break
        rates.append(rate)
    return len(rates), len(rates) * block


# %% feed | right | one registered buffer, and a blocking upload
def feed(load, train, count, shape):
    buffer = np.zeros(shape, np.float32)
    cp.cuda.runtime.hostRegister(buffer.ctypes.data, buffer.nbytes, 0)
    for i in range(count):
        load(i, buffer)
        train(cp.asarray(buffer, blocking=True))
    cp.cuda.runtime.hostUnregister(buffer.ctypes.data)


# %% feed | wrong | staging piles up | of pinned memory, and the limit is 8 MiB
def feed(load, train, count, shape):
    for i in range(count):
        batch = np.empty(shape, np.float32)
        load(i, batch)
        train(cp.asarray(batch))


# %% feed | wrong | refills a buffer in flight | the host writes a buffer in flight
def feed(load, train, count, shape):
    buffers = [cupyx.empty_pinned(shape, np.float32) for _ in range(2)]
    for i in range(count):
        load(i, buffers[i % 2])
        train(cp.asarray(buffers[i % 2]))


# %% feed | wrong | waits for the training too | and the limit is 71 ms
def feed(load, train, count, shape):
    buffer = cupyx.empty_pinned(shape, np.float32)
    for i in range(count):
        load(i, buffer)
        train(cp.asarray(buffer))
        cp.cuda.Device().synchronize()


# %% feed | wrong | pins nothing | These copies use pageable memory
def feed(load, train, count, shape):
    buffer, batch = np.empty(shape, np.float32), cp.empty(shape, cp.float32)
    for i in range(count):
        load(i, buffer)
        batch.set(buffer)
        train(batch)


# %% budget | wrong | trusts a logarithm to be exact | should be 536870912
def budget(buffers, workers, ram_bytes, headroom_bytes):
    each = sum(max(512, 2 ** math.ceil(math.log(n, 2))) * count for n, count in buffers)
    most = max(0, (ram_bytes - headroom_bytes) // each)
    return dict(per_worker=each, total=each * workers, fits=workers <= most, most_workers=most)


# %% BoundedPool | wrong | waits before it makes another buffer | never lent as free
class BoundedPool:
    def __init__(self, count, shape):
        self.unmade, self.shape, self.idle = count, shape, []

    def acquire(self, wait):
        for position, (_, event) in enumerate(self.idle):
            if event.done:
                return self.idle.pop(position)[0]
        if wait and self.idle:
            buffer, event = self.idle.pop(0)
            event.synchronize()
            return buffer
        if self.unmade:
            self.unmade -= 1
            return cupyx.empty_pinned(self.shape, np.float32)

    def release(self, buffer, event):
        self.idle.append((buffer, event))


# %% choose_pool | wrong | wants room for more than one | is 0, and should be 1
def choose_pool(measure, nbytes, budget_bytes, least_gain):
    block = max(512, 1 << (nbytes - 1).bit_length())
    if block >= budget_bytes:
        return 0, 0
    rates = [measure(1)]
    while (len(rates) + 1) * block <= budget_bytes:
        rate = measure(len(rates) + 1)
        if rate < rates[-1] * (1 + least_gain):
            break
        rates.append(rate)
    return len(rates), len(rates) * block


# %% choose_pool | right | measures nothing when there is no choice
def choose_pool(measure, nbytes, budget_bytes, least_gain):
    block = max(512, 1 << (nbytes - 1).bit_length())
    count, most = min(1, budget_bytes // block), budget_bytes // block
    while count < most and measure(count + 1) >= measure(count) * (1 + least_gain):
        count += 1
    return count, count * block


# %% BoundedPool | right | lends a new view of a buffer each time
class BoundedPool:
    def __init__(self, count, shape):
        self.idle = [(cupyx.empty_pinned(shape, np.float32), cp.cuda.Event()) for _ in range(count)]

    def acquire(self, wait):
        self.idle.sort(key=lambda each: not each[1].done)
        if self.idle and (wait or self.idle[0][1].done):
            buffer, event = self.idle.pop(0)
            event.synchronize()
            return buffer.view()

    def release(self, buffer, event):
        self.idle.append((buffer, event))


# %% choose_pool | right | has a helper whose name the hidden tests use
def block(nbytes):
    return max(512, 1 << (nbytes - 1).bit_length())


def choose_pool(measure, nbytes, budget_bytes, least_gain):
    count, most = min(1, budget_bytes // block(nbytes)), budget_bytes // block(nbytes)
    while count < most and measure(count + 1) >= measure(count) * (1 + least_gain):
        count += 1
    return count, count * block(nbytes)


# %% feed | wrong | works in pairs, and drops an odd batch | should have 3 items
def feed(load, train, count, shape):
    buffers = [cupyx.empty_pinned(shape, np.float32) for _ in range(2)]
    uploaded, batch = [cp.cuda.Event() for _ in buffers], cp.empty(shape, cp.float32)
    for pair in range(count // 2):
        for slot in range(2):
            uploaded[slot].synchronize()
            load(2 * pair + slot, buffers[slot])
            batch.set(buffers[slot])
            uploaded[slot].record()
            train(batch)
    cp.cuda.Device().synchronize()


# %% feed | wrong | loads ahead, past the last batch | feed loads batch 30, and the last is 29
def feed(load, train, count, shape):
    buffer, batch = cupyx.empty_pinned(shape, np.float32), cp.empty(shape, cp.float32)
    load(0, buffer)
    for i in range(count):
        batch.set(buffer)
        uploaded = cp.cuda.get_current_stream().record()
        train(batch)
        uploaded.synchronize()
        load(i + 1, buffer)


# %% BoundedPool | wrong | keeps its list on the class | ["lends nothing of another pool's"]
class BoundedPool:
    idle = []  # noqa: RUF012

    def __init__(self, count, shape):
        for _ in range(count):
            self.idle.append((cupyx.empty_pinned(shape, np.float32), cp.cuda.Event()))

    def acquire(self, wait):
        for position, (_, event) in enumerate(self.idle):
            if event.done:
                return self.idle.pop(position)[0]
        if not wait or not self.idle:
            return None
        buffer, event = self.idle.pop(0)
        event.synchronize()
        return buffer

    def release(self, buffer, event):
        self.idle.append((buffer, event))
