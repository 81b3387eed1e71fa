"""The clock tracker on bursts of noise with known delays."""

import numpy as np
import pytest

from rtsep.clock.patterns import RATE
from rtsep.clock.tracker import ClockTracker


@pytest.mark.parametrize(("usual", "rare"), [(24, 17), (56, 24)], ids=["stray readings", "a louder reflection"])
def test_midway_lies_between_the_direct_sounds(usual, rare):
    tracker, rng = ClockTracker(told=True, twins=0.012), np.random.default_rng(0)
    for second, delay in enumerate([usual, -24] * 6 + [rare] * 2):
        a = rng.standard_normal(RATE).astype(np.float32)
        tracker.observe(a, np.roll(a, delay) * np.float32(0.3 if delay > 0 else 3), second + 0.5, 0)
    assert tracker.midway(14) * RATE == pytest.approx(0, abs=0.5)
