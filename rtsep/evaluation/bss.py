"""BSS Eval's SDR and SIR (Vincent, Gribonval and Fevotte 2006), from correlations that are summed block by block."""

from collections.abc import Sequence

import numpy as np
from scipy.fft import irfft, rfft
from scipy.linalg import cholesky, solve_triangular, toeplitz

from rtsep.core.arrays import Doubles
from rtsep.core.spool import Audio
from rtsep.evaluation.tir import decibels, energies

FILTER = 0.032  # seconds of distortion that are forgiven: the usual 512 taps at 16 kHz
MOST_TAPS, MOST_IN_ALL = 1536, 4096  # for one talker, and for all together
TRANSFORM = 1 << 15
LOADING = 1e-10
LARGEST = 100  # dB


class Projector:
    """Splits signals into what short filters make of the references, and the rest."""

    def __init__(self, references: Audio, talkers: Sequence[int], rate: int) -> None:
        """`references` is (frames, channels), of which those of the `talkers` count. None of these may be silent."""
        self._references, self._talkers = references, list(talkers)
        self._taps = min(round(FILTER * rate), MOST_TAPS, MOST_IN_ALL // len(talkers))
        lags, rows = self._correlations(references)[0][..., self._talkers], range(len(talkers))
        gram = np.block([[toeplitz(lags[i, :, j], lags[j, :, i]) for j in rows] for i in rows])
        gram[np.diag_indices_from(gram)] *= 1 + LOADING
        self._floor = 1e-14 * lags[0, 0, 0]  # so that a silent signal is all error
        spans = (slice(k * self._taps, (k + 1) * self._taps) for k in rows)
        self._factors = [cholesky(part, lower=True) for part in (*(gram[span, span] for span in spans), gram)]

    def _correlations(self, signals: Audio) -> tuple[Doubles, Doubles]:
        """(reference, lag, signal), and each signal's energy."""
        hop, count = TRANSFORM - self._taps, signals[:0].shape[1]
        total, whole = np.zeros((len(self._talkers), count, TRANSFORM // 2 + 1), complex), np.zeros(count)
        for start in range(0, len(signals), hop):
            pieces = self._references[start : start + hop].T[self._talkers], signals[start : start + TRANSFORM].T
            earlier, later = (rfft(piece.astype(np.float64, "C"), TRANSFORM) for piece in pieces)
            total += earlier.conj()[:, None] * later
            whole += energies(pieces[1][:, :hop])
        return np.asarray(irfft(total)[..., : self._taps].swapaxes(1, 2)), whole

    def ratios(self, signals: Audio) -> tuple[Doubles, Doubles]:
        """SDR and SIR in dB as (reference, signal), for (frames, channels) signals."""
        lags, whole = self._correlations(signals)
        *each, together = (
            (solve_triangular(factor, right, lower=True, check_finite=False) ** 2).sum(0)
            for factor, right in zip(self._factors, (*lags, np.concatenate(lags)), strict=True)
        )
        target = np.array(each)
        sdr, sir = (
            decibels(target, np.maximum(of - target, 0)).clip(-LARGEST, LARGEST)
            for of in (whole + self._floor, together)
        )
        return sdr, sir
