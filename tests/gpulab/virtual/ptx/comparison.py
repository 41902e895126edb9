"""The virtual GPU's values and counts for each case, beside those of a real GPU."""

import json
from functools import cache

import numpy as np

from gpulab import record
from tests.gpulab.virtual.ptx.cases import CASES
from tests.gpulab.virtual.ptx.record import COUNTS_FILE, METRICS, VALUES_FILE

# Where Nsight Compute counts otherwise: the counters that differ, and why.
STORES = {"global_store_requests", "global_store_sectors"}
LOADS = {"global_load_requests", "global_load_sectors"}
SHARED_LOADS = {"shared_load_wavefronts"}
STAYS_SPLIT = "a warp whose threads call different functions does not rejoin afterwards"
EMULATED = "the assembler makes a loop of loads and compare-and-swaps out of an atomic"
EXPLAINED = {
    "call_by_pointer": (STORES, STAYS_SPLIT),
    "virtual_calls": (STORES, STAYS_SPLIT),
    "recursion": (STORES, "a warp that recurses to different depths does not fully rejoin"),
    "weighted_histogram": (SHARED_LOADS, f"{EMULATED} on shared floats"),
    "atomic_kinds": (LOADS, f"{EMULATED} on 16 bits"),
    "half_atomics": (LOADS, f"{EMULATED} on 16 bits"),
    "matmul_blocked": (SHARED_LOADS, "the assembler unrolls a loop, and merges its turns' loads"),
    "neighbours": (SHARED_LOADS, "the assembler leaves apart a pair of loads that it could merge"),
    "compact": ({"global_store_sectors"}, "the order of atomics decides where each warp stores"),
}


@cache
def recorded_values():
    with np.load(VALUES_FILE) as arrays:
        return dict(arrays)


@cache
def recorded_counts():
    return json.loads(COUNTS_FILE.read_text())["counts"]


def run_virtually(name):
    with record() as trace:
        values = CASES[name].run()
    return values, trace


def wrong_values(name, values, reference):
    """Integers must be equal, and floats equal to the case's rounding."""
    prefix = f"{name}/"
    wanted = {int(k.removeprefix(prefix)): a for k, a in reference.items() if k.startswith(prefix)}
    if not wanted or set(wanted) != set(values):
        return [f"changed arguments {sorted(values)}, and should have changed {sorted(wanted)}"]
    wrong = []
    for position, array in values.items():
        same = array == wanted[position]
        if array.dtype.kind == "f":
            same = np.isclose(array, wanted[position], CASES[name].rtol, 0, equal_nan=True)
        wrong += [f"argument {position}, element {i}" for i in np.flatnonzero(~same)]
    return wrong


def differing_counts(counts, reference):
    """For each counter that differs: ours, and Nsight Compute's."""
    pairs = {key: (counts[key], real) for key, real in zip(METRICS, reference, strict=True)}
    return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}


def print_table():
    """A row for each kernel, over all of its launches."""
    verdicts = {}
    for name, case in CASES.items():
        values, trace = run_virtually(name)
        wrong, differing = verdicts.setdefault(case.kernel.partition("<")[0], ([], []))
        wrong += wrong_values(name, values, recorded_values())
        pairs = differing_counts(trace.launches[0].counts, recorded_counts()[name])
        differing += [f"{key} {ours} against {real}" for key, (ours, real) in pairs.items()]
        if pairs and name in EXPLAINED:
            differing.append(EXPLAINED[name][1])
    print("| Kernel | Values | Counts |\n|---|---|---|")
    for kernel, (wrong, differing) in verdicts.items():
        print(f"| {kernel} | {'WRONG' if wrong else 'equal'} | {'; '.join(differing) or 'equal'} |")
