"""Scores that need only the outputs and the talkers alone, so any tool's result can have them."""

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rtsep.core.arrays import Doubles, Floats
from rtsep.evaluation.tir import decibels, energies

STOI_RATE = 10000  # its own; pystoi's resampler is many times slower than SciPy's


@dataclass(frozen=True)
class Quality:
    """Each array has one number for each talker."""

    sdr: Doubles
    sir: Doubles
    snr: Doubles  # allows no filter, so it also shows wrong level, tone or timing
    swapped: bool  # the outputs fit the talkers better the other way round, and are scored that way


class Judge:
    """Holds outputs of (frames, 2) to the talkers alone."""

    def __init__(self, references: Floats, rate: int) -> None:
        """Neither reference may be silent."""
        from rtsep.evaluation.bss import Projector  # brings in SciPy, which the demo does without

        self._references, self._rate, self._projector = references, rate, Projector(references, rate)

    def quality(self, outputs: Floats) -> Quality:
        sdr, sir = self._projector.ratios(outputs)
        swapped = bool(sir[:, ::-1].trace() > sir.trace())
        order = [int(swapped), int(not swapped)]
        errors = outputs[:, order] - self._references
        snr = decibels(energies(self._references.T), energies(errors.T))
        return Quality(sdr[[0, 1], order], sir[[0, 1], order], snr, swapped)

    @cached_property
    def _narrow_references(self) -> Floats:
        return self._narrowed(self._references)

    def _narrowed(self, audio: Floats) -> Floats:
        from scipy.signal import resample_poly

        return np.asarray(resample_poly(audio.T, STOI_RATE, self._rate, axis=1))

    def intelligibility(self, outputs: Floats) -> list[float | None]:
        """STOI, from 0 to 1. None for a talker who says too little for it."""
        from pystoi import stoi

        scores: list[float | None] = []
        for truth, heard in zip(self._narrow_references, self._narrowed(outputs), strict=True):
            with warnings.catch_warnings(record=True) as too_short:
                warnings.simplefilter("always", RuntimeWarning)
                score = float(stoi(truth, heard, STOI_RATE))
            scores.append(None if too_short else score)
        return scores
