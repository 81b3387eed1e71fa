"""Puts the same talker first at every frequency.

IVA can settle with a whole band swapped, most often the lowest. Each bin is therefore asked when its first output
outweighs its second. That pattern should match its neighbours', its region's and the whole spectrum's; and where
speech is too thin to tell, the bin should point where the other bins point.
"""

import numpy as np
from numpy.typing import NDArray

from rtsep.core.arrays import Complexes, Floats, aligned
from rtsep.core.bands import SPEECH_TOP
from rtsep.core.eigen import eigh
from rtsep.core.native import floats, lib
from rtsep.core.spectra import PADDING, irfft, nearest_size, power, rfft, row, shape_of
from rtsep.separation.estimate.excerpt import Spectra
from rtsep.separation.estimate.filters import TINY, inverse, output_powers

CELL = 16  # bins that the kernels treat as one

# The say of each kind of evidence, against 1 for the whole spectrum's pattern.
NEIGHBOUR, REGION, DIRECTION, LOW_DIRECTION, AS_FOUND = 8, 10, 0.6, 0.3, 0.5
REGION_WIDTH = 600  # Hz on either side, plus a tenth of the frequency
LOW = 200  # Hz. Below this are thumps and rumble, which need not keep time with the voice.
BANDS = 32
ROUNDS = 3
PATHS = 64  # lags that are considered as the direct paths
PATTERN = 1.5  # against 1 for direction, when a whole run of bands is turned round


def _unit(patterns: Floats) -> Floats:
    """Each column at unit length."""
    scaled: Floats = patterns / np.sqrt(np.einsum("tf,tf->f", patterns, patterns) + TINY)
    return scaled


def _dominance(spectra: Spectra, filters: Complexes) -> Floats:
    """(frames, padded bins), each column with zero mean and unit length."""
    first, second = spectra.demixed(filters)
    floor = row(0.002 * output_powers(filters, spectra.covariance).sum(0))
    pattern = aligned(*shape_of(first))
    lib.rtsep_dominance(shape_of(first), floats(first), floats(second), floats(floor), floats(pattern))
    pattern -= pattern.mean(0)
    pattern *= 1 / np.sqrt(np.einsum("tf,tf->f", pattern, pattern) + TINY)
    return pattern


def _agreement(cells: Floats, firsts: NDArray[np.intp]) -> Floats:
    """How alike the patterns of the bands are that start at these cells."""
    bands = _unit(np.add.reduceat(cells, firsts, 1))
    agreement: Floats = np.einsum("ta,tb->ab", bands, bands)
    np.fill_diagonal(agreement, 0)
    return agreement


