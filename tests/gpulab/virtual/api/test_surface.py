import pytest

from gpulab.errors import UnsupportedError
from tests.gpulab.virtual.api import surface_docs

CALLS = {
    "cp.fft.fft(x)": "no cupy.fft.fft. Use the calls listed",
    "from cupyx.scipy.ndimage import zoom; zoom(x, 2)": "no cupyx.scipy.ndimage.zoom",
    "import numpy as np; np.fft.fft(x)": "no cupy.fft.fft",
    "cp.asaray(x)": "Did you mean asarray?",
    "cp.ElementwiseKernel('T x', 'T y', 'y = x')": "Use array operations",
    "cp.RawModule(path='k.cubin').get_function('k')": "Use RawModule(code=...)",
    "cp.RawKernel('', 'k', enable_cooperative_groups=True).compile()": "Use two launches",
    "cp.RawKernel('#include <cupy/carray.cuh>', 'k').compile()": "no header cupy/carray.cuh",
    "cp.RawKernel('\\n\\n#include <mma.h>', 'k').compile()": "no header mma.h, which line 3",
    "cp.cuda.runtime.memcpyAsync(1, 2, 3, 4, 5)": "Use device.set(host)",
    "x.data.copy_from_host_async(1, 2)": "Use device.set(host)",
    "cp.cuda.Stream().launch_host_func(print, 1)": "Use an event",
    "cp.cuda.Stream().begin_capture()": "Use plain launches",
    "cp.cuda.Stream(ptds=True)": "Use cp.cuda.Stream()",
    "cp.cuda.MemoryPool(cp.cuda.malloc_managed)": "no cupy.cuda.MemoryPool(allocator)",
    "cp.cuda.Device().attributes['ClockRate']": "no device attribute 'ClockRate'",
    "x.partition(1)": "no cupy.ndarray.partition",
    "cp.euler_gamma * 2": "no cupy.euler_gamma",
}


@pytest.mark.parametrize("source", CALLS)
def test_the_error_names_the_call_and_what_to_use(cp, source):
    with pytest.raises(UnsupportedError) as error:
        exec(source, {"cp": cp, "x": cp.ones(4)})
    assert CALLS[source] in str(error.value)


def test_the_manual_lists_what_the_table_does():
    page = surface_docs.PAGE.read_text("utf-8")
    assert surface_docs.tables() in page, f"run `python -m {surface_docs.__name__}`"
