import numpy as np
import pytest

import gpulab
from gpulab import check
from gpulab.errors import GpuLabError, UnsupportedError
from gpulab.virtual.api.modules import MEMBERS
from gpulab.virtual.api.surface import is_real
from tests.gpulab.virtual.api import surface_docs

CALLS = {
    "cp.linalg.tensorinv(x)": "no cupy.linalg.tensorinv. Use the calls listed",
    "from cupyx.scipy.ndimage import label; label(x)": "no cupyx.scipy.ndimage.label",
    "import numpy as np; np.linalg.tensorinv(x)": "no cupy.linalg.tensorinv",
    "from cupyx import jit; jit.rawkernel()": "no cupyx.jit.rawkernel. Use an ElementwiseKernel",
    "from cupyx.scipy.sparse import csr_matrix; csr_matrix(x)": "Use dense arrays",
    "cp.RawModule(path='k.cubin').get_function('k')": "Use RawModule(code=...)",
    "cp.RawKernel('', 'k', enable_cooperative_groups=True).compile()": "Use two launches",
    "cp.RawKernel('#include <cupy/carray.cuh>', 'k').compile()": "no header cupy/carray.cuh",
    "cp.RawKernel('\\n\\n#include <mma.h>', 'k').compile()": "no header mma.h, which line 3",
    "cp.cuda.Stream().launch_host_func(print, 1)": "Use an event",
    "cp.cuda.MemoryPool(cp.cuda.malloc_managed)": "no cupy.cuda.MemoryPool(allocator)",
    "cp.cuda.Device().attributes['ClockRate']": "no device attribute 'ClockRate'",
    "x.cstruct == 1": "no cupy.ndarray.cstruct",
    "2 ** cp.cuda.runtime.cudaLimitStackSize": "no cupy.cuda.runtime.cudaLimitStackSize",
    "list(cp.polynomial)": "no cupy.polynomial",
    "cp.ones(2, cp.poly1d)": "no cupy.poly1d",
    "cp.cuda.Device().pci_bus_id < 1": "no cupy.cuda.Device.pci_bus_id",
    "import functools; functools.wraps(cp.roots)(cp.roots).__name__; cp.roots(x)": "no cupy.roots",
}


@pytest.mark.parametrize("source", CALLS)
def test_the_error_names_the_call_and_what_to_use(cp, source):
    with pytest.raises(UnsupportedError) as error:
        exec(source, {"cp": cp, "x": cp.ones(4)})
    assert CALLS[source] in str(error.value)


def test_the_manual_lists_what_the_table_does():
    page = surface_docs.PAGE.read_text("utf-8")
    assert surface_docs.tables() in page, f"run `python -m {surface_docs.__name__}`"


def test_nothing_is_offered_that_cupy_lacks(cp):
    offered = [(module, name) for module, names in MEMBERS.items() for name in names]
    assert [each for each in offered if not is_real(*each)] == [("cupy", "__version__")]
    with pytest.raises(AttributeError, match="Did you mean asarray"):
        cp.asaray(1)


def test_advice_is_not_chosen_from_the_words_of_a_message(cp):
    def raises_its_own():
        raise ValueError("cudaErrorNotReady is what my log said")

    with pytest.raises(GpuLabError) as own:
        check.simulate(raises_its_own)
    with pytest.raises(GpuLabError, match="Upload it first"):
        check.simulate(lambda: cp.ones(2) + np.ones(2))
    assert "Synchronize" not in str(own.value)


@pytest.mark.parametrize(
    "call",
    [
        "cp.cumsum(x, 0, None, y)",
        "cp.round(x, 0, y)",
        "cp.nan_to_num(y, copy=False)",
        "x.reshape(1, -1).sum(0, None, y)",
        "cp.concatenate([x], 0, y)",
        "cp.divmod(x, 2, x.copy(), y)",
        "cp.add.at(y, cp.array([1]), 1)",
        "cp.put(y, 0, 1)",
        "cp.random.shuffle(y)",
        "cupyx.scipy.ndimage.laplace(x, y)",
    ],
)
def test_every_way_of_writing_an_array_is_seen(cp, cupyx, call):
    x, y = cp.ones(100), cp.ones(100)
    with gpulab.record() as trace:
        with cp.cuda.Stream(non_blocking=True):
            eval(call, {"cp": cp, "cupyx": cupyx, "x": x, "y": y})
        with cp.cuda.Stream(non_blocking=True):
            y.max()
    assert [hazard.kind for hazard in trace.hazards] == ["read after write with no order"]
