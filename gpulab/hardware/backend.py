"""A real GPU as the course's backend. CUPTI records what plain CuPy does on it."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from typing import Any

from gpulab.backend import Device, SuppliedKernel
from gpulab.hardware import cupti
from gpulab.hardware.discovery import Gpu
from gpulab.trace import DEFAULT_STREAM, Span, Trace

LOST = (
    "Traces will show the total time and the host stages, but no copies or kernels, because {}. "
    "Timing with events and clocks still works. `gpulab doctor` has the remedy."
)


class RealBackend:
    def __init__(self, gpu: Gpu) -> None:
        import cupy

        self._cupy = cupy
        self.device = Device(gpu.name, measured=True, card=gpu.card)
        self.cupti_problem = ""
        self._cupti: cupti.Cupti | None = None
        self._stages: list[Span] | None = None
        self._origin_ns = self._cupti_origin_ns = 0
        self._primer, self._primer_stream = cupy.zeros(1), cupy.cuda.Stream(non_blocking=True)
        try:
            self._default_id, self._primer_id = self._learn_stream_ids()
        except cupti.CuptiError as error:
            self._give_up_on_cupti(error)

    def _learn_stream_ids(self) -> list[int | None]:
        """Record a kernel on each of two streams, which also shows that CUPTI works."""
        self._cupti = cupti.load()
        self._cupti.start(calls=False)
        for stream in (self._cupy.cuda.Stream.null, self._primer_stream):
            self._prime(stream)
        kernels = [span for span in self._cupti.stop() if span.kind == "kernel"]
        if len(kernels) != 2:
            raise cupti.CuptiError("CUPTI gave no records")
        return [span.stream for span in sorted(kernels, key=lambda span: span.start_ns)]

    def _prime(self, stream: Any) -> None:
        """CUPTI sets its buffers up on the first copy and kernel; keep that out of the run."""
        with stream:
            self._cupy.negative(self._primer, out=self._primer).get()

    def _give_up_on_cupti(self, error: cupti.CuptiError) -> None:
        self._cupti, self.cupti_problem = None, str(error)

    @property
    def lost(self) -> str:
        return LOST.format(self.cupti_problem) if self.cupti_problem else ""

    def now_ns(self) -> int:
        return time.perf_counter_ns()

    def start_recording(self, calls: bool) -> None:
        self._cupy.cuda.Device().synchronize()
        self._stages = []
        if self._cupti is not None:
            try:
                self._cupti.start(calls)
                self._prime(self._primer_stream)
                self._cupti_origin_ns = self._cupti.now_ns()
            except cupti.CuptiError as error:  # another profiler has taken it since
                self._give_up_on_cupti(error)
        self._origin_ns = self.now_ns()

    def stop_recording(self) -> Trace:
        spans, self._stages = self._stages or [], None
        try:
            self._cupy.cuda.Device().synchronize()
        finally:
            duration_ns = self.now_ns() - self._origin_ns
            if self._cupti is not None:
                spans += self._in_our_terms(self._cupti.stop())
        # The GPU's clock is mapped onto the host's, and can land a little past the end.
        duration_ns = max([duration_ns, *(span.end_ns for span in spans)])
        spans.sort(key=lambda span: span.start_ns)
        return Trace(self.device.name, True, duration_ns, _number_threads(spans), lost=self.lost)

    def _in_our_terms(self, spans: list[Span]) -> list[Span]:
        origin_ns = self._cupti_origin_ns
        spans = [s for s in spans if s.stream != self._primer_id and s.end_ns > origin_ns]
        streams = {span.stream for span in spans if span.stream is not None}
        others = sorted(streams - {self._default_id})
        numbers: dict[int | None, int] = {stream: n for n, stream in enumerate(others, start=1)}
        numbers[self._default_id] = DEFAULT_STREAM
        return [
            replace(
                span,
                start_ns=max(0, span.start_ns - origin_ns),
                end_ns=span.end_ns - origin_ns,
                stream=numbers.get(span.stream),
            )
            for span in spans
        ]

    @contextmanager
    def host_stage(self, name: str, ms: float = 0, like_copying: int = 0) -> Iterator[None]:
        start_ns = self.now_ns()
        yield
        while self.now_ns() < start_ns + ms * 1e6:
            pass  # busy, as real work would be, and more exact than sleep
        if self._stages is not None:
            times = start_ns - self._origin_ns, self.now_ns() - self._origin_ns
            self._stages.append(Span("host", name, *times, thread=cupti.thread_id()))

    def launch(
        self, kernel: SuppliedKernel, blocks: int, block_ns: int, arguments: Sequence[Any]
    ) -> None:
        _compiled(kernel)((blocks,), (kernel.threads,), tuple(arguments))


def _number_threads(spans: list[Span]) -> list[Span]:
    """From 0 for this thread, in order of appearance."""
    threads = dict.fromkeys([cupti.thread_id(), *(s.thread for s in spans if s.thread is not None)])
    numbers: dict[int | None, int] = {thread: n for n, thread in enumerate(threads)}
    return [replace(span, thread=numbers.get(span.thread)) for span in spans]


@cache
def _compiled(kernel: SuppliedKernel) -> Any:
    import cupy

    return cupy.RawKernel(kernel.source, kernel.name)
