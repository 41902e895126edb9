import pytest

from gpulab import session
from gpulab.errors import GpuLabError


def pytest_addoption(parser):
    parser.addoption("--record", action="store_true", help="save the lessons' outputs in course/")


def pytest_collection_modifyitems(items):
    """A worker takes two tests at a time, so each long lab starts early, beside a quick test."""
    untimed = [item for item in items if item.get_closest_marker("untimed")]
    labs = [item for item in untimed if item.path.name == "test_labs.py"]
    quick = [item for item in untimed if item.path.name == "test_kernels.py"]
    paired = [item for pair in zip(labs, quick, strict=False) for item in pair]
    items[:] = paired + [item for item in items if item not in paired]


@pytest.fixture(scope="session", autouse=True)
def device():
    try:
        session.start("gpu", source="make gpu-test")
    except GpuLabError as error:
        pytest.exit(str(error), returncode=1)
    return session.backend().device
