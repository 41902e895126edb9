"""A trace as plain text for a terminal: a timeline, the breakdown, the copies, the
kernels' memory traffic and the hazards."""

from collections import defaultdict
from collections.abc import Sequence
from typing import get_args

from gpulab.trace import COPY_KINDS, GPU_KINDS, Access, KernelLaunch, Kind, Trace, total_traffic
from gpulab.trace.accounting import UNEXPLAINED, breakdown
from gpulab.units import counted, format_bytes

COLUMNS = 64
WORTH_EXPLAINING = 0.05
MOST_HAZARDS = MOST_KERNELS = 10


def summary(trace: Trace, refusals: Sequence[str] = ()) -> str:
    lines = [f"\n{trace.ms:.3f} ms, {trace.label}"]
    if not trace.lost:
        lines += [f"{kind:<8} |{_row(trace, kind)}|" for kind in GPU_KINDS]
    parts = breakdown(trace)
    lines += ["", repr(parts), ""]
    if trace.select(*GPU_KINDS) and parts.share(UNEXPLAINED) > WORTH_EXPLAINING:
        lines.append("Unexplained time is the host's: start-up, launching or own code. See below.")
    lines += [_copies(trace, kind) for kind in COPY_KINDS if trace.select(kind)]
    lines += _kernels(trace.launches)
    lines += trace.notes
    if trace.measured:
        advice = "; run with --device virtual to look for them" * (trace.framework == "cupy")
        lines.append(f"A real GPU cannot show hazards{advice}.")
    elif refusals:
        lines.append("The run is incomplete, so it may have hazards that were not found:")
        lines += [f"  {refusal}" for refusal in refusals]
    elif not trace.hazards:
        lines.append("No hazard.")
    lines += [str(hazard) for hazard in trace.hazards[:MOST_HAZARDS]]
    if len(trace.hazards) > MOST_HAZARDS:
        lines.append(f"And {len(trace.hazards) - MOST_HAZARDS} more; --report lists them all.")
    return "\n".join(lines)


def _row(trace: Trace, kind: Kind) -> str:
    """`#` where the engine is busy for most of a column, and `.` where for less."""
    column_ns = max(trace.duration_ns, 1) / COLUMNS
    busy = [0.0] * COLUMNS
    for span in trace.select(kind):
        start, end = span.start_ns / column_ns, span.end_ns / column_ns
        for column in range(int(start), min(int(end) + 1, COLUMNS)):
            busy[column] += min(end, column + 1) - max(start, column)
    return "".join("#" if share > 0.5 else "." if share > 0 else " " for share in busy)


def _kernels(launches: list[KernelLaunch]) -> list[str]:
    by_name = defaultdict(list)
    for launch in launches:
        by_name[launch.name].append(launch)
    lines = []
    for name, group in list(by_name.items())[:MOST_KERNELS]:
        traffic = [line for launch in group for line in launch.traffic]
        totals = [total_traffic(access, traffic) for access in get_args(Access)]
        lines.append(f"kernel {name}, launched {counted(len(group), 'time')}")
        lines += [f"  {total}" for total in totals if total.requests]
    if len(by_name) > MOST_KERNELS:
        lines.append(f"And {len(by_name) - MOST_KERNELS} more kernels; --report lists them all.")
    return lines


def _copies(trace: Trace, kind: Kind) -> str:
    spans, nbytes = trace.select(kind), trace.nbytes(kind)
    pageable = sum(not span.pinned for span in spans)
    gbps = nbytes / max(trace.busy_ms(kind), 1e-6) / 1e6
    return (
        f"{counted(len(spans), kind)} ({pageable:,} pageable): "
        f"{format_bytes(nbytes)} at {gbps:.3g} GB/s while copying"
    )
