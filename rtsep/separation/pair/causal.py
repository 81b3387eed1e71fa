"""Turns filters that reach far into the future into filters that look only a few samples ahead.

Cutting the future off would undo the cancellation. Instead each output gets the causal filter that comes closest to
the ideal one *on this audio*, with the other talker's error counted several times over.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtsep.core.arrays import Complexes, Floats
from rtsep.core.spectra import irfft, power, rfft
from rtsep.separation.estimate.filters import TINY, input_powers, inverse, output_powers, taps_of

OTHER_TALKER = 1  # how many extra times the other talker's error counts
STEPS = 10
FLOOR = 2e-3  # of the mean power, added to each bin's: an empty band would stall the search
TONE_BANDS = 32
PRECONDITIONER_BINS = 17


def _smoothed(values: NDArray[Any], width: int) -> NDArray[Any]:
    """The moving mean along the last axis."""
    padded = np.concatenate([values[..., width // 2 :: -1], values, values[..., : -width // 2 : -1]], -1)
    running = np.cumsum(padded, -1, np.result_type(values, np.float64))
    means: NDArray[Any] = ((running[..., width:] - running[..., :-width]) / width).astype(values.dtype)
    return means


class _Metric:
    """A Hermitian 2 x 2 matrix for each output and bin."""

    def __init__(self, powers: Floats, product: Complexes) -> None:
        self._powers, self._product = powers, product  # (output, microphone, bin) and (output, bin)
        self._across = np.stack([product.conj(), product], 1)

    def __call__(self, responses: Floats) -> Floats:
        spectra = rfft(responses)
        return irfft(spectra * self._powers + spectra[:, ::-1] * self._across)

    def smooth_inverse(self) -> "_Metric":
        powers, product = _smoothed(self._powers, PRECONDITIONER_BINS), _smoothed(self._product, PRECONDITIONER_BINS)
        scale = 1 / (powers[:, 0] * powers[:, 1] * np.float32(1.0001) - power(product) + TINY)
        return _Metric(powers[:, ::-1] * scale[:, None], -product * scale)


def _error_metric(ideal: Complexes, covariance: Complexes) -> _Metric:
    other = (inverse(ideal) * np.sqrt(output_powers(ideal, covariance))).swapaxes(0, 1)[
        ::-1
    ]  # (output, microphone, bin)
    unbounded = power(other)
    weight = OTHER_TALKER * np.minimum(1, 2 * input_powers(covariance).sum(0) / (unbounded.sum(1) + TINY))
    powers = input_powers(covariance) + weight[:, None] * unbounded
    product = covariance[0, 1] + weight * other[:, 0] * other[:, 1].conj()
    # The next sentence will not have this one's spectrum.
    powers, product = (part + 0.06 * _smoothed(part, 65) for part in (powers, product))
    powers += 1e-4 * powers + FLOOR * powers.mean() + 1e-9
    return _Metric(powers, product)


def fit_causal(ideal: Complexes, covariance: Complexes, ahead: int, start: Floats | None) -> Floats:
    """Responses in transform order that are zero beyond `ahead` samples of the future and half the taps of the past.

    Preconditioned conjugate gradients, from `start` or from the ideal filters cut short.
    """
    taps = taps_of(ideal)
    metric = _error_metric(ideal, covariance)
    precondition, target = metric.smooth_inverse(), irfft(ideal)
    allowed = np.roll(np.arange(taps) < taps // 2, -ahead).astype(np.float32)

    def dot(a: Floats, b: Floats) -> Floats:
        products: Floats = np.einsum("kmt,kmt->k", a, b)[:, None, None]
        return products

    responses = target * allowed if start is None else start.copy()
    residual = metric(target - responses) * allowed
    direction, last_slope = np.zeros_like(responses), np.ones((2, 1, 1), np.float32)
    for _ in range(STEPS):
        descent = precondition(residual) * allowed
        slope = dot(residual, descent)
        direction, last_slope = descent + slope / (last_slope + TINY) * direction, slope
        change = metric(direction) * allowed
        step = slope / (dot(direction, change) + TINY)
        responses += step * direction
        residual -= step * change
    return responses


def tone_correction(ideal: Complexes, responses: Floats, covariance: Complexes) -> Floats:
    """(output, 1, bin): the smooth gain that the causal filters lack. The closest fit is too quiet."""
    wanted, found = (
        _smoothed(output_powers(filters, covariance), ideal.shape[-1] // TONE_BANDS | 1)
        + 1e-5 * input_powers(covariance).mean()
        for filters in (ideal, rfft(responses))
    )
    correction: Floats = np.sqrt(wanted / (found + TINY))[:, None]
    return correction
