"""Audio for the live tests, and ways to find it again in what a device heard."""

from functools import cache

import numpy as np
from scipy.signal import correlate, fftconvolve

from tests.support import RATE, at, voice

SPACING = 0.003  # seconds that sound takes from one seat to the next


def lag(whole, part):
    return int(correlate(whole, part, "valid").argmax())


def found_in(whole, part):
    """The stretch of `whole` that is most like `part`."""
    return whole[lag(whole[:, 0], part[:, 0]) :][: len(part)]


def noise(seconds, channels):
    return np.random.default_rng(0).uniform(-0.2, 0.2, (at(seconds), channels)).astype(np.float32)


@cache
def row_of_talkers(talkers, seconds, turn):
    """The microphones, and each one's own talker. They take turns, and each is 10 dB down at a neighbour's."""
    rng, time = np.random.default_rng(talkers), np.arange(at(seconds))
    own = np.array([voice(k, seconds) * (time // at(turn) % talkers == k) for k in range(talkers)]).T
    mix = own + 1e-4 * rng.standard_normal(own.shape)
    for k, j in np.argwhere(~np.eye(talkers, dtype=bool)):
        room = 0.015 * rng.standard_normal(RATE // 10) * np.exp(-np.arange(RATE // 10) / 400)
        response = np.r_[np.zeros(at(SPACING * abs(k - j))), 0.3 / abs(k - j), room]
        mix[:, k] += fftconvolve(own[:, j], response)[: len(mix)]
    return mix.astype(np.float32), own
