"""`gpulab audit`: each setting in a line, then what to do about those that may matter."""

import argparse
import json
import textwrap
from dataclasses import asdict

from gpulab.cli.outputs import writable
from gpulab.cli.tables import columns
from gpulab.errors import GpuLabError
from gpulab.host.audit import Audit, run_audit
from gpulab.host.audit.base import Finding
from gpulab.units import printable

AUDIT_VERSION = 1
WIDTH = 96
MATTERS = {
    "test": "yes: worth a test",
    "watch": "only with its symptom",
    "ok": "no: leave it",
    "unavailable": "unavailable",
}
ADVICE = (
    "Nothing was changed. Commands need root, and last until the next boot. "
    "Make one change at a time, and keep it only if it is measured to help."
)


def audit(options: argparse.Namespace) -> int:
    if options.save and writable(options.save).exists():
        raise GpuLabError(f"{options.save} already exists. Give a new name.")
    result = run_audit(options.root, options.workload)
    if options.save:
        result.host.save(writable(options.save))
    print(json.dumps(_as_data(result), indent=2) if options.json else _as_text(result, options.all))
    return 0


def _as_data(result: Audit) -> dict[str, object]:
    return {
        "version": AUDIT_VERSION,
        "host": result.host.source,
        "workload": result.workload,
        "settings": [{"name": name} | asdict(found) for name, found in result.findings.items()],
    }


def _as_text(result: Audit, explain_all: bool) -> str:
    findings = result.findings
    rows = [[name, MATTERS[found.status], found.value] for name, found in findings.items()]
    parts = [
        printable(f"Audit of {result.host.source}, for {result.workload}"),
        columns(["Setting", "Does it matter?", "Found"], rows),
    ]
    for status in MATTERS if explain_all else ("test", "watch"):
        parts += [_explain(name, f) for name, f in findings.items() if f.status == status]
    if all(found.status == "unavailable" for found in findings.values()):
        parts.append("No Linux settings were found. --root takes a folder holding proc/ and sys/.")
    else:
        parts.append(textwrap.fill(ADVICE, WIDTH))
    if not explain_all:
        parts.append("--all explains every setting.")
    return "\n\n".join(parts)


def _explain(name: str, found: Finding) -> str:
    lines = [f"{name} ({MATTERS[found.status]})"]
    for label, text in [("why", found.why), ("test", found.test)]:
        lines += textwrap.wrap(
            printable(text), WIDTH, initial_indent=f"  {label:<7}", subsequent_indent=" " * 9
        )
    if found.apply:
        lines += [f"  apply  {found.apply}", f"  undo   {found.undo}"]
    return "\n".join(lines)
