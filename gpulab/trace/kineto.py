"""Reads what PyTorch's profiler exports. Kineto is the library inside it that writes the file."""

import json
import re
import sys
from functools import lru_cache
from typing import Any, TextIO

import msgspec
from msgspec import Struct

from gpulab.trace import DEVICE_COPY, MEMSET, Kind, Site, Trace
from gpulab.trace.cuda_calls import Awaited, Recorded, link_waits
from gpulab.trace.foreign import LOADER_RANGE, OPTIMISER_RANGE, STEP_RANGE, Collected, GpuWork
from gpulab.trace.json_stream import EventStream

# The categories of events. Those with capitals are from before PyTorch 1.13.
KERNELS = ("kernel", "Kernel")
COPIES = ("gpu_memcpy", "Memcpy")
MEMSETS = ("gpu_memset", "Memset")
CALLS = ("cuda_runtime", "cuda_driver", "Runtime")
OPERATORS = ("cpu_op", "Operator")
RANGES, FRAMES, WAITS, WHOLE_RUN = "user_annotation", "python_function", "cuda_sync", "Trace"

CATEGORIES = "|".join([*KERNELS, *COPIES, *CALLS, *OPERATORS, RANGES, FRAMES])
SIGNATURE = re.compile(rf'"schemaVersion"\s*:|"cat"\s*:\s*"({CATEGORIES})"')
FRAME = re.compile(r"(.+)\((\d{1,9})\): (.+)")
NO_STREAM = (-1, 2**32 - 1)
# The profiler cuts site-packages from a path, so a library can only be told by its name.
LIBRARIES = sys.stdlib_module_names | set(
    "torch torchvision torchaudio torchdata torchmetrics torchrec functorch triton numpy scipy "
    "pandas sklearn PIL cv2 cupy cupyx tqdm transformers datasets accelerate diffusers timm peft "
    "lightning pytorch_lightning lightning_fabric deepspeed apex einops hydra click fire absl "
    "IPython ipykernel ipykernel_launcher tornado traitlets zmq _pytest pluggy gpulab".split()
)


class Details(Struct, frozen=True, gc=False):
    """Their types vary: AMD's profiler gives a call's stream as text."""

    device: Any = None
    stream: Any = None
    correlation: Any = None
    bytes: Any = None
    wait_on_stream: Any = None
    wait_on_cuda_event_record_corr_id: Any = None


class Event(Struct, gc=False):
    ph: str = ""
    cat: str | None = None
    name: str | None = None
    pid: int | str | None = None
    tid: int | str | None = None
    ts: int | float | None = None  # in microseconds, like `dur`
    dur: int | float | None = None
    args: Details | None = None


def read(head: str, rest: TextIO) -> Trace:
    events = EventStream(head, rest, msgspec.json.Decoder(list[Event], strict=False))
    found = Collected("pytorch", "pytorch")
    notes: list[Recorded | Awaited] = []
    zero_us = None  # subtracted first, since a float cannot hold a date in nanoseconds
    for event in events:
        if event.ph == "X" and event.ts and event.dur is not None and event.dur >= 0:
            zero_us = int(event.ts) if zero_us is None else zero_us
            start_ns = round((event.ts - zero_us) * 1000)
            _collect(event, start_ns, start_ns + round(event.dur * 1000), found, notes)
    found.gpus = _gpu_names(events.around)
    trace = found.to_trace()
    link_waits(trace.calls, notes)
    return trace


def _collect(
    event: Event, start_ns: int, end_ns: int, found: Collected, notes: list[Recorded | Awaited]
) -> None:
    category, name, details = event.cat, sys.intern(event.name or ""), event.args or Details()
    if category in OPERATORS or category == RANGES:
        thread = found.threads[event.pid, event.tid]
        is_range = category == RANGES or name.startswith(
            (STEP_RANGE, LOADER_RANGE, OPTIMISER_RANGE)
        )
        (thread.ranges if is_range else thread.operators).append((start_ns, end_ns, name))
    elif category in CALLS:
        call = start_ns, end_ns, name, _whole(details.correlation)
        found.threads[event.pid, event.tid].calls.append(call)
    elif category == FRAMES:
        if site := _users_frame(name):
            found.threads[event.pid, event.tid].frames.append((start_ns, end_ns, site))
    elif category in KERNELS + COPIES + MEMSETS:
        found.work.append(_work(event, name, start_ns, end_ns))
    elif category == WAITS:
        notes += _notes(details)
    elif category == WHOLE_RUN:
        found.began_ns = start_ns


def _work(event: Event, name: str, start_ns: int, end_ns: int) -> GpuWork:
    """A copy has a name like "Memcpy HtoD (Pageable -> Device)"."""
    kind: Kind = "kernel"
    details, nbytes, pinned = event.args or Details(), 0, None
    if event.cat in MEMSETS:
        name = MEMSET
    elif event.cat in COPIES and ("HtoD" in name or "DtoH" in name):
        pinned = True if "Pinned" in name else False if "Pageable" in name else None
        name = kind = "upload" if "HtoD" in name else "download"
        nbytes = max(0, _whole(details.bytes) or 0)
    elif event.cat in COPIES:
        name = DEVICE_COPY
    device, stream = _whole(details.device, event.pid), _whole(details.stream, event.tid)
    times, correlation = (start_ns, end_ns), _whole(details.correlation)
    return GpuWork(kind, name, *times, stream or 0, nbytes, pinned, device or 0, correlation)


def _notes(details: Details) -> list[Recorded | Awaited]:
    """Only a profiler with `enable_cuda_sync_events` says what a call waited for."""
    correlation, record = map(
        _whole, (details.correlation, details.wait_on_cuda_event_record_corr_id)
    )
    stream = None if details.stream in NO_STREAM else _whole(details.stream)
    if correlation is None:
        return []
    if record is None or record < 0:
        return [Awaited(correlation, stream, None)]
    return [
        Recorded(record, _whole(details.wait_on_stream), record),
        Awaited(correlation, stream, record),
    ]


def _whole(*values: Any) -> int | None:
    """The first that is a whole number."""
    for value in values:
        if type(value) is int:
            return value
        if value is not None and str(value).removesuffix(".0").isdecimal():
            return int(float(value))
    return None


@lru_cache(maxsize=2**16)
def _users_frame(name: str) -> Site | None:
    """From a name like "train.py(41): step", where 41 is the function's first line."""
    if not (frame := FRAME.fullmatch(name)):
        return None
    file, line, function = frame.groups()
    package = re.split(r"[/\\]", file)[0].removesuffix(".py")
    is_generated = file.startswith("<") and not file.startswith("<ipython")
    is_installed = re.search(r"(site|dist)-packages|lib[/\\]python\d|torchinductor", file)
    if package in LIBRARIES or is_generated or is_installed:
        return None
    return Site(file, int(line), function)


def _gpu_names(around: str) -> dict[int, str]:
    """The rest of that text is not needed, and has paths that Kineto does not escape."""
    field = re.search(r'"(deviceProperties|computeProperties)"\s*:\s*', around)
    try:
        cards = json.JSONDecoder().raw_decode(around, field.end())[0] if field else []
        return {card["id"]: str(card["name"]) for card in cards if card["name"]}
    except (ValueError, KeyError, TypeError):
        return {}
