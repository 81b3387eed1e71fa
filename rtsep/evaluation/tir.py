"""The exact target-to-interference ratio, from signals of (frames, 3, 2): the mixture and each talker's part of it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtsep.core.arrays import Doubles, Floats


def decibels(wanted: NDArray[Any], unwanted: NDArray[Any]) -> Doubles:
    """Held to +-200, so that silence stays a number."""
    floor = 1e-20 * (wanted + unwanted) + 1e-300
    return np.asarray(10 * np.log10((wanted + floor) / (unwanted + floor)), np.float64)


def _ratio(windows: Floats) -> Doubles:
    def energies(parts: tuple[int, int]) -> Doubles:
        return np.stack([np.square(windows[:, :, parts[k], k]).sum(1, np.float64) for k in (0, 1)], 1)

    return decibels(energies((1, 2)), energies((2, 1)))


def tir(signals: Floats) -> Doubles:
    """dB of talker k over the other in channel k."""
    return np.asarray(_ratio(signals[None])[0])


def tir_over_time(signals: Floats, window: int) -> Doubles:
    """(windows, 2). A last, partial window is left out."""
    count = len(signals) // window
    return _ratio(signals[: count * window].reshape(count, window, *signals.shape[1:]))
