"""The world around the service: requests that arrive, replies that leave, and a batch job.

Arrival is synthetic. A network card would write the whole request at no cost to the host's thread,
and Python cannot, so `receive` writes two rows of each frame and `send` checks what became of them.
"""

from collections.abc import Callable
from typing import Any

import cupy as cp
import numpy as np
from numpy.typing import NDArray

from gpulab.service import FRAMES_SHAPE, THUMBNAILS_SHAPE
from gpulab.session import backend, clock
from gpulab.workloads import busy

RECEIVE_MS, SEND_MS = 0.01, 0.005
BATCH_MS, BATCH_BLOCK_MS = 1.0, 0.05
BRIGHTENED = 255 * np.sqrt(np.arange(256) / 255)
# Greys that brighten to the same byte whether a service rounds or truncates.
CLEAR_GREYS = np.flatnonzero((BRIGHTENED % 1 > 0.1) & (BRIGHTENED % 1 < 0.4))
DIFFERENT_SQUARES = 64


def _random_square(rng: np.random.Generator) -> NDArray[np.uint8]:
    """Four different greys, whose thumbnail is the same byte wherever a service rounds."""
    while True:
        greys = rng.choice(CLEAR_GREYS, (2, 2), replace=False)
        if BRIGHTENED[greys].astype(int).sum() % 4 == 0:
            return greys.astype(np.uint8)


class Feed:
    """`count` requests, numbered from 0. The next is always waiting.

    >>> capstone.Feed(100).receive(0, frames)
    """

    def __init__(self, count: int, seed: int = 0) -> None:
        if count < 1:
            raise ValueError(f"count must be at least 1, not {count}")
        self.count = count
        rng = np.random.default_rng(seed)
        self._rows = rng.integers(THUMBNAILS_SHAPE[1], size=count).tolist()
        squares = [_random_square(rng) for _ in range(min(count, DIFFERENT_SQUARES))]
        self._stripes = [np.tile(square, THUMBNAILS_SHAPE[2]) for square in squares]
        self._expected = np.resize([int(BRIGHTENED[square].mean()) for square in squares], count)
        self._received_at: dict[int, float] = {}
        self._sent_at: dict[int, float] = {}
        self._replies = np.zeros(count, np.int64)
        self._pageable = 0
        self._batch_stream = cp.cuda.Stream(non_blocking=True)
        self._batch_ended = cp.cuda.Event(disable_timing=True)

    def receive(self, request: int, out: Any = None, *, frames: Any = None) -> None:
        """Write this request's frames into a host array, by either name. Its latency starts now."""
        out = frames if out is None else out
        self._inspect("receive", out, FRAMES_SHAPE)
        if request != len(self._received_at) or request >= self.count:
            raise ValueError(
                f"receive was given request {request}, after {len(self._received_at)} of "
                f"{self.count}. Receive each once, in order, from 0."
            )
        self._keep_the_batch_job_going()
        self._received_at[request] = clock()
        with backend().host_stage("receive", ms=RECEIVE_MS):
            row = 2 * self._rows[request]
            out[:, row : row + 2] = self._stripes[request % DIFFERENT_SQUARES]

    def send(self, request: int, thumbnails: NDArray[np.uint8]) -> None:
        """Reply with this request's thumbnails, from a host array. Its latency ends now."""
        self._inspect("send", thumbnails, THUMBNAILS_SHAPE)
        if request not in self._received_at or request in self._sent_at:
            raise ValueError(f"send was given request {request}, which is not awaiting a reply.")
        with backend().host_stage("send", ms=SEND_MS):
            self._replies[request] = thumbnails[request % len(thumbnails), self._rows[request], -1]
        self._sent_at[request] = clock()

    def _inspect(self, stage: str, array: NDArray[np.uint8], shape: tuple[int, ...]) -> None:
        if not isinstance(array, np.ndarray) or (array.shape, array.dtype) != (shape, np.uint8):
            raise TypeError(f"{stage} needs a uint8 NumPy array of shape {shape}")
        self._pageable += not cp.cuda.pinned_memory.is_memory_pinned(array.ctypes.data)

    def _keep_the_batch_job_going(self) -> None:
        if self._batch_ended.done:
            callers_stream = cp.cuda.get_current_stream()
            with self._batch_stream:
                busy(BATCH_MS, block_ms=BATCH_BLOCK_MS)
                self._batch_ended.record()
            callers_stream.use()  # leaving a `with` block forgets a stream chosen by use()

    def _results(self) -> dict[str, Any]:
        if unanswered := sorted(set(range(self.count)) - set(self._sent_at)):
            raise ValueError(
                f"{len(unanswered)} of {self.count} requests got no reply, from request "
                f"{unanswered[0]} on. Send those that are still in flight when the loop ends."
            )
        latencies = [self._sent_at[each] - start for each, start in self._received_at.items()]
        seconds = max(self._sent_at.values()) - self._received_at[0]
        return {
            "per_second": self.count / seconds,
            "request_ms": 1000 * seconds / self.count,
            "p99_ms": 1000 * float(np.percentile(latencies, 99)),
            "wrong_replies": int(np.sum(self._replies != self._expected)),
            "pageable_buffers": self._pageable,
        }


def measure(serve: Callable[[Feed], object], count: int, seed: int = 0) -> dict[str, Any]:
    """Call `serve(feed)`, and time it from its first `receive` to its last `send`.

    >>> def serve(feed):
    ...     feed.receive(0, frames)
    ...     feed.send(0, capstone.thumbnails(cp.asarray(frames)).get())
    >>> capstone.measure(serve, count=1)["wrong_replies"]
    0
    """
    feed = Feed(count, seed)
    serve(feed)
    cp.cuda.Device().synchronize()
    return feed._results()
