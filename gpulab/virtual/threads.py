"""The host's threads: whose turn it is, and what the time between their calls costs.

The workers of a `ThreadPoolExecutor` are modelled (`thread_pools.py`). Each is a real thread, but
only one has the turn, and it gives that up whenever it would spend or await virtual time. So they
overlap in the model, and every run is the same.

Any other thread runs freely. Its calls share the main thread's clock and knowledge. Workers are
let go, and become such threads, if anything could hold them up that the model cannot see.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import inf

import psutil

from gpulab.virtual import thread_usage
from gpulab.virtual.scheduler import Clock, Host, Scheduler

# Between two calls, our finalizers and NumPy's dispatch to us take up to this long.
OUR_OWN_NS = 60_000
PATIENCE_SECONDS, MOST_IDLE_WAITS, MOST_BUSY_WAITS = 0.25, 2, 40
IDLE_SHARE = 0.02  # of a processor
ON_ONE_CLOCK = (
    "Note: some threads were not modelled. Their calls took turns on one clock, so overlap "
    "between them is not shown, and races between them were not looked for."
)
WITHOUT_THE_GIL = (
    "Note: the pool's own code was timed one task at a time, and modelled as if on {} cores. "
    "Code that holds the GIL would overlap less."
)


@dataclass(eq=False)
class Worker:
    woken: threading.Condition  # its own, since threads that wake for nothing would slow a task
    host: Host = field(default_factory=Host)
    left_ns: int = 0
    is_new: bool = True  # its pool's initializer has yet to run


class WorkerThread(threading.Thread):
    """A modelled pool's."""


class _ThisThread(threading.local):
    worker: Worker | None = None
    number: int | None = None
    usage_when_left = thread_usage.Usage(cpu_ns=0, waits=None)
    is_uncharged = False
    read_the_clock = False  # in its last call, so what it did since is worth timing, however short


