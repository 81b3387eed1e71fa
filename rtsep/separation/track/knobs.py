"""Finds where a gain knob was turned: the level between two microphones steps the same way for both their talkers.

A talker who leans changes only their own level. What is slow or small is left to the model of sway.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rtsep.core.arrays import Doubles

SPAN = 16  # of a talker's moments on either side of a step
SMALLEST = 3.5  # dB
CLEAR = 1.3  # times the interquartile range on either side
ALONE = 0.5  # how much a step counts that only one talker can show
MOST_STEPS = 32


def _steps(level: Doubles, talker: np.ndarray) -> Doubles:
    """Before each moment: the talker's next levels less their last, by medians and by means. NaN with too few.

    The first is 0 where the levels scatter too much to tell, as they do while both speak.
    """
    steps, before = np.full((2, len(level)), np.nan), np.cumsum(talker) - talker
    known = (before >= SPAN) & (before <= talker.sum() - SPAN)
    if known.any():
        spans, after = sliding_window_view(level[talker], SPAN), before[known]
        low, median, high = np.quantile(spans, [0.25, 0.5, 0.75], axis=1)
        medians, means = (usual[after] - usual[after - SPAN] for usual in (median, spans.mean(1)))
        scatter = np.maximum((high - low)[after], (high - low)[after - SPAN])
        steps[:, known] = medians * (np.abs(medians) > CLEAR * scatter), means
    return steps


def turned_gain(level: Doubles, first: np.ndarray) -> Doubles:
    """For each moment, the dB that knobs have added to `level`, around a mean of 0. `first` tells the talkers apart."""
    gain = np.zeros(len(level))
    for _ in range(MOST_STEPS if len(level) else 0):
        medians, means = np.array([_steps(level - gain, talker) for talker in (first, ~first)]).swapaxes(0, 1)
        witnesses = np.isfinite(medians).sum(0)
        agreed = np.fmax(np.fmin(*medians), -np.fmax(*medians)) * np.where(witnesses == 1, ALONE, 1)
        if not (agreed > SMALLEST).any():
            break
        turn = int(np.where(agreed > SMALLEST, np.abs(np.nansum(means, 0)), 0).argmax())
        gain[turn:] += np.nanmean(medians[:, turn])
    return gain - float(gain.sum()) / max(len(gain), 1)
