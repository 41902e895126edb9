"""What kernels cost, from a profile's rates."""

from collections.abc import Sequence
from math import ceil, prod
from typing import Any

from numpy.typing import NDArray

from gpulab.profile import Profile
from gpulab.trace import KernelLaunch
from gpulab.virtual.sms import KernelCost

THREADS = 256
# Real kernels have thousands of short waves. A few long ones schedule alike and simulate faster.
MOST_WAVES = 8
SHORTEST_WAVE_NS = 25_000
SECTOR_BYTES = 32
OUTPUTS_PER_BLOCK = 32
MATMUL_TILE, HALF_TILE_RATE = 128, 0.95
# Seen on 8 SMs of an H100: how much faster each runs than when all 132 compete.
LONE_SM_STARTS, LONE_SM_BANDWIDTH = 2.0, 3.6
# Seen on an H100, in lesson 09's sweeps: nanoseconds of one SM's time.
BLOCK_START_NS, WAVEFRONT_NS, WARP_INSTRUCTION_NS = 80, 0.63, 0.15
LOAD_SECTOR_NS, STORE_SECTOR_NS = 0.6, 2.3
FOURIER_PASSES, COLUMN_NS, FACTORISING_SHARE = 2, 4000, 0.2  # guesses

Arrays = Sequence[NDArray[Any]]


def elementwise(profile: Profile, inputs: Arrays, outputs: Arrays) -> KernelCost:
    """Bound by memory traffic or by the rate at which one-element threads can be started."""
    elements = max(array.size for array in (*inputs, *outputs))
    return _one_thread_each(profile, elements, _traffic(inputs) + _traffic(outputs))


def generated(profile: Profile, arrays: Arrays, elements: int, instructions: int) -> KernelCost:
    """The same, unless the user's arithmetic takes longer. `instructions` are counted by warp."""
    sms = min(profile.card.sms, ceil(elements / THREADS))
    arithmetic_ns = instructions * WARP_INSTRUCTION_NS / sms
    return _one_thread_each(profile, elements, _traffic(arrays), arithmetic_ns)


def _one_thread_each(
    profile: Profile, elements: int, nbytes: int, arithmetic_ns: float = 0
) -> KernelCost:
    starting_ns = max(arithmetic_ns, elements * profile.compute.element_ps / 1000)
    moving_ns = nbytes / profile.compute.memory_gbps
    unhindered_ns = max(starting_ns / LONE_SM_STARTS, moving_ns / LONE_SM_BANDWIDTH)
    return _fill(profile, max(starting_ns, moving_ns), elements, nbytes, unhindered_ns)


def streaming(profile: Profile, inputs: Arrays, outputs: Arrays) -> KernelCost:
    """A device copy, a memset or a tuned reduction, which run at the speed of memory."""
    nbytes = _traffic(inputs) + _traffic(outputs)
    elements = max(array.size for array in (*inputs, *outputs))
    moving_ns = nbytes / profile.compute.memory_gbps
    return _fill(profile, moving_ns, elements, nbytes, moving_ns / LONE_SM_BANDWIDTH)


def generic_reduction(
    profile: Profile, inputs: Arrays, outputs: Arrays, passes: int = 2
) -> KernelCost:
    """CuPy's fallback gives a few outputs to each block, so one output means one block.

    The profile's rate is for `var`, which makes two passes.
    """
    blocks = min(ceil(max(outputs[0].size, 1) / OUTPUTS_PER_BLOCK), profile.card.sms)
    block_ns = inputs[0].size * profile.compute.one_block_element_ps * passes / 2 / 1000 / blocks
    block_ns += profile.compute.kernel_floor_us * 1000
    return KernelCost(blocks, THREADS, round(block_ns), _traffic(inputs))


def sort(profile: Profile, inputs: Arrays, outputs: Arrays) -> KernelCost:
    elements = (inputs or outputs)[0].size
    return _fill(profile, elements * profile.compute.sort_element_ps / 1000, elements, 0)


def matmul(profile: Profile, inputs: Arrays, outputs: Arrays) -> KernelCost:
    result, inner = outputs[0], inputs[0].shape[-1] if inputs[0].ndim else 1
    compute = profile.compute
    tflops = compute.float64_tflops if result.itemsize >= 8 else compute.float32_tflops
    arithmetic_ns = 2 * result.size * inner / (tflops * 1000)
    # Filling and draining the GPU costs about a tenth of a wave of tiles, if there is a whole tile.
    wave_ns = 2 * profile.card.sms * MATMUL_TILE**2 * inner / (tflops * 1000)
    ramp_ns = wave_ns / 10 * min(1, result.size / MATMUL_TILE**2) if result.ndim > 1 else 0
    if result.ndim == 2 and arithmetic_ns > wave_ns and min(result.shape) >= MATMUL_TILE:
        ramp_ns = _waves_of_tiles(profile.card.sms, *result.shape) * wave_ns - arithmetic_ns
    nbytes = _traffic(inputs) + _traffic(outputs)
    duration_ns = max(arithmetic_ns + ramp_ns, nbytes / compute.memory_gbps)
    return _fill(profile, duration_ns, max(result.size, inputs[0].size), nbytes)


