"""Filter matrices as (output, input, bin), whose lags run from -taps / 2 to taps / 2.

The *mixing* matrix holds each talker's paths to the microphones, over the path to their own, so its diagonal is 1. Its
inverse, the *demixing* matrix, then gives each talker as their own microphone heard them.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from rtsep.core.arrays import Complexes, Floats
from rtsep.core.spectra import cross, irfft, power, rfft

TINY = np.float32(1e-20)
LOUDEST = 1.5  # times its microphone's power that an output may have in any bin


def identity(microphones: int, bins: int) -> Complexes:
    return np.repeat(np.eye(microphones, dtype=np.complex64)[..., None], bins, 2)


def taps_of(filters: Complexes) -> int:
    return int(2 * (filters.shape[-1] - 1))


def product(a: Complexes, b: Complexes) -> Complexes:
    return np.asarray(sum(a[:, k, None] * b[k] for k in range(len(b))))


def inverse(filters: Complexes) -> Complexes:
    """Gauss-Jordan elimination in all bins at once. A bin that is singular gets large values, not infinite ones."""
    result = filters.copy()
    for k in range(len(result)):
        pivot, column = result[k, k].conj() / (power(result[k, k]) + np.float32(1e-10)), result[:, k].copy()
        result[:, k], result[k, k], column[k] = 0, 1, 0
        result[k] *= pivot
        result -= column[:, None] * result[k]
    return result


def covariance_of(spectrograms: Sequence[Floats]) -> Complexes:
    """(channel, channel, bin): the mean over frames of the first times the second's conjugate."""
    lower = [[cross(a, b) for b in spectrograms[: k + 1]] for k, a in enumerate(spectrograms)]
    rows = [[*row, *(later[k].conj() for later in lower[k + 1 :])] for k, row in enumerate(lower)]
    return np.asarray(np.array(rows) / np.float32(len(spectrograms[0])))


def input_powers(covariance: Complexes) -> Floats:
    return np.asarray(covariance.diagonal().real.T)


def output_powers(filters: Complexes, covariance: Complexes) -> Floats:
    return np.asarray(np.maximum((product(filters, covariance) * filters.conj()).real.sum(1), TINY))


def bounded(filters: Complexes, covariance: Complexes) -> Complexes:
    """Where the talkers cannot be told apart, demixing would take a huge gain."""
    excess = output_powers(filters, covariance) / (LOUDEST * input_powers(covariance) + TINY)
    return np.asarray(filters / np.sqrt(np.maximum(excess, 1))[:, None])


def projected_back(filters: Complexes) -> Complexes:
    """Scales rows of any size so that output k is its talker as microphone k hears them (Murata and others 2001)."""
    return np.asarray(filters * inverse(filters).diagonal().T[:, None])


@cache
def taper(taps: int, flatness: float) -> Floats:
    """A window over lags in transform order: 1 around lag 0, and 0 at the longest."""
    window: Floats = np.minimum(1, flatness * np.cos(np.pi * np.fft.fftfreq(taps)) ** 2).astype(np.float32)
    return window


def resized(filters: Complexes, taps: int, flatness: float | None = None) -> Complexes:
    """The same responses on another grid: tapered if a flatness is given, then cut short or padded with zeros."""
    responses = irfft(filters)
    if flatness:
        responses *= taper(responses.shape[-1], flatness)
    half = min(taps, responses.shape[-1]) // 2
    out = np.zeros((*filters.shape[:-1], taps), np.float32)
    out[..., :half], out[..., -half:] = responses[..., :half], responses[..., -half:]
    return rfft(out)


def stretched(values: Floats, bins: int) -> Floats:
    """Real values for each bin, interpolated onto another grid."""
    return np.interp(np.linspace(0, len(values) - 1, bins), np.arange(len(values)), values).astype(np.float32)
