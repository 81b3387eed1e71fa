"""Long filters, judged in short frames.

For each output k this minimises the sum over short frames and bins of sqrt|y_k - sum over j of d_kj * y_j|, where * is
convolution: IVA's sparse prior (Ono 2011), without its need for frames as long as the room's echo. In short frames a
talker is often silent, even between harmonics, and the others' bleed lies bare. The solver is preconditioned conjugate
gradients on iteratively reweighted least squares.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from rtsep.core.arrays import Complexes, Floats, aligned
from rtsep.core.native import floats, lib
from rtsep.core.spectra import PADDING, convolution, cross, energy, irfft, powers_of, rfft, row, shape_of
from rtsep.separation.estimate.excerpt import Excerpt, convolved
from rtsep.separation.estimate.filters import (
    TINY,
    bounded,
    output_powers,
    product,
    projected_back,
    resized,
    stretched,
    taper,
)

FRAME = 0.064  # seconds
DECAY = 0.2  # seconds in which the expected size of a correction falls to 1 / e; twice as fast toward the future
DAMPING = 0.3  # slows the bins where another talker has given little evidence
DETAIL = 0.6  # how far the preconditioner follows an output's fine spectrum, whose nulls are shallower than they look
FLOOR = 0.2  # of the mean level, added to each bin's


@cache
def _expected_size(taps: int, rate: int) -> Floats:
    lags = np.fft.fftfreq(taps) * taps / rate
    return (taper(taps, 2) * np.exp(-np.where(lags > 0, lags, -2 * lags) / DECAY)).astype(np.float32)


class _Outputs:
    """What the filters make of an excerpt, in the forms that the search needs."""

    def __init__(self, excerpt: Excerpt, filters: Complexes) -> None:
        signals, workers = excerpt.filtered(filters), excerpt.workers
        self.spectra = workers.each(workers.frames(FRAME).analyse, signals)
        self.blocks = workers.each(convolution(excerpt.taps).analyse, signals)
        self.powers = workers.each(powers_of, self.spectra)
        self.levels = np.array([powers.mean(0)[:-PADDING] for powers in self.powers])
        fine = output_powers(filters, excerpt.covariance) * np.float32(workers.frames(FRAME).hop)
        coarse = np.array([stretched(level, fine.shape[1]) for level in self.levels])
        self.detail = np.maximum(fine / (coarse + TINY), 0.1) ** DETAIL


class _Search:
    """For the filters that best predict one output's bleed from the other outputs."""

    def __init__(self, excerpt: Excerpt, outputs: _Outputs, k: int, others: list[int]) -> None:
        self._excerpt, self._outputs, self._k, self._others = excerpt, outputs, k, others
        self._framing, self._blocks = excerpt.workers.frames(FRAME), [outputs.blocks[j] for j in others]
        self._output, self._change = outputs.spectra[k], aligned(*outputs.spectra[k].shape)  # the output is used up
        self._weights, self._rivals = aligned(*shape_of(self._output)), outputs.powers[others[0]]
        for j in others[1:]:
            self._rivals = np.add(self._rivals, outputs.powers[j], out=aligned(*self._rivals.shape))
        self._levels = row(outputs.levels[k] + FLOOR * outputs.levels[k].mean() + 1e-6)

    def _reweigh(self, step: float) -> None:
        arrays = map(floats, (self._rivals, self._levels, aligned(2, len(self._levels)), self._weights))
        lib.rtsep_reweigh(shape_of(self._output), floats(self._output), floats(self._change), step, *arrays)

    def _gradient(self) -> Complexes:
        weighted = self._framing.synthesise(self._change, aligned(self._excerpt.length))
        blocks = convolution(self._excerpt.taps).transposed().analyse(weighted)
        return resized(np.array([cross(blocks, other) for other in self._blocks]), self._excerpt.taps)

    def _best_step(self, direction: Complexes) -> float:
        """Leaves what a unit step would subtract in self._change."""
        self._framing.analyse(convolved(self._blocks, direction, aligned(self._excerpt.length)), self._change)
        slope = cross(self._output, self._change, self._weights).real.sum()
        return float(slope / (energy(self._change, self._weights).sum() + TINY))

    def _preconditioner(self) -> Floats:
        weighted = np.array(
            [np.einsum("tf,tf->f", powers, self._weights)[:-PADDING] for powers in self._outputs.powers]
        )
        details, coarse = self._outputs.detail[self._others], weighted[self._others] + DAMPING * weighted[self._k]
        curvature = np.array([stretched(values, details.shape[1]) for values in coarse]) * details
        return np.asarray(1 / np.sqrt(curvature + 1e-4 * curvature.mean() + TINY))

    def solve(self, steps: int) -> Complexes:
        """(other output, bin)."""
        self._reweigh(0)
        scale, expected = self._preconditioner(), _expected_size(self._excerpt.taps, self._excerpt.workers.rate)
        found = direction = last_gradient = np.zeros(scale.shape, np.complex64)
        last_slope = np.inf
        for done in range(1, steps + 1):
            gradient = self._gradient()
            descent = scale * rfft(irfft(scale * gradient) * expected)
            slope, overlap = (float((g * descent.conj()).real.sum()) for g in (gradient, last_gradient))
            if slope <= 0:
                break
            direction = descent + max(0, (slope - overlap) / last_slope) * direction
            last_gradient, last_slope = gradient, slope
            step = self._best_step(direction)
            found = found + step * direction
            if done < steps:
                self._reweigh(step)
        return found


def refine(excerpt: Excerpt, filters: Complexes, steps: int, talkers: Sequence[int]) -> Complexes:
    """One round of `steps` conjugate gradients, on the bleed of these talkers.

    An output whose talker is absent holds only what is left of the others, and would be used to cancel them.
    """
    outputs = _Outputs(excerpt, filters)

    def improved(k: int) -> Complexes:
        if not (others := [j for j in talkers if j != k]):
            return np.asarray(filters[k])
        corrections = _Search(excerpt, outputs, k, others).solve(steps)
        return np.asarray(filters[k] - product(corrections[None], filters[others])[0])

    rows = np.array(excerpt.workers.each(improved, range(excerpt.microphones)))
    return resized(bounded(projected_back(rows), excerpt.covariance), excerpt.taps, flatness=4)