def _waves_of_tiles(sms: int, rows: int, columns: int) -> float:
    """A last wave takes as long however few tiles it has. cuBLAS halves them if that pays."""
    whole = ceil(rows / MATMUL_TILE) * ceil(columns / MATMUL_TILE)
    halves = ceil(rows / MATMUL_TILE) * ceil(2 * columns / MATMUL_TILE)
    return min(ceil(whole / sms), ceil(halves / sms) / 2 / HALF_TILE_RATE)


def fourier(profile: Profile, inputs: Arrays, outputs: Arrays) -> KernelCost:
    """An estimate: a few passes over memory."""
    nbytes = FOURIER_PASSES * (_traffic(inputs) + _traffic(outputs))
    return _fill(profile, nbytes / profile.compute.memory_gbps, outputs[0].size, nbytes)


def factorisation(profile: Profile, inputs: Arrays, outputs: Arrays) -> KernelCost:
    """An estimate: a step for each column, and the arithmetic at a fraction of a product's rate."""
    matrix = inputs[0]
    side = min(matrix.shape[-2:], default=1)
    flops_per_ns = profile.compute.float64_tflops * 1000 * FACTORISING_SHARE
    duration_ns = side * COLUMN_NS + matrix.size * side / flops_per_ns
    return _fill(profile, duration_ns, matrix.size, _traffic(inputs))


def interpreted(
    profile: Profile, launch: KernelLaunch, nbytes: int, warp_instructions: int, clock_ns: int
) -> KernelCost:
    """A user's kernel takes as long as its busiest resource. `nbytes` is the memory that it spans.

    This knows nothing of caches or of latency, so it is rough, and no check grades it.
    """
    counts, blocks, threads = launch.counts, prod(launch.grid), prod(launch.block)
    stored = counts["global_store_sectors"] + launch.total("global atomic").transactions
    sm_ns = max(
        blocks * BLOCK_START_NS,
        warp_instructions * WARP_INSTRUCTION_NS,
        (counts["shared_load_wavefronts"] + counts["shared_store_wavefronts"]) * WAVEFRONT_NS,
        counts["global_load_sectors"] * LOAD_SECTOR_NS,
        (stored - launch.total("global store").ideal) * STORE_SECTOR_NS,
    )
    nbytes = min(nbytes, (counts["global_load_sectors"] + stored) * SECTOR_BYTES)
    duration_ns = max(sm_ns / min(blocks, profile.card.sms), nbytes / profile.compute.memory_gbps)
    if not clock_ns:
        return _fill(profile, duration_ns, blocks * threads, nbytes)
    return KernelCost(blocks, threads, clock_ns, nbytes)  # it waits for the clock, block by block


def _traffic(arrays: Arrays) -> int:
    """Bytes moved. An operand named twice is read once; a strided one drags in its neighbours."""
    total = 0
    for array in {id(array): array for array in arrays}.values():
        if array.flags.forc:
            total += array.nbytes
        else:
            stride = min(abs(s) for s, n in zip(array.strides, array.shape, strict=True) if n > 1)
            total += array.size * min(stride, SECTOR_BYTES)
    return total


def _fill(
    profile: Profile, duration_ns: float, elements: int, nbytes: int, unhindered_ns: float = 0
) -> KernelCost:
    """`duration_ns` is the time on the whole GPU. If the SMs hold one another back there,
    `unhindered_ns` is what it would be if they did not, and sharing memory makes up the rest."""
    floor_ns = profile.compute.kernel_floor_us * 1000
    duration_ns += floor_ns
    slots = profile.card.sms * (profile.card.threads_per_sm // THREADS)
    blocks = max(1, ceil(elements / THREADS))
    if blocks < slots:
        return KernelCost(blocks, THREADS, round(duration_ns), nbytes)
    waves = min(MOST_WAVES, ceil(duration_ns / SHORTEST_WAVE_NS))
    if not unhindered_ns:
        return KernelCost(slots * waves, THREADS, ceil(duration_ns / waves), nbytes)
    demand = round(duration_ns * profile.compute.memory_gbps)
    return KernelCost(slots * waves, THREADS, ceil((unhindered_ns + floor_ns) / waves), demand)
