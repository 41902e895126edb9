"""Tries each mend on a GPU's graph, and keeps those that save enough to matter."""

import os
from math import isfinite

from gpulab.diagnosis import building
from gpulab.diagnosis.advice import KINDS
from gpulab.diagnosis.caveats import caveats
from gpulab.diagnosis.fault import Run
from gpulab.diagnosis.graph import Graph, Work
from gpulab.diagnosis.issuing import UNSEEN_THREAD, work_by_gpu
from gpulab.diagnosis.link import LARGE_COPY_BYTES, link_of
from gpulab.diagnosis.report import Diagnosis, Finding, GpuDiagnosis
from gpulab.errors import IN_A_CHECK, GpuLabError
from gpulab.trace import DEVICE_COPY, MEMSET, NS_PER_MS, Span, Trace, covered_ns
from gpulab.trace.cuda_calls import ALLOCATING

SMALLEST_SHARE = 0.05
LIMITS = ("kernels", "link", "host", "communication")


def diagnose_trace(trace: Trace, gpu: int | None, link_gbps: float | None) -> Diagnosis:
    if os.environ.get(IN_A_CHECK):
        raise GpuLabError("An answer may not call gpulab.diagnose: the diagnosis is yours to make.")
    if link_gbps is not None and not (isfinite(link_gbps) and link_gbps >= 0.001):
        raise GpuLabError(f"The link's rate must be a number of GB/s above 0, not {link_gbps}.")
    work = work_by_gpu(trace)
    if not work:
        raise GpuLabError(f"The trace has no GPU work: no kernel and no copy. {_why_none(trace)}")
    if gpu is not None and gpu not in work:
        raise GpuLabError(
            f"The trace has no GPU work on GPU {gpu}. It has some on {', '.join(map(str, work))}."
        )
    chosen = [index for index in work if gpu in (None, index)]
    gpus = [_diagnose_gpu(trace, index, work[index], link_gbps) for index in chosen]
    return Diagnosis(gpus, trace.measured, trace.source, list(caveats(trace, gpus)))


def _why_none(trace: Trace) -> str:
    hints = {
        "pytorch": "Was the model on the GPU, and ProfilerActivity.CUDA among the activities?",
        "nsight": "Did `nsys profile` have cuda in its --trace?",
    }
    return trace.lost or hints.get(trace.source, "Did the program use the GPU while recorded?")


def _diagnose_gpu(trace: Trace, index: int, spans: list[Span], gbps: float | None) -> GpuDiagnosis:
    name = trace.gpus.get(index, trace.device)
    graph = building.build(trace, index)
    whole_ns = graph.replay().total_ns
    for step in graph.steps:
        step.startup_ns = step.startup_call_ns = 0
    run = Run(graph.replay().total_ns, link_of(name, spans, gbps), trace.whole_program)
    limit = _limit(graph)
    graph.floor_ns = min(run.wall_ns, covered_ns(s for s in spans if s.kind == "kernel"))

    findings, mended = _find(graph, run, trace.framework)
    kernels = [s for s in spans if s.kind == "kernel" and s.name not in (MEMSET, DEVICE_COPY)]
    steps = [step for step in graph.steps if step.call.thread != UNSEEN_THREAD]
    launching_ns = sum(
        step.launching_ns + step.call_ns * (step.call.role in ("launch", "graph")) for step in steps
    )
    return GpuDiagnosis(
        index=index,
        name=name,
        wall_ms=run.wall_ns / NS_PER_MS,
        kernels=len(kernels),
        kernel_ms=covered_ns(kernels) / NS_PER_MS,
        limit=limit,
        findings=sorted(findings, key=lambda finding: -finding.saving_ms),
        mended_ms=mended.replay().total_ns / NS_PER_MS,
        startup_ms=(whole_ns - run.wall_ns) / NS_PER_MS,
        launching_ms=max(0, launching_ns) / NS_PER_MS,
        own_code_ms=sum(step.own_ns for step in steps) / NS_PER_MS,
        allocating_ms=sum(s.call_ns for s in steps if s.call.role in ALLOCATING) / NS_PER_MS,
        link_gbps=run.link.gbps,
        link_source=run.link.source,
        graphs=(graph, mended),
    )


def _find(graph: Graph, run: Run, framework: str) -> tuple[list[Finding], Graph]:
    """Time that two faults explain goes to the first, so each is tried on top of those before."""
    findings: list[Finding] = []
    mended, mended_ns, least_ns = graph, run.wall_ns, max(1, SMALLEST_SHARE * run.wall_ns)
    for name, kind in KINDS.items():
        trial = mended.copy()
        if (fault := kind.search(trial, run)) is None:
            continue
        gain_ns = alone_ns = mended_ns - trial.replay().total_ns
        if gain_ns < least_ns:
            continue
        if findings:
            alone = graph.copy()
            kind.search(alone, run)
            alone_ns = run.wall_ns - alone.replay().total_ns
        is_hidden = alone_ns < least_ns  # behind the others, until they are mended
        finding = Finding(
            kind=name,
            title=kind.title,
            saving_ms=(gain_ns if is_hidden else min(gain_ns, alone_ns)) / NS_PER_MS,
            alone_ms=max(0, alone_ns) / NS_PER_MS,
            after=[earlier.kind for earlier in findings] if is_hidden else [],
            count=fault.count,
            evidence=fault.evidence,
            remedy=getattr(kind, framework if framework in ("cupy", "pytorch") else "cuda"),
            lesson=kind.lesson,
            sites=fault.sites,
        )
        findings.append(finding)
        mended, mended_ns = trial, mended_ns - gain_ns
    return findings, mended


def _limit(graph: Graph) -> str:
    """What sets the pace is what would gain most from being twice as fast."""
    return min(LIMITS, key=lambda limit: _twice_as_fast(graph, limit).replay().total_ns)


def _twice_as_fast(graph: Graph, limit: str) -> Graph:
    faster = graph.copy()
    for index, work in enumerate(graph.work):
        if _resource_of(work) == limit:
            faster.edit_work(index, length_ns=work.length_ns // 2)
    for index, step in enumerate(graph.steps):
        parts = {"host": ["own_ns", "launching_ns"], "link": ["staging_ns"]}
        # The driver stages a large pageable copy inside the call, which is part of the copy's cost.
        copy = graph.copy_of(step)
        parts["link" if copy and copy.nbytes >= LARGE_COPY_BYTES else "host"].append("call_ns")
        if limit in parts:
            faster.edit_step(index, **{part: getattr(step, part) // 2 for part in parts[limit]})
    return faster


def _resource_of(work: Work) -> str:
    if work.span.kind != "kernel":
        return "link"
    return "communication" if "nccl" in work.span.name[:40].lower() else "kernels"