class Threads:
    def __init__(self, scheduler: Scheduler, note: Callable[[str], None]) -> None:
        self.lock = threading.RLock()
        self.changed = threading.Condition(self.lock)
        self.this = _ThisThread()
        self.main = scheduler.host
        self.charges_own_time = False
        # Where the user's clocks are virtual, nothing is gained by really running tasks together.
        self.one_at_a_time = False
        self.modelled: dict[Worker, Callable[[], bool]] = {}  # and when each can go on
        self.unfinished_tasks = 0  # modelled or not
        self._scheduler, self._note = scheduler, note
        self._main_thread = threading.get_ident()
        self._earlier_threads = set(threading.enumerate())
        self._turn: Worker | None = None
        self._left_ns = self._gil_free_ns = self._arrivals = self._numbered = 0
        self._cores = self._free_cores = _usable_cores()

    @property
    def worker(self) -> Worker | None:
        """This thread, if it is modelled now."""
        return self.this.worker if self.this.worker in self.modelled else None

    @property
    def number(self) -> int:
        if self.this.number is None and threading.get_ident() != self._main_thread:
            self.this.number = self._numbered = self._numbered + 1
        return self.this.number or 0

    @property
    def others_run_freely(self) -> bool:
        newer = set(threading.enumerate()) - self._earlier_threads
        has_free_tasks = self.unfinished_tasks and not self.modelled
        return bool(has_free_tasks) or not all(isinstance(each, WorkerThread) for each in newer)

    def arrive(self) -> None:
        self._arrivals += 1
        if worker := self.worker:
            self._await(lambda: self._turn is worker)
        elif threading.get_ident() != self._main_thread:
            self._note(ON_ONE_CLOCK)
            self.let_go()
        if self.charges_own_time and not self.this.is_uncharged:
            self._charge_own_time()
            self.this.read_the_clock = False

    def leave(self) -> None:
        """The user's own time begins."""
        if not self.charges_own_time:
            return
        self.this.usage_when_left = thread_usage.so_far()
        if worker := self.worker:
            worker.left_ns = time.perf_counter_ns()
        else:
            self._left_ns = time.perf_counter_ns()

    @contextmanager
    def uncharged(self) -> Iterator[None]:
        """For work whose time is modelled."""
        try:
            self.this.is_uncharged = True
            yield
        finally:
            self.this.is_uncharged = False
            self.leave()

    def learn_uncharged(self, clock: Clock) -> None:
        """For a thread that cannot stop for its turn."""
        with self.lock:
            start_ns, worker = time.perf_counter_ns(), self.worker
            self._scheduler.learn(worker.host if worker else self.main, clock)
            if worker is None:
                self._left_ns += time.perf_counter_ns() - start_ns

    def _charge_own_time(self) -> None:
        worker = self.worker
        own_ns = time.perf_counter_ns() - (worker.left_ns if worker else self._left_ns)
        if not self.this.read_the_clock and self._was_only_ours(own_ns):
            return
        if worker and own_ns > 10 * OUR_OWN_NS:
            computing_ns = min(own_ns, thread_usage.cpu_ns_since(self.this.usage_when_left))
            own_ns -= computing_ns
            self._note(WITHOUT_THE_GIL.format(self._cores))
            self._scheduler.run_until(lambda: self._free_cores > 0 or worker not in self.modelled)
            self._free_cores -= 1
            self._scheduler.spend(computing_ns)
            self._free_cores += 1
        self._scheduler.spend(own_ns)

    def _was_only_ours(self, elapsed_ns: int) -> bool:
        """A busy machine can take the core away between two calls. That is not the user's code."""
        left = self.this.usage_when_left
        if elapsed_ns < OUR_OWN_NS:
            return True
        if thread_usage.cpu_ns_since(left) >= OUR_OWN_NS:
            return False
        return not thread_usage.may_have_waited_since(left)

    def spend_in_python(self, nanoseconds: int) -> None:
        """A CuPy call holds the GIL for most of its time, so those of two threads take turns."""
        if self.modelled and nanoseconds:
            now_ns = self._scheduler.now_ns
            self._gil_free_ns = max(now_ns, self._gil_free_ns) + nanoseconds
            nanoseconds = self._gil_free_ns - now_ns
        self._scheduler.spend(nanoseconds)

    def start(self, worker: Worker) -> None:
        """It has a task, and wants the turn."""
        self.modelled[worker] = lambda: True
        self._scheduler.take_turns = self._take_turns

    def await_turn(self) -> None:
        with self.lock:
            if worker := self.worker:
                self._await(lambda: self._turn is worker)
                self.leave()

    def end_turn(self) -> None:
        self._turn, self._scheduler.host = None, self.main
        if not self.modelled:
            self._scheduler.take_turns = None
        self.changed.notify_all()

    def let_go(self) -> None:
        if self.modelled:
            self._note(ON_ONE_CLOCK)
        for worker in self.modelled:
            worker.woken.notify()
        self.modelled = {}
        self._scheduler.pool_knowledge(self.main)
        self.end_turn()

    def _take_turns(self, is_over: Callable[[], bool]) -> None:
        """Returns early if the workers are let go."""
        if worker := self.worker:
            if not is_over():
                self.modelled[worker] = is_over
                self.end_turn()
                self._await(lambda: self._turn is worker)
            return
        while self.modelled and not is_over():
            ready = next((each for each, can_go_on in self.modelled.items() if can_go_on()), None)
            if ready:
                self._turn, self._scheduler.host = ready, ready.host
                ready.woken.notify()
                self._await(lambda: self._turn is None)
            elif self._scheduler.env.peek() < inf:
                self._scheduler.env.step()
            else:
                self.let_go()

    def _await(self, has_come: Callable[[], bool]) -> None:
        """The other thread may be blocked, or spinning, on something that this one has to do."""
        waits = idle_waits = 0
        woken = self.worker.woken if self.worker else self.changed
        while self.modelled and not has_come():
            arrivals, cpu_seconds = self._arrivals, time.process_time()
            if woken.wait(PATIENCE_SECONDS) or self._arrivals != arrivals:
                waits = idle_waits = 0
                continue
            is_idle = time.process_time() - cpu_seconds < IDLE_SHARE * PATIENCE_SECONDS
            waits, idle_waits = waits + 1, idle_waits + 1 if is_idle else 0
            if idle_waits >= MOST_IDLE_WAITS or waits >= MOST_BUSY_WAITS:
                self.let_go()


def _usable_cores() -> int:
    process = psutil.Process()
    return (
        len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count() or 1
    )
