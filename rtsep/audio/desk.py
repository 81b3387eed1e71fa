"""Which channels are made of others by a desk, and which only hear the same room.

A mix or a copy is a sum of other channels with gains that are never negative, all at one delay. The gains are fitted
afresh in every frame and band, so faders, compressors and equalisers change nothing. A room is no such sum.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from rtsep.audio.profile import Profile
from rtsep.core.arrays import Doubles
from rtsep.core.spectra import correlation_peaks, power

BANDS = 4
SWEEPS = 60  # of coordinate descent
AUDIBLE = 10  # times its floor's power, from which a channel's frames count
FINENESS = 8  # steps of a correlation for each sample of the band
SHARED = 7  # standard deviations of a correlation's peak that chance does not reach
WIRED = 0.2  # the height of a peak from which its delay may be a desk's
LONGEST_LATENCY = 0.02  # seconds, of a desk


class Desk:
    """Of some of a profile's channels, which it numbers as the profile does."""

    def __init__(self, profile: Profile, channels: Sequence[int]) -> None:
        self._profile, self._place = profile, {channel: place for place, channel in enumerate(channels)}
        spectra = profile.spectra[:, channels]
        spectra /= np.sqrt(power(spectra).mean((0, 2), keepdims=True)) + np.float32(1e-20)
        spectra /= np.sqrt(np.median(power(spectra).mean(0), 0)) + np.float32(1e-20)  # every frequency has a say
        self._spectra = spectra
        self._bands = [slice(*ends) for ends in pairwise(np.linspace(0, spectra.shape[2], BANDS + 1).astype(int))]
        parts = [np.ascontiguousarray(spectra[..., band]).view(np.float32).astype(float) for band in self._bands]
        self._products = np.stack([part @ part.swapaxes(1, 2) for part in parts], 1)  # (frames, bands, k, j)
        self._lags, self._heights, self._chances = self._correlations()

    def _correlations(self) -> Doubles:
        """GCC-PHAT of every pair: the seconds by which the first is late, the peak's height, and its deviation."""
        profile = self._profile
        sounding = profile.sounding[profile.sampled][:, list(self._place)]
        phases = (self._spectra / (np.abs(self._spectra) + np.float32(1e-20)) * sounding[..., None]).T.copy()
        sums, terms = phases @ phases.conj().swapaxes(1, 2), len(phases) * (sounding.T @ sounding.astype(float)) + 1
        first, size = round(profile.hertz[0] * profile.period), FINENESS * 2 * len(phases)
        rows = (np.abs(np.fft.irfft(np.pad(row, ((0, 0), (first, 0))), size)) for row in sums.transpose(1, 2, 0))
        lags, heights = np.array([correlation_peaks(row, profile.period) for row in rows]).swapaxes(0, 1)
        return np.array([lags, heights * size / 2 / terms, np.sqrt(0.5 / terms)])

    def share_sound(self, first: int, second: int) -> bool:
        pair = self._place[first], self._place[second]
        return bool(self._heights[pair] > SHARED * self._chances[pair])

    def unexplained(self, channel: int, others: Sequence[int]) -> tuple[float, float]:
        """The share of a channel's power that no sum of the others accounts for: its frames' median and mean."""
        profile, k, sources = self._profile, self._place[channel], [self._place[other] for other in others]
        powers, clipped = profile.powers[profile.sampled, channel], profile.clipped[profile.sampled, channel]
        frames = (powers > min(AUDIBLE * profile.floors[channel], profile.tops[channel] / 2)) & ~clipped
        if not sources or not frames.any():
            return 1, 1
        products, lags = self._products[frames], self._lags[k, sources]
        late = (self._heights[k, sources] > WIRED) & (lags > 1e-5) & (lags < LONGEST_LATENCY)
        crosses = [products[:, :, k, sources]]
        if late.any():
            spectra = self._spectra[frames]
            terms = spectra[:, [k]] * spectra[:, sources].conj()
            for lag in np.unique(lags[late].round(5)):
                turned = (terms * np.exp(2j * np.pi * lag * profile.hertz).astype(np.complex64)).real
                crosses.append(np.stack([turned[..., band].sum(2) for band in self._bands], 1))
        explained = _explained(products[:, :, sources][..., sources], np.array(crosses))
        shares = min(np.maximum(1 - explained.sum(2) / products[:, :, k, k].sum(1), 0), key=np.mean)
        return float(np.median(shares)), float(shares.mean())


def _explained(products: Doubles, crosses: Doubles) -> Doubles:
    """The energy that non-negative least squares accounts for, from the normal equations of many small problems."""
    gains, left = np.zeros(crosses.shape), crosses.astype(float)
    for j in list(range(crosses.shape[-1])) * (SWEEPS if crosses.shape[-1] > 1 else 1):
        step = np.maximum(left[..., j] / (products[..., j, j] + 1e-20), -gains[..., j])
        gains[..., j] += step
        left -= step[..., None] * products[..., j, :]
    return np.asarray((gains * (crosses + left)).sum(-1))
