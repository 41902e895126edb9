"""`gpulab run`: anyone's CuPy or PyTorch script, recorded from start to end."""

import argparse
import json
import os
import sys
import threading
import traceback
from dataclasses import asdict
from pathlib import Path
from types import ModuleType
from typing import Any

from gpulab import session
from gpulab.callsites import failing_site, is_user_file
from gpulab.cli.nvtx_ranges import forward_ranges
from gpulab.cli.outputs import writable
from gpulab.cli.summary import summary
from gpulab.diagnosis import diagnose
from gpulab.diagnosis.report import Diagnosis
from gpulab.errors import GpuLabError, UnsupportedError
from gpulab.trace import GPU_KINDS, KernelLaunch, Trace
from gpulab.trace.accounting import breakdown
from gpulab.trace.perfetto import save_trace

REPORT_VERSION = 1
HAZARD_STATUS, INCOMPLETE_STATUS = 3, 4
INTERRUPTED_STATUS = 130
PYTORCH_IS_UNSEEN = (
    "The script imports PyTorch, whose work the virtual GPU does not see. Record it on a real GPU "
    "(`gpulab doctor` says what that needs), or give PyTorch's own profile to `gpulab diagnose`."
)


def run(options: argparse.Namespace) -> int:
    script: Path = options.script
    try:
        source = script.read_bytes()
    except OSError as error:
        raise GpuLabError(f"Cannot read the script {script}: {error.strerror}.") from None
    if script.suffix == ".ipynb":
        raise GpuLabError(f"{script} is a notebook. Inside it, use `with gpulab.record():`.")
    outputs = [
        path and writable(path) for path in (options.report, options.trace, options.timeline)
    ]
    paths = [script.resolve(), *filter(None, outputs)]
    if len(set(paths)) < len(paths):
        raise GpuLabError("The script and each output must be different files.")

    if options.device is None:
        announcement = session.start(os.environ.get("GPULAB_DEVICE", ""))
    else:
        announcement = session.start(options.device, source="--device")
    print(announcement, file=sys.stderr)

    trace, status = _record(script, source, options.arguments)
    sys.stdout.flush()
    report_path, trace_path, timeline_path = outputs
    if trace_path:
        save_trace(trace, trace_path)
    refusals = list(dict.fromkeys(UnsupportedError.latest))
    print(summary(trace, refusals), file=sys.stderr)
    if "torch" in sys.modules and not trace.measured:
        print(f"\n{PYTORCH_IS_UNSEEN}", file=sys.stderr)
    diagnosis = diagnose(trace) if trace.select(*GPU_KINDS) else None
    if diagnosis:
        print(f"\n{diagnosis}", file=sys.stderr)
    if status:
        print(f"The script ended with status {status}; this covers only what ran.", file=sys.stderr)
    if report_path:
        _write_report(trace, diagnosis, refusals, report_path)
    if timeline_path:
        _write_timeline(trace, timeline_path)
    return HAZARD_STATUS if trace.hazards else status or INCOMPLETE_STATUS * bool(refusals)


def _record(script: Path, source: bytes, arguments: list[str]) -> tuple[Trace, int]:
    main = ModuleType("__main__")
    main.__file__ = str(script.absolute())
    sys.modules["__main__"] = main
    sys.argv = [str(script), *arguments]
    sys.path.insert(0, str(script.resolve().parent))

    virtual = not session.backend().device.measured
    if virtual:
        from gpulab.virtual import early_reads, patches, thread_pools, user_time

        patches.follow_user_code(default_timer=True)
    forward_ranges()
    with session.record(calls=True) as trace:
        if virtual:
            user_time.follow_real_time()
        status = _execute(source, vars(main))
        if status != INTERRUPTED_STATUS:
            threading._shutdown()  # type: ignore[attr-defined]  # waits for threads, as Python would
        if virtual and status != INTERRUPTED_STATUS:
            thread_pools.finish_all_tasks()
            early_reads.inspect_variables(vars(main))
    trace.whole_program = True
    return trace, status


def _execute(source: bytes, namespace: dict[str, Any]) -> int:
    """Run the script as Python would, and return the exit status that Python would give."""
    try:
        exec(compile(source, namespace["__file__"], "exec"), namespace)
    except SystemExit as stop:
        if stop.code is None or isinstance(stop.code, int):
            return stop.code or 0
        print(stop.code, file=sys.stderr)
    except (UnsupportedError, GpuLabError) as error:
        print(f"gpulab: {error}\n  at {failing_site(error)}", file=sys.stderr)
    except BaseException as error:
        report = traceback.TracebackException.from_exception(error)
        report.stack[:] = [frame for frame in report.stack if is_user_file(frame.filename)]
        print("".join(report.format()), end="", file=sys.stderr)
        if isinstance(error, KeyboardInterrupt):
            return INTERRUPTED_STATUS
    else:
        return 0
    return 1


def _write_report(
    trace: Trace, diagnosis: Diagnosis | None, refusals: list[str], path: Path
) -> None:
    report = {
        "version": REPORT_VERSION,
        "device": trace.device,
        "measured": trace.measured,
        "hazards_checked": not trace.measured and not refusals,
        "refusals": refusals,
        "notes": trace.notes,
        "hazards": [asdict(hazard) | {"message": str(hazard)} for hazard in trace.hazards],
        # Only the virtual GPU counts memory traffic, and only for the script's own CUDA C.
        "kernels": [_kernel_entry(launch) for launch in trace.launches],
        "wall_ms": trace.ms,
        "breakdown_ms": {part.name: part.ms for part in breakdown(trace)},
        "uploads": {"count": len(trace.select("upload")), "bytes": trace.nbytes("upload")},
        "downloads": {"count": len(trace.select("download")), "bytes": trace.nbytes("download")},
        "findings": [asdict(finding) for finding in diagnosis.findings] if diagnosis else [],
        "diagnosis": diagnosis and diagnosis.to_dict(),
    }
    path.write_text(json.dumps(report, indent=2) + "\n", "utf-8")


def _kernel_entry(launch: KernelLaunch) -> dict[str, Any]:
    lines = [asdict(traffic) for traffic in launch.traffic]
    shape = {"grid": launch.grid, "block": launch.block}
    return {"name": launch.name, **shape, **launch.counts, "lines": lines}


def _write_timeline(trace: Trace, path: Path) -> None:
    from gpulab.plots import timeline

    timeline(trace).save(path)
