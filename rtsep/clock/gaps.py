"""Puts back, to the sample, the silences that a loop-back left out of a loudspeaker's reference.

The alignment finds the gaps between long stretches of sound, to within some tens of milliseconds. That much of a word
in the wrong place is a burst of echo, and short utterances between the stretches are not placed at all. But an echo is
the reference through one path, which a stretch reveals. With it, each placement has a squared error, and the best is
found by dynamic programming over short pieces, and then exactly around each cut.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from rtsep.clock.alignment import Alignment
from rtsep.clock.narrowband import Narrowband
from rtsep.clock.patterns import RATE
from rtsep.clock.tracker import SMALLEST_STEP
from rtsep.core.arrays import Complexes, Doubles

# In seconds.
LESSON = 6  # from which the path is learned, at most
MARGIN = 2  # of the stretch on either side that is placed anew
LONGEST_SOUND, LONGEST_SEARCH = 90, 60  # of reference between two stretches, and of delays at which it is sought
# In samples.
FRAME = 4096  # of the path's estimate
PIECE = 1024
PLAY = 128  # by which the alignment's own delays may be off
GAP_PRICE = 400  # in squared error, for a microphone whose loud moments have unit power


def _convolved(signal: Doubles, taps: Doubles) -> Doubles:
    size = 1 << (len(signal) + len(taps) - 2).bit_length()
    return np.fft.irfft(np.fft.rfft(signal, size) * np.fft.rfft(taps, size), size)[: len(signal) + len(taps) - 1]


def _spectra(signal: Doubles) -> Complexes:
    frames = np.lib.stride_tricks.sliding_window_view(signal, FRAME)[:: FRAME // 4]
    return np.asarray(np.fft.rfft(frames * np.hanning(FRAME)))


@dataclass(frozen=True)
class _Pair:
    heard: Narrowband
    played: Narrowband
    found: Alignment

    def reference(self, time: float, count: int) -> Doubles:
        """From what is heard at this time on, at the microphone's speed."""
        start, speed, finer = self.found.in_second(time) * RATE, 1 + self.found.drift_at(time), 8
        first = int(start) - PLAY
        samples = self.played.read(first, round(count * speed) + 2 * PLAY)
        size = 1 << len(samples).bit_length()
        fine = finer * np.fft.irfft(np.fft.rfft(samples, size), finer * size)
        return np.asarray(np.interp(finer * (start - first + speed * np.arange(count)), np.arange(len(fine)), fine))


