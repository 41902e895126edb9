"""Case A: an image service. Its host stages are synthetic: they take a set time and do little."""

from typing import Any

import cupy as cp
import numpy as np
from numpy.typing import NDArray

from gpulab.backend import SuppliedKernel
from gpulab.session import backend
from gpulab.workloads import HOLD_SOURCE, THREADS, launch_for, require_device_bytes

IMAGE_SHAPE, THUMBNAIL_SHAPE = (2000, 2000, 3), (1000, 1000, 3)
KERNEL_MS, TABLE_MS, RECEIVE_MS = 0.8, 8.2, 0.2
sent: set[int] = set()  # the receipts that `send` has given, for the lab's check

RESIZE_SOURCE = r"""
extern "C" __global__ void resize(
    const unsigned char* image, const unsigned char* table, unsigned char* out, long long block_ns
) {
    unsigned long long start_ns = now_ns();
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < 3000000; i += gridDim.x * blockDim.x) {
        int row = i / 3000, column = i % 3000 / 3, colour = i % 3;
        out[i] = table[image[(2 * row * 2000 + 2 * column) * 3 + colour]];
    }
    hold(start_ns, block_ns);
}
"""


def _resize_twin(image: NDArray[Any], table: NDArray[Any], out: NDArray[Any], ns: int) -> None:
    np.take(table, image[::2, ::2], out=out, mode="clip")


RESIZE = SuppliedKernel("resize", HOLD_SOURCE + RESIZE_SOURCE, THREADS, _resize_twin, (0, 1), (2,))


def colour_table() -> NDArray[np.uint8]:
    """The colour correction that `resize` applies."""
    with backend().host_stage("colour_table (synthetic)", ms=TABLE_MS):
        return np.arange(255, -1, -1, dtype=np.uint8)


def receive(number: int, out: NDArray[np.uint8]) -> None:
    """Write this image into a host array of IMAGE_SHAPE. Only its first row is filled in."""
    with backend().host_stage("receive (synthetic)", ms=RECEIVE_MS):
        out[0] = number % 256


def resize(image: Any, table: Any, out: Any = None) -> Any:
    """Halve a device image through a device colour table, on the current stream, in 0.8 ms."""
    out = cp.empty(THUMBNAIL_SHAPE, cp.uint8) if out is None else out
    for array, shape in [(image, IMAGE_SHAPE), (table, (256,)), (out, THUMBNAIL_SHAPE)]:
        require_device_bytes("resize", array, shape)
    launch_for(KERNEL_MS, RESIZE, image, table, out)
    return out


def send(thumbnail: NDArray[np.uint8]) -> int:
    """Reply with a thumbnail that is on the host. Returns a receipt."""
    if not isinstance(thumbnail, np.ndarray) or thumbnail.shape != THUMBNAIL_SHAPE:
        raise TypeError(f"send needs a NumPy array of shape {THUMBNAIL_SHAPE}")
    receipt = int(thumbnail[0, 0, 0])
    sent.add(receipt)
    return receipt


def serve(count: int) -> list[int]:
    """The team's service: handles `count` images, and returns their receipts.

    >>> a.serve(2)
    [255, 254]
    """
    on_device, receipts = cp.empty(IMAGE_SHAPE, cp.uint8), []
    for number in range(count):
        table = cp.asarray(colour_table())
        memory = cp.cuda.PinnedMemoryPointer(cp.cuda.PinnedMemory(on_device.nbytes), 0)
        image = np.frombuffer(memory, np.uint8).reshape(IMAGE_SHAPE)
        receive(number, image)
        on_device.set(image)
        receipts.append(send(resize(on_device, table).get()))
        del image, memory
    return receipts
