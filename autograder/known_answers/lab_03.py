"""Known answers for lab 03. These imports are the lab's own."""

import itertools

import cupy as cp
import numpy as np

from gpulab.workloads import enhance


# %% layer_intensity | right | counts values first
def layer_intensity(batch, inputs, outputs, itemsize, resident):
    x, w, y = batch * inputs, inputs * outputs, batch * outputs
    per_value = 2 * y * inputs / itemsize
    return {"link": per_value / (x + y + w * (not resident)), "roofline": per_value / (x + w + y)}


# %% layer_intensity | wrong | one FLOP a term | a factor of 2
def layer_intensity(batch, inputs, outputs, itemsize, resident):
    x, w, y = batch * inputs, inputs * outputs, batch * outputs
    per_value = y * inputs / itemsize
    return {"link": per_value / (x + y + w * (not resident)), "roofline": per_value / (x + w + y)}


# %% layer_intensity | wrong | resident weights are never read | ['roofline'] is 1024
def layer_intensity(batch, inputs, outputs, itemsize, resident):
    x, w, y = batch * inputs, inputs * outputs, batch * outputs
    intensity = 2 * y * inputs / itemsize / (x + y + w * (not resident))
    return {"link": intensity, "roofline": intensity}


# %% decide | right | works in seconds
def decide(flops, bytes_up, bytes_down, calls, machine):
    work = np.array([flops, bytes_up, bytes_down])
    rates = 1e9 * np.array([machine["gpu_gflops"], machine["link_gbps"], machine["link_gbps"]])
    go = (work / rates).sum() + calls * machine["latency_us"] * 1e-6
    stay = flops / (machine["cpu_gflops"] * 1e9)
    return {"stay_ms": stay * 1000, "go_ms": go * 1000, "offload": stay > go}


# %% decide | wrong | forgets the download | ['go_ms'] is 6.70
def decide(flops, bytes_up, bytes_down, calls, machine):
    stay = flops / machine["cpu_gflops"] / 1e6
    go = (bytes_up / machine["link_gbps"] + flops / machine["gpu_gflops"]) / 1e6
    go += calls * machine["latency_us"] / 1000
    return {"stay_ms": stay, "go_ms": go, "offload": go < stay}


# %% decide | wrong | compares the arithmetic alone | ['go_ms'] is 0.001
def decide(flops, bytes_up, bytes_down, calls, machine):
    stay, go = flops / machine["cpu_gflops"] / 1e6, flops / machine["gpu_gflops"] / 1e6
    return {"stay_ms": stay, "go_ms": go, "offload": go < stay}


# %% break_even_n | wrong | gives up at a large size | should be 202001
def break_even_n(machine):
    n = np.arange(1.0, 100_000)
    go = 4e3 * machine["latency_us"] + 12 * n**2 / machine["link_gbps"]
    wins = go + 2 * n**3 / machine["gpu_gflops"] < 2 * n**3 / machine["cpu_gflops"]
    return n[wins][0] if wins.any() else None


# %% break_even_n | wrong | forgets the launch | should be 146
def break_even_n(machine):
    saved = 1 / machine["cpu_gflops"] - 1 / machine["gpu_gflops"]
    if saved <= 0:
        return None
    for n in itertools.count(1):
        if 2 * n**3 * saved > 3e3 * machine["latency_us"] + 12 * n**2 / machine["link_gbps"]:
            return n


# %% break_even_n | wrong | searches for ever when the GPU is no faster | a loop that never ends
def break_even_n(machine):
    saved = 1 / machine["cpu_gflops"] - 1 / machine["gpu_gflops"]
    for n in itertools.count(1):
        if 2 * n**3 * saved > 4e3 * machine["latency_us"] + 12 * n**2 / machine["link_gbps"]:
            return n


# %% break_even_n | right | solves the cubic
def break_even_n(machine):
    saved = 2 / machine["cpu_gflops"] - 2 / machine["gpu_gflops"]
    roots = np.roots([saved, -12 / machine["link_gbps"], 0, -4e3 * machine["latency_us"]])
    return np.ceil(roots.real.max()) if saved > 0 else None


# %% resident | right | works in place, with minimum and maximum
def resident(signal):
    x = cp.empty_like(signal)
    x.set(signal)
    x -= cp.min(x)
    x /= cp.max(x)
    enhance(x, out=x, ms=0.2)
    y = cp.stack([x[:-2], x[1:-1], x[2:]]).mean(axis=0)
    y = y - y.sum() / y.size
    bound = abs(y).mean()
    return cp.asnumpy(cp.maximum(cp.minimum(y, bound), -bound))


