"""Finds the moment at which a talker changed seats.

One set of filters then fits neither side of that moment: each output holds bleed that the other output predicts, but
by a different filter before than after. A change is the cut at which two such filters explain most beyond one.
"""

from dataclasses import dataclass

import numpy as np

from rtsep.core.arrays import Complexes, Floats
from rtsep.core.spectra import power
from rtsep.separation.estimate.excerpt import Spectra
from rtsep.separation.estimate.filters import TINY

BAND = 120, 2700  # Hz. Above this a swaying head changes as much as a new seat.
GROUP = 15  # neighbouring bins that share a variance; one in three of them is looked at


@dataclass(frozen=True)
class Change:
    sample: int
    evidence: float  # in seconds of sound that the cut explains
    share: float  # the same, over the most that this cut could explain


def likeliest_change(spectra: Spectra, filters: Complexes, margin: float) -> Change | None:
    """The best cut at least `margin` seconds from both ends, if the excerpt is long enough to have one."""
    framing = spectra.framing
    skip = framing.size // 2 // framing.hop
    period = skip * framing.hop / spectra.rate
    low = spectra.bin(BAND[0])
    band = slice(low, low + (spectra.bin(BAND[1]) - low) // GROUP * GROUP, 3)
    outputs = np.array([y[::skip, 0, band] + 1j * y[::skip, 1, band] for y in spectra.demixed(filters)])
    frames, edge = outputs.shape[1], round(margin / period)
    if frames <= 2 * edge:
        return None

    powers = power(outputs)
    variance = np.einsum("ktgb->ktg", powers.reshape(2, frames, -1, GROUP // 3)) / (GROUP // 3)
    weights = np.repeat(
        1 / (variance + 0.1 * variance[::-1] + 0.01 * variance.mean(1, keepdims=True) + TINY), GROUP // 3, 2
    )
    products = np.cumsum(outputs * outputs[::-1].conj() * weights, 1)
    curvature = np.cumsum(powers[::-1] * weights + 0.3, 1)

    def explained(product: Complexes, curvature: Floats) -> Floats:
        shares: Floats = (power(product) / (curvature + 1)).mean(2).sum(0)
        return shares

    before = explained(products, curvature)
    gain = before + explained(products[:, -1:] - products, curvature[:, -1:] - curvature) - before[-1]
    cut = edge + int(gain[edge:-edge].argmax())
    return Change(
        cut * skip * framing.hop, float(gain[cut] * period), float(gain[cut] * frames / (cut * (frames - cut)))
    )
