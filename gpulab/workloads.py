"""Supplied work of a known length, to stand in for a real model or decoder.

Each kernel holds its blocks on the GPU until their time is up. So it takes the same time on
every card, and an experiment knows the true answer that its timer should give.
"""

from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpulab.backend import SuppliedKernel
from gpulab.session import backend

THREADS = 256
LONGEST_BLOCK_MS = 0.5
WHICH_SM_BLOCK_NS = 20_000
ENHANCE_MS_PER_VALUE = 4 / (8 * 768 * 1024)

HOLD_SOURCE = r"""
__device__ unsigned long long now_ns() {
    unsigned long long time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
}

// Keeps the whole block on its SM until `length_ns` after `start_ns`.
__device__ void hold(unsigned long long start_ns, long long length_ns) {
    if (threadIdx.x == 0) {
        while (now_ns() - start_ns < length_ns) {}
    }
    __syncthreads();
}
"""

BUSY_SOURCE = r"""
extern "C" __global__ void busy(long long block_ns) {
    hold(now_ns(), block_ns);
}
"""

WHICH_SM_SOURCE = r"""
extern "C" __global__ void which_sm(int* ids, long long block_ns) {
    unsigned long long start_ns = now_ns();
    if (threadIdx.x == 0) {
        int id;
        asm volatile("mov.u32 %0, %%smid;" : "=r"(id));
        ids[blockIdx.x] = id;
    }
    hold(start_ns, block_ns);  // so that the blocks spread over every SM that they may use
}
"""

ENHANCE_SOURCE = r"""
extern "C" __global__ void enhance(const float* in, float* out, long long n, long long block_ns) {
    unsigned long long start_ns = now_ns();
    long long step = (long long)gridDim.x * blockDim.x;
    for (long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x; i < n; i += step) {
        out[i] = sqrtf(fabsf(in[i]));
    }
    hold(start_ns, block_ns);
}
"""


def _which_sm_twin(ids: NDArray[Any], block_ns: int) -> None:
    from gpulab.virtual.api.streams import queue_of

    ids[:] = np.resize(queue_of().sms or range(backend().device.card.sms), ids.size)


def _enhance_twin(values: NDArray[Any], out: NDArray[Any], n: int, block_ns: int) -> None:
    np.sqrt(np.abs(values), out=out)


BUSY = SuppliedKernel("busy", HOLD_SOURCE + BUSY_SOURCE, THREADS, twin=lambda block_ns: None)
WHICH_SM = SuppliedKernel(
    "which_sm", HOLD_SOURCE + WHICH_SM_SOURCE, THREADS, _which_sm_twin, writes=(0,)
)
ENHANCE = SuppliedKernel(
    "enhance", HOLD_SOURCE + ENHANCE_SOURCE, THREADS, _enhance_twin, reads=(0,), writes=(1,)
)


def busy(ms: float, share: float = 1.0, block_ms: float | None = None) -> None:
    """Launch a kernel that occupies `share` of the whole GPU for `ms`, on the current stream.

    A kernel that fills the GPU runs as waves of blocks, each at most `block_ms` long. On fewer
    SMs than it asks for, it needs more waves, and so takes longer.

    >>> workloads.busy(4, block_ms=0.2)
    """
    if not 0 < share <= 1:
        raise ValueError(f"share must be above 0 and at most 1, not {share}")
    if block_ms is not None and (share < 1 or block_ms <= 0):
        raise ValueError("block_ms must be above 0, and is only for a kernel that fills the GPU")
    waves, block_ns = _waves(ms, (block_ms or LONGEST_BLOCK_MS) if share == 1 else ms)
    blocks = max(1, int(_blocks_per_wave() * share)) * waves
    backend().launch(BUSY, blocks, block_ns, [block_ns])


def enhance(values: Any, out: Any = None, ms: float | None = None) -> Any:
    """Brighten float32 device values, `sqrt(abs(x))`, on the current stream.

    It takes 4 ms for 8 frames of 1024 x 768 and in proportion for other sizes, or else `ms`.

    >>> bright = workloads.enhance(cp.asarray(data), ms=2)
    """
    import cupy as cp

    _require_device_floats("enhance's input", values)
    out = cp.empty_like(values) if out is None else out
    _require_device_floats("enhance's out", out)
    if out.shape != values.shape:
        raise ValueError(f"out has shape {out.shape}, and values has shape {values.shape}")
    ms = values.size * ENHANCE_MS_PER_VALUE if ms is None else ms
    launch_for(ms, ENHANCE, values, out, values.size)
    return out


def sm_ids() -> Any:
    """Launch a kernel on the current stream that tells which SM ran each of its blocks.

    >>> sms_used = set(workloads.sm_ids().tolist())
    """
    import cupy as cp

    ids = cp.empty(2 * _blocks_per_wave(), cp.int32)
    backend().launch(WHICH_SM, ids.size, WHICH_SM_BLOCK_NS, [ids, WHICH_SM_BLOCK_NS])
    return ids


def host_work(ms: float, name: str = "host work") -> None:
    """Keep the host busy for `ms`. It appears on a timeline under `name`.

    >>> workloads.host_work(3, "decode")
    """
    with backend().host_stage(name, ms=ms):
        pass


def launch_for(ms: float, kernel: SuppliedKernel, *arguments: Any) -> None:
    """Fill the GPU for `ms` with a kernel whose last argument is the length of one block."""
    waves, block_ns = _waves(ms)
    backend().launch(kernel, _blocks_per_wave() * waves, block_ns, [*arguments, block_ns])


def require_device_bytes(name: str, array: Any, shape: tuple[int, ...]) -> None:
    """Refuse an array that a supplied kernel, whose sizes are fixed, would misread or overrun."""
    import cupy as cp

    fits = isinstance(array, cp.ndarray) and (array.shape, array.dtype) == (shape, np.uint8)
    if not fits or not array.flags.c_contiguous:
        raise TypeError(f"{name} needs a contiguous uint8 device array of shape {shape}")


def _blocks_per_wave() -> int:
    card = backend().device.card
    return card.sms * (card.threads_per_sm // THREADS)


def _waves(ms: float, longest_block_ms: float = LONGEST_BLOCK_MS) -> tuple[int, int]:
    """How many waves of blocks make up `ms`, and each one's length in nanoseconds."""
    if not 0 <= ms <= 10_000:
        raise ValueError(f"ms must be from 0 to 10,000, not {ms}")
    waves = ceil(round(ms / longest_block_ms, 6)) if ms else 1
    return waves, round(ms * 1e6 / waves)


def _require_device_floats(name: str, array: Any) -> None:
    import cupy as cp

    if not isinstance(array, cp.ndarray):
        raise TypeError(f"{name} must be a CuPy array: a kernel cannot read host memory")
    if array.dtype != np.float32:
        raise TypeError(f"{name} must be float32, not {array.dtype}")
    if not array.flags.c_contiguous:
        raise ValueError(f"{name} must be contiguous; cp.ascontiguousarray makes it so")
