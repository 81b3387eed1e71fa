"""Stretches in which a channel is no microphone: it is muted or gated, or holds music that others hold too."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from rtsep.core.arrays import Floats
from rtsep.core.channels import edited_in

BLOCK = 0.016  # seconds
SHORTEST, MARGIN = 3, 1  # blocks: of an interruption, and the one at each end that finding it wears away
DEAD = 1e-10  # power of one channel relative to another, each against its own loudest: more than bleed can differ
WORTH_LEARNING = 1  # seconds that a set of microphones must work together
MOST_SETS = 4
BURST, BURST_REACH = 1.8, 8  # times the microphones' peak within so many blocks, which no talker in them can reach


def _widened(blocks: NDArray[np.bool_]) -> NDArray[np.bool_]:
    return np.asarray(sliding_window_view(np.pad(blocks, MARGIN), 2 * MARGIN + 1).any(1))


def _by_sample(blocks: NDArray[np.bool_], size: int, length: int) -> Floats:
    return np.interp(np.arange(length), (np.arange(len(blocks)) + 0.5) * size, blocks).astype(np.float32)


def _working(audio: Floats, size: int) -> NDArray[np.bool_]:
    """(microphones, blocks)."""
    slopes = np.diff(audio[:, : audio.shape[1] // size * size].reshape(len(audio), -1, size))
    powers = np.einsum("mbt,mbt->mb", slopes, slopes).astype(np.float64)
    relative = powers / (powers.max(1, keepdims=True) + 1e-300)
    faulty = relative < DEAD * relative.max(0)
    for k, j in combinations(range(len(audio)), 2):
        shared = np.einsum("bt,bt->b", slopes[k], slopes[j]).astype(float)
        faulty[[k, j]] |= edited_in(shared, powers[k], powers[j])
    lasting = sliding_window_view(np.pad(faulty, ((0, 0), (SHORTEST // 2,) * 2), "edge"), SHORTEST, 1)
    return ~np.array([_widened(spans.all(1)) for spans in lasting])


def working_sets(audio: Floats, rate: int) -> Iterator[tuple[list[int], Floats | None]]:
    """The sets of (microphones, samples) that work together for a while, and for each sample how far they do.

    That is None if they always do. Where no set has a say, the microphones pass through.
    """
    size = round(BLOCK * rate)
    working = _working(audio, size)
    if working.all():
        yield list(range(len(audio))), None
        return
    sets, numbers, counts = np.unique(working, axis=1, return_inverse=True, return_counts=True)
    worthy = [n for n in np.argsort(-counts) if sets[:, n].sum() > 1 and counts[n] * BLOCK >= WORTH_LEARNING]
    for number in worthy[:MOST_SETS]:
        yield np.flatnonzero(sets[:, number]).tolist(), _by_sample(numbers.ravel() == number, size, audio.shape[1])


def bursts(tracks: Floats, microphones: Floats, rate: int) -> Floats | None:
    """For each sample, how far the filters did not fit and made (microphones, samples) much louder. None if nowhere."""
    size = round(BLOCK * rate)
    starts = np.arange(0, microphones.shape[1], size)
    made, heard = (
        np.maximum(np.maximum.reduceat(x, starts, 1), -np.minimum.reduceat(x, starts, 1)).max(0)
        for x in (tracks, microphones)
    )
    burst = made > BURST * sliding_window_view(np.pad(heard, BURST_REACH), 2 * BURST_REACH + 1).max(1)
    return _by_sample(_widened(burst), size, microphones.shape[1]) if burst.any() else None
