"""Lets `gpulab run` see the ranges of the `nvtx` package, on either device.

That package sends nothing unless it finds one of NVIDIA's own tools, so its ranges are sent
through CuPy's NVTX calls, which both recorders see.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import Any


def forward_ranges() -> None:
    if find_spec("nvtx") is None:
        return
    from cupy.cuda.nvtx import RangePop, RangePush
    from cupyx.profiler import time_range

    class Annotate(time_range):
        def __init__(self, message: str | None = None, *style: Any, **options: Any) -> None:
            super().__init__(message)
            self.message: str | None = message

        def __enter__(self) -> Any:
            self.message = self.message or "unnamed"
            return super().__enter__()

    def push_range(message: str | None = None, *style: Any, **options: Any) -> None:
        RangePush(message or "unnamed")

    def pop_range(domain: str | None = None) -> None:
        RangePop()

    vars(import_module("nvtx")).update(
        annotate=Annotate, push_range=push_range, pop_range=pop_range
    )
