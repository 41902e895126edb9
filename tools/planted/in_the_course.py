"""The slow programs of lessons 10 and 11, which those lessons diagnose by hand."""

import cupy as cp
import numpy as np

from gpulab import capstone, service
from gpulab.cases import a, b, c
from gpulab.workloads import busy, host_work
from tools.planted import Loop


def recommendations() -> Loop:
    features = [np.full(500, number, np.float32) for number in range(1000)]

    def loop() -> None:
        host_work(1.5, "look up (synthetic)")
        on_device = [cp.asarray(feature) for feature in features]
        busy(2)
        on_device[-1][:10].get()

    return loop


def case_a() -> Loop:
    return lambda: a.serve(8)


def case_b() -> Loop:
    return lambda: b.train(4)


def case_c() -> Loop:
    signal = np.ones(c.SIGNAL_VALUES, np.float32)
    return lambda: c.analyse(signal)


def untuned_service() -> Loop:
    frames = np.ones(service.FRAMES_SHAPE, np.uint8)

    def serve(feed: capstone.Feed) -> None:
        for request in range(feed.count):
            feed.receive(request, frames)
            bright = cp.sqrt(cp.asarray(service.to_float(frames)))
            feed.send(request, service.shrink(bright.get()))

    return lambda: capstone.measure(serve, 6)
