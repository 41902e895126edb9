"""Every wrong answer that loses points for time must also be slower on the real GPU."""

import re
from collections.abc import Iterator
from statistics import median
from unittest.mock import patch

from nbformat import NotebookNode

import gpulab
from autograder.known_answers import submission
from gpulab.check import CheckFailedError, running
from gpulab.check.inputs import Placer
from gpulab.check.jobs import Job
from tools.bench.results import Result
from tools.labs import KNOWN, master, prepared_test, unwatched

FOR_TIME = ("\nIt takes ", "\nUploads, kernels and downloads overlap ", "\nIts ")
TIMED_RULES = (".takes(", ".overlaps(", ".reports(", "check_service(")


def measure() -> Iterator[Result]:
    import cupy as cp
    from cuda.core import Device

    Device().set_current()
    for answer in KNOWN:
        notebook = master(answer.lab)
        test = next(cell for cell in notebook.cells if cell.id == f"test-{answer.exercise}")
        if answer.right or not any(rule in test.source for rule in TIMED_RULES):
            continue
        wrong_jobs, diagnosis = _jobs(submission(notebook, [answer]), answer.exercise)
        if any(words in diagnosis for words in FOR_TIME):
            model_jobs, _ = _jobs(notebook, answer.exercise)
            failed = len(wrong_jobs) - 1  # a check stops at its first failure
            reported = re.search(r"\nIts (\w+) is", diagnosis)
            key = reported[1] if reported else None
            ratio = _real_ms(wrong_jobs[failed], key) / _real_ms(model_jobs[failed], key)
            cp.get_default_memory_pool().free_all_blocks()
            yield Result(f"Wrong ÷ model answer, {answer}", ratio, "×", at_least=1.01)


def _jobs(notebook: NotebookNode, exercise: str) -> tuple[list[Job], str]:
    """What the exercise's visible check runs, in order, and its diagnosis if it fails."""
    test, diagnosis = prepared_test(notebook, exercise, hidden=False), ""
    with patch.object(running, "run_job", wraps=running.run_job) as spy, unwatched():
        try:
            test()
        except CheckFailedError as failure:
            diagnosis = str(failure)
    jobs = [call.args[0] for call in spy.call_args_list]
    each_once = {id(job): job for job in jobs}  # some rules run a job again
    return list(each_once.values()), diagnosis


def _real_ms(job: Job, key: str | None) -> float:
    """The whole run's time, or the time that it reports under `key`."""
    import cupy as cp

    answer, (arguments,) = job.packed.unpack()
    placed, times = Placer().place(arguments), []
    for _ in range(4 if key else 12):
        cp.cuda.Device().synchronize()
        start = gpulab.clock()
        value = answer(*placed)
        cp.cuda.Device().synchronize()
        times.append(value[key] if key else (gpulab.clock() - start) * 1000)
    return median(times[1:])
