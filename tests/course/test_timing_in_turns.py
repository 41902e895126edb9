"""Lesson 12's timer, on a constructed host that changes pace part of the way through."""

import math
from types import SimpleNamespace

import nbformat
import pytest

from tools.lessons import ROOT

each_change = pytest.mark.parametrize("paces", [(1, 1.5), (1.5, 1)])


class Host:
    """A clock that moves only when work is done. The pace changes after so many jobs."""

    def __init__(self, paces=(1, 1), jobs_at_first_pace=math.inf):
        self.paces, self.jobs_at_first_pace = paces, jobs_at_first_pace
        self.seconds, self.jobs = 0.0, 0

    def job(self, launches_us=0, gpu_us=0):
        def work():
            pace = self.paces[self.jobs >= self.jobs_at_first_pace]
            self.seconds += max(pace * launches_us, gpu_us) / 1e6
            self.jobs += 1

        return work


@pytest.fixture
def timer_on(cp):
    cells = nbformat.read(ROOT / "course/12-launches.ipynb", as_version=4).cells
    (source,) = (cell.source for cell in cells if "def each_us(" in cell.source)
    lesson = {"device": SimpleNamespace(measured=True)}
    exec(source, lesson)

    def timer_on(host):
        lesson["clock"] = lambda: host.seconds
        return lesson["each_us"]

    return timer_on


def at_every_moment(paces, timer_on, *jobs):
    """The times of the jobs, for each moment at which the pace could change."""

    def timed_on(host):
        return timer_on(host)(*(host.job(**job) for job in jobs), calls=2)

    steady = Host()
    timed_on(steady)
    return [timed_on(Host(paces, moment)) for moment in range(steady.jobs + 1)]


@each_change
def test_a_change_of_pace_leaves_the_ratio_alone(paces, timer_on):
    results = at_every_moment(paces, timer_on, {"launches_us": 400}, {"launches_us": 480})
    assert {round(larger_us / one_us, 6) for one_us, larger_us in results} == {1.2}
    assert {400, 600} <= {round(one_us) for one_us, _ in results}


@each_change
def test_work_that_the_gpu_bounds_keeps_its_own_time(paces, timer_on):
    results = at_every_moment(paces, timer_on, {"launches_us": 400}, {"gpu_us": 3000})
    assert {round(gpu_us, 6) for _, gpu_us in results} == {3000}


def test_each_turn_is_prepared_off_the_clock(timer_on):
    host, order = Host(), []

    def noted(name, us):
        job = host.job(us)

        def work():
            order.append(name)
            job()

        return work

    times_us = timer_on(host)(noted("work", 400), calls=1, prepare=noted("prepare", 9000))
    assert times_us == pytest.approx([400])
    assert order == ["prepare", "work"] * (len(order) // 2)
