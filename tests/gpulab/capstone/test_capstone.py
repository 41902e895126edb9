"""The feed names each misuse, and a mystery trace shows its fault only by what it did."""

import re

import numpy as np
import pytest

from gpulab import check
from gpulab.check.verdicts import CheckFailedError
from gpulab.service import FRAMES_SHAPE, THUMBNAILS_SHAPE


@pytest.fixture
def capstone(gpu):
    from gpulab import capstone

    return capstone


@pytest.fixture
def frames(cupyx):
    return cupyx.zeros_pinned(FRAMES_SHAPE, np.uint8)


@pytest.fixture
def reply(cupyx):
    return cupyx.zeros_pinned(THUMBNAILS_SHAPE, np.uint8)


def test_a_feed_needs_a_request(capstone):
    with pytest.raises(ValueError, match="count must be at least 1, not 0"):
        capstone.Feed(0)


@pytest.mark.parametrize("requests", [[1], [0, 0], [0, 1, 2]], ids=["early", "twice", "too many"])
def test_requests_are_received_once_and_in_order(capstone, frames, requests):
    feed, (*allowed, refused) = capstone.Feed(2), requests
    for request in allowed:
        feed.receive(request, frames)
    with pytest.raises(ValueError, match=f"given request {refused}, after {len(allowed)} of 2"):
        feed.receive(refused, frames)


def test_only_a_waiting_request_can_be_answered(capstone, frames, reply):
    feed = capstone.Feed(2)
    feed.receive(0, frames)
    feed.send(0, reply)
    for request in (0, 1):
        with pytest.raises(ValueError, match=f"request {request}, which is not awaiting a reply"):
            feed.send(request, reply)


def test_the_wrong_array_is_refused_and_loses_no_request(capstone, cp, frames, reply):
    feed = capstone.Feed(1)
    for stage, right in [("receive", frames), ("send", reply)]:
        message = re.escape(f"{stage} needs a uint8 NumPy array of shape {right.shape}")
        for wrong in (right[0], right.view(np.int8), cp.empty_like(right), None):
            with pytest.raises(TypeError, match=message):
                getattr(feed, stage)(0, wrong)
        getattr(feed, stage)(0, right)


def test_missing_replies_are_counted(capstone, frames, reply):
    def answers_the_first(feed):
        feed.receive(0, frames)
        feed.send(0, reply)

    with pytest.raises(ValueError, match="2 of 3 requests got no reply, from request 1 on"):
        capstone.measure(answers_the_first, 3)


def test_a_stale_reply_and_a_pageable_buffer_are_counted(capstone, cp, frames, reply):
    def repeats_itself(feed):
        feed.receive(0, frames)
        feed.send(0, capstone.thumbnails(cp.asarray(frames)).get(out=reply))
        feed.receive(1, frames)
        feed.send(1, reply.copy())

    result = capstone.measure(repeats_itself, 2)
    assert (result["wrong_replies"], result["pageable_buffers"]) == (1, 1)


def brighten(frames):
    return 255 * np.sqrt(frames / 255)


def average(frames):
    return frames.reshape(-1, 1, 2, THUMBNAILS_SHAPE[2], 2).mean(axis=(2, 4))


ARITHMETIC = {
    "truncates last": (True, lambda rows: average(brighten(rows))),
    "rounds last": (True, lambda rows: average(brighten(rows)).round()),
    "truncates first": (True, lambda rows: average(brighten(rows).astype(int))),
    "drops pixels": (False, lambda rows: brighten(rows[:, ::2, ::2])),
    "drops rows": (False, lambda rows: average(brighten(rows[:, [0, 0]]))),
    "drops columns": (False, lambda rows: brighten(rows[:, :, ::2]).mean(axis=1, keepdims=True)),
    "averages first": (False, lambda rows: brighten(average(rows))),
}


