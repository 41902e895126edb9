"""The library behind *Feeding the GPU*. docs/library.md describes each name."""

from gpulab.session import clock, record, setup
from gpulab.trace.accounting import breakdown
from gpulab.trace.perfetto import load_trace, save_trace

__all__ = ["breakdown", "clock", "load_trace", "record", "save_trace", "setup"]
