"""Runs a lesson's experiment where it can run, and elsewhere recalls what it gave on a machine
that could. Either way the result says where it came from."""

import json
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from gpulab import json_files, session
from gpulab.errors import GpuLabError
from gpulab.hardware import tools
from gpulab.host import abilities
from gpulab.host.abilities import this_machine
from gpulab.virtual.ptx.compiler import nvrtc

RECORDINGS = Path(__file__).parent / "recordings"
RECORDING_VERSION = 1
RECORD_VARIABLE = "GPULAB_RECORD"  # set by `make record`
GPU = "a real GPU"
COMPILER = "NVIDIA's compiler"

NEEDS: dict[str, Callable[[], bool]] = {
    GPU: lambda: session.backend().device.measured,
    COMPILER: nvrtc.is_available,
    "ncu": lambda: NEEDS[GPU]() and tools.works("ncu"),
    "compute-sanitizer": lambda: NEEDS[GPU]() and tools.works("compute-sanitizer"),
    "Linux": abilities.is_linux,
    "numa_maps": abilities.has_numa_maps,
    "two CPUs": lambda: len(abilities.usable_cpus()) >= 2,
    "four CPUs": lambda: len(abilities.usable_cpus()) >= 4,
    "huge pages": abilities.has_huge_pages,
    "a low map limit": abilities.has_low_map_limit,
}


@dataclass
class Recording:
    machine: str
    value: Any


class Result(NamedTuple):
    value: Any
    source: str


def run_or_recall(experiment: Callable[[], Any], needs: Iterable[str]) -> Result:
    """Call `experiment`, which returns JSON data, unless this machine lacks one of `needs`.

    >>> value, source = experiments.run_or_recall(lambda: 42, needs=[])
    """
    name, needs = experiment.__name__, list(needs)
    if unknown := [need for need in needs if need not in NEEDS]:
        raise GpuLabError(f"{unknown[0]!r} is not a need. Choose from {list(NEEDS)}.")
    path = RECORDINGS / f"{name}.json"
    if lacking := [need for need in needs if not NEEDS[need]()]:
        return _recall(path, f"{name} was not run: it needs {' and '.join(lacking)}.")

    machine = this_machine()
    if GPU in needs:
        machine = f"{session.backend().device.name}; host: {machine}"
    # Through JSON and back, so that a fresh result has the same types as a recalled one.
    text = json_files.to_text(Recording(machine, experiment()), RECORDING_VERSION)
    if os.environ.get(RECORD_VARIABLE):
        path.write_text(text, "utf-8")
    return Result(json.loads(text)["value"], f"measured on {machine}")


def _recall(path: Path, reason: str) -> Result:
    if not path.exists():
        raise GpuLabError(f"{reason} The course has no recording of it.")
    recording = json_files.load(path, "recording", Recording, RECORDING_VERSION)
    source = f"recorded on {recording.machine}"
    print(f"{reason}\nWhat follows was {source}.")
    return Result(recording.value, source)
