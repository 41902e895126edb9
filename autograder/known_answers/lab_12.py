"""Known answers for lab 12. These imports are the lab's own."""

import cupy as cp
import numpy as np


# %% launch_bound_below | right | from the average kernel
def launch_bound_below(bytes_each, launch_us, fixed_us, memory_gbps):
    if launch_us <= fixed_us:
        return 0
    return (launch_us - fixed_us) * 1e-6 * memory_gbps * 1e9 / np.mean(bytes_each)


# %% launch_bound_below | wrong | counts one launch for the whole turn | should be 150000
def launch_bound_below(bytes_each, launch_us, fixed_us, memory_gbps):
    return max(0, (launch_us - fixed_us) * memory_gbps * 1000 / sum(bytes_each))


# %% launch_bound_below | wrong | goes by the longest kernel | should be 150000
def launch_bound_below(bytes_each, launch_us, fixed_us, memory_gbps):
    return max(0, (launch_us - fixed_us) * memory_gbps * 1000 / max(bytes_each))


# %% launch_bound_below | wrong | can be negative | should be 0
def launch_bound_below(bytes_each, launch_us, fixed_us, memory_gbps):
    return (launch_us - fixed_us) * memory_gbps * 1000 / np.mean(bytes_each)


# %% make_adam | right | an ElementwiseKernel
def make_adam():
    adam_kernel = cp.ElementwiseKernel(
        "float32 g, float32 rate",
        "float32 w, float32 m, float32 v",
        """m = 0.9f * m + 0.1f * g;
        v = 0.99f * v + 0.01f * g * g;
        w -= rate * m / (sqrtf(v) + 1e-6f);""",
        "adam",
    )

    def adam(weights, mean, variance, gradients, rate):
        adam_kernel(gradients, rate, weights, mean, variance)

    return adam


# %% make_adam | right | the task's own function, fused
def make_adam():
    @cp.fuse()
    def adam(weights, mean, variance, gradients, rate):
        mean[...] = 0.9 * mean + 0.1 * gradients
        variance[...] = 0.99 * variance + 0.01 * gradients * gradients
        weights -= rate * mean / (cp.sqrt(variance) + 1e-6)

    return adam


# %% make_adam | wrong | assigns to the names | the mean and the variance
def make_adam():
    @cp.fuse
    def adam(weights, mean, variance, gradients, rate):
        mean = 0.9 * mean + 0.1 * gradients
        variance = 0.99 * variance + 0.01 * gradients * gradients
        weights -= rate * mean / (cp.sqrt(variance) + 1e-6)

    return adam


# %% make_adam | wrong | fuses, and then copies the results in | launch 12 kernels
def make_adam():
    @cp.fuse
    def updated(weights, mean, variance, gradients, rate):
        mean = 0.9 * mean + 0.1 * gradients
        variance = 0.99 * variance + 0.01 * gradients * gradients
        return weights - rate * mean / (cp.sqrt(variance) + 1e-6), mean, variance

    def adam(weights, mean, variance, gradients, rate):
        weights[...], mean[...], variance[...] = updated(weights, mean, variance, gradients, rate)

    return adam


# %% make_adam | wrong | does the arithmetic in NumPy | uploads
def make_adam():
    def adam(weights, mean, variance, gradients, rate):
        w, m, v, g = (array.get() for array in (weights, mean, variance, gradients))
        m, v = 0.9 * m + 0.1 * g, 0.99 * v + 0.01 * g * g
        weights[...] = cp.asarray(w - rate * m / (np.sqrt(v) + 1e-6))
        mean[...], variance[...] = cp.asarray(m), cp.asarray(v)

    return adam


# %% strongest | right | keeps each round's steps, and looks back
def strongest(multiply, x, tolerance, most_steps):
    done = 0
    while done < most_steps:
        vectors, changes = [], []
        for _ in range(min(12, most_steps - done)):
            y = multiply(x)
            y /= cp.max(cp.abs(y))
            changes.append(cp.max(cp.abs(y - x)))
            vectors.append(x := y)
        for vector, change in zip(vectors, cp.stack(changes).get(), strict=True):
            done += 1
            if change < tolerance:
                return vector, done
    return x, done


# %% strongest | wrong | only tests less often | That is `steps`
def strongest(multiply, x, tolerance, most_steps):
    for steps in range(1, most_steps + 1):
        y = multiply(x)
        y = y / abs(y).max()
        change, x = abs(y - x).max(), y
        if steps % 8 == 0 and change < tolerance:
            break
    return x, steps


