"""Estimates an acoustic path from takes of what was played and what was recorded.

The takes are the nodes of a fully linked diffusion network, in block form: each node computes the gradient over its
whole take, the combination weighs the nodes by how little noise they have, and the step is fully decorrelated. So three
rounds reach what sample-by-sample adaptation only approaches.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft
from scipy.ndimage import uniform_filter1d
from scipy.sparse.linalg import LinearOperator, cg

from rtsep.core.arrays import Doubles, Floats

ROUNDS, STEPS = 3, 100  # of adapting and combining, and of conjugate gradients within each
FURTHEST = 20  # seconds by which a recording may start before or after its playing
LEAK = 1e-5  # of the played signal's mean power: it keeps unplayed frequencies at zero
AHEAD = 0.005  # seconds of response before the direct sound

Take = tuple[Floats, Floats]  # (frames,) played and (frames, microphones) recorded


@dataclass(frozen=True)
class Path:
    response: Doubles  # (taps, microphones), from AHEAD seconds before the direct sound
    delays: list[float]  # of the direct sound in each take, in seconds
    fits: list[float]  # dB by which each recording exceeds what the response leaves of it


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


class _Node:
    def __init__(self, take: Take, delay: float, taps: int) -> None:
        """The played signal is moved `delay` samples later, so that every node sees the same response."""
        played, recorded = take
        self._taps, self.recorded = taps, recorded.T - recorded.mean(0, np.float64)[:, None]
        self._size = size = next_fast_len(max(len(played), len(recorded)) + int(abs(delay)) + 2 * taps, True)
        self._played = rfft(played.astype(np.float64), size) * np.exp(-2j * np.pi * delay * np.fft.rfftfreq(size))
        self.autocorrelation = irfft(np.abs(self._played) ** 2, size)[:taps]

    def adapt(self, response: Doubles) -> tuple[Doubles, float]:
        """The gradient over the whole take, and the power of what the response leaves of it."""
        error = (
            self.recorded - irfft(rfft(response, self._size) * self._played, self._size)[:, : self.recorded.shape[1]]
        )
        return irfft(rfft(error, self._size) * self._played.conj(), self._size)[:, : self._taps], float(
            np.mean(error**2)
        )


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


def identify(takes: Sequence[Take], rate: int, taps: int) -> Path:
    """Each take may have its own delay, as separate runs of a sound card do."""
    longest = max(len(signal) for take in takes for signal in take)
    size = next_fast_len(longest + min(longest, FURTHEST * rate), True)
    likenesses = [_likeness(take, size) for take in takes]
    first = round(_peak(likenesses[0], size))
    delays = [first, *(first + _peak(likeness * likenesses[0].conj(), size) for likeness in likenesses[1:])]
    nodes = [_Node(take, delay - round(AHEAD * rate), taps) for take, delay in zip(takes, delays, strict=True)]
    response = np.zeros((takes[0][1].shape[1], taps))
    levels = np.array([np.mean(node.recorded**2) for node in nodes]) + 1e-30
    for done in range(ROUNDS + 1):
        gradients, noises = map(np.array, zip(*(node.adapt(response) for node in nodes), strict=True))
        noises += 1e-15 * levels
        if done < ROUNDS:
            weights = noises.min() / noises
            autocorrelation = weights @ np.array([node.autocorrelation for node in nodes])
            leak = LEAK * autocorrelation[0] + 1e-30
            autocorrelation[0] += leak
            response += _decorrelated(np.tensordot(weights, gradients, 1) - leak * response, autocorrelation)
    return Path(response.T, [delay / rate for delay in delays], list(10 * np.log10(levels / noises)))


def reverberation_time(response: Doubles, rate: int) -> float | None:
    """RT60 from Schroeder's decay curve between -5 and -25 dB, in the band where every take has sound."""
    hertz = np.fft.rfftfreq(2 * len(response), 1 / rate)
    band = irfft(rfft(response, 2 * len(response)) * ((hertz > 200) & (hertz < 4000)))[: len(response)]
    left = np.cumsum(band[: np.abs(band).argmax() + round(AHEAD * rate) : -1] ** 2)[::-1] + 1e-300
    decay = 10 * np.log10(left / left[:1])
    fitted = np.flatnonzero((decay < -5) & (decay > -25))
    return round(float(-60 / rate / np.polyfit(fitted, decay[fitted], 1)[0]), 3) if len(fitted) > 1 else None
