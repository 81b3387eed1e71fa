"""The exact target-to-interference ratio. Signals are (frames, the mixture and then each talker's part, channels)."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtsep.core.arrays import Doubles, Floats


def decibels(wanted: NDArray[Any], unwanted: NDArray[Any]) -> Doubles:
    """Held to +-200, so that silence stays a number."""
    floor = 1e-20 * (wanted + unwanted) + 1e-300
    return np.asarray(10 * np.log10((wanted + floor) / (unwanted + floor)), np.float64)


def energies(channels: Iterable[Floats]) -> Doubles:
    """The sum of squares along each array's last axis, which then counts the arrays."""
    return np.stack([np.square(channel, dtype=np.float64).sum(-1) for channel in channels], -1)


def shares(signals: Floats) -> Doubles:
    """(2, channels): in channel k, the energy of talker k and that of the others together. Blocks' shares add up."""
    channels, talkers = range(signals.shape[2]), range(1, signals.shape[1])
    own = energies(signals[:, 1 + k, k] for k in channels)
    others = energies(np.sum([signals[:, n, k] for n in talkers if n != 1 + k], 0) for k in channels)
    return np.array([own, others])


def tir(signals: Floats) -> Doubles:
    """dB of talker k over the others in channel k."""
    return decibels(*shares(signals))


def tir_over_time(signals: Floats, window: int) -> Doubles:
    """(windows, channels). A last, partial window is left out."""
    ends = range(window, len(signals) + 1, window)
    return np.reshape([tir(signals[end - window : end]) for end in ends], (-1, signals.shape[2]))
