"""Traces on disk. The file is in the Trace Event format, so ui.perfetto.dev opens it as it is.

Perfetto reads `traceEvents`. Each event's `args` is the whole span, and `otherData` holds the
rest of the trace, so nothing is lost on the way back.
"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from gpulab import json_files
from gpulab.errors import GpuLabError
from gpulab.trace.model import Hazard, KernelLaunch, Span, Trace, Traffic, lane

VERSION = 2  # which added `launches`
HOST_TRACKS = {"range": "NVTX ranges", "host": "host stages"}
OTHER_HOST_TRACK = "host in CUDA calls"

HEADER_SCHEMA = {
    "device": {"type": "string"},
    "measured": {"type": "boolean"},
    "duration_ns": {"type": "integer", "minimum": 0},
    "lost": {"type": "string"},
    "hazards": json_files.schema_of(list[Hazard]),
    "launches": json_files.schema_of(list[KernelLaunch]),
}
EVENT_SCHEMA = {
    "type": "object",
    "required": ["ph"],
    "if": {"properties": {"ph": {"const": "X"}}},
    "then": {"required": ["args"], "properties": {"args": json_files.schema_of(Span)}},
}
SCHEMA = {
    "type": "object",
    "required": ["traceEvents"],
    "properties": {
        "traceEvents": {"type": "array", "items": EVENT_SCHEMA},
        "otherData": {"properties": HEADER_SCHEMA, "required": list(HEADER_SCHEMA)},
    },
}


def save_trace(trace: Trace, path: str | Path) -> None:
    """Write a trace that both Perfetto and `load_trace` open."""
    tracks: dict[str, int] = {}

    def on_track(name: str) -> dict[str, int]:
        return {"pid": 1, "tid": tracks.setdefault(name, len(tracks) + 1)}

    events = [_span_event(span) | on_track(_track(span)) for span in trace.spans]
    for hazard in trace.hazards:
        marker = {"ph": "i", "name": hazard.kind, "ts": hazard.second.at_ns / 1000}
        events.append(marker | {"args": {"report": str(hazard)}} | on_track("hazards"))
    events.append({"ph": "M", "name": "process_name", "pid": 1, "args": {"name": trace.label}})
    for name in tracks:
        events.append({"ph": "M", "name": "thread_name", "args": {"name": name}} | on_track(name))

    header = {
        "version": VERSION,
        "device": trace.device,
        "measured": trace.measured,
        "duration_ns": trace.duration_ns,
        "lost": trace.lost,
        "hazards": [asdict(hazard) for hazard in trace.hazards],
        "launches": [asdict(launch) for launch in trace.launches],
    }
    Path(path).write_text(json.dumps({"traceEvents": events, "otherData": header}), "utf-8")


def load_trace(path: str | Path) -> Trace:
    """Read a trace that `save_trace` or `gpulab run --trace` wrote."""
    data = json_files.read_json(Path(path), "trace")
    source = f"The trace {path}"
    if not isinstance(data, dict) or "otherData" not in data:
        raise GpuLabError(f"{source} has no field otherData, so gpulab did not write it.")
    header = data["otherData"]
    json_files.require_version(header, VERSION, source)
    if header["version"] == 1:
        header["launches"] = []
    json_files.validate(data, SCHEMA, source)

    spans = []
    for index, event in enumerate(data["traceEvents"]):
        if event["ph"] == "X":
            spans.append(json_files.build(Span, event["args"]))
            if not 0 <= spans[-1].start_ns <= spans[-1].end_ns <= header["duration_ns"]:
                raise GpuLabError(
                    f"{source} is damaged: traceEvents[{index}].args must have "
                    "0 <= start_ns <= end_ns <= otherData.duration_ns."
                )
    hazards = [json_files.build(Hazard, hazard) for hazard in header["hazards"]]
    launches = [_launch(launch) for launch in header["launches"]]
    device, measured, duration_ns = header["device"], header["measured"], header["duration_ns"]
    return Trace(device, measured, duration_ns, spans, hazards, header["lost"], launches)


def _launch(data: dict[str, Any]) -> KernelLaunch:
    traffic = [json_files.build(Traffic, each) for each in data["traffic"]]
    return KernelLaunch(data["name"], data["grid"], data["block"], traffic)


def _track(span: Span) -> str:
    if span.stream is not None:
        return lane(span.stream)
    return HOST_TRACKS.get(span.kind, OTHER_HOST_TRACK)


def _span_event(span: Span) -> dict[str, Any]:
    return {
        "ph": "X",
        "name": span.name,
        "cat": span.kind,
        "ts": span.start_ns / 1000,
        "dur": (span.end_ns - span.start_ns) / 1000,
        "args": asdict(span),
    }
