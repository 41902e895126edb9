"""Generated kernels' launches and hazards. tests/parity has their values and their errors."""

import numpy as np
import pytest

import gpulab
from gpulab import check
from gpulab.virtual.ptx.compiler import nvrtc

pytestmark = pytest.mark.skipif(not nvrtc.is_available(), reason="NVRTC does not exist here")


@pytest.fixture(params=["elementwise", "reduction", "fuse"])
def squares(request, cp):
    """Each gives the squared difference of two columns."""
    if request.param == "elementwise":
        return cp.ElementwiseKernel("T x, T y", "T z", "z = (x - y) * (x - y)", "squares")
    if request.param == "fuse":
        return cp.fuse(kernel_name="squares")(lambda x, y: (x - y) * (x - y))
    return cp.ReductionKernel("T x, T y", "T z", "x - y", "a + b", "z = a * a", "0", "squares")


def test_it_is_one_launch_that_can_race(cp, squares):
    x, y = cp.full(1, 5.0), cp.ones(1)
    with gpulab.record() as trace:
        with cp.cuda.Stream(non_blocking=True):
            z = squares(x, y)
        y.fill(0)
    assert [span.name for span in trace.select("kernel")] == ["squares", "cupy_fill"]
    assert (z.item(), [each.kind for each in trace.hazards]) == (
        16,
        ["write after read with no order"],
    )


def test_a_graph_replays_it_on_new_values(cp, squares):
    x, y = cp.full(1, 5.0), cp.ones(1)
    with gpulab.record() as trace, cp.cuda.Stream() as stream:
        stream.begin_capture()
        z = squares(x, y)
        graph = stream.end_capture()
        x += 1
        graph.launch()
    assert (z.item(), trace.hazards) == (25, [])


def test_it_travels_to_a_check(cp, squares):
    with check.run(lambda: squares(cp.full(1, 5.0), cp.ones(1)).reshape(1)) as run:
        run.returns(np.array([16.0]), on="device")


def test_fusing_saves_the_temporaries_and_their_traffic(cp):
    def chain(x):
        return cp.sqrt(x * x + 1) - x

    x, times = cp.ones(4_000_000, cp.float32), []
    for function in (chain, cp.fuse(chain)):
        function(x)
        with gpulab.record() as trace:
            function(x)
        times.append(trace.busy_ms("kernel"))
    assert times[0] / times[1] == pytest.approx(4, rel=0.2)


def test_a_fused_function_can_change_its_argument(cp):
    @cp.fuse
    def update(x, y):
        x += 2 * y
        x[...] = x * x

    x = cp.ones(3)
    assert (update(x, cp.ones(3)), x.tolist()) == (None, [9, 9, 9])


@pytest.mark.parametrize(
    ("operation", "kind"),
    [("z[i + 100] = x", "an out-of-bounds access"), ("z[0] += x", "a race between threads")],
)
def test_a_raw_array_is_watched(cp, operation, kind):
    with gpulab.record() as trace:
        cp.ElementwiseKernel("T x", "raw T z", operation)(cp.arange(8.0), cp.zeros(8))
    assert {(each.kind, each.second.site.text) for each in trace.hazards} == {
        (kind, f"{operation};")
    }


@pytest.mark.parametrize("axis", [None, 0, (0, 2), -1])
def test_a_reduction_in_several_passes(cp, axis):
    values = np.random.default_rng(0).integers(100, size=(70, 9, 130))
    total = cp.ReductionKernel("T x", "T y", "x", "a + b", "y = a", "0")
    assert np.array_equal(total(cp.asarray(values)[::-1], axis=axis).get(), values[::-1].sum(axis))
