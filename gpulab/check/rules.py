"""The rules that a test cell can state about one run of an answer."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from gpulab.check.clues import what_serialises
from gpulab.check.comparing import Expectation
from gpulab.check.jobs import Outcome
from gpulab.check.verdicts import by_line, wasteful_lines
from gpulab.trace import GPU_KINDS, Access, Kind, Trace, Traffic, total_traffic
from gpulab.trace.accounting import breakdown
from gpulab.trace.trimming import after_first_allocations, starting_at
from gpulab.units import counted, format_bytes
from gpulab.virtual.guards import checksum

NO_KERNEL = "It launches no kernel of its own. Use a cp.RawKernel."


class BrokenRuleError(Exception):
    """Its message is the diagnosis. `check.run` adds the rest."""


@dataclass
class Run:
    """One finished run. `value` is what the answer returned, and `trace` what it did.

    >>> with check.run(double, data) as run:
    ...     run.copies(uploads=1, downloads=1)
    ...     run.takes(at_most_ms=50)
    Passed: double: 1 upload, 1 download, ...
    """

    outcome: Outcome
    trace: Trace
    run_again: Callable[..., Outcome]  # with the given changes to its VirtualTarget

    def __post_init__(self) -> None:
        self.value = self.outcome.value
        self.met: list[str] = []
        self.value_difference: Callable[[Any], str | None] | None = None
        self._first_stage: str | None = None

    def require(self, condition: object, diagnosis: str) -> None:
        """A rule of the exercise's own."""
        if not condition:
            raise BrokenRuleError(diagnosis)

    def since(self, stage: str) -> "Run":
        """The same run, less the GPU work that was issued before this host stage first began.

        The check's timelines then start there too.
        """
        self._first_stage = stage
        began_ns = self._began_ns(self.trace)
        earlier = {call.correlation for call in self.trace.calls if call.start_ns < began_ns}
        earlier.discard(None)
        spans = [span for span in self.trace.spans if span.correlation not in earlier]
        later = replace(self, trace=replace(self.trace, spans=spans))
        later.met = self.met
        return later

    def _clues(self) -> str:
        return what_serialises(self.trace, self.outcome.has_blocking_streams)

    def _goes_wrong_with(self, **changes: Any) -> bool:
        if self.value_difference is None:
            raise ValueError("state run.returns(...) before a rule about where its values are from")
        again = self.run_again(**changes)
        return bool(again.failure or self.value_difference(again.value))

    def _began_ns(self, trace: Trace) -> int:
        stages = (span for span in trace.select("host") if span.name == self._first_stage)
        return next((span.start_ns for span in stages), 0)

    def _to_draw(self, trace: Trace) -> Trace:
        if self.trace.hazards:  # slow pinning is no part of a race, and would crowd it out
            return after_first_allocations(trace)
        return starting_at(trace, self._began_ns(trace)) if self._first_stage else trace

    def returns(
        self,
        expected: Any,
        *,
        on: str = "host",
        rtol: float = 1e-5,
        atol: float = 0,
        hint: str = "",
        modelled: bool = False,
        key: str | None = None,
    ) -> None:
        """The result equals `expected`, with its arrays `on` the "host" or the "device".

        `modelled` says that the result is a time which another GPU need not reproduce.
        With `key`, the result is a dict, and only that entry is compared.
        """

        def differ(value: Any, hint: str = "") -> str | None:
            expectation = Expectation(on, rtol, atol, hint=hint)
            return expectation.difference(value if key is None else value[key], expected)

        difference = differ(self.value, hint)
        self.require(difference is None, f"T{(difference or '')[1:]}")
        self.met.append("right values")
        if not modelled:
            self.value_difference = differ

    def computes_on_gpu(self) -> None:
        """The result comes from kernels: it changes when they are made to give wrong values."""
        # A right result may equal what one kind of spoiling writes, but not what both do.
        self.require(
            any(self._goes_wrong_with(spoil_kernels=kind) for kind in ("zeros", "ramp")),
            "The values are right, but they do not come from its kernels. "
            "This exercise is about the GPU, so do the arithmetic there, not in NumPy.",
        )

    def host_only_copies(self, source: Any) -> None:
        """`source` goes up just as it is, and the result is just what came down."""
        copied = self.run_again(checksum_copies=True).copied
        ends: dict[Kind, tuple[Any, str]] = {
            "upload": (source, "before"),
            "download": (self.value, "after"),
        }
        for kind, (array, when) in ends.items():
            self.require(
                (kind, checksum(array)) in copied,
                f"The host changes the data {when} the {kind}. Do that step on the GPU too."
                f"{by_line(self.trace.select(kind))}",
            )

    def measures_on_gpu(self) -> None:
        """For an answer that rescales its input: it is still right if uploads arrive doubled."""
        self.require(
            not self._goes_wrong_with(double_uploads=True),
            "The values are right, but they use a number that the host took from its own copy of "
            "the input, such as a minimum. Upload first, and find that on the GPU too.",
        )

    def launches(self, kernel: str, at_least_ms: float = 0) -> None:
        """A supplied kernel really ran, for at least this long in all."""
        spans = [span for span in self.trace.select("kernel") if span.name == kernel]
        total_ms = sum(span.ms for span in spans)
        self.require(spans, f"It never launches `{kernel}`, which is the work to be done.")
        self.require(
            total_ms >= at_least_ms * 0.99,
            f"`{kernel}` runs for {total_ms:.3g} ms, and the whole job needs {at_least_ms:.3g} ms "
            f"of it. Some of the work is skipped or shortened.{by_line(spans)}",
        )

    def finishes(self, hint: str = "") -> None:
        """None of its copies or kernels is still running when it returns."""
        late = [s for s in self.trace.select(*GPU_KINDS) if s.end_ns > self.outcome.returned_ns]
        self.require(not late, f"It returns before this has ended. {hint}{by_line(late)}")

    def copies(self, *, uploads: int | None = None, downloads: int | None = None) -> None:
        """At most this many copies cross the link."""
        for kind, limit in _per_direction(uploads, downloads):
            spans = self.trace.select(kind)
            self.require(
                len(spans) <= limit,
                f"It makes {counted(len(spans), kind)}, and the limit is {limit:,}. "
                f"The run takes {self.trace.ms:.3g} ms (modelled).{by_line(spans)}",
            )
            self.met.append(counted(len(spans), kind))

    def moves(self, *, up: int | None = None, down: int | None = None) -> None:
        """At most this many bytes cross the link."""
        for kind, limit in _per_direction(up, down):
            moved, spans = self.trace.nbytes(kind), self.trace.select(kind)
            self.require(
                moved <= limit,
                f"It {kind}s {_exactly(moved)}, and the limit is {_exactly(limit)}. The {kind}s "
                f"take {self.trace.busy_ms(kind):.3g} ms (modelled).{by_line(spans)}",
            )
            self.met.append(f"{format_bytes(moved)} {kind}ed")

    def holds(self, *, pinned: int | None = None, device: int | None = None) -> None:
        """At its peak it holds at most this many bytes, in use or pooled, beyond its inputs."""
        peaks = [
            ("pinned", self.outcome.peak_pinned_bytes, pinned, "pin"),
            ("device", self.outcome.peak_device_bytes, device, "allocate device memory"),
        ]
        for memory, peak, limit, span_name in peaks:
            if limit is not None:
                spans = [span for span in self.trace.select("allocate") if span.name == span_name]
                self.require(
                    peak <= limit,
                    f"At its peak it holds {_exactly(peak)} of {memory} memory, "
                    f"and the limit is {_exactly(limit)}.{by_line(spans)}",
                )
                self.met.append(f"{format_bytes(peak)} of {memory} memory")

    def overlaps(self, *, at_least: float) -> None:
        """Of the time that the GPU is busy, this share has two or more engines at work."""
        share = breakdown(self.trace).overlap_ms / (self.trace.busy_ms(*GPU_KINDS) or 1)
        self.require(
            share >= at_least,
            f"Uploads, kernels and downloads overlap for {share:.0%} of the GPU's busy time, and "
            f"the target is {at_least:.0%}. The run takes {self.trace.ms:.3g} ms (modelled)."
            f"{self._clues()}",
        )
        self.met.append(f"{share:.0%} overlap")

    def takes(self, *, at_most_ms: float) -> None:
        """The modelled wall time is at most this."""
        parts = sorted(breakdown(self.trace), key=lambda part: -part.ms)[:3]
        largest = ", ".join(f"{part.name} {part.ms:.3g} ms" for part in parts)
        self.require(
            self.trace.ms <= at_most_ms,
            f"It takes {self.trace.ms:.3g} ms (modelled), and the limit is {at_most_ms:.3g} ms. "
            f"The largest parts: {largest}.{self._clues()}",
        )
        self.met.append(f"{self.trace.ms:.3g} ms")

    def reports(self, key: str, *, at_most: float, hint: str = "") -> None:
        """The result is a dict of times that the test cell took, and this one is within a limit."""
        ms = self.value[key]
        self.require(
            ms <= at_most,
            f"Its {key} is {ms:.3g} (modelled), and the limit is {at_most:.3g}. "
            f"{hint or self._clues()}",
        )
        self.met.append(f"{key} {ms:.3g}")

    def own_kernels(self, *, at_most: int) -> None:
        """The work is done by this many launches of the answer's own CUDA C, and nothing else."""
        own = {launch.name for launch in self.trace.launches}
        others = [span for span in self.trace.select("kernel") if span.name not in own]
        self.require(
            not others,
            f"CuPy's own kernels run here. Do all of the work in your CUDA C.{by_line(others)}",
        )
        launches = len(self.trace.launches)
        self.require(launches, NO_KERNEL)
        self.require(
            launches <= at_most,
            f"It launches {launches:,} kernels, and the limit is {at_most:,}."
            f"{by_line(self.trace.select('kernel'))}",
        )
        self.met.append(counted(launches, "kernel"))

    def coalesces(self, *, at_least: float) -> None:
        """In the sectors that its kernels load, and store, this share of the bytes is wanted."""
        for total, lines in self._traffic("global load", "global store", "global atomic"):
            share = total.ideal / total.transactions
            self.require(
                share >= at_least,
                f"Its {total.access}s want only {share:.0%} of the bytes in the sectors that they "
                f"touch, and the target is {at_least:.0%}.{wasteful_lines(lines)}",
            )
            self.met.append(f"{total.access}s {share:.0%} efficient")

    def conflicts(self, *, at_most: float) -> None:
        """Bank conflicts multiply its shared loads' wavefronts, and its stores', by this much."""
        for total, lines in self._traffic("shared load", "shared store"):
            factor = total.transactions / total.ideal
            self.require(
                factor <= at_most,
                f"Bank conflicts make its {total.access}s take {factor:.3g} times as many "
                f"wavefronts, and the limit is {at_most:g}.{wasteful_lines(lines)}",
            )
            self.met.append(f"{total.access} wavefronts {factor:.3g}× the least")

    def _traffic(self, *accesses: Access) -> Iterator[tuple[Traffic, list[Traffic]]]:
        """For each kind of access that was made: its total, and its lines."""
        self.require(self.trace.launches, NO_KERNEL)
        everything = [line for launch in self.trace.launches for line in launch.traffic]
        for access in accesses:
            if lines := [line for line in everything if line.access == access]:
                yield total_traffic(access, lines), lines


def _per_direction(up: int | None, down: int | None) -> list[tuple[Kind, int]]:
    limits: dict[Kind, int | None] = {"upload": up, "download": down}
    return [(kind, limit) for kind, limit in limits.items() if limit is not None]


def _exactly(nbytes: int) -> str:
    return f"{format_bytes(nbytes)} ({nbytes:,} bytes)" if nbytes >= 1024 else f"{nbytes} bytes"