# %% strongest | wrong | drops float, and keeps the if | downloads
def strongest(multiply, x, tolerance, most_steps):
    steps = 0
    while steps < most_steps:
        y = multiply(x)
        y = y / abs(y).max()
        change, x, steps = abs(y - x).max(), y, steps + 1
        if change < tolerance:
            break
    return x, steps


# %% strongest | wrong | freezes x one step early | the x that it returns
def strongest(multiply, x, tolerance, most_steps):
    going, steps = cp.ones((), bool), cp.zeros((), int)
    for issued in range(1, most_steps + 1):
        y = multiply(x)
        y = y / abs(y).max()
        steps += going
        going &= abs(y - x).max() >= tolerance
        x = cp.where(going, y, x)
        if issued % 8 == 0 and not going:
            break
    return x, int(steps)


# %% strongest | wrong | never stops early | calls multiply 200 times
def strongest(multiply, x, tolerance, most_steps):
    going, steps = cp.ones((), bool), cp.zeros((), int)
    for _ in range(most_steps):
        y = multiply(x)
        y = y / abs(y).max()
        x, change = cp.where(going, y, x), abs(y - x).max()
        steps += going
        going &= change >= tolerance
    return x, int(steps)


# %% strongest | wrong | runs past most_steps to the end of a round | That is `steps`
def strongest(multiply, x, tolerance, most_steps):
    going, steps = cp.ones((), bool), cp.zeros((), int)
    for _ in range(0, most_steps, 8):
        for _ in range(8):
            y = multiply(x)
            y = y / abs(y).max()
            x, change = cp.where(going, y, x), abs(y - x).max()
            steps += going
            going &= change >= tolerance
        if not going:
            break
    return x, int(steps)


# %% strongest | wrong | waits after each step | The host waits 46 times
def strongest(multiply, x, tolerance, most_steps):
    going, steps = cp.ones((), bool), cp.zeros((), int)
    for issued in range(1, most_steps + 1):
        y = multiply(x)
        y = y / abs(y).max()
        x, change = cp.where(going, y, x), abs(y - x).max()
        steps += going
        going &= change >= tolerance
        cp.cuda.Device().synchronize()
        if issued % 8 == 0 and not going:
            break
    return x, int(steps)


# %% replayable | wrong | leaves the temporaries in the default pool | freed memory
def replayable(step, example):
    stream, own = cp.cuda.Stream(), cp.zeros_like(example)
    step(own)
    with stream:
        stream.begin_capture()
        result = step(own)
        graph = stream.end_capture()

    def replay(x):
        cp.copyto(own, x)
        graph.launch(stream)
        return cp.array(result)

    return replay


# %% replayable | wrong | returns the graph's own output | Item 0 is the results
def replayable(step, example):
    stream, own = cp.cuda.Stream(), example.copy()
    pool = cp.cuda.MemoryPool()
    with stream, cp.cuda.using_allocator(pool.malloc):
        stream.begin_capture()
        result = step(own)
        graph = stream.end_capture()

    def replay(x):
        own[...] = x
        graph.launch(stream)
        return result

    replay.pool = pool
    return replay


# %% replayable | wrong | captures on the caller's example | item 2 its inputs
def replayable(step, example):
    stream = cp.cuda.Stream()
    pool = cp.cuda.MemoryPool()
    with stream, cp.cuda.using_allocator(pool.malloc):
        stream.begin_capture()
        result = step(example)
        graph = stream.end_capture()

    def replay(x):
        example[...] = x
        graph.launch(stream)
        return result.copy()

    replay.pool = pool
    return replay


# %% replayable | wrong | lets go of the temporaries' pool | freed memory
def replayable(step, example):
    own, pool = example.copy(), cp.cuda.MemoryPool()
    with cp.cuda.Stream(non_blocking=True) as stream, cp.cuda.using_allocator(pool.malloc):
        stream.begin_capture()
        result = step(own)
        graph = stream.end_capture()

    def replay(x):
        own[...] = x
        graph.launch()
        return result.copy()

    return replay


