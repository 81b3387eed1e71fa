"""What the long filters leave behind, measured band by band: the post-filter's model of the scene."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rtsep.core.arrays import Floats
from rtsep.separation.iva.filters import TINY

LARGEST_SHARE = 0.1  # a signal that follows the other more closely than this is a sound of its own
NOISE_MARGIN = 1.5
SILENCE = 1e-9  # of the mean power
ENOUGH_FRAMES = 30
STEADY = 0.3  # seconds on either side over which bleed keeps its share
MARGIN = 16  # from a share where it is smallest to the most that it reaches
GUARD = 15  # from the share that a lone talker leaves to the one that is guarded against while both speak
BURSTS = 0.05  # share of the frames that is left out of that: a dropout or a stray word would outweigh all the rest
RING = 0.045  # seconds for which bleed outlasts its source


def lingering(values: Floats, keep: float) -> Floats:
    """Each frame's value, or an earlier one decayed by `keep` a frame if that is larger."""
    out, lag = values.copy(), 1
    while keep**lag > 1e-3 and lag < len(out):
        np.maximum(out[lag:], out[:-lag] * np.float32(keep**lag), out=out[lag:])
        lag *= 2
    return out


def sounding(powers: Floats) -> NDArray[np.bool_]:
    """Which frames of (frames, bands) are more than digital silence, after whatever filters it has been through."""
    middle: Floats = powers[:, powers.shape[1] // 3]
    return np.asarray(middle > SILENCE * middle.mean())


def noise_floor(powers: Floats) -> Floats:
    """The mean of the quietest stretches of (frames, bands). Digital silence says nothing about the room."""
    powers = powers[sounding(powers)]
    if len(powers) < 8:
        return np.zeros(powers.shape[1], np.float32)
    steady = (powers[1:-3] + powers[2:-2] + powers[3:-1]) / 3
    quiet = steady <= 3 * np.partition(steady, len(steady) // 30, axis=0)[len(steady) // 30]
    floor: Floats = (steady * quiet).sum(0) / quiet.sum(0, dtype=np.float32)
    return floor


@dataclass(frozen=True)
class Allowance:
    """How much of its source's power a signal may have, and still pass for bleed."""

    least: float  # however little is measured
    steady: float  # times the lowest share of the surrounding moments


WITH_SWAY, SWAY_UNDONE = Allowance(0.03, 16), Allowance(0.005, 7)


@dataclass(frozen=True)
class Leakage:
    """How much of one signal is only a copy of another."""

    signal: Floats  # (frames, bands) powers
    source: Floats  # likewise, with their ring
    share: Floats  # (bands,) of the source's power that shows up in the signal
    explained: Floats  # (bands,) the most of it that can pass for bleed
    noise: Floats  # (bands,) the signal's floor
    excess: Floats  # (frames,) how far the signal rises above both, as a logarithm: the evidence of its own talker

    @classmethod
    def measure(
        cls, signal: Floats, source: Floats, speech_bands: int, period: float, allowance: Allowance
    ) -> "Leakage":
        """From band powers, one frame every `period` seconds. The share is read where the source dominates most."""
        source, noise = lingering(source, np.exp(-period / RING)), noise_floor(signal)
        ratios = np.log((signal + TINY) / (source + TINY))
        overall = ratios[:, : speech_bands * 4 // 5].mean(1)
        dominated = overall <= np.partition(overall, len(overall) // 50)[len(overall) // 50] + 1.5
        share = np.exp(np.minimum(ratios[dominated].mean(0), np.log(LARGEST_SHARE))).astype(np.float32)
        explained = np.clip(MARGIN * share, allowance.least, 0.5)
        bleed = np.maximum(explained, _steady_share(ratios, period, allowance.steady)) * source
        unexplained = np.log(np.maximum(signal / (bleed + NOISE_MARGIN * noise + TINY), 1))
        return cls(signal, source, share, explained, noise, np.sqrt((unexplained[:, :speech_bands] ** 2).mean(1)))

    @property
    def expected(self) -> Floats:
        """The usual share. The measured one was read where it is smallest."""
        return self.share ** np.float32(0.8)

    def expected_when(self, alone: NDArray[np.bool_]) -> Floats:
        """The share to guard against, knowing the frames in which only the source's talker speaks."""
        least = self.expected * np.float32(0.3)
        if np.count_nonzero(alone) < ENOUGH_FRAMES:
            return least
        leaked, source = np.maximum(self.signal[alone] - self.noise, 0), self.source[alone]
        burst = (leaked / (source.mean(0) + TINY)).sum(1)
        usual = burst <= np.quantile(burst, 1 - BURSTS)
        heard = leaked[usual].sum(0) / (source[usual].sum(0) + TINY)
        share: Floats = np.clip(GUARD * heard, least, 3)
        return share

    def threshold(self, present: bool) -> float:
        """The excess that counts as speech: a tenth of what this talker reaches, if they are there at all."""
        return float(np.clip(0.1 * np.sort(self.excess)[len(self.excess) * 97 // 100], 0.05, 1)) if present else 1.0


def _steady_share(ratios: Floats, period: float, margin: float) -> Floats:
    """Bleed follows its source closely even while a swaying head makes it large, and another voice does not.

    So whatever stays near the lowest ratio of the surrounding moments can pass for bleed too.
    """
    reach = round(STEADY / period)
    lowest = np.pad(ratios, ((reach, reach), (0, 0)), "edge")
    lowest, width = (lowest[:-1] + lowest[1:]) / 2, 1
    while width < 2 * reach:
        step = min(width, 2 * reach - width)
        lowest, width = np.minimum(lowest[:-step], lowest[step:]), width + step
    share: Floats = np.exp(np.minimum(lowest + np.float32(np.log(margin)), np.float32(np.log(5))))
    return share
