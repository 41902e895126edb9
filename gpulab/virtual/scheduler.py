"""Streams as queues of operations: when each runs, and what the program has put in order.

Time and order are kept apart on purpose. `done` says when an operation ended in this run.
`clock`, a vector clock, says what must have ended before it in every possible run.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass, field
from functools import partial
from itertools import count, islice

import simpy

from gpulab.callsites import calling_site
from gpulab.errors import GpuLabError
from gpulab.trace import DEFAULT_STREAM, Call, Site

MOST_OPERATIONS = 500_000
FIRST_STREAM_HANDLE = 3  # CUDA has set the lower ones aside
HOST = -1  # the id of a queue that holds one thread's own uses of pinned memory

Steps = Generator[simpy.Event, None, None]
Clock = dict["Queue", int]  # for each queue, the number of the last operation that counts


@dataclass(eq=False)
class Queue:
    id: int
    blocking: bool = True
    priority: int = 0
    sms: tuple[int, ...] | None = None  # a green context's partition; None for all of them
    closed: bool = False
    issued: int = 0
    awaited: int = 0  # how many some thread knows to have ended
    last_wait: "Wait | None" = None
    # Issued, and not yet known by every thread to have ended.
    in_flight: "deque[Operation]" = field(default_factory=deque)

    @property
    def retired(self) -> int:
        return self.issued - len(self.in_flight)


@dataclass(eq=False, slots=True)
class Operation:
    name: str
    queue: Queue
    number: int
    clock: Clock
    site: Site | None
    done: simpy.Event = field(init=False)
    start_ns: int = 0
    end_ns: int = 0
    correlation: int | None = None
    call: Call | None = None  # that issued it, if it was recorded
    when_awaited: list[Callable[[], None]] = field(default_factory=list)
    when_retired: Callable[[], None] | None = None

    @property
    def was_awaited(self) -> bool:
        return self.number <= self.queue.awaited

    @property
    def has_ended(self) -> bool:
        return self.was_awaited or self.done.processed

    def is_before(self, clock: Clock) -> bool:
        return self.number <= max(clock.get(self.queue, 0), self.queue.retired)


@dataclass(frozen=True)
class Wait:
    """A `wait_event` call, remembered so that a hazard can say why it did not help."""

    site: Site | None
    recording: Operation | None


@dataclass(eq=False)
class Host:
    """What one thread knows to have ended. Threads that are not modelled all share one."""

    known: Clock = field(default_factory=dict)
    own: Queue = field(default_factory=lambda: Queue(HOST))


class Scheduler:
    def __init__(self, launch_delay_ns: int) -> None:
        self.env = simpy.Environment()
        self.default = Queue(DEFAULT_STREAM)
        self.queues = {DEFAULT_STREAM: self.default}
        self.host = Host()  # of the thread whose turn it is
        self.hosts = [self.host]  # with one for each task that has not finished
        # While there are tasks, this lets time pass until a condition holds.
        self.take_turns: Callable[[Callable[[], bool]], None] | None = None
        self.captured_at: Site | None = None  # while a graph is issuing its work
        self._launch_delay_ns = launch_delay_ns
        self._queue_ids = count(FIRST_STREAM_HANDLE)
        self._in_flight = 0
        self._was_interrupted = False
        # Dictionaries stand in for sets here, because their order is the same in every run.
        self._busy: dict[Queue, None] = {}
        self._ahead_of_default: dict[Queue, None] = {}

    @property
    def now_ns(self) -> int:
        return int(self.env.now)

    def new_queue(self, blocking: bool, priority: int, sms: tuple[int, ...] | None) -> Queue:
        queue = Queue(next(self._queue_ids), blocking, priority, sms)
        self.queues[queue.id] = queue
        return queue

    @property
    def has_blocking_streams(self) -> bool:
        return any(queue.blocking for queue in self.queues.values() if queue is not self.default)

    def spend(self, nanoseconds: int) -> None:
        """The host is busy for this long, while the GPU goes on."""
        if nanoseconds > 0 and self.take_turns:
            timeout = self.env.timeout(nanoseconds)
            self.run_until(lambda: timeout.processed)
        elif nanoseconds > 0:
            self.env.run(until=self.now_ns + nanoseconds)
            self._pass_on_interrupt()

    def run_until(self, is_over: Callable[[], bool]) -> None:
        """Let time pass. The host learns nothing from this alone."""
        env = self.env
        if self.take_turns:
            self.take_turns(is_over)
        while not is_over() and env is self.env:  # which `start_afresh` replaces
            env.step()
        self._pass_on_interrupt()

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
        earlier = self.ahead_of(queue) + ([after] if after else [])
        operation = self._add(queue, name, [each.clock for each in earlier])
        pending = [each.done for each in earlier if not each.was_awaited]
        operation.done = self.env.process(self._run(operation, pending, work))
        if queue is self.default:
            self._ahead_of_default.clear()
        elif queue.blocking:
            self._ahead_of_default[queue] = None
        return operation

    def host_acts(self) -> Operation:
        """A use of memory by this thread, which other threads do not yet know of."""
        operation = self._add(self.host.own, "thread", [])
        self.host.known[operation.queue] = operation.queue.awaited = operation.number
        operation.start_ns = self.now_ns
        return operation

    def _add(self, queue: Queue, name: str, earlier: list[Clock]) -> Operation:
        clock = merged([*earlier, self.host.known]) | {queue: queue.issued + 1}
        operation = Operation(
            name, queue, queue.issued + 1, clock, self.captured_at or calling_site()
        )
        self._busy[queue] = None
        queue.issued += 1
        queue.in_flight.append(operation)
        self._in_flight += 1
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
        return [queue.in_flight[-1] for queue in self._busy if queue.id != HOST]

    def wait_for(self, operations: Iterable[Operation]) -> None:
        """The host waits, and so knows that these and all before them have ended."""
        for operation in operations:
            self.run_until(partial(getattr, operation, "has_ended"))
            self.learn(self.host, operation.clock)

    def learn(self, host: Host, clock: Clock) -> None:
        host.known = merged([host.known, clock])
        for queue, number in clock.items():
            first, queue.awaited = queue.awaited - queue.retired, max(queue.awaited, number)
            for operation in islice(queue.in_flight, first, max(first, number - queue.retired)):
                while operation.when_awaited:
                    operation.when_awaited.pop()()
            self._retire(queue, min(each.known.get(queue, 0) for each in self.hosts))

    def pool_knowledge(self, host: Host) -> None:
        """From now on there is only this host, and it knows all that any thread did."""
        self.host, self.hosts = host, [host]
        self.learn(host, {queue: queue.awaited for queue in self._busy})

    def start_afresh(self) -> None:
        """Everything counts as ended. An interrupt may have left the simulation in any state."""
        self.env, self._was_interrupted = simpy.Environment(self.env.now), False
        for queue in self._busy:
            queue.in_flight.clear()
            queue.awaited = queue.issued
        self._in_flight, self._busy, self._ahead_of_default = 0, {}, {}

    def _retire(self, queue: Queue, number: int) -> None:
        while queue.in_flight and queue.in_flight[0].number <= number:
            operation = queue.in_flight.popleft()
            self._in_flight -= 1
            if operation.when_retired:
                operation.when_retired()
                operation.when_retired = None
        if not queue.in_flight:
            self._busy.pop(queue, None)
            self._ahead_of_default.pop(queue, None)

    def _run(
        self,
        operation: Operation,
        earlier: list[simpy.Event],
        work: Callable[[Operation], Steps] | None,
    ) -> Steps:
        try:
            yield self.env.timeout(self._launch_delay_ns)
            while earlier:
                yield earlier.pop()
            operation.start_ns = self.now_ns
            if work is not None:
                yield from work(operation)
            operation.end_ns = self.now_ns
        except KeyboardInterrupt:  # SimPy would hold it back, perhaps until a later cell
            self._was_interrupted = True

    def _pass_on_interrupt(self) -> None:
        if self._was_interrupted:
            raise KeyboardInterrupt


def merged(clocks: list[Clock]) -> Clock:
    """The latest entry for each queue, less what every thread knows, which orders everything."""
    latest: Clock = {}
    for clock in clocks:
        for queue, number in clock.items():
            if number > latest.get(queue, queue.retired):
                latest[queue] = number
    return latest
