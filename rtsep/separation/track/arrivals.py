"""How each moment's sound reaches each pair of microphones: how much sooner at the first, and how much louder.

The delay is the peak of GCC-PHAT (Knapp and Carter 1976), taken on onsets only: a sound's first moments arrive before
its reflections do, and a fan has no onsets.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from rtsep.core.arrays import Doubles, Floats, aligned
from rtsep.core.bands import SPEECH_TOP
from rtsep.core.blocks import Tape
from rtsep.core.samples import remove_offsets
from rtsep.core.spectra import PADDING, correlation_peaks, irfft, joined, nearest_size, phase_transform, powers_of, stft

# All in seconds.
FRAME = 0.048
STRETCH = 20  # measured at once
LONGEST_DELAY = 0.7
NEAR = 0.006  # a longer delay is taken out before the short frames are compared
ONE_PATH = 0.0005  # the width of a peak

FRAMES = 8  # in a moment
RISE = 2  # power over that of the last frames from which a bin starts to count as an onset
FAINT = 1e-3  # of a band's mean power, below which nothing does
MUTED = 1e-11  # of a channel's loudest frame
UNSHARED = 0.02  # the weight of an onset that only one channel has
LEVEL_TOP = 4000  # Hz. Above this, level says more about where a head points.
FINENESS = 2  # steps of the correlation for each sample of the speech band
STEADY, MARGIN = 0.107, 1.3  # the share of steady noise that passes for onsets, and how far it strays
CLEAR = 5, 8  # standard deviations of a peak: what unrelated sounds may reach, and what counts in full
UNIQUE = 1.4, 2.2  # likewise, times the highest other peak


def moment_at(rate: int) -> int:
    """Samples in a moment."""
    return FRAMES * nearest_size(FRAME * rate) // 2


@dataclass(frozen=True)
class Arrivals:
    """Arrays of (pairs, moments), the pairs as itertools.combinations lists them."""

    polarity: Doubles  # for each microphone: -1 if it mostly swings against the first, else 1
    lead: Doubles  # seconds by which the sound reached the pair's first microphone before its second
    level: Doubles  # dB by which it was louder there
    dryness: Doubles  # dB by which its onsets were sharper there. NaN where there were too few to measure anything
    clarity: Doubles  # of the lead: from 0 for no common sound or a diffuse one, to 1
    uniqueness: Doubles  # of the lead: from 0 where another path is as strong, to 1

    @property
    def microphones(self) -> int:
        return len(self.polarity)

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return list(combinations(range(self.microphones), 2))


class _Onsets:
    """One channel's speech band, in short frames."""

    def __init__(self, signal: Floats, rate: int, moments: int) -> None:
        framing = stft(nearest_size(FRAME * rate))
        self.span, self.size = framing.size / rate, min(framing.size, nearest_size(FRAME * 2 * SPEECH_TOP))
        bins = self.size // 2 + 1
        spectra = framing.analyse(signal, aligned(moments * FRAMES + 2, *framing.shape(0)[1:]))
        self.spectra = np.ascontiguousarray(spectra[2:, :, : bins + PADDING])
        powers = powers_of(spectra[..., : bins + PADDING])
        usual, totals = powers.mean(0), powers.sum(1)
        self.alive = totals[2:] > MUTED * totals.max()
        powers += FAINT * usual + FAINT**2 * usual.mean() + np.float32(1e-30)
        self.weights = np.maximum(1 - RISE / 2 * (powers[1:-1] + powers[:-2]) / powers[2:], 0)
        self.weights[:, bins - 1 :] = self.weights[:, 0] = 0
        self.logarithms = np.log10(powers[2:, : round(LEVEL_TOP * self.span)])