class _Directions:
    """For each bin, the difference between where its two outputs' sounds come from."""

    def __init__(self, steering: Complexes) -> None:
        phase = np.subtract(*(2 * steering[0] * steering[1].conj()))
        level = np.subtract(*(power(steering[0]) - power(steering[1])))
        self._distance = np.sqrt(power(phase) + level**2) + 1e-9
        self._phase, self._level = phase * self._distance**-0.25, level * self._distance**-0.25

    def votes(self, signs: Floats) -> Floats:
        """How well each bin fits the few strong paths that the others show."""
        paths = irfft(self._phase * signs)
        paths *= paths**2 / (paths**2 + 60 * np.mean(paths**2) + TINY)
        phase, level = rfft(paths), np.mean(self._level * signs)
        agreement = (self._phase * phase.conj()).real + self._level * level
        votes: Floats = agreement / (self._distance**0.75 * np.sqrt(power(phase) + level**2) + TINY)
        return votes

    def by_band(self, signs: Floats, edges: NDArray[np.intp]) -> Floats:
        """(bands, features) whose sum over the bands is large when all of them point the same way."""
        bins = np.arange(edges[-1])
        member = (edges[:-1, None] <= bins) & (bins < edges[1:, None])
        spectra = np.zeros((len(member), nearest_size(3 * len(bins)) // 2 + 1), np.complex64)
        spectra[:, bins] = member * (self._phase * signs)[bins]
        paths = irfft(spectra) * (spectra.shape[1] - 1)
        strongest = np.argpartition(np.abs(np.cumsum(paths, 0)).max(0), -PATHS)[-PATHS:]
        features: Floats = np.c_[paths[:, strongest], np.add.reduceat((self._level * signs)[bins], edges[:-1])]
        return features


def _swapped_range(agreement: Floats, features: Floats) -> Floats:
    """Signs for the bands that turn round the one run of them, if any, that fits the rest better that way."""
    first, last = np.triu_indices(len(features))
    band = np.arange(len(features))
    signs = np.where((first[:, None] <= band) & (band < last[:, None]), -1, 1).astype(np.float32)
    summed = np.einsum("sa,af->sf", signs, features)
    direction = (summed[:, :-1].max(1) - summed[:, :-1].min(1)) ** 2 / 2 + summed[:, -1] ** 2
    pattern = np.einsum("sa,sa->s", np.einsum("sa,ab->sb", signs, agreement), signs)
    best: Floats = signs[np.argmax(direction / (direction[0] + TINY) + PATTERN * pattern / (np.abs(pattern[0]) + TINY))]
    return best


def align_bins(spectra: Spectra, filters: Complexes) -> Complexes:
    steering = inverse(filters)
    loudness = np.sqrt(power(steering).sum(0)) + TINY
    steering /= loudness
    filters = filters * loudness[:, None]
    pattern = _dominance(spectra, filters)
    by_cell = pattern.reshape(len(pattern), -1, CELL)
    links = NEIGHBOUR * np.einsum("tf,tf->f", pattern[:, 1:], pattern[:, :-1]) + np.float32(AS_FOUND)

    framing = spectra.framing
    speech_cells, cell = spectra.bin(SPEECH_TOP) // CELL, np.arange(by_cell.shape[1])
    reach = (spectra.bin(REGION_WIDTH) / CELL + 0.1 * cell).astype(int)
    lower, upper = np.maximum(cell - reach, 0), np.minimum(cell + reach + 1, len(cell))
    direction = DIRECTION + LOW_DIRECTION / (
        1 + (np.linspace(0, spectra.rate / 2, framing.bins, dtype=np.float32) / LOW) ** 2
    )

    directions = _Directions(steering)
    firsts = np.arange(BANDS) * speech_cells // BANDS
    band_of_bin = np.repeat(np.searchsorted(firsts, cell, "right") - 1, CELL)

    # The leading eigenvector is a start that no single swapped band can mislead.
    agreement = _agreement(np.einsum("tcb->tc", by_cell[:, :speech_cells]), firsts)
    signs = np.sign(eigh(agreement)[1][band_of_bin, -1]) * np.repeat(cell < speech_cells, CELL)
    for done in range(ROUNDS):
        cells = np.einsum("tcb,cb->tc", by_cell, signs.reshape(-1, CELL))
        if done == 1:
            features = directions.by_band(signs[:-PADDING], CELL * np.r_[firsts, speech_cells])
            turned = _swapped_range(_agreement(cells[:, :speech_cells], firsts), features)[band_of_bin]
            signs, cells = signs * turned, cells * turned[::CELL]
        running = np.pad(np.cumsum(cells, 1), ((0, 0), (1, 0)))
        whole, region = _unit(running[:, [speech_cells]]), _unit(running[:, upper] - running[:, lower])
        votes = np.einsum("tcb,tc->cb", by_cell, whole + REGION * bool(done) * region).ravel()
        votes[:-PADDING] += direction * directions.votes(signs[:-PADDING])
        lib.rtsep_best_signs(floats(votes), floats(links), framing.bins)
        signs = votes
    return np.asarray(np.where(signs[:-PADDING] > 0, filters, filters[::-1]))