class _Path:
    """The squared error between the whitened microphone and a reference's echo, in its two terms."""

    def __init__(self, pair: _Pair, start: float, end: float) -> None:
        first, count = round(start * RATE), max(round((end - start) * RATE), 2 * FRAME)
        self._heard, played = pair.heard, _spectra(pair.reference(first / RATE, count))
        heard = _spectra(pair.heard.read(first, count).astype(np.float64))
        own, theirs = (np.mean(np.abs(x) ** 2, 0) for x in (heard, played))
        path = np.mean(heard * played.conj(), 0) / (theirs + 1e-5 * theirs.mean() + 1e-30)
        weights = 1 / (np.convolve(own, np.ones(9) / 9, "same") + 1e-4 * own.mean() + 1e-30)
        weights /= np.quantile(np.abs(heard) ** 2 @ weights, 0.9) / len(own) / np.sum(np.hanning(FRAME) ** 2) + 1e-30
        self._matched = np.roll(np.fft.irfft(weights * path.conj()), FRAME // 2) * np.hanning(FRAME + 1)[:-1]
        self._overlap = np.fft.irfft(weights * np.abs(path) ** 2)[: FRAME // 2] * np.hanning(FRAME + 1)[FRAME // 2 : -1]
        self._overlap[1:] *= 2

    def evidence(self, start: int, count: int) -> Doubles:
        """By how much the error falls for each unit of reference at each of these samples."""
        heard = self._heard.read(start - FRAME // 2, count + FRAME).astype(np.float64)
        return 2 * _convolved(heard, self._matched)[FRAME:][:count]

    def cost(self, played: Doubles) -> Doubles:
        """By how much it rises as each sample joins those before it."""
        return played * _convolved(played, self._overlap)[: len(played)]


def _cheapest_lags(gains: Doubles, first: np.ndarray, last: np.ndarray) -> list[int]:
    """Through (pieces, lags), from one of the `first` lags to one of the `last`. A lag can only grow."""
    totals, sources, lags = np.where(first, 0, -np.inf), [], np.arange(gains.shape[1])
    for row in gains:
        best = np.maximum.accumulate(totals)
        sources.append(np.where(totals >= best - GAP_PRICE, lags, np.maximum.accumulate(lags * (totals == best))))
        totals = np.maximum(totals, best - GAP_PRICE) + row
    chosen = [int(np.where(last, totals, -np.inf).argmax())]
    for source in reversed(sources):
        chosen.append(int(source[chosen[-1]]))
    return chosen[::-1]


class _Region:
    """Reference that may lie from `start` on the microphone's timeline up to `slack` samples later."""

    def __init__(self, path: _Path, played: Doubles, start: int, slack: int) -> None:
        self._path, self._played, self._start, self._slack = path, played, start, slack

    def _gains(self, lag: int) -> Doubles:
        return self._played * self._path.evidence(self._start + lag, len(self._played))

    def runs(self, open_start: bool, open_end: bool) -> list[tuple[int, int]]:
        """The first sample and the lag of each run without a gap. Unless open, the ends join the stretches there."""
        pieces = self._played.reshape(-1, PIECE)
        reach = min(self._slack, LONGEST_SEARCH * RATE) + 2 * PLAY
        suggested = {0, self._slack}
        for least, count in [(-PLAY, reach)] + [(self._slack - PLAY, 2 * PLAY)] * (reach < self._slack + PLAY):
            evidence = self._path.evidence(self._start + least, len(self._played) + count)
            for at, piece in zip(range(0, len(self._played), PIECE), pieces, strict=True):
                fit = _convolved(evidence[at : at + count + PIECE], piece[::-1])[PIECE - 1 : -PIECE]
                suggested.add(least + int(fit.argmax()))
        lags = np.array(sorted(suggested))
        gains = np.array([self._gains(lag).reshape(-1, PIECE).sum(1) for lag in lags]).T
        chosen = lags[_cheapest_lags(gains, open_start | (lags <= PLAY), open_end | (lags >= self._slack - PLAY))]
        changes = np.flatnonzero(np.diff(chosen) > SMALLEST_STEP * RATE)
        return [(0, int(chosen[0])), *((int(k) * PIECE, int(chosen[k + 1])) for k in changes)]

    def cut(self, earlier: int, later: int, low: int, high: int) -> int:
        """The sample, from low to high, before which the reference has the earlier lag and from which the later."""
        before = self._gains(earlier) - self._path.cost(self._played)
        after = self._gains(later) - self._path.cost(self._played[::-1])[::-1]
        return low + int(np.r_[0, np.cumsum((before - after)[low:high])].argmax())

    def exactly(self, lag: int, low: int, high: int) -> float:
        """The lag of these samples, to a small part of one."""
        near, fine = np.arange(-16, 17), np.linspace(-2, 2, 513)
        if high - low < PIECE:
            return lag
        evidence = self._path.evidence(self._start + lag + low + near[0], high - low + len(near) - 1)
        fit = np.correlate(evidence, self._played[low:high])
        return lag + float(fine[(np.sinc(fine[:, None] - near) @ fit).argmax()])

    def placed(self, open_start: bool, open_end: bool) -> tuple[list[int], list[float]]:
        """The cuts, and the lags around them."""
        runs, cuts = self.runs(open_start, open_end), [0]
        for (_, earlier), (at, later) in pairwise(runs):
            cuts.append(self.cut(earlier, later, max(at - 2 * PIECE, cuts[-1]), at + 2 * PIECE))
        spans = pairwise([*cuts, len(self._played)])
        return cuts[1:], [self.exactly(lag, *span) for (_, lag), span in zip(runs, spans, strict=True)]


def _steps_between(
    pair: _Pair, earlier: tuple[float, float] | None, later: tuple[float, float] | None
) -> list[tuple[float, float]] | None:
    """Between two stretches of shared sound, or before the first or after the last. None if there is no telling."""
    found, sides = pair.found, []
    start, end = max(0, -found.offset), pair.heard.seconds
    if earlier:
        start = max(sum(earlier) / 2, earlier[1] - MARGIN)
        sides.append((max(earlier[0], earlier[1] - LESSON), earlier[1]))
    if later:
        end = min(sum(later) / 2, later[0] + MARGIN)
        sides.append((later[0], min(later[1], later[0] + LESSON)))
    speed = 1 + found.drift_at(start)
    sound = ((found.in_second(end) if later else pair.played.seconds) - found.in_second(start)) / speed
    first = round(start * RATE) if earlier else 0
    slack = round((end - sound) * RATE) - first
    if not PIECE / RATE < sound < LONGEST_SOUND or slack < SMALLEST_STEP * RATE:
        return None
    played = pair.reference(round(start * RATE) / RATE, int(sound * RATE) // PIECE * PIECE)
    path = _Path(pair, *max(sides, key=lambda side: side[1] - side[0]))
    cuts, lags = _Region(path, played, first, slack).placed(not earlier, not later)
    origin = start - (lags[0] if earlier else lags[-1]) / RATE
    return [
        (origin + (cut + a) / RATE, (a - b) / RATE * speed) for cut, (a, b) in zip(cuts, pairwise(lags), strict=True)
    ]


def with_exact_gaps(heard: Narrowband, played: Narrowband, found: Alignment) -> Alignment:
    """`found` aligns what a microphone `heard` with what a loudspeaker `played`."""
    if not np.isfinite(found.span).all():
        return found
    edges = [found.span[0], *(time for bounds in found.bounds for time in bounds), min(found.span[1], heard.seconds)]
    stretches, pair = list(zip(edges[::2], edges[1::2], strict=True)), _Pair(heard, played, found)
    steps = _steps_between(pair, None, stretches[0]) or []
    offset = found.offset - sum(size for _, size in steps)
    for step, sides in zip(found.steps, pairwise(stretches), strict=True):
        steps += _steps_between(pair, *sides) or [step]
    steps += _steps_between(pair, stretches[-1], None) or []
    return replace(found, offset=offset, steps=steps, bounds=[(time, time) for time, _ in steps])
