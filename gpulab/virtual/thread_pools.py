"""The user's `ThreadPoolExecutor`, whose tasks overlap in virtual time. See `threads.py`.

A task knows what its submitter knew. Whoever sees that its future is done knows what the task did.
"""

import threading
import weakref
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any

from gpulab.virtual.api.streams import poll_cost
from gpulab.virtual.entry import entry
from gpulab.virtual.gpu import VirtualGPU, current
from gpulab.virtual.scheduler import Clock, Host
from gpulab.virtual.signalling import can_signal
from gpulab.virtual.threads import Worker, WorkerThread


@entry
def _await(is_over: Callable[[], bool], seconds: float | None) -> bool:
    """In virtual time. Returns False if the wait has to go on in real time."""
    gpu = current()
    if gpu.scheduler.take_turns:
        timeout = (
            None if seconds is None else gpu.scheduler.env.timeout(max(0, round(seconds * 1e9)))
        )
        gpu.scheduler.take_turns(lambda: is_over() or bool(timeout and timeout.processed))
    return is_over() or bool(gpu.threads.modelled)


class _Waiting(threading.Condition):
    """What `Future.result` waits on."""

    def __init__(self, gpu: VirtualGPU, is_over: Callable[[], bool]) -> None:
        super().__init__(gpu.threads.lock)
        self._is_over = is_over

    def wait(self, timeout: float | None = None) -> bool:
        return self._is_over() if _await(self._is_over, timeout) else super().wait(timeout)


class _Signal(threading.Event):
    """What `wait` and `as_completed` wait on."""

    def __init__(self, waiter: Any) -> None:
        super().__init__()
        self._waiter = weakref.proxy(waiter)

    def wait(self, timeout: float | None = None) -> bool:
        is_set = self.is_set() if _await(self.is_set, timeout) else super().wait(timeout)
        # Python hands these to the caller without looking at their state again.
        for future in self._waiter.finished_futures:
            if isinstance(future, ModelledFuture):
                future.share_knowledge()
        return is_set


class _Waiters(list[Any]):
    def append(self, waiter: Any) -> None:
        if not isinstance(waiter.event, _Signal):
            waiter.event = _Signal(waiter)
        super().append(waiter)


class ModelledFuture(Future[Any]):
    """Python's own waits all look at `_state`, and sleep on `_condition` or among `_waiters`."""

    _serials = count()

    def __init__(self, gpu: VirtualGPU) -> None:
        self._gpu, self._serial = gpu, next(self._serials)
        self.known: Clock = {}
        super().__init__()
        # Weakly, or a cycle would keep the result until the garbage collector came by.
        is_done = partial(Future.done, weakref.proxy(self))
        self._condition, self._waiters = _Waiting(gpu, is_done), _Waiters()

    def share_knowledge(self) -> None:
        """The calling thread learns what the task did, if that has ended."""
        if self.known:
            self._gpu.threads.learn_uncharged(self.known)

    @property
    def _state(self) -> str:
        self.share_knowledge()
        return self._true_state

    @_state.setter
    def _state(self, state: str) -> None:
        self._true_state = state

    def done(self) -> bool:
        entry(poll_cost)()
        return super().done()

    def add_done_callback(self, fn: Callable[[Future[Any]], object]) -> None:
        entry(self._gpu.threads.let_go)()  # it could tell any thread, in any way
        super().add_done_callback(fn)

    def __hash__(self) -> int:
        return self._serial  # so that a set of them has the same order in every run


@dataclass
class Task:
    work: Callable[[], Any]
    future: ModelledFuture
    submitter: Host  # a copy, which stands for the task among the scheduler's hosts until it starts