def _levels(first: _Onsets, second: _Onsets, shared: Floats) -> tuple[Floats, Floats]:
    """Level and dryness. Onsets that only the louder channel has count a little, in case no bleed is heard."""
    differences = first.logarithms - second.logarithms
    low, by_moment = np.s_[..., : differences.shape[1]], (len(shared), -1)
    common = shared[low].reshape(by_moment)
    weights = common + UNSHARED * np.where(differences > 0, first.weights[low], second.weights[low]).reshape(by_moment)
    level = 10 * np.einsum("mp,mp->m", differences.reshape(by_moment), weights) / (weights.sum(1) + 1e-9)
    shares = np.array([side.weights.reshape(by_moment).mean(1) for side in (first, second)]) + 1e-6
    sounding = (shares.max(0) > STEADY * MARGIN) | (common.mean(1) > 2 * STEADY**2)
    sounding &= (first.alive & second.alive).reshape(by_moment).all(1)
    return level, np.where(sounding, 10 * np.log10(shares[0] / shares[1]), np.nan)


def _compare(first: _Onsets, second: _Onsets) -> Doubles:
    """The arrays of Arrivals, for one pair."""
    weights = (first.weights * second.weights).reshape(-1, FRAMES, first.weights.shape[1])
    phases = phase_transform(second.spectra, first.spectra).reshape(len(weights), FRAMES, 2, -1)
    summed = joined(np.einsum("mtpf,mtf->mpf", phases, weights))
    steps = FINENESS * first.size
    correlations = np.abs(irfft(np.pad(summed, ((0, 0), (0, steps // 2 + 1 - summed.shape[1])))))
    lead, height = correlation_peaks(correlations, first.span)
    deviation = np.sqrt(2 * np.einsum("mtf,mtf->m", weights, weights) + FRAMES) / steps
    level, dryness = _levels(first, second, weights)
    away = np.abs(np.fft.fftfreq(steps, 1 / first.span) - lead[:, None]) > ONE_PATH
    rival = np.where(away, correlations, 0).max(1) + 1e-30
    return np.array(
        [lead, level, dryness, np.interp(height / deviation, CLEAR, (0, 1)), np.interp(height / rival, UNIQUE, (0, 1))]
    )


def _far_delays(audio: Floats, rate: int) -> Iterable[int]:
    """For each pair, the samples by which its second channel is late, if that is more than short frames can span."""
    framing = stft(nearest_size(2 * LONGEST_DELAY * rate))
    bins = min(framing.size, nearest_size(2 * LONGEST_DELAY * SPEECH_TOP)) // 2 + 1
    spectra = [framing.analyse(channel)[..., : bins + PADDING].copy() for channel in audio]
    for first, second in combinations(spectra, 2):
        correlation = np.abs(irfft(joined(phase_transform(second, first).sum(0))))
        (delay,), (height,) = correlation_peaks(correlation[None], framing.size / rate)
        yield round(delay * rate) if abs(delay) > NEAR and height > CLEAR[1] * correlation.std() else 0


def measure(blocks: Iterable[Floats], rate: int, microphones: int) -> Arrivals:
    """Blocks are (frames, microphones). Only these few numbers a moment are kept."""
    tape, moment = Tape(blocks, microphones), moment_at(rate)
    found = [np.zeros((microphones * (microphones - 1) // 2, 5, 0))]
    products = np.zeros(microphones)
    while not tape.ended:
        audio = np.concatenate(list(tape.pieces(STRETCH * rate // moment * moment))).T.astype(np.float32, "C")
        remove_offsets(audio)
        products += np.einsum("mt,t->m", audio, audio[0])
        moments = -(-audio.shape[1] // moment)
        onsets, pairs = [_Onsets(channel, rate, moments) for channel in audio], []
        for (k, j), delay in zip(combinations(range(microphones), 2), _far_delays(audio, rate), strict=True):
            second = _Onsets(np.roll(audio[j], -delay), rate, moments) if delay else onsets[j]
            pairs.append(_compare(onsets[k], second))
            pairs[-1][0] += delay / rate
        found.append(np.array(pairs))
    return Arrivals(np.where(products < 0, -1.0, 1.0), *np.concatenate(found, 2).swapaxes(0, 1))