# %% resident | wrong | still fetches single numbers | It makes 3 downloads
def resident(signal):
    x = cp.asarray(signal)
    low, high = float(x.min()), float(x.max())
    x = enhance((x - low) / (high - low), ms=0.2)
    x = (x[:-2] + x[1:-1] + x[2:]) / 3
    x -= x.mean()
    return cp.clip(x, -abs(x).mean(), abs(x).mean()).get()


# %% resident | wrong | takes the bound from the standard deviation | result is wrong in
def resident(signal):
    x = cp.asarray(signal)
    x = enhance((x - x.min()) / (x.max() - x.min()), ms=0.2)
    x = (x[:-2] + x[1:-1] + x[2:]) / 3
    return cp.clip(x - x.mean(), -0.8 * x.std(), 0.8 * x.std()).get()


# %% resident | wrong | does the work in NumPy | never launches `enhance`
def resident(signal):
    x = np.sqrt((signal - signal.min()) / np.ptp(signal))
    x = (x[:-2] + x[1:-1] + x[2:]) / 3
    x -= x.mean()
    return np.clip(x, -abs(x).mean(), abs(x).mean())


# %% resident | wrong | launches the kernel for show | changes the data after the download
def resident(signal):
    enhance(cp.asarray(signal), ms=0.2).get()
    x = np.sqrt((signal - signal.min()) / np.ptp(signal))
    x = (x[:-2] + x[1:-1] + x[2:]) / 3
    x -= x.mean()
    return np.clip(x, -abs(x).mean(), abs(x).mean())


# %% resident | wrong | rescales on the host | changes the data before the upload
def resident(signal):
    x = enhance(cp.asarray((signal - signal.min()) / np.ptp(signal)), ms=0.2)
    x = (x[:-2] + x[1:-1] + x[2:]) / 3
    x -= x.mean()
    return cp.clip(x, -abs(x).mean(), abs(x).mean()).get()


# %% resident | wrong | finds the range on the host | took from its own copy
def resident(signal):
    low, high = signal.min(), signal.max()
    x = enhance((cp.asarray(signal) - low) / (high - low), ms=0.2)
    x = (x[:-2] + x[1:-1] + x[2:]) / 3
    x -= x.mean()
    return cp.clip(x, -abs(x).mean(), abs(x).mean()).get()


# %% resident | wrong | finds the range with Python's min and max | took from its own copy
def resident(signal):
    low, high = min(signal), max(signal)
    x = enhance((cp.asarray(signal) - low) / (high - low), ms=0.2)
    x = (x[:-2] + x[1:-1] + x[2:]) / 3
    x -= x.mean()
    return cp.clip(x, -abs(x).mean(), abs(x).mean()).get()


# %% best_shot | right | chooses on the device
def best_shot(frames):
    bright = enhance(cp.asarray(frames) * np.float32(1 / 255))
    means = bright.reshape(len(frames), -1).mean(axis=1)
    return {"best": bright[means.argmax()].get(), "means": means.get()}


# %% best_shot | wrong | downloads everything | It downloads 7.91 MiB
def best_shot(frames):
    bright = enhance(cp.asarray(frames).astype(cp.float32) / 255).get()
    means = bright.mean(axis=(1, 2))
    return {"means": means, "best": bright[means.argmax()]}


# %% best_shot | wrong | does the work in NumPy | never launches `enhance`
def best_shot(frames):
    bright = np.sqrt(frames.astype(np.float32) / 255)
    means = bright.mean(axis=(1, 2))
    return {"means": means, "best": bright[means.argmax()]}


# %% best_shot | wrong | chooses before brightening | ['best'] is wrong
def best_shot(frames):
    bright = enhance(cp.asarray(frames).astype(cp.float32) / 255)
    index = int(frames.mean(axis=(1, 2)).argmax())
    return {"means": bright.mean(axis=(1, 2)).get(), "best": bright[index].get()}


# %% resident | wrong | finds the top of the range in a converted copy | took from its own copy
def resident(signal):
    x, high = cp.asarray(signal), np.array(signal, np.float32).max()
    x = enhance((x - x.min()) / (high - x.min()), ms=0.2)
    x = (x[:-2] + x[1:-1] + x[2:]) / 3
    x -= x.mean()
    return cp.clip(x, -abs(x).mean(), abs(x).mean()).get()


# %% resident | right | refuses a signal with gaps, and uploads by address
def resident(signal):
    if not np.isfinite(signal).all():
        raise ValueError("the signal has gaps")
    x = cp.empty_like(signal)
    x.data.copy_from_host(signal.ctypes.data, signal.nbytes)
    x = enhance((x - x.min()) / (x.max() - x.min()), ms=0.2)
    x = (x[:-2] + x[1:-1] + x[2:]) / 3
    x -= x.mean()
    return cp.clip(x, -abs(x).mean(), abs(x).mean()).get()
