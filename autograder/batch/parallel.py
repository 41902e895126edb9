"""Grades a class on every core. Each student's result stands alone, so a run can resume."""

import multiprocessing
import os
import signal
import sqlite3
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing, contextmanager, suppress

import psutil
from nbgrader.converters import NbGraderException

from autograder.course import Course
from autograder.gradebook.entries import save_penalty
from autograder.results.feedback import LabFeedback
from autograder.submission.autograde import AutogradeLab
from gpulab.check.usage import family, kill_all
from gpulab.errors import GpuLabError
from gpulab.units import GiB

MEMORY_FOR_EACH_JOB = 2 * GiB
DATABASE_PATIENCE_SECONDS = 120


class Worker:
    def __init__(self, course: Course, lab: str, force: bool) -> None:
        self.grader = course.converter(AutogradeLab, lab, force)
        self.feedback = course.converter(LabFeedback, lab)
        for coursedir in (self.grader.coursedir, self.feedback.coursedir):
            if coursedir.db_url.startswith("sqlite") and "?" not in coursedir.db_url:
                coursedir.db_url += f"?timeout={DATABASE_PATIENCE_SECONDS}"
        self.grader.prepare()

    def finish(self, student: str) -> bool:
        """Returns whether the notebook had to be run."""
        ran = bool(self.grader.needs_grading(student))
        if ran:
            self.grader.grade(student)
        else:
            with self.grader.rubric.folders(student).gradebook() as gradebook:
                save_penalty(gradebook, self.grader.rubric, student)
        # nbgrader has logged whose page failed and why. The score stands, and the class goes on.
        with suppress(NbGraderException):
            self.feedback.write_pages(self.grader.rubric, [student])
        return ran


_worker: Worker


def default_jobs() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, min(cores or 1, psutil.virtual_memory().available // MEMORY_FOR_EACH_JOB))


@contextmanager
def grading(
    course: Course, lab: str, students: list[str], jobs: int, force: bool
) -> Iterator[Iterator[bool]]:
    """Starts the workers, and gives the outcome of `Worker.finish` as each student is done."""
    with tempfile.TemporaryDirectory(prefix="class-", ignore_cleanup_errors=True) as scratch:
        workers = max(1, min(jobs, len(students)))
        pool = ProcessPoolExecutor(workers, None, _start_worker, (course, lab, force, scratch))
        try:
            futures = [pool.submit(_finish, student) for student in students]
            yield (future.result() for future in as_completed(futures))
        except BrokenProcessPool:
            raise GpuLabError("A grading process was killed. Run this again to go on.") from None
        except BaseException:
            for worker in multiprocessing.active_children():
                kill_all(family(psutil.Process(worker.pid)))
            raise
        finally:
            pool.shutdown(cancel_futures=True)


@contextmanager
def only_grader(course: Course, lab: str) -> Iterator[None]:
    """SQLite's lock works on every system, and ends with the process that holds it."""
    with closing(sqlite3.connect(course.root / f".{lab}.lock", timeout=0)) as lock:
        try:
            lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError:
            raise GpuLabError(f"{lab} is already being graded by another command.") from None
        yield


def _start_worker(course: Course, lab: str, force: bool, scratch: str) -> None:
    global _worker
    signal.signal(signal.SIGINT, lambda *_: None)  # the parent decides what Ctrl-C does
    threading.Thread(target=_end_with_the_parent, daemon=True).start()
    tempfile.tempdir = scratch
    _worker = Worker(course, lab, force)


def _finish(student: str) -> bool:
    return _worker.finish(student)


def _end_with_the_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)  # its kernel then ends too