class Pool:
    def __init__(self, executor: ThreadPoolExecutor) -> None:
        self._gpu = current()
        self._most_workers = executor._max_workers
        self._initialize = initializer_of(executor)
        self._waiting: deque[Task] = deque()
        self._tasks: dict[Worker, Task | None] = {}
        self.is_closed = False
        weakref.finalize(executor, self._gpu.defer, self._close)

    @entry
    def submit(self, work: Callable[[], Any]) -> Future[Any]:
        if self.is_closed:
            raise RuntimeError("cannot schedule new futures after shutdown")
        threads, scheduler = self._gpu.threads, self._gpu.scheduler
        task = Task(work, ModelledFuture(self._gpu), Host(dict(scheduler.host.known)))
        can_model = threads.modelled or not threads.unfinished_tasks
        if can_model and not can_signal([work, self._initialize]):
            scheduler.hosts.append(task.submitter)
        else:
            threads.let_go()
        threads.unfinished_tasks += 1
        self._waiting.append(task)
        self._hand_out()
        return task.future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        with self._gpu.threads.lock:
            for task in self._waiting if cancel_futures else ():
                task.future.cancel()
            self._close()
            if wait:
                self._join()

    def _close(self) -> None:
        self.is_closed = True
        for worker in self._tasks:
            worker.woken.notify()

    def _join(self) -> None:
        threads = self._gpu.threads
        if not _await(self._is_idle, None):
            threads.changed.wait_for(self._is_idle)
        for worker in self._tasks:
            threads.learn_uncharged(worker.host.known)

    def _is_idle(self) -> bool:
        return not any(self._tasks.values())

    def _hand_out(self) -> None:
        threads, scheduler = self._gpu.threads, self._gpu.scheduler
        while self._waiting and (worker := self._idle_worker()):
            task = self._waiting.popleft()
            is_modelled = task.submitter in scheduler.hosts
            if is_modelled:
                scheduler.hosts.remove(task.submitter)
            if not task.future.set_running_or_notify_cancel():
                threads.unfinished_tasks -= 1
                continue
            self._tasks[worker] = task
            worker.woken.notify()
            if is_modelled:
                scheduler.hosts.append(worker.host)
                scheduler.learn(worker.host, task.submitter.known)
                threads.start(worker)
        threads.changed.notify_all()

    def _idle_worker(self) -> Worker | None:
        worker = next((each for each, task in self._tasks.items() if task is None), None)
        if worker is None and len(self._tasks) < self._most_workers:
            worker = Worker(threading.Condition(self._gpu.threads.lock))
            self._tasks[worker] = None
            WorkerThread(target=self._serve, args=[worker], daemon=True).start()
        return worker

    def _serve(self, worker: Worker) -> None:
        # No variable here holds a task, so its arrays go within its turn, and not when the
        # operating system next runs this thread.
        self._gpu.threads.this.worker = worker
        while self._has_next_task(worker):
            self._run(worker)
            self._finish(worker)

    def _has_next_task(self, worker: Worker) -> bool:
        with worker.woken:
            worker.woken.wait_for(lambda: self._tasks[worker] or self.is_closed)
            return self._tasks[worker] is not None

    def _run(self, worker: Worker) -> None:
        threads, task = self._gpu.threads, self._tasks[worker]
        assert task is not None
        try:
            if threads.one_at_a_time:
                threads.await_turn()
            if worker.is_new:
                self._initialize()
                worker.is_new = False
            settle = partial(task.future.set_result, task.work())
        except BaseException as error:
            settle = partial(task.future.set_exception, error)
        entry(lambda: None)()  # for its turn, and its own time
        task.future.known = dict(worker.host.known)
        settle()  # without the lock, since callbacks are the user's code

    def _finish(self, worker: Worker) -> None:
        threads, scheduler = self._gpu.threads, self._gpu.scheduler
        with threads.lock:
            self._tasks[worker] = None
            threads.unfinished_tasks -= 1
            was_modelled = threads.modelled.pop(worker, None)
            if was_modelled:
                scheduler.hosts.remove(worker.host)
            self._hand_out()
            if was_modelled:
                threads.end_turn()


def finish_all_tasks() -> None:
    """As Python does before it exits."""
    threads = current().threads
    with threads.lock:
        if not _await(lambda: not threads.unfinished_tasks, None):
            threads.changed.wait_for(lambda: not threads.unfinished_tasks)
        threads.let_go()


def initializer_of(executor: Any) -> Callable[[], object]:
    """Python 3.14 keeps it in a context for each worker."""
    if hasattr(executor, "_create_worker_context"):
        return partial(executor._create_worker_context().initialize)
    return partial(executor._initializer or (lambda: None), *executor._initargs)
