"""The exact target-to-interference ratio, from signals of (frames, 3, 2): the mixture and each talker's part of it."""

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


def _ratio(windows: Floats) -> Doubles:
    return decibels(*(energies(windows[:, :, parts[k], k] for k in (0, 1)) for parts in ((1, 2), (2, 1))))


def tir(signals: Floats) -> Doubles:
    """dB of talker k over the other in channel k."""
    return np.asarray(_ratio(signals[None])[0])


def tir_over_time(signals: Floats, window: int) -> Doubles:
    """(windows, 2). A last, partial window is left out."""
    count = len(signals) // window
    return _ratio(signals[: count * window].reshape(count, window, *signals.shape[1:]))
