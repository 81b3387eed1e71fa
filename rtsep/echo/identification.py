"""Estimates an acoustic path from takes of what was played and what was recorded, by least squares.

It minimises the sum of the takes' squared errors, each over that take's noise power. Every round measures the noises,
and then takes a Newton step, which conjugate gradients find. take_network.py has the other method.
"""

from collections.abc import Sequence

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft
from scipy.ndimage import uniform_filter1d
from scipy.sparse.linalg import LinearOperator, cg

from rtsep.core.arrays import Doubles, Floats

ROUNDS, STEPS = 3, 100  # of Newton steps, and of conjugate gradients within each
FURTHEST = 20  # seconds by which a recording may start before or after its playing
LEAK = 1e-5  # of the played signal's mean power: it keeps unplayed frequencies at zero
AHEAD = 0.005  # seconds of response before the direct sound

Take = tuple[Floats, Floats]  # (frames,) played and (frames, microphones) recorded


def _likeness(take: Take, size: int) -> np.ndarray:
    """The phases of the first microphone's transfer function, wherever enough was played."""
    played, recorded = rfft(take[0], size), rfft(take[1][:, 0], size)
    strength = uniform_filter1d(np.abs(played) ** 2, 65)
    product = recorded * played.conj()
    return np.asarray(product / (np.abs(product) + 1e-30) * (strength > 1e-5 * strength.mean()))


def _peak(spectrum: np.ndarray, size: int) -> float:
    """The lag of a correlation's peak, to a hundredth of a sample."""
    correlation = irfft(spectrum, size)
    top = (int(np.abs(correlation).argmax()) + size // 2) % size - size // 2
    near, fractions = np.arange(-256, 257), np.arange(-100, 101) / 100
    between = np.sinc(fractions[:, None] - near) @ (correlation[(top + near) % size] * np.hanning(len(near)))
    return top + float(fractions[np.abs(between).argmax()])


class AlignedTake:
    def __init__(self, take: Take, delay: float, taps: int) -> None:
        """The played signal is moved `delay` samples later, so that every take sees the same response."""
        played, recorded = take
        self.taps, self.recorded = taps, recorded.T - recorded.mean(0, np.float64)[:, None]
        self.size = size = next_fast_len(max(len(played), len(recorded)) + int(abs(delay)) + 2 * taps, True)
        self.played = rfft(played.astype(np.float64), size) * np.exp(-2j * np.pi * delay * np.fft.rfftfreq(size))
        self.autocorrelation = irfft(np.abs(self.played) ** 2, size)[:taps]
        self.level = float(np.mean(self.recorded**2)) + 1e-30

    def error(self, response: Doubles) -> Doubles:
        """What a (microphones, taps) response leaves of the recording."""
        heard: Doubles = irfft(rfft(response, self.size) * self.played, self.size)
        return np.asarray(self.recorded - heard[:, : self.recorded.shape[1]])

    def noise(self, error: Doubles) -> float:
        return float(np.mean(error**2)) + 1e-15 * self.level

    def gradient(self, response: Doubles) -> tuple[Doubles, float]:
        """The gradient over the whole take, and the noise."""
        error = self.error(response)
        return irfft(rfft(error, self.size) * self.played.conj(), self.size)[:, : self.taps], self.noise(error)


def _decorrelated(gradient: Doubles, autocorrelation: Doubles) -> Doubles:
    """The step that a gradient asks for once the played signal's own correlation is taken out."""
    taps = len(autocorrelation)

    def spectrum_of(lags: Doubles) -> Doubles:
        return np.asarray(rfft(np.r_[lags, 0, lags[:0:-1]]).real)

    def through(spectrum: Doubles) -> LinearOperator:
        return LinearOperator((taps, taps), lambda x: irfft(rfft(x, 2 * taps) * spectrum)[:taps], dtype=np.float64)

    smooth = spectrum_of(autocorrelation * np.linspace(1, 0, taps))
    system, inverse = through(spectrum_of(autocorrelation)), through(1 / smooth)
    return np.array([cg(system, row, rtol=1e-5, maxiter=STEPS, M=inverse)[0] for row in gradient])


def align(takes: Sequence[Take], rate: int, taps: int) -> tuple[list[AlignedTake], list[float]]:
    """Also returns the delays in seconds. Each take may have its own, as separate runs of a sound card do."""
    longest = max(len(signal) for take in takes for signal in take)
    size = next_fast_len(longest + min(longest, FURTHEST * rate), True)
    likenesses = [_likeness(take, size) for take in takes]
    first = round(_peak(likenesses[0], size))
    delays = [first, *(first + _peak(likeness * likenesses[0].conj(), size) for likeness in likenesses[1:])]
    aligned = [AlignedTake(take, delay - round(AHEAD * rate), taps) for take, delay in zip(takes, delays, strict=True)]
    return aligned, [delay / rate for delay in delays]


def least_squares(takes: Sequence[AlignedTake]) -> Doubles:
    """The response as (microphones, taps)."""
    response = np.zeros((len(takes[0].recorded), takes[0].taps))
    for _ in range(ROUNDS):
        gradients, noises = map(np.array, zip(*(take.gradient(response) for take in takes), strict=True))
        weights = noises.min() / noises
        autocorrelation = weights @ np.array([take.autocorrelation for take in takes])
        leak = LEAK * autocorrelation[0] + 1e-30
        autocorrelation[0] += leak
        response += _decorrelated(np.tensordot(weights, gradients, 1) - leak * response, autocorrelation)
    return response


def fits(takes: Sequence[AlignedTake], response: Doubles) -> list[float]:
    """dB by which each recording exceeds what the response leaves of it."""
    return [float(10 * np.log10(take.level / take.noise(take.error(response)))) for take in takes]


def reverberation_time(response: Doubles, rate: int) -> float | None:
    """RT60 from Schroeder's decay curve between -5 and -25 dB, in the band where every take has sound."""
    hertz = np.fft.rfftfreq(2 * len(response), 1 / rate)
    band = irfft(rfft(response, 2 * len(response)) * ((hertz > 200) & (hertz < 4000)))[: len(response)]
    left = np.cumsum(band[: np.abs(band).argmax() + round(AHEAD * rate) : -1] ** 2)[::-1] + 1e-300
    decay = 10 * np.log10(left / left[:1])
    fitted = np.flatnonzero((decay < -5) & (decay > -25))
    return round(float(-60 / rate / np.polyfit(fitted, decay[fitted], 1)[0]), 3) if len(fitted) > 1 else None
