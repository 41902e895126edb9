"""The detector against brute force, on random programs.

The reference builds the whole graph of what CUDA orders, with none of the detector's clocks,
pruning or indexing. An operation is racy if some earlier one conflicts with it and cannot reach it.
"""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import gpulab
from gpulab import session
from tools.labs import run_cell

DEFAULT, BLOCKING, STREAMS, LENGTH = 0, (1, 2), 5, 8
PRELUDE = """import cupy as cp, cupyx, numpy as np
S = [cp.cuda.Stream.null] + [cp.cuda.Stream(non_blocking=i > 2) for i in range(1, 5)]
E = [cp.cuda.Event() for _ in range(2)]
D = [cp.empty(8, cp.float32) for _ in range(2)]
P = [cupyx.zeros_pinned(8, np.float32) for _ in range(2)]"""

stream, event, buffer = st.integers(0, STREAMS - 1), st.integers(0, 1), st.integers(0, 1)
solid = st.sampled_from([slice(0, 4), slice(4, 8), slice(2, 6)])
any_four = solid | st.sampled_from([slice(0, 8, 2), slice(1, 8, 2)])
step = st.one_of(
    st.tuples(st.just("upload"), stream, buffer, solid, buffer, solid),
    st.tuples(st.just("download"), stream, buffer, solid, buffer, solid, st.booleans()),
    st.tuples(st.just("kernel"), stream, buffer, any_four, buffer, any_four),
    st.tuples(st.just("fill"), stream, buffer),
    st.tuples(st.just("host"), st.booleans(), buffer, any_four),
    st.tuples(st.sampled_from(["record", "wait"]), stream, event),
    st.tuples(st.just("join"), stream, stream),
    st.tuples(st.just("sync stream"), stream),
    st.tuples(st.just("sync event"), event),
    st.tuples(st.just("sync device")),
)


class Reference:
    def __init__(self):
        self.before = []  # for each node, every node that must end before it
        self.queued = {s: [] for s in range(STREAMS)}
        self.host_knows, self.recorded, self.uses, self.races = set(), {}, [], set()

    def closure(self, nodes):
        return set(nodes).union(*(self.before[node] for node in nodes))

    def enqueue(self, s, after=()):
        related = {DEFAULT: (DEFAULT, *BLOCKING)}.get(s, (s, DEFAULT) if s in BLOCKING else (s,))
        earlier = [node for other in related for node in self.queued[other]]
        self.before.append(self.closure([*earlier, *after]) | self.host_knows)
        self.queued[s].append(len(self.before) - 1)
        return len(self.before) - 1

    def sync(self, *streams):
        self.host_knows |= self.closure([node for s in streams for node in self.queued[s]])

    def touch(self, line, node, reads, writes):
        ordered = self.host_knows if node is None else self.before[node]
        for other_line, other, other_reads, other_writes in self.uses:
            conflict = writes & (other_reads | other_writes) or reads & other_writes
            if conflict and other not in ordered:
                self.races.add((other_line, line))
        if node is not None:
            self.uses.append((line, node, reads, writes))

    def apply(self, line, kind, *args):
        """Follow one step, and return it as a line of CuPy."""
        return getattr(self, kind.replace(" ", "_"))(line, *args)

    def upload(self, line, s, d, at, p, source):
        self.touch(line, self.enqueue(s), cells("P", p, source), cells("D", d, at))
        return f"D[{d}][{at}].set(P[{p}][{source}], S[{s}])"

    def download(self, line, s, d, at, p, target, blocking):
        self.touch(line, self.enqueue(s), cells("D", d, at), cells("P", p, target))
        if blocking:
            self.sync(s)
        return f"D[{d}][{at}].get(S[{s}], out=P[{p}][{target}], blocking={blocking})"

    def kernel(self, line, s, a, source, b, target):
        self.touch(line, self.enqueue(s), cells("D", a, source), cells("D", b, target))
        return f"with S[{s}]: cp.negative(D[{a}][{source}], out=D[{b}][{target}])"

    def fill(self, line, s, d):
        self.touch(line, self.enqueue(s), set(), cells("D", d, slice(None)))
        return f"with S[{s}]: D[{d}].fill({line})"

    def host(self, line, writes, p, at):
        touched = cells("P", p, at)
        self.touch(line, None, set() if writes else touched, touched if writes else set())
        return f"P[{p}][{at}] = {line}" if writes else f"P[{p}][{at}].sum()"

    def record(self, line, s, e):
        self.recorded[e] = [self.enqueue(s)]
        return f"E[{e}].record(S[{s}])"

    def wait(self, line, s, e):
        self.enqueue(s, self.recorded.get(e, []))
        return f"S[{s}].wait_event(E[{e}])"

    def join(self, line, waiter, other):
        self.enqueue(waiter, [self.enqueue(other)])
        return f"S[{waiter}].wait_event(S[{other}].record())"

    def sync_stream(self, line, s):
        self.sync(s, *(BLOCKING if s == DEFAULT else ()))
        return f"S[{s}].synchronize()"

    def sync_event(self, line, e):
        self.host_knows |= self.closure(self.recorded.get(e, []))
        return f"E[{e}].synchronize()"

    def sync_device(self, line):
        self.sync(*range(STREAMS))
        return "cp.cuda.Device().synchronize()"


def cells(memory, index, part):
    return {(memory, index, int(cell)) for cell in np.arange(LENGTH)[part]}


def test_no_miss_and_no_false_alarm(h100):
    verdicts = []

    @settings(max_examples=1500)
    @given(st.lists(step, min_size=4, max_size=30))
    def compare(program):
        reference = Reference()
        lines = [reference.apply(line, *each) for line, each in enumerate(program, start=1)]
        session.start_virtual(h100)
        namespace = {}
        run_cell(PRELUDE, namespace)
        with gpulab.record() as trace:
            run_cell("\n".join(lines), namespace)

        reported = {
            (h.first.site.line, h.second.site and h.second.site.line) for h in trace.hazards
        }
        assert reported <= reference.races
        assert {second for _, second in reported} == {second for _, second in reference.races}
        verdicts.append(bool(reported))

    compare()
    assert 0.15 < np.mean(verdicts) < 0.85, "the programs should be a mix of racy and correct"
