"""Streams that are capturing: what is issued to them is kept for a graph, and does not run."""

from dataclasses import dataclass, field
from typing import NamedTuple, NoReturn

from gpulab.callsites import calling_site
from gpulab.trace import Site
from gpulab.virtual.api.errors import CUDARuntimeError
from gpulab.virtual.commands import Copy, Launch
from gpulab.virtual.regions import moments
from gpulab.virtual.scheduler import Queue


class Node(NamedTuple):
    queue: Queue
    command: Launch | Copy
    after: frozenset[int]  # the indices of earlier nodes
    site: Site | None


@dataclass(eq=False)
class Capture:
    origin: Queue
    is_relaxed: bool
    nodes: list[Node] = field(default_factory=list)
    # For each stream in the capture, the nodes that its next one would follow.
    tails: dict[Queue, frozenset[int]] = field(default_factory=dict)
    is_valid: bool = True
    began_at: int = field(default_factory=moments.__next__)

    def add(self, queue: Queue, command: Launch | Copy) -> None:
        self.require_valid()
        self.nodes.append(Node(queue, command, self.tails[queue], calling_site()))
        self.tails[queue] = frozenset([len(self.nodes) - 1])

    def require_valid(self) -> None:
        if not self.is_valid:
            raise CUDARuntimeError("cudaErrorStreamCaptureInvalidated")

    def fail(self, error: str = "cudaErrorStreamCaptureUnsupported") -> NoReturn:
        self.is_valid = False
        raise CUDARuntimeError(error)

    def is_joined(self) -> bool:
        followed = self.tails[self.origin].union(*(node.after for node in self.nodes))
        return len(followed) == len(self.nodes)


class Mark(NamedTuple):
    """An event that was recorded during a capture."""

    capture: Capture
    nodes: frozenset[int]


class Captures:
    def __init__(self, default: Queue) -> None:
        self._default = default
        self.active: list[Capture] = []

    def of(self, queue: Queue) -> Capture | None:
        """Any use of the default stream would also be a use of every blocking one."""
        for capture in self.active:
            if queue in capture.tails:
                return capture
            if queue is self._default and any(each.blocking for each in capture.tails):
                capture.fail("cudaErrorStreamCaptureImplicit")
        return None

    def begin(self, queue: Queue, is_relaxed: bool) -> None:
        if self.of(queue):
            raise CUDARuntimeError("cudaErrorIllegalState")
        self.active.append(Capture(queue, is_relaxed, tails={queue: frozenset()}))

    def end(self, queue: Queue) -> Capture:
        capture = self.of(queue)
        if capture is None:
            raise CUDARuntimeError("cudaErrorIllegalState")
        if queue is not capture.origin:
            capture.fail("cudaErrorStreamCaptureUnmatched")
        self.active.remove(capture)
        capture.require_valid()
        if not capture.is_joined():
            capture.fail("cudaErrorStreamCaptureUnjoined")
        return capture

    def wait(self, queue: Queue, mark: Mark) -> None:
        """A stream joins a capture by waiting for an event in it."""
        capture, own = mark.capture, self.of(queue)
        if capture not in self.active:
            raise CUDARuntimeError("cudaErrorInvalidValue")
        if queue is self._default or own not in (None, capture):
            capture.fail()
        capture.tails[queue] = capture.tails.get(queue, frozenset()) | mark.nodes

    def forbid(self, unless_relaxed: bool = False) -> None:
        """For a call that concerns the whole device."""
        for capture in self.active:
            if not (unless_relaxed and capture.is_relaxed):
                capture.fail()
