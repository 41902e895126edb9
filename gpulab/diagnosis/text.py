"""A diagnosis in words: the sentences that every view shares, and the view for a terminal."""

import textwrap

from gpulab.diagnosis.fault import duration
from gpulab.diagnosis.report import Diagnosis, Finding, GpuDiagnosis
from gpulab.trace import NS_PER_MS, provenance
from gpulab.units import counted, printable

WIDTH, LONGEST_SITE = 100, 200
LIMITS = {
    "kernels": "The kernels set the pace.",
    "link": "Copies over the link set the pace.",
    "host": "The host sets the pace.",
    "communication": "Communication between GPUs sets the pace.",
}


def heading(gpu: GpuDiagnosis, measured: bool) -> str:
    return f"GPU {gpu.index}: {ms(gpu.wall_ms)}, {provenance(gpu.name, measured)}"


def overview(gpu: GpuDiagnosis) -> str:
    words = (
        f"{counted(gpu.kernels, 'kernel')} ran for {ms(gpu.kernel_ms)} "
        f"({share(gpu.kernel_ms, gpu)}). "
        f"On the host, launching took {ms(gpu.launching_ms)}, and the program's own code "
        f"{ms(gpu.own_code_ms)}. {LIMITS[gpu.limit]}"
    )
    if gpu.allocating_ms > gpu.wall_ms / 20:
        words += f" Allocating and pinning took {ms(gpu.allocating_ms)}."
    if gpu.startup_ms:
        words += f" Start-up and one-off work took another {ms(gpu.startup_ms)}, which is left out."
    return words


def saving(finding: Finding, gpu: GpuDiagnosis) -> str:
    words = f"{ms(finding.saving_ms)} ({share(finding.saving_ms, gpu)})"
    if finding.after:
        verb = "is" if len(finding.after) == 1 else "are"
        return f"{words}, once {' and '.join(finding.after)} {verb} mended"
    if finding.alone_ms - finding.saving_ms > gpu.wall_ms / 20:
        return f"{words}, or {ms(finding.alone_ms)} with the time that it shares with others"
    return words


def conclusion(gpu: GpuDiagnosis) -> str:
    if not gpu.findings:
        return "No finding: none of the nine changes that were tried would save 5% of the time."
    which = "that" if len(gpu.findings) == 1 else "all of them"
    gain = gpu.wall_ms / max(gpu.mended_ms, 1e-6)
    return f"Predicted with {which} mended: {ms(gpu.mended_ms)}, which is {gain:.2f}× as fast."


def places(finding: Finding) -> list[str]:
    texts = [str(site) for site in finding.sites]
    return [text if len(text) <= LONGEST_SITE else f"{text[:LONGEST_SITE]}..." for text in texts]


def ms(milliseconds: float) -> str:
    return duration(milliseconds * NS_PER_MS) if milliseconds else "0 ms"


def share(milliseconds: float, gpu: GpuDiagnosis) -> str:
    return f"{milliseconds / (gpu.wall_ms or 1):.0%}"


def as_text(diagnosis: Diagnosis) -> str:
    lines = []
    for gpu in diagnosis.gpus:
        lines += [heading(gpu, diagnosis.measured), *_wrapped(overview(gpu)), ""]
        for number, finding in enumerate(gpu.findings, start=1):
            lines.append(f"{number}. {finding.title} ({finding.kind}; lesson {finding.lesson})")
            lines += _wrapped(saving(finding, gpu), "   Saves: ")
            lines += _wrapped(finding.evidence, "   Seen:  ")
            lines += [f"   At:    {place}" for place in places(finding)]
            lines += [*_wrapped(finding.remedy, "   Do:    "), ""]
        lines += [conclusion(gpu), ""]
    for note in diagnosis.notes:
        lines += _wrapped(note, "Note: ")
    return "\n".join(map(printable, lines)).strip()


def _wrapped(words: str, label: str = "") -> list[str]:
    return textwrap.TextWrapper(WIDTH, label, " " * len(label), break_on_hyphens=False).wrap(words)
