"""Mistakes that people make, what the report says about each, and look-alikes that are correct."""

import numpy as np
import pytest

import gpulab
from gpulab.virtual import early_reads
from gpulab.virtual.gpu import HazardWarning
from tools.labs import run_cell

PRELUDE = """import cupy as cp, cupyx, numpy as np
from gpulab.workloads import busy
a, b, c = (cp.cuda.Stream(non_blocking=True) for _ in range(3))
x, y = cp.empty(1024, cp.float32), cp.empty(1024, cp.float32)
p, q = cupyx.zeros_pinned(1024, np.float32), cupyx.zeros_pinned(1024, np.float32)
h = np.ones(1024, np.float32)
"""


def hazards(source):
    namespace = {}
    run_cell(PRELUDE, namespace)
    with gpulab.record() as trace:
        run_cell(source, namespace)
        early_reads.inspect_variables(namespace)
    return trace.hazards


pytestmark = pytest.mark.usefixtures("gpu")


def test_a_report_names_both_lines_the_buffer_and_the_missing_order():
    (hazard,) = hazards("x.set(p, a)\nwith b:\n    y = x + x")
    assert str(hazard) == (
        "Hazard: read after write with no order, on the 4 KiB device buffer made at line 4: "
        "x, y = cp.empty(1024, cp.float32), cp.empty(1024, cp.float32).\n"
        "  First, the upload on stream 1 writes it (line 1: x.set(p, a))\n"
        "  Then, the kernel cupy_add on stream 2 reads it (line 3: y = x + x)\n"
        "  Missing: an event recorded on stream 1 after the upload, for stream 2 to wait on."
    )


RACES = {
    "recorded too early": "e = a.record()\nx.set(p, a)\nb.wait_event(e)\nwith b: x + 1",
    "had not been recorded yet": (
        "e = cp.cuda.Event()\nx.set(p, a)\nb.wait_event(e)\ne.record(a)\nwith b: x + 1"
    ),
    "was recorded on the default stream": (
        "e = cp.cuda.Event()\nx.set(p, a)\ne.record()\nb.wait_event(e)\nwith b: x + 1"
    ),
    "does not order itself against non-blocking": "x.fill(1)\nwith a: x + 1",
    "write after read": "with a: x + 1\nx.set(p, b)",
    "kernel cupy_take on stream 2 reads": "with a: x[[1, 5]] = 1\nwith b: x[[0, 5, 9]]",
    "kernel cupy_fill on stream 2 writes": "with a: x[[1, 6]] = 1\nwith b: x[::2] = 2",
    "cp.empty queues nothing": "cp.zeros(1024, 'f').set(p, a)",
    "write after write": "x.set(p, a)\nx.set(q, b)",
    "memory reused while still in use": (
        "with a: t = cp.ones(9)\nb.wait_event(a.record())\nwith b: t + 1\ndel t\nwith a: cp.ones(9)"
    ),
    "Make the array in the stream that first uses it": (
        "cp.ones(1024, 'f')\nt = cp.empty(1024, 'f')\nt.set(p, a)"
    ),
    "The buffer was dropped": "x.set(p, a)\ndel p\ncupyx.empty_pinned(1024, 'f').fill(3)",
    # A pageable upload returns once it is staged, which is no promise that it has arrived.
    "the upload on stream 1 writes": "x.set(h, a)\nwith b: x + 1",
}


@pytest.mark.parametrize("words", RACES)
def test_the_report_says_what_is_wrong(words):
    (hazard,) = hazards(RACES[words])
    assert words in str(hazard)


def test_a_missing_wait_is_reported_before_the_harmless_reuse_that_it_runs_into():
    first, *_ = hazards("with a:\n    cp.ones(1024, 'f')\n    t = cp.ones(9, 'f')\nt + 1")
    assert first.kind == "read after write with no order"


@pytest.mark.parametrize(
    "write",
    [
        "p[:] = 1",
        "p[3] = 1",
        "p[[3, 9]] = 1",
        "np.asarray(p)[:] = 7",
        "p += 1",
        "p.fill(2)",
        "np.copyto(p, h)",
        "np.add(h, h, out=p)",
        "np.concatenate([h[:24], h[24:]], out=p)",
        "p.reshape(32, 32)[1] = 1",
        "np.split(p, 2)[1][0] = 1",
    ],
)
def test_a_host_write_to_an_upload_in_flight_is_seen_on_its_line(write):
    (hazard,) = hazards(f"x.set(p, a)\n{write}")
    assert (hazard.kind, hazard.second.site.text) == ("the host writes a buffer in flight", write)


@pytest.mark.parametrize(
    "read",
    [
        "p[0]",
        "p.sum()",
        "p + 1",
        "str(p)",
        "p.copy()",
        "np.array(p).mean()",
        "np.asarray(p).mean()",
        "np.ascontiguousarray(p[::2])",
        "np.allclose(p, h)",
        "q[:] = p",
        "next(iter(p))",
    ],
)
def test_a_host_read_of_a_download_in_flight_is_seen_on_its_line(read):
    (hazard,) = hazards(f"x.get(a, out=p, blocking=False)\n{read}")
    assert (hazard.kind, hazard.second.site.text) == ("the host reads a buffer in flight", read)


