"""`gpulab diagnose`: what to change in the run that a trace holds."""

import argparse
import json

import gpulab
from gpulab.cli.outputs import writable
from gpulab.errors import GpuLabError


def diagnose(options: argparse.Namespace) -> int:
    page = writable(options.html) if options.html else None
    source = options.file.expanduser()
    if page and page.exists() and source.exists() and page.samefile(source):
        raise GpuLabError("The trace and the page must be different files.")
    diagnosis = gpulab.diagnose(source, options.gpu, options.link_gbps)
    print(json.dumps(diagnosis.to_dict(), indent=2) if options.json else diagnosis)
    if page:
        diagnosis.save(page)
    return 0
