"""The recordings that the virtual GPU's kernels are compared with are still what a GPU gives."""

import shutil

import pytest

from tests.gpulab.virtual.ptx import comparison, record
from tests.gpulab.virtual.ptx.cases import CASES


@pytest.mark.untimed
@pytest.mark.parametrize("name", CASES)
def test_the_recorded_values_are_this_gpus(name):
    assert comparison.wrong_values(name, CASES[name].run(), comparison.recorded_values()) == []


@pytest.mark.skipif(not shutil.which("ncu"), reason="Nsight Compute is not installed")
def test_the_recorded_counts_are_nsight_computes(device):
    if "H100" not in device.name:
        pytest.skip("the counts were recorded on an H100")
    fresh, recorded = record.nsight_counts(), comparison.recorded_counts()
    # Whether sinf reads a table from global memory is up to the compiler's version.
    steady = set(CASES) - set(comparison.EXPLAINED) - {"maths<float>"}
    assert {name: fresh[name] for name in steady} == {name: recorded[name] for name in steady}