# %% replayable | wrong | launches on a stream that does not wait for the input | Hazard
def replayable(step, example):
    stream, own = cp.cuda.Stream(non_blocking=True), example.copy()
    pool = cp.cuda.MemoryPool()
    with stream, cp.cuda.using_allocator(pool.malloc):
        stream.begin_capture()
        result = step(own)
        graph = stream.end_capture()

    def replay(x):
        own[...] = x
        graph.launch(stream)
        stream.synchronize()
        return result.copy()

    replay.pool = pool
    return replay


# %% replayable | wrong | captures again in every call | called 10 times
def replayable(step, example):
    stream = cp.cuda.Stream()

    def replay(x):
        with stream:
            stream.begin_capture()
            result = step(x)
            stream.end_capture().launch()
        return result.copy()

    return replay


# %% fit | right | captures only the slope
def fit(slope, weights, batches, rates):
    current, batch = weights.copy(), batches[0].copy()
    stream = cp.cuda.Stream()
    with stream:
        stream.begin_capture()
        direction = slope(current, batch)
        graph = stream.end_capture()
    history = []
    for index, rate in enumerate(rates):
        cp.copyto(batch, batches[index])
        graph.launch()
        history.append(current - rate * direction)
        cp.copyto(current, history[-1])
    return history


# %% fit | wrong | leaves the rate frozen | Item 0 is the history
def fit(slope, weights, batches, rates):
    weights, batch, rate = weights.copy(), batches[0].copy(), rates[0]
    with cp.cuda.Stream() as stream:
        stream.begin_capture()
        weights -= rate * slope(weights, batch)
        graph = stream.end_capture()
    history = []
    for index in range(len(batches)):
        batch[...], rate = batches[index], rates[index]
        graph.launch()
        history.append(weights.copy())
    return history


# %% fit | wrong | writes each batch over the caller's first | the caller's weights and batches
def fit(slope, weights, batches, rates):
    weights, batch, rate = weights.copy(), batches[0], cp.empty((), cp.float32)
    with cp.cuda.Stream() as stream:
        stream.begin_capture()
        weights -= rate * slope(weights, batch)
        graph = stream.end_capture()
    history = []
    for index in range(len(batches)):
        batch[...] = batches[index]
        rate.fill(rates[index])
        graph.launch()
        history.append(weights.copy())
    return history


# %% fit | wrong | gives up the graph | calls slope 32 times
def fit(slope, weights, batches, rates):
    history = []
    for batch, rate in zip(batches, rates, strict=True):
        weights = weights - rate * slope(weights, batch)
        history.append(weights)
    return history


# %% replayable | right | an object, with a blocking stream
class replayable:  # noqa: N801
    def __init__(self, step, example):
        self.stream, self.pool = cp.cuda.Stream(), cp.cuda.MemoryPool()
        self.own = cp.zeros_like(example)
        with self.stream, cp.cuda.using_allocator(self.pool.malloc):
            self.stream.begin_capture()
            self.result = step(self.own)
            self.graph = self.stream.end_capture()

    def __call__(self, x):
        cp.copyto(self.own, x)
        self.graph.launch(self.stream)
        return cp.array(self.result)


# %% strongest | right | copies only where it is not done
def strongest(multiply, x, tolerance, most_steps):
    x, done, steps = x.copy(), cp.zeros((), bool), cp.zeros((), int)
    for issued in range(most_steps):
        y = multiply(x)
        y /= abs(y).max()
        converged = abs(y - x).max() < tolerance
        cp.copyto(x, y, where=~done)
        steps += ~done
        done |= converged
        if issued % 10 == 9 and done:
            break
    return x, steps.item()


# %% strongest | wrong | has a flag that can turn true again | That is `steps`
def strongest(multiply, x, tolerance, most_steps):
    going, steps = cp.ones((), bool), cp.zeros((), int)
    for issued in range(1, most_steps + 1):
        y = multiply(x)
        y = y / abs(y).max()
        x, change = cp.where(going, y, x), abs(y - x).max()
        steps += going
        going = change >= tolerance
        if issued % 8 == 0 and not going:
            break
    return x, int(steps)


# %% replayable | wrong | copies its input by address | an `x` that is not contiguous
def replayable(step, example):
    own, pool = cp.empty_like(example), cp.cuda.MemoryPool()
    with cp.cuda.Stream(non_blocking=True) as stream, cp.cuda.using_allocator(pool.malloc):
        stream.begin_capture()
        result = step(own)
        graph = stream.end_capture()

    def replay(x):
        own.data.copy_from_device_async(x.data, x.nbytes)
        graph.launch()
        return result.copy()

    replay.pool = pool
    return replay