@pytest.mark.parametrize(
    "source",
    [
        "x.set(p, a)\np.view(np.ndarray)[:] = 7",
        "x.set(p, a)\nnp.random.default_rng(0).random(dtype='f', out=p)",
        "x.get(a, out=p, blocking=False)\nh[:] = p",
        "x.get(a, out=p, blocking=False)\nkept = [np.array([p])]",
        "cp.cuda.runtime.hostRegister(h.ctypes.data, h.nbytes, 0)\nx.set(h, a)\nh[:] = 5",
    ],
)
def test_checksums_and_poison_catch_what_the_array_cannot_notice(source):
    (hazard,) = hazards(source)
    assert "on a line that could not be seen" in str(hazard)


def test_memory_wrapped_with_frombuffer_is_watched():
    wrap = "r = np.frombuffer(cp.cuda.alloc_pinned_memory(4096), 'f', 1024).reshape(1024)\n"
    (hazard,) = hazards(wrap + "x.get(a, out=r, blocking=False)\nfloat(r[5])")
    assert hazard.second.site.line == 3


@pytest.mark.parametrize(
    "source",
    [
        "x.set(p, a)\nc.wait_event(a.record())\nb.wait_event(c.record())\nwith b: x + 1",
        "x.set(p, a)\nwhile not a.done: pass\np[:] = 1\nwith b: x + 1",
        "x.set(p, a)\ne = a.record()\nwhile not e.done: pass\np[:] = 1",
        "x.set(p, a)\nwith a: float(y[0])\np[:] = 1",
        "x.set(p, a)\ny.get(a, blocking=False)\np[:] = 1",
        "s, t = cp.cuda.Stream(), cp.cuda.Stream()\nx.set(p, s)\ny.fill(0)\nwith t: x + 1",
        "x.set(p, cp.cuda.Stream())\ncp.cuda.Stream.null.synchronize()\np[:] = 1",
        "x.set(p, a)\ny.set(p, b)\np.sum()",
        "x.set(p, a)\nx.get(a, out=p, blocking=False)\ny.set(p, a)\na.synchronize()\np[:] = 2",
        "x[:512].set(p[:512], a)\np[512:] = 1\nwith b: x[512:].fill(0)",
        "m = x.reshape(32, 32)\nwith a: m[:, 0] = 1\nwith b: m[:, 1] = 2",
        "i = cp.arange(0, 900, 2)\nj = i + 1\ncp.cuda.Device().synchronize()\n"
        "with a: x[i] = 1\nwith b: x[j] = 2\nwith c: x[1000:] = 3\nwith c: x[901::2] = 3",
        "x[:9].set(p[:9], a)\np[[20, 30]] = 1",
        "x.set(h, a)\nh[:] = 3\nwith a: t = cp.asarray(h)\nh[:] = 4",
        "x.get(a, out=p, blocking=False)\np[:5], len(p), np.zeros_like(p), p.reshape(2, -1)",
        "with a:\n    for _ in range(50): cp.asarray(h) + 1",
        "with a:\n    for i in range(50): cp.asarray(cupyx.zeros_pinned(9))",
        "with a: t = cp.ones(9)\nb.wait_event(a.record())\nwith b: t + 1\n"
        "a.wait_event(b.record())\ndel t\nwith a: cp.ones(9)",
        "with a: t = cp.ones(9)\ndel t\nwith b: cp.ones(9)",
    ],
)
def test_correct_programs_raise_no_alarm(source):
    assert hazards(source) == []


def test_luck_in_timing_hides_nothing():
    source = "x.set(p, a)\nwith b: busy(50)\nb.synchronize()\nwith b: x + 1"
    assert len(hazards(source)) == 1


def test_a_loop_gives_one_report_with_a_count():
    (hazard,) = hazards("for i in range(8):\n    x[i:i+1].set(p[:1], a)\n    with b: x[i] + x[i]")
    assert hazard.count == 8


def test_a_download_arrives_when_the_host_has_waited(cp, cupyx):
    target = cupyx.zeros_pinned(5, np.float32)
    cp.arange(5, dtype=cp.float32).get(out=target, blocking=False)
    assert np.isnan(target.view(np.ndarray)).all()
    cp.cuda.Device().synchronize()
    assert target.tolist() == [0, 1, 2, 3, 4]


def test_outside_a_recording_a_hazard_is_a_warning():
    with pytest.warns(HazardWarning, match="read after write"):
        run_cell(PRELUDE + "x.set(p, a)\nwith b: x + 1", {})


@pytest.mark.parametrize("waits_first", [False, True])
@pytest.mark.parametrize(
    ("sent", "kept", "count"),
    [("i4", "i4", 8), ("i4", "i8", 1), ("i8", "f8", 50), ("u1", "u1", 99), ("i2", "i4", 100_000)],
)
def test_integers_that_are_read_early_and_then_dropped(cp, cupyx, sent, kept, count, waits_first):
    def total():
        pinned, plain = cupyx.zeros_pinned(count, sent), np.zeros(3 * count, kept)
        cp.ones(count, sent).get(out=pinned, blocking=waits_first)
        plain[count : 2 * count] = pinned
        cp.cuda.Device().synchronize()
        return int(plain.sum())

    kinds = [hazard.kind for hazard in gpulab.check.simulate(total).hazards]
    assert kinds == ([] if waits_first else ["the host reads a buffer in flight"])
