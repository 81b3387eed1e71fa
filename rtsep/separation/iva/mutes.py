"""Stretches that cannot be separated: above all, those in which a microphone is muted or gated."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from rtsep.core.arrays import Floats

BLOCK = 0.016  # seconds
SHORTEST, MARGIN = 3, 1  # blocks: of a mute, and the one at each end that finding it wears away
DEAD = 1e-5  # swing of one channel relative to the other, each against its own loudest: more than bleed can differ
BURST, BURST_REACH = 1.8, 8  # times the microphones' peak within so many blocks, which no talker in them can reach
MOST_CLIPPED = 0.15  # share of the blocks; with more, learning from them does less harm than losing them


def _in_blocks(audio: Floats, size: int) -> Floats:
    return audio[:, : audio.shape[1] // size * size].reshape(2, -1, size)


@dataclass(frozen=True)
class Mutes:
    share: Floats | None  # for each sample, 1 inside a mute and 0 away from it; None if there is none

    @classmethod
    def find(cls, audio: Floats, rate: int) -> "Mutes":
        """`audio` is (2, samples)."""
        size = round(BLOCK * rate)
        swing = np.ptp(_in_blocks(audio, size), axis=2)
        swing /= swing.max(1, keepdims=True) + np.float32(1e-30)
        dead = np.convolve((swing < DEAD * swing[::-1]).any(0), np.ones(SHORTEST), "same") == SHORTEST
        return cls._around(dead, size, audio.shape[1]) if dead.any() else cls(None)

    @classmethod
    def bursts(cls, rendered: Floats, original: Floats, rate: int) -> "Mutes":
        """Where the filters did not fit, and made (2, samples) audio much louder. That passes through too."""
        size = round(BLOCK * rate)
        starts = np.arange(0, original.shape[1], size)
        made, heard = (
            np.maximum(np.maximum.reduceat(x, starts, 1), -np.minimum.reduceat(x, starts, 1))
            for x in (rendered, original)
        )
        nearby = sliding_window_view(np.pad(heard.max(0), BURST_REACH), 2 * BURST_REACH + 1).max(1)
        burst = made.max(0) > BURST * nearby
        return cls._around(burst, size, original.shape[1]) if burst.any() else cls(None)

    @classmethod
    def _around(cls, blocks: NDArray[np.bool_], size: int, length: int) -> "Mutes":
        widened = np.convolve(blocks, np.ones(2 * MARGIN + 1), "same") > 0
        return cls(np.interp(np.arange(length), (np.arange(len(blocks)) + 0.5) * size, widened).astype(np.float32))

    def erased(self, audio: Floats) -> Floats:
        return (
            audio
            if self.share is None
            else (audio - audio.mean(-1, keepdims=True)) * (1 - self.share[: audio.shape[-1]])
        )

    def passed_through(self, rendered: Floats, original: Floats) -> Floats:
        if self.share is not None:
            rendered += (original - rendered) * self.share[: original.shape[-1]]
        return rendered


def without_clipping(audio: Floats, rate: int) -> Floats:
    """(2, samples) to learn from, faded out wherever a channel sits at its peak."""
    size = round(BLOCK * rate)
    blocks = _in_blocks(audio, size)
    clipped = np.zeros(blocks.shape[1], bool)
    for peaks in (blocks.max(2), -blocks.min(2)):
        at_limit = peaks >= 0.9999 * peaks.max(1, keepdims=True)
        clipped |= (at_limit & (at_limit.sum(1, keepdims=True) > 2) & (peaks > 0)).any(0)
    if not 0 < clipped.mean() < MOST_CLIPPED:
        return audio
    return Mutes._around(clipped, size, audio.shape[1]).erased(audio)
