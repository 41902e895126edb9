"""With no GPU: how fast a class is graded, in how much memory, and whether scores ever move.

The classes are synthetic, made of known answers, no two the same. This group takes about an hour.
"""

import contextlib
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil

from autograder.course import ROOT, Course
from autograder.intake.collect import Sources, take_in
from autograder.synthetic.demo import new_course, ordinary_students, write_canvas_zip
from gpulab.check.usage import family, kill_all
from tools.bench.results import Result

HEAVY_LAB, LIGHT_LAB = "05-streams", "03-intensity"
CLASS_SIZE, SERIAL_SIZE, REGRADED_SIZE = 250, 50, 8
JOBS = 2
GRADE = (
    "import sys; from pathlib import Path; from autograder.__main__ import Course, main; "
    "sys.exit(main(sys.argv[1:], Course(Path.cwd())))"
)


@dataclass(frozen=True)
class Cost:
    seconds: float
    processor_seconds: float  # of the whole machine, since a killed kernel reports none
    peak_bytes: int

    def __str__(self) -> str:
        return f"{self.seconds:.0f} s; {self.processor_seconds:.0f} processor s"


class SampleClass:
    def __init__(self, folder: Path, lab: str, size: int) -> None:
        self.course: Course = new_course(folder)
        self.course.generate(lab)
        self.lab, self.download = lab, folder / "submissions.zip"
        self.students = write_canvas_zip(ordinary_students(self.course, lab, size), self.download)

    def grade(self, *options: str) -> Cost:
        return self.run(
            "-c", GRADE, "grade", self.lab, str(self.download), f"--jobs={JOBS}", *options
        )

    def wrongly_scored(self) -> int:
        standings = self.course.standings(self.lab)
        scores = {each.student: each.scores for each in standings if each.score is not None}
        return sum(scores.get(name) != each.deserved for name, each in self.students.items())

    def run(self, *arguments: str) -> Cost:
        environment = os.environ | {"PYTHONPATH": str(ROOT)}
        with (self.course.root / "log").open("w+") as log:
            command = [sys.executable, *arguments]
            process = psutil.Popen(
                command, cwd=self.course.root, env=environment, stdout=log, stderr=log
            )
            cost = _watch(process)
            if process.returncode:
                log.seek(0)
                raise RuntimeError(log.read())
        return cost


def measure() -> Iterator[Result]:
    with tempfile.TemporaryDirectory(prefix="bench-") as name:
        yield from speed(Path(name))
        yield from scaling(Path(name))
        yield from repeatability(Path(name))


def speed(folder: Path) -> Iterator[Result]:
    whole = SampleClass(folder / "whole", HEAVY_LAB, CLASS_SIZE)
    ours = whole.grade()
    what = f"{CLASS_SIZE} submissions of {HEAVY_LAB}"
    yield Result(f"{what}, to feedback and report ({ours})", ours.seconds / 60, " min", at_most=10)
    yield Result(f"{what}: peak memory", ours.peak_bytes / 1e9, " GB", at_most=4)
    yield Result(f"{what}: wrongly scored", whole.wrongly_scored(), "", at_most=0)

    same = SampleClass(folder / "serial", HEAVY_LAB, SERIAL_SIZE)
    take_in(same.course, HEAVY_LAB, Sources(same.download))
    serial = same.run("-m", "nbgrader", "autograde", HEAVY_LAB)
    against = f"Against serial `nbgrader autograde` of {SERIAL_SIZE} of them ({serial}), for each"
    ratio = (serial.seconds / SERIAL_SIZE) / (ours.seconds / CLASS_SIZE)
    yield Result(against, ratio, "×", at_least=1.6)


def scaling(folder: Path) -> Iterator[Result]:
    small, large = (SampleClass(folder / f"of-{n}", LIGHT_LAB, n).grade() for n in (30, 300))
    what = f"300 submissions of {LIGHT_LAB} ({large}) against 30 ({small})"
    yield Result(f"{what}: time for each", large.seconds / small.seconds / 10, "×", at_most=1.2)
    peaks = f"{large.peak_bytes / 1e9:.2f} GB against {small.peak_bytes / 1e9:.2f} GB"
    yield Result(f"Peak memory, {peaks}", large.peak_bytes / small.peak_bytes, "×", at_most=1.2)


def repeatability(folder: Path) -> Iterator[Result]:
    sample = SampleClass(folder / "regraded", HEAVY_LAB, REGRADED_SIZE)
    wrong = 0
    for busy_processes in (0, 0, 2 * JOBS):
        with _load(busy_processes):
            sample.grade("--force")
        wrong += sample.wrongly_scored()
    what = f"{REGRADED_SIZE} submissions graded twice idle, and once beside {2 * JOBS} busy loops"
    yield Result(f"{what}: scores other than those deserved", wrong, "", at_most=0)


@contextlib.contextmanager
def _load(count: int) -> Iterator[None]:
    loops = [psutil.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
    try:
        yield
    finally:
        kill_all(loops)
        psutil.wait_procs(loops)


def _watch(process: psutil.Popen) -> Cost:
    """Memory is resident sets summed, which counts shared pages twice, and the sandboxes' files."""
    started, busy, shared = time.perf_counter(), _busy_seconds(), _shared_bytes()
    peak = 0
    while process.poll() is None:
        resident = 0
        for member in family(process):
            with contextlib.suppress(psutil.NoSuchProcess):
                resident += member.memory_info().rss
        peak = max(peak, resident + max(0, _shared_bytes() - shared))
        time.sleep(0.2)
    return Cost(time.perf_counter() - started, _busy_seconds() - busy, peak)


def _busy_seconds() -> float:
    times = psutil.cpu_times()
    return times.user + times.system


def _shared_bytes() -> int:
    return getattr(psutil.virtual_memory(), "shared", 0)
