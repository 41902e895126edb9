"""The streaming multiprocessors (SMs), which run a kernel's blocks in waves.

Priority decides whose blocks are placed next. A block that is running is never evicted. A kernel
from a green context is placed only on that context's SMs.
"""

from dataclasses import dataclass

import numpy as np
import simpy
from numpy.typing import NDArray

from gpulab.profile import Profile
from gpulab.virtual.sharing import SharedBandwidth


@dataclass(frozen=True)
class KernelCost:
    """How a kernel fills the GPU. `nbytes` is its traffic to device memory, all blocks together."""

    blocks: int
    threads: int
    block_ns: int
    nbytes: int = 0


@dataclass(eq=False)
class Grid:
    cost: KernelCost
    priority: int
    allowed: NDArray[np.bool_]
    unplaced: int
    unfinished: int
    done: simpy.Event
    start_ns: int | None = None


class Multiprocessors:
    def __init__(self, env: simpy.Environment, profile: Profile) -> None:
        self._env = env
        self._free_threads = np.full(profile.card.sms, profile.card.threads_per_sm)
        self._memory = SharedBandwidth(env, profile.compute.memory_gbps)
        self._waiting: list[Grid] = []

    def run(self, cost: KernelCost, priority: int, sms: tuple[int, ...] | None) -> Grid:
        allowed = np.full(self._free_threads.size, sms is None)
        allowed[list(sms or ())] = True
        grid = Grid(cost, priority, allowed, cost.blocks, cost.blocks, self._env.event())
        self._waiting.append(grid)
        self._waiting.sort(key=lambda waiting: waiting.priority)  # stable, and lower wins
        self._place_blocks()
        return grid

    def _place_blocks(self) -> None:
        unclaimed = np.full(self._free_threads.size, True)
        for grid in list(self._waiting):
            room = self._free_threads // grid.cost.threads * (grid.allowed & unclaimed)
            placed = _spread(grid.unplaced, room)
            if placed.any():
                self._start_wave(grid, placed)
            if not grid.unplaced:
                self._waiting.remove(grid)
                continue
            # Nobody overtakes a kernel that still has blocks to place, on the SMs that it may use.
            unclaimed &= ~grid.allowed
            if not unclaimed.any():
                return

    def _start_wave(self, grid: Grid, placed: NDArray[np.int64]) -> None:
        cost, count = grid.cost, int(placed.sum())
        self._free_threads -= placed * cost.threads
        grid.unplaced -= count
        if grid.start_ns is None:
            grid.start_ns = int(self._env.now)

        def end_wave(_: simpy.Event) -> None:
            self._free_threads += placed * cost.threads
            grid.unfinished -= count
            if not grid.unfinished:
                grid.done.succeed()
            self._place_blocks()

        wave = self._memory.move(cost.nbytes * count / cost.blocks, cost.block_ns)
        wave.callbacks.append(end_wave)


def _spread(blocks: int, room: NDArray[np.int64]) -> NDArray[np.int64]:
    """Deal blocks out one to each SM in turn, until the blocks or the room run out."""
    if blocks >= room.sum():
        return room
    placed = np.zeros_like(room)
    while blocks:
        takers = np.flatnonzero(placed < room)[:blocks]
        placed[takers] += 1
        blocks -= len(takers)
    return placed