@pytest.mark.parametrize("way", ARITHMETIC)
def test_a_reply_needs_all_four_pixels_and_may_be_rounded_anywhere(capstone, way):
    is_right, thumbnail_row = ARITHMETIC[way]

    def serve(feed):
        for request in range(feed.count):
            frames = np.zeros(FRAMES_SHAPE, np.uint8)
            feed.receive(request, frames)
            row, _ = np.flatnonzero(frames[0, :, 0])
            reply = np.zeros(THUMBNAILS_SHAPE, np.uint8)
            reply[:, [row // 2]] = thumbnail_row(frames[:, row : row + 2])
            feed.send(request, reply)

    wrong = capstone.measure(serve, 70)["wrong_replies"]
    assert wrong == 0 if is_right else wrong > 50


@pytest.fixture
def drawn(monkeypatch):
    traces = []
    monkeypatch.setattr(check.verdicts, "show_timeline", lambda trace, title: traces.append(trace))
    return traces


def test_a_failed_checks_timeline_leaves_out_the_set_up(capstone, cupyx, drawn):
    def serve(feed):
        frames = cupyx.zeros_pinned(FRAMES_SHAPE, np.uint8)
        feed.receive(0, frames)
        feed.send(0, np.zeros(THUMBNAILS_SHAPE, np.uint8))

    with pytest.raises(CheckFailedError), check.run(capstone.measure, serve, 1) as run:
        run.since("receive").require(False, "It is slow.")
    assert run.trace.select("allocate")
    assert not drawn[0].select("allocate")
    assert drawn[0].select("host")[0].start_ns == 0
    batch_job = drawn[0].select("kernel")[0]  # it began just before, and is what others wait for
    assert batch_job.start_ns == 0
    assert batch_job.end_ns > 0


def test_a_hazards_timeline_leaves_out_the_pinning_and_keeps_its_marks_in_place(cp, cupyx, drawn):
    def refill_too_soon():
        frames = cupyx.empty_pinned(FRAMES_SHAPE, np.uint8)
        cp.empty_like(frames).set(frames)
        frames[:] = 1

    with pytest.raises(CheckFailedError, match="Hazard"), check.run(refill_too_soon):
        pass
    (upload,), (hazard,) = drawn[0].select("upload"), drawn[0].hazards
    assert not drawn[0].select("allocate")
    assert upload.start_ns <= hazard.first.at_ns <= upload.end_ns


def test_mystery_traces_repeat_for_a_seed_and_differ_between_seeds(capstone):
    first, again, other = (
        capstone.mystery_traces(np.random.default_rng(seed), each=1) for seed in (1, 1, 2)
    )
    assert first == again
    assert sorted(fault for _, fault in first) == sorted(capstone.FAULTS)
    assert [fault for _, fault in first] != [fault for _, fault in other]
    assert not {trace.ms for trace, _ in first} & {trace.ms for trace, _ in other}


def test_no_name_in_a_mystery_trace_gives_its_fault_away(capstone):
    from gpulab.capstone.mysteries import PROGRAMS, STAGE_NAMES

    giveaways = [*PROGRAMS, *(program.__name__ for program in PROGRAMS.values())]
    mysteries = capstone.mystery_traces(np.random.default_rng(3), each=1)
    assert len(mysteries) == len(PROGRAMS)
    for trace, _ in mysteries:
        assert (trace.hazards, trace.launches) == ([], [])
        assert {span.site for span in trace.spans} == {None}
        (stage,) = {span.name for span in trace.select("host")}
        assert stage in STAGE_NAMES
        assert {span.name for span in trace.select("kernel")} == {"busy"}
        names = " ".join([trace.device, *(span.name for span in trace.spans)])
        assert [word for word in giveaways if word in names] == []


def test_receiving_leaves_the_services_stream_current(cp, capstone, frames):
    mine = cp.cuda.Stream(non_blocking=True).use()
    capstone.Feed(1).receive(0, frames)
    assert cp.cuda.get_current_stream() == mine
