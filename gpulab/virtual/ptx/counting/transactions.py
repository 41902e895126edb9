"""Counts what each warp asks of memory, as Nsight Compute does.

One load or store by one warp is a request. Global memory serves it in sectors of 32 bytes. Shared
memory serves it in wavefronts, each of which takes at most one 4-byte word from each of 32 banks.
"""

from collections import defaultdict
from typing import Any

import numpy as np

from gpulab.virtual.ptx.execution.lanes import WARP, Lanes
from gpulab.virtual.ptx.instructions.datatypes import Values

SECTOR_BYTES = 32
BANKS, BANK_BYTES = 32, 4
ABSENT = -1  # the address of a thread that sits out


class Counter:
    def __init__(self) -> None:
        # By line and access: requests, sectors or wavefronts, and the fewest that could do.
        self.totals: dict[tuple[int, Any], list[Any]] = defaultdict(lambda: [0, 0, 0])

    def count(
        self, line: int, space: str, verb: str, lanes: Lanes, addresses: Values, nbytes: int
    ) -> None:
        if space == "global":
            warps, times = _one_if_alike(lanes.by_warp(addresses, ABSENT), SECTOR_BYTES)
            counts = sectors(warps, nbytes)
        elif space == "shared" and verb != "atomic":
            short = addresses.astype(np.int32) & 0x7FFFFFFF
            warps, times = _one_if_alike(lanes.by_warp(short, ABSENT), max(nbytes, BANK_BYTES))
            counts = wavefronts(warps, nbytes, verb == "load")
        else:
            return
        for column, count in enumerate((len(warps), *counts)):
            self.totals[line, f"{space} {verb}"][column] += count * times


def _one_if_alike(warps: Values, unit: int) -> tuple[Values, int]:
    """Most often each warp's addresses are the first one's, moved by whole units."""
    shifts = warps[:, :1] - warps[0, 0]
    is_alike = not (shifts & unit - 1).any() and (warps - shifts == warps[0]).all()
    return (warps[:1], len(warps)) if is_alike and warps.min() != ABSENT else (warps, 1)


def sectors(warps: Values, nbytes: int) -> tuple[int, float]:
    """For rows of 32 addresses: the sectors touched, and how many the wanted bytes would fill."""
    addresses = np.sort(warps, axis=1)
    wanted_bytes = int(np.count_nonzero(_firsts(addresses))) * nbytes
    touched = np.count_nonzero(_firsts(addresses // SECTOR_BYTES))
    return int(touched), wanted_bytes / SECTOR_BYTES


def wavefronts(warps: Values, nbytes: int, is_load: bool) -> tuple[int, int]:
    """For rows of 32 addresses: the wavefronts taken, and those with no bank conflict.

    Wide accesses are served part of a warp at a time: 16 threads for 8 bytes, and 8 for 16. An
    H100 doubles that for a load in which the threads go in pairs to the same place.
    """
    width = max(nbytes, BANK_BYTES)
    at_once = BANKS * BANK_BYTES // width
    places = warps // width
    if at_once == WARP or not is_load:
        return _serve(places.reshape(-1, at_once), at_once)
    paired = _in_pairs(places, 1) | _in_pairs(places, 2)
    singly = _serve(places[~paired].reshape(-1, at_once), at_once)
    doubly = _serve(places[paired].reshape(-1, 2 * at_once), at_once)
    return singly[0] + doubly[0], singly[1] + doubly[1]


def _in_pairs(places: Values, distance: int) -> Values:
    partners = places[:, np.arange(WARP) ^ distance]
    return np.asarray(((places == partners) | (places < 0) | (partners < 0)).all(axis=1))


def _serve(groups: Values, banks: int) -> tuple[int, int]:
    """Each group takes as many wavefronts as its busiest bank has different places."""
    places = np.sort(groups, axis=1)
    queues = (places & banks - 1) * len(groups) + np.arange(len(groups))[:, None]
    lengths = np.bincount(queues[_firsts(places)], minlength=banks * len(groups))
    longest = lengths.reshape(banks, -1).max(axis=0) if len(groups) else lengths
    return int(longest.sum()), int(np.count_nonzero(longest))


def _firsts(sorted_rows: Values) -> Values:
    """Marks the first of each run of equal values, leaving out the absent."""
    firsts = np.empty(sorted_rows.shape, bool)
    flat = sorted_rows.reshape(-1)
    np.not_equal(flat[1:], flat[:-1], out=firsts.reshape(-1)[1:])
    firsts[:, 0] = sorted_rows[:, 0] >= 0
    return firsts
