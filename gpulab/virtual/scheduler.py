"""Streams as queues of operations: when each runs, and what the program has put in order.

Time and order are kept apart on purpose. `done` says when an operation ended in this run.
`clock`, a vector clock, says what must have ended before it in every possible run.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass, field

import simpy

from gpulab.callsites import calling_site
from gpulab.errors import GpuLabError
from gpulab.trace import DEFAULT_STREAM, Site

MOST_OPERATIONS = 500_000

Steps = Generator[simpy.Event, None, None]


@dataclass(eq=False)
class Queue:
    id: int
    blocking: bool = True
    priority: int = 0
    sms: tuple[int, ...] | None = None  # a green context's partition; None for all of them
    closed: bool = False
    issued: int = 0
    last_wait: "Wait | None" = None
    # Issued, and not yet known by the host to have ended.
    in_flight: "deque[Operation]" = field(default_factory=deque)


@dataclass(eq=False, slots=True)
class Operation:
    name: str
    queue: Queue
    number: int
    clock: dict[Queue, int]
    site: Site | None
    done: simpy.Event = field(init=False)
    start_ns: int = 0
    end_ns: int = 0
    correlation: int | None = None
    when_known: list[Callable[[], None]] = field(default_factory=list)

    @property
    def known_to_host(self) -> bool:
        return self.number <= self.queue.issued - len(self.queue.in_flight)

    def follows(self, earlier: "Operation") -> bool:
        return earlier.number <= self.clock.get(earlier.queue, 0) or earlier.known_to_host


@dataclass(frozen=True)
class Wait:
    """A `wait_event` call, remembered so that a hazard can say why it did not help."""

    site: Site | None
    recording: Operation | None


class Scheduler:
    def __init__(self, launch_delay_ns: int) -> None:
        self.env = simpy.Environment()
        self.default = Queue(DEFAULT_STREAM)
        self._launch_delay_ns = launch_delay_ns
        self._queues_made = 0
        self._in_flight = 0
        # Dictionaries stand in for sets here, because their order is the same in every run.
        self._busy: dict[Queue, None] = {}
        self._ahead_of_default: dict[Queue, None] = {}

    @property
    def now_ns(self) -> int:
        return int(self.env.now)

    def new_queue(self, blocking: bool, priority: int, sms: tuple[int, ...] | None) -> Queue:
        self._queues_made += 1
        return Queue(self._queues_made, blocking, priority, sms)

    def spend(self, nanoseconds: int) -> None:
        """The host is busy for this long, while the GPU goes on."""
        if nanoseconds > 0:
            self.env.run(until=self.now_ns + nanoseconds)

    def enqueue(
        self,
        queue: Queue,
        name: str,
        work: Callable[[Operation], Steps] | None = None,
        after: Operation | None = None,
    ) -> Operation:
        if self._in_flight >= MOST_OPERATIONS:
            raise GpuLabError(
                f"The virtual GPU holds at most {MOST_OPERATIONS:,} operations that the host has "
                "not waited for. Synchronize now and then, or use fewer, larger operations."
            )
        earlier = self.ahead_of(queue)
        if after is not None and not after.known_to_host:
            earlier.append(after)

        queue.issued += 1
        clock = _merged_clock(earlier) | {queue: queue.issued}
        operation = Operation(name, queue, queue.issued, clock, calling_site())
        operation.done = self.env.process(self._run(operation, [e.done for e in earlier], work))

        queue.in_flight.append(operation)
        self._in_flight += 1
        self._busy[queue] = None
        if queue is self.default:
            self._ahead_of_default.clear()
        elif queue.blocking:
            self._ahead_of_default[queue] = None
        return operation

    def ahead_of(self, queue: Queue) -> list[Operation]:
        """What new work on this queue must wait for, the legacy default stream's rule included."""
        queues = [queue]
        if queue is self.default:
            queues += self._ahead_of_default
        elif queue.blocking:
            queues.append(self.default)
        return [each.in_flight[-1] for each in queues if each.in_flight]

    def awaited_by(self, queue: Queue) -> list[Operation]:
        """What synchronizing waits for. Only the default stream looks beyond its own work."""
        if queue is self.default or not queue.blocking:
            return self.ahead_of(queue)
        return [queue.in_flight[-1]] if queue.in_flight else []

    def everything(self) -> list[Operation]:
        return [queue.in_flight[-1] for queue in self._busy]

    def run_until(self, event: simpy.Event) -> None:
        """Let time pass. The host learns nothing from this alone."""
        while not event.processed:
            self.env.step()

    def wait_for(self, operations: Iterable[Operation]) -> None:
        """The host waits, and so knows that these and all before them have ended."""
        for operation in operations:
            self.run_until(operation.done)
            for queue, number in operation.clock.items():
                self._retire(queue, number)

    def _retire(self, queue: Queue, number: int) -> None:
        while queue.in_flight and queue.in_flight[0].number <= number:
            operation = queue.in_flight.popleft()
            self._in_flight -= 1
            while operation.when_known:
                operation.when_known.pop()()
        if not queue.in_flight:
            self._busy.pop(queue, None)
            self._ahead_of_default.pop(queue, None)

    def _run(
        self,
        operation: Operation,
        earlier: list[simpy.Event],
        work: Callable[[Operation], Steps] | None,
    ) -> Steps:
        yield self.env.timeout(self._launch_delay_ns)
        while earlier:
            yield earlier.pop()
        operation.start_ns = self.now_ns
        if work is not None:
            yield from work(operation)
        operation.end_ns = self.now_ns


def _merged_clock(operations: list[Operation]) -> dict[Queue, int]:
    """The latest entry for each queue, less what the host knows, which orders everything."""
    merged: dict[Queue, int] = {}
    for operation in operations:
        for queue, number in operation.clock.items():
            if number > merged.get(queue, queue.issued - len(queue.in_flight)):
                merged[queue] = number
    return merged
