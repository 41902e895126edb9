"""What a file cannot show, and so how far to trust its diagnosis."""

from collections.abc import Iterator

from gpulab.diagnosis.report import GpuDiagnosis
from gpulab.trace import COPY_KINDS, Trace


def caveats(trace: Trace, gpus: list[GpuDiagnosis]) -> Iterator[str]:
    findings = [finding for gpu in gpus for finding in gpu.findings]
    kinds = {finding.kind for finding in findings}
    if not trace.calls:
        yield (
            "The trace has no CUDA calls, so their times are guessed, and pinning may pass for the "
            "program's own code. `gpulab.record(calls=True)` records them, with their lines."
        )
    elif findings:
        has_lines = any(site.line for finding in findings for site in finding.sites)
        yield from _about_lines(trace.source, has_lines)
    if any(gpu.limit == "host" and not gpu.findings for gpu in gpus):
        yield "Faults are found in what a run repeats. Record several steps, after a warm-up."
    if "round_trips" in kinds and trace.source != "gpulab":
        yield (
            "The file has no addresses, so a round trip is inferred. If each upload is new data, "
            "pin and overlap the copies instead."
        )
    if "launch_bound" in kinds and trace.measured:
        yield (
            "A profiler slows each launch. Without it, a loop of short kernels is faster than it "
            "is here, and has less to gain."
        )
    if any(span.pinned is None for span in trace.spans if span.kind in COPY_KINDS):
        yield "Some copies do not say if their memory is pinned, so pageable ones may be missed."
    if any(not span.nbytes for span in trace.spans if span.kind in COPY_KINDS):
        yield "Some copies do not give their size, so faults in them may be missed."
    if lost := _lost_launches(trace):
        yield f"{lost:,} launches have no kernel in the file, so the GPU did more than it shows."
    if any(gpu.limit == "communication" for gpu in gpus):
        yield "NCCL's kernels include waiting for other GPUs, which is replayed as it was measured."


def _about_lines(source: str, has_lines: bool) -> Iterator[str]:
    if source == "pytorch" and has_lines:
        yield (
            "PyTorch's profiler gives the line on which a function begins. "
            "`gpulab run` gives the line inside it."
        )
    elif source == "pytorch":
        yield "A place is an operator or a range. `with_stack=True` would give your functions."
    elif source == "nsight":
        yield "The file has none of your lines, so a place is a CUDA call or an NVTX range."
    elif not has_lines:
        yield "On a real GPU, your lines are recorded only under Python 3.12 or later."


def _lost_launches(trace: Trace) -> int:
    """If they are many. The last ones may only have been waiting when the profiler stopped."""
    issued = {span.correlation for span in trace.spans}
    has_work = [call.correlation in issued for call in trace.calls if call.role == "launch"]
    while has_work and not has_work[-1]:
        has_work.pop()
    lost = has_work.count(False)
    return lost if lost > len(has_work) / 10 else 0
