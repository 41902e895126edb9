import pytest

import gpulab
from gpulab.errors import GpuLabError
from gpulab.virtual.ptx.compiler import nvrtc


@pytest.fixture(autouse=True)
def compiler():
    if not nvrtc.is_available():
        pytest.skip("NVRTC does not exist here")


@pytest.fixture
def launch(cp):
    """Launches `k(parameters) { body }`, whose body starts on line 2, and returns the trace."""

    def run(parameters, body, grid, block, *arguments, before="", **options):
        code = f'{before}extern "C" __global__ void k({parameters}) {{ int t = threadIdx.x, '
        code += f"i = blockIdx.x * blockDim.x + t;\n{body}\n}}"
        with gpulab.record() as trace:
            try:
                cp.RawKernel(code, "k")((grid,), (block,), arguments, **options)
                trace_stopped = False
            except GpuLabError:
                trace_stopped = True
        trace.stopped = trace_stopped
        return trace

    return run
