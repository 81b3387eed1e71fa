"""The first filters, from the moments in which each talker is the one who is heard.

In each bin of long frames, talker j's column of the mixing matrix A minimises the weighted square of x_k - A_kj x_j
over j's moments. As the seating says whose moments they are, no order of outputs is left to find.
"""

from functools import partial

import numpy as np

from rtsep.core.arrays import Complexes, Floats, aligned
from rtsep.core.bands import SPEECH_TOP
from rtsep.core.spectra import band_powers, cross, powers_of
from rtsep.separation.estimate.excerpt import Excerpt, Spectra
from rtsep.separation.estimate.filters import TINY, bounded, inverse, resized, taps_of
from rtsep.separation.estimate.iva import separate_bins

QUIET, EMPTY = 0.1, 1e-5  # of a bin's usual power and of all bins': points below these count for less
KNOWN = 0.5  # frames for which what was known before counts
DOMINANCE = 2  # power of its own microphone's share of a point, by which the point is weighed
FEWEST = 3  # moments in which each of two talkers must be heard for IVA to have something to find
ASIDES = 0.08  # of the moments: a talker with fewer spoke only under the other, whose path the regression finds twice
ENTANGLED = 0.17  # |A_12 A_21| from which regression alone cannot part two talkers
VOICE = 200, 2000  # Hz in which that is judged
ORDER_BANDS = 8  # in which IVA's outputs are matched to the talkers


def _regression(spectra: Spectra, alone: Floats, known: Complexes, dominance: int) -> Complexes:
    mixing, powers = known.copy(), [powers_of(channel) for channel in spectra.channels]
    total = np.add(powers[0], TINY, out=aligned(*powers[0].shape))
    for more in powers[1:]:
        total += more
    for j in np.flatnonzero(alone.any(1)):
        usual = np.einsum("t,tf->f", alone[j], powers[j]) / alone[j].sum()
        weights = np.add(powers[j], QUIET * usual + EMPTY * usual.mean() + TINY, out=aligned(*total.shape))
        np.divide(alone[j, :, None], weights, out=weights)
        for _ in range(dominance):
            weights *= powers[j]
            weights /= total
        sums = np.array([cross(channel, spectra.channels[j], weights) for channel in spectra.channels])
        sums += KNOWN * known[:, j]
        mixing[:, j] = sums / sums[j]
    return mixing


def _in_order(spectra: Spectra, alone: Floats, filters: Complexes) -> bool:
    """Whether the first of two outputs outweighs the second more in its own talker's frames than in the other's."""
    edges = np.geomspace(spectra.bin(VOICE[0]), spectra.bin(SPEECH_TOP), ORDER_BANDS + 1).astype(int)
    first, second = (band_powers(output, edges) for output in spectra.demixed(filters))
    dominance = ((first - second) / (first + second + TINY)).mean(1)
    return bool((dominance - dominance.mean()) @ (alone[0] - alone[1]) >= 0)


def entangled(mixing: Complexes, rate: int) -> bool:
    """Whether two of the microphones hear each other's talkers nearly as well as their own."""
    low, high = (round(hertz * taps_of(mixing) / rate) for hertz in VOICE)
    loops = np.median(np.abs(mixing[..., low:high] * mixing[..., low:high].swapaxes(0, 1)), 2)
    return bool(np.triu(loops, 1).max() > ENTANGLED)


def first_filters(excerpt: Excerpt, heard: Floats, known: Complexes) -> Complexes:
    """`heard` is (microphones, moments), and covers the excerpt. The mixing matrix `known` stands in for the absent."""
    spectra = Spectra(excerpt.workers, excerpt.channels)
    framing, moments = spectra.framing, heard.shape[1]
    middles = framing.start + framing.size / 2 + framing.hop * np.arange(len(spectra.channels[0]))
    by_frame = np.array([np.interp(middles / excerpt.length * moments - 0.5, range(moments), row) for row in heard])
    alone, known = np.maximum(2 * by_frame - by_frame.sum(0), 0).astype(np.float32), resized(known, framing.size)

    filters = None
    if excerpt.microphones == 2 and heard.sum(1).min() >= max(FEWEST, ASIDES * heard.sum()):
        mixing = _regression(spectra, alone, known, dominance=0)
        if entangled(mixing, spectra.rate):
            filters = separate_bins(
                excerpt, bounded(inverse(mixing), spectra.covariance), partial(_in_order, spectra, alone)
            )
    if filters is None:
        filters = bounded(inverse(_regression(spectra, alone, known, DOMINANCE)), spectra.covariance)
    return resized(filters, excerpt.taps, flatness=2)
