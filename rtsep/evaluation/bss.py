"""BSS Eval's SDR and SIR (Vincent, Gribonval and Fevotte 2006), from correlations that are summed block by block."""

import numpy as np
from scipy.fft import irfft, rfft
from scipy.linalg import cholesky, solve_triangular, toeplitz

from rtsep.core.arrays import Doubles, Floats
from rtsep.evaluation.tir import decibels, energies

FILTER = 0.032  # seconds of distortion that are forgiven: the usual 512 taps at 16 kHz
MOST_TAPS = 1536
TRANSFORM = 1 << 15
LOADING = 1e-10
LARGEST = 100  # dB


class Projector:
    """Splits signals into what short filters make of two references, and the rest."""

    def __init__(self, references: Floats, rate: int) -> None:
        """`references` is (frames, 2). Neither may be silent."""
        self._references, self._taps = references, min(round(FILTER * rate), MOST_TAPS)
        lags = self._correlations(references)
        blocks = [[toeplitz(lags[i, :, j], lags[j, :, i]) for j in (0, 1)] for i in (0, 1)]
        for k in (0, 1):
            blocks[k][k][np.diag_indices(self._taps)] *= 1 + LOADING
        self._floor = 1e-14 * lags[0, 0, 0]  # so that a silent signal is all error
        self._factors = [cholesky(gram, lower=True) for gram in (blocks[0][0], blocks[1][1], np.block(blocks))]

    def _correlations(self, signals: Floats) -> Doubles:
        """(reference, lag, signal)."""
        hop, total = TRANSFORM - self._taps, np.zeros((2, 2, TRANSFORM // 2 + 1), complex)
        for start in range(0, len(signals), hop):
            pieces = self._references[start : start + hop], signals[start : start + TRANSFORM]
            earlier, later = (rfft(piece.T.astype(np.float64, "C"), TRANSFORM) for piece in pieces)
            total += earlier.conj()[:, None] * later
        return np.asarray(irfft(total)[..., : self._taps].swapaxes(1, 2))

    def ratios(self, signals: Floats) -> tuple[Doubles, Doubles]:
        """SDR and SIR in dB as (reference, signal), for (frames, 2) signals."""
        lags = self._correlations(signals)
        first, second, both = (
            (solve_triangular(factor, right, lower=True, check_finite=False) ** 2).sum(0)
            for factor, right in zip(self._factors, (*lags, np.concatenate(lags)), strict=True)
        )
        target = np.array([first, second])
        whole = energies(signals.T) + self._floor
        sdr, sir = (decibels(target, np.maximum(of - target, 0)).clip(-LARGEST, LARGEST) for of in (whole, both))
        return sdr, sir
