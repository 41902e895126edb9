import string
from types import SimpleNamespace

import numpy as np
import pytest

from gpulab.experiments import RECORD_VARIABLE
from tests.claims import brief, claim, lesson_01, summary


def test_evidence_is_a_few_numbers():
    evidence = {"rates": {"up": np.linspace(1, 2, 1000)}, "pair": (1 / 3, 2), "timer": brief}
    assert brief(evidence) == "(rates: (up: median 1.5 of 1000), pair: [0.3333, 2], timer: brief)"
    assert brief(set(range(8, 132))) == "[8, 122 more, 131]"
    assert brief(list(string.ascii_lowercase)) == "[a, 24 more, z]"


def test_a_sweep_shows_every_point():
    assert brief(np.arange(11) / 2) == "[0, 0.5, 1, 1.5, 2, 2.5, 3, 3.5, 4, 4.5, 5]"


def test_a_long_table_leaves_room_for_the_figure_that_it_is_compared_with():
    text = summary({"table": dict.fromkeys(range(500), 0.25), "alone_ms": 0.02})
    assert text.startswith("(alone_ms: 0.02, table: (0: 0.25")
    assert len(text) < 500


@pytest.mark.parametrize(
    ("name", "measured", "recording", "checked"),
    [
        ("T4", False, "", []),
        ("H100", False, "", ["h100", "saved"]),
        ("H200", True, "", ["real"]),
        ("H100", True, "", ["real", "h100"]),
        ("H100", True, "1", ["real", "h100", "saved"]),
    ],
)
def test_which_claims_are_checked_where(name, measured, recording, checked, monkeypatch):
    monkeypatch.setenv(RECORD_VARIABLE, recording)
    device, kinds = SimpleNamespace(name=name, measured=measured), ["real", "h100", "saved"]
    assert claim("a mechanism", bool).applies_to(device)
    assert [kind for kind in kinds if claim("", bool, **{kind: True}).applies_to(device)] == checked


@pytest.mark.parametrize("holds", [lesson_01.has_a_tail, lesson_01.mean_is_dragged_up])
@pytest.mark.parametrize("paces_us", [(50, 50), (38, 56), (26, 130)])
def test_a_tail_is_told_from_a_change_of_pace(holds, paces_us):
    rng = np.random.default_rng(0)
    delays_us, even_noise_us = rng.exponential(4, 2000), rng.normal(0, 4, 2000)
    for readings_at_each in ([630, 1370], [1370, 630]):
        floor_us = np.repeat(paces_us, readings_at_each)
        assert holds(floor_us + delays_us)
        assert not holds(floor_us + even_noise_us)
        assert not holds(floor_us - delays_us)
