"""What separation took from a track, in a form that can be resampled and then taken from the original.

A block of it has the bleed in its first channel. If it is *gated*, a second channel holds a share of the whole track
that is taken away besides. That silences the bleed in treble that the other microphone's rate did not capture.
"""

from collections.abc import Iterable

import numpy as np

from rtsep.core.arrays import Floats

HOP = 0.008  # seconds between readings of the share

Pairs = Iterable[tuple[Floats, Floats]]
"""Blocks of the microphones, each with the same stretch of the talkers."""


def _treble_taken(heard: Floats, talker: Floats, hop: int, before: float) -> Floats:
    """(frames, 1): the share of the treble's amplitude that is gone, moving smoothly on from `before`."""
    starts = np.arange(0, max(1, len(heard) - hop // 2), hop)
    was, left = (np.add.reduceat(np.diff(x[:, 0], 3, append=[x[-1, 0]] * 3) ** 2, starts) for x in (heard, talker))
    shares = 1 - np.sqrt(np.minimum(1, (left + 1e-30) / (was + 1e-30)))
    smooth = np.interp(np.arange(len(heard)), np.r_[-1, starts + hop / 2], np.r_[before, shares])
    return smooth[:, None].astype(np.float32)


class Bleed:
    """Takes blocks of one microphone and of its talker."""

    def __init__(self, rate: int, gated: bool) -> None:
        self._hop, self._gated, self._last = round(HOP * rate), gated, 0.0

    def __call__(self, heard: Floats, talker: Floats) -> Floats:
        if not self._gated or not len(heard):
            return heard - talker
        share = _treble_taken(heard, talker, self._hop, self._last)
        self._last = share[-1, 0]
        return np.concatenate([heard * (1 - share) - talker, share], 1)


def without_bleed(track: Floats, bleed: Floats) -> Floats:
    remaining: Floats = track * (1 - bleed[:, 1:].sum(1, keepdims=True)) - bleed[:, :1]
    return remaining
