"""A supplied kernel refuses an array that it would misread, and says which."""

import numpy as np
import pytest

from gpulab.workloads import enhance


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda cp: np.ones(4, np.float32), "must be a CuPy array"),
        (lambda cp: cp.ones(4), "must be float32, not float64"),
        (lambda cp: cp.ones(8, cp.float32)[::2], "must be contiguous"),
    ],
)
def test_enhance_names_itself_and_the_array_that_it_refuses(cp, make, words):
    with pytest.raises((TypeError, ValueError), match=f"enhance's input {words}"):
        enhance(make(cp))
    with pytest.raises((TypeError, ValueError), match=f"enhance's out {words}"):
        enhance(cp.ones(4, cp.float32), out=make(cp))
