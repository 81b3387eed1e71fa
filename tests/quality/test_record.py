"""Holds separation to its recorded scores."""

import pytest

from tests.quality.record import CASES, losses, measured, recorded


@pytest.mark.parametrize("case", CASES)
def test_no_score_is_lost(case):
    assert losses(recorded()[case], measured(case)) == {}, "if this is meant, run: python -m tests.quality.record"


@pytest.mark.parametrize(
    ("constant", "value", "case"),
    [
        ("estimate.sway.ROUNDS", 1, "podcast / file, linear"),
        ("estimate.sway.FRAMES_PER_NUMBER", 30, "argument / file"),
        ("offline.ROUNDS", (1,), "argument / file"),
        ("track.seating.SMALLEST_JUMP", 1, "wireless, close / file"),
        ("pair.causal.STEPS", 1, "table / stream, linear"),
    ],
)
def test_the_record_sees_a_slip_that_breaks_nothing(monkeypatch, constant, value, case):
    monkeypatch.setattr(f"rtsep.separation.{constant}", value)
    assert "snr" in losses(recorded()[case], measured(case))
