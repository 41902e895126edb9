"""A released right answer stays among the known ones, unedited, so a check cannot outgrow it."""

import hashlib
import json
from pathlib import Path

import pytest

from autograder import known_answers

STORED = sorted(Path(__file__).parent.glob("right-answers-*.json"))
# It was listed as right, and is not: it gives up where the target needs more than 64 SMs.
CORRECTED = {"06-streams_for-times with events, from the largest down"}


def fingerprint(source):
    return hashlib.sha256(source.encode()).hexdigest()[:12]


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_released_right_answers_are_still_known_as_right(path):
    released = json.loads(path.read_text())["answers"]
    labs = {name[:2] for name in released}
    right = [answer for lab in labs for answer in known_answers.load(lab) if answer.right]
    today = {str(answer): fingerprint(answer.source) for answer in right}
    assert {name for name, mark in released.items() if today.get(name) != mark} <= CORRECTED
