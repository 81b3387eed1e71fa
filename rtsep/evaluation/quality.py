"""Scores that need only the outputs and the talkers alone, so any tool's result can have them."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.signal import resample_poly

from rtsep.core.arrays import Doubles, Floats
from rtsep.core.blocks import BLOCK
from rtsep.core.spool import Audio
from rtsep.evaluation.bss import Projector
from rtsep.evaluation.tir import decibels, energies

# STOI's own rate, frame and range: pystoi's resampler is many times slower than SciPy's.
STOI_RATE, STOI_FRAME, STOI_RANGE = 10000, 256, 1e-4
STOI_STRETCH = 60  # seconds that are scored at once, at most


@dataclass(frozen=True)
class Quality:
    """Each array has one number for each talker."""

    sdr: Doubles
    sir: Doubles
    snr: Doubles  # allows no filter, so it also shows wrong level, tone or timing
    order: list[int]  # the output that fits each talker best, and is scored as theirs
    swapped: bool  # that is not their own


class Judge:
    """Holds outputs of (frames, channels) to the talkers alone."""

    def __init__(self, references: Audio, rate: int, talkers: Sequence[int] | None = None) -> None:
        """Only these `talkers` are scored, by default all. None of them may be silent."""
        self._references, self._rate = references, rate
        self._talkers = list(talkers or range(references[:0].shape[1]))
        self._projector = Projector(references, self._talkers, rate)

    def quality(self, outputs: Audio) -> Quality:
        sdr, sir = self._projector.ratios(outputs)
        rows, order = linear_sum_assignment(sir, maximize=True)
        if sir[rows, order].sum() <= sir[rows, self._talkers].sum():
            order = np.array(self._talkers)
        totals = np.zeros((2, len(order)))
        for span in (slice(start, start + BLOCK) for start in range(0, len(outputs), BLOCK)):
            truth = self._references[span].T[self._talkers]
            totals += [energies(truth), energies(outputs[span].T[order] - truth)]
        swapped = order.tolist() != self._talkers
        return Quality(sdr[rows, order], sir[rows, order], decibels(*totals), order.tolist(), swapped)

    def _stretches(self, audio: Audio, channels: Sequence[int]) -> Iterator[Floats]:
        """(channels, frames) at STOI's rate."""
        edges = np.linspace(0, len(audio), 2 + (len(audio) - 1) // (STOI_STRETCH * self._rate)).astype(int)
        for start, end in pairwise(edges.tolist()):
            stretch = audio[start:end]
            yield np.array([resample_poly(stretch[:, k], STOI_RATE, self._rate) for k in channels])

    @cached_property
    def _speech(self) -> Doubles:
        """(stretch, talker): how many frames STOI counts as speech."""
        powers = [
            energies(truth[:, : truth.shape[1] // STOI_FRAME * STOI_FRAME].reshape(len(truth), -1, STOI_FRAME))
            for truth in self._stretches(self._references, self._talkers)
        ]
        floor = STOI_RANGE * np.concatenate(powers).max(0)
        return np.array([(frames > floor).sum(0) for frames in powers], np.float64)

    def intelligibility(self, outputs: Audio, order: Sequence[int] | None = None) -> list[float | None]:
        """STOI, from 0 to 1. None for a talker who says too little for it."""
        from pystoi import stoi

        weights, scores = self._speech.copy(), np.zeros_like(self._speech)
        pairs = self._stretches(self._references, self._talkers), self._stretches(outputs, order or self._talkers)
        for n, (truth, heard) in enumerate(zip(*pairs, strict=True)):
            for k in np.flatnonzero(weights[n]):
                with warnings.catch_warnings(record=True) as too_short:
                    warnings.simplefilter("always", RuntimeWarning)
                    score = stoi(truth[k], heard[k], STOI_RATE)
                scores[n, k], weights[n, k] = (0, 0) if too_short else (score, weights[n, k])
        return [float(s @ w / w.sum()) if w.any() else None for s, w in zip(scores.T, weights.T, strict=True)]
