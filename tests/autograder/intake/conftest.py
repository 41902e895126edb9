import pytest

from autograder.intake.collect import Sources, take_in
from tests.autograder.intake.test_platforms import write_sheet, write_zip
from tests.autograder.tiny_lab import LAB


@pytest.fixture
def take(course, tmp_path):
    def take(files, roster=None, timezone=""):
        sheet = roster and write_sheet(tmp_path / "roster.csv", roster)
        return take_in(course, LAB, Sources(write_zip(tmp_path / "d.zip", files), sheet, timezone))

    return take
