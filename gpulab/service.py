"""The host stages of the image service that the course makes faster, unit by unit.

A request is 8 grey frames of 1024 x 768 pixels. The service decodes them, brightens them on
the GPU with `enhance`, and answers with thumbnails of half the width and height.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpulab.session import backend
from gpulab.workloads import enhance

__all__ = ["FRAMES_SHAPE", "THUMBNAILS_SHAPE", "decode", "enhance", "shrink", "to_float"]

FRAMES_SHAPE = (8, 768, 1024)
THUMBNAILS_SHAPE = (8, 384, 512)
DECODE_MS = 3.0


def decode(request: int, out: NDArray[np.uint8] | None = None) -> NDArray[np.uint8]:
    """The uint8 frames of this request number. It stands in for a JPEG decoder and takes 3 ms.

    >>> frames = service.decode(0)
    """
    if out is not None and (out.shape, out.dtype) != (FRAMES_SHAPE, np.uint8):
        raise ValueError(f"out must be a uint8 array of shape {FRAMES_SHAPE}")
    scene = _scene()
    with backend().host_stage("decode", ms=DECODE_MS):
        exposures = (request * 7 + np.arange(FRAMES_SHAPE[0])) % 96
        return np.add(scene, exposures.astype(np.uint8).reshape(-1, 1, 1), out=out)


def to_float(frames: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Scale uint8 frames to float32 between 0 and 1, on the host.

    >>> floats = service.to_float(frames)
    """
    _require_host(frames)
    with backend().host_stage("to_float", like_copying=frames.size * 8):
        return np.divide(frames, 255, dtype=np.float32)


def shrink(frames: NDArray[np.float32]) -> NDArray[np.uint8]:
    """Average each 2 x 2 square of float frames into one uint8 pixel, on the host.

    >>> small = service.shrink(service.to_float(frames))
    """
    _require_host(frames)
    count, height, width = frames.shape
    with backend().host_stage("shrink", like_copying=frames.size * 8):
        thumbnails = np.empty((count, height // 2, width // 2), np.uint8)
        # Frame by frame, because large temporaries would make its time erratic.
        for frame, thumbnail in zip(frames, thumbnails, strict=True):
            rows = frame[0::2] + frame[1::2]
            thumbnail[:] = (rows[:, 0::2] + rows[:, 1::2]) * (255 / 4)
        return thumbnails


@cache
def _scene() -> NDArray[np.uint8]:
    """Dim rings on a slope, so that brightening shows."""
    _, height, width = FRAMES_SHAPE
    x, y = np.meshgrid(np.linspace(-1, 1, width), np.linspace(-0.75, 0.75, height))
    rings = np.cos(12 * np.hypot(x, y)) ** 2
    scene: NDArray[np.uint8] = (50 * rings * (x + 1.2)).astype(np.uint8)
    return scene


def _require_host(frames: Any) -> None:
    if not isinstance(frames, np.ndarray):
        raise TypeError("this stage runs on the host, so it needs a NumPy array: use .get()")
