"""Works out how a second recording lies on the first one's timeline: offset, drift and dropouts."""

from dataclasses import dataclass, field, replace

import numpy as np

from rtsep.clock.offset import likely_offsets, onsets
from rtsep.clock.patterns import RATE, narrowed, phases
from rtsep.clock.tracker import MEMORY, ClockTracker, Step
from rtsep.core.arrays import Doubles
from rtsep.core.blocks import Blocks, Reel
from rtsep.core.spectra import irfft, rfft, stft

TRIAL = 30  # seconds on which an offset is tried
OPENING = 150  # seconds
LONGEST_SEARCH = 12  # seconds before a step was noticed in which its place is looked for
ONE_CLOCK = 1e-6  # drift that a measurement can show between tracks of one recorder


@dataclass(frozen=True)
class Track:
    blocks: Blocks  # of one channel
    rate: int
    frames: int


@dataclass(frozen=True)
class Alignment:
    """Times are seconds in the first recording; a delay is how much later a sound is in the second."""

    offset: float = 0  # the delay at time 0
    drifts: Doubles = field(default_factory=lambda: np.zeros(1))  # one for each second
    steps: list[tuple[float, float]] = field(default_factory=list)  # the time and the size of each

    def drift_at(self, time: float) -> float:
        return float(self.drifts[min(max(int(time), 0), len(self.drifts) - 1)])

    def in_second(self) -> list[tuple[float, float]]:
        """The steps, with their times in the second recording."""
        earlier = np.cumsum([0, *(size for _, size in self.steps)])
        return [
            (time + self.offset + self.drifted(time) + earlier[k], size) for k, (time, size) in enumerate(self.steps)
        ]

    def drifted(self, time: float) -> float:
        """The delay that drift has added by this time."""
        return float(self.drifts[: max(int(time), 0)].sum()) + self.drift_at(time) * (time % 1)


class _Pass:
    """One run of the tracker along both recordings."""

    def __init__(self, tracks: tuple[Track, Track], start: int, end: int, delay: float, tracker: ClockTracker) -> None:
        """`delay` is a guess for the time `start`."""
        self._tracks, self.tracker = tracks, tracker
        self._reels = [Reel(track.blocks(), (LONGEST_SEARCH + 8) * track.rate) for track in tracks]
        self.drifts: list[float] = []
        self.places: list[float] = []  # of the tracker's steps
        self.start, self.end, self._delay = start, end, delay
        for second in range(start, end):
            self._delay += self.tracker.drift
            a, b, shift = self._second(second, self._delay + self.tracker.stepped)
            self.tracker.observe(a, b, second + 0.5, shift)
            self.drifts.append(self.tracker.drift)
            if len(self.places) < len(self.tracker.steps):
                self.places.append(self._place(self.tracker.steps[-1], second))

    def _second(self, second: int, delay: float) -> tuple[np.ndarray, np.ndarray, float]:
        first, other = self._tracks
        shift = round(delay * other.rate)
        a, b = (
            self._reels[0].read(second * first.rate, first.rate),
            self._reels[1].read(second * other.rate + shift, other.rate),
        )
        return a, b, shift / other.rate

    def _place(self, step: Step, now: int) -> float:
        """The moment before which short frames line up at the old delay, and after which at the new."""
        seconds = range(max(int(step.after) - 1, now - LONGEST_SEARCH, self.start), now + 1)
        seats = self.tracker.seats(now) or [self._delay + self.tracker.stepped]
        lags = np.add.outer(np.rint((np.array(seats) - np.mean(seats)) * RATE).astype(int), range(-2, 3)).ravel()
        framing, fits = stft(512, 8), []
        for size in (step.size, 0):
            delays = [np.mean(seats) - size - self.tracker.drift * (now - second) for second in seconds]
            pairs = [self._second(second, delay)[:2] for second, delay in zip(seconds, delays, strict=True)]
            signals = np.concatenate([[narrowed(signal) for signal in pair] for pair in pairs], 1)
            frames = np.lib.stride_tricks.sliding_window_view(signals, framing.size, 1)[:, :: framing.hop]
            correlation = np.abs(irfft(phases(*rfft(frames * framing.analysis_window))))
            fits.append(correlation[:, lags].max(1) ** 2)
        cut = int(np.cumsum(fits[0] - fits[1]).argmax())
        return seconds[0] + (cut * framing.hop + framing.size / 2) / RATE

    def alignment(self) -> Alignment:
        """Each second gets the drift that was fitted around it, and the delay lies midway between the talkers'."""
        fitted_by = np.minimum(np.arange(self.end) - self.start + MEMORY // 2, len(self.drifts) - 1)
        drifts = np.array(self.drifts)[np.maximum(fitted_by, min(MEMORY, len(self.drifts) - 1))]
        steps = [(place, step.size) for place, step in zip(self.places, self.tracker.steps, strict=True)]
        last = np.mean(self.tracker.seats(self.end) or [self._delay + self.tracker.stepped])
        return Alignment(float(last - self.tracker.stepped - drifts.sum()), drifts, steps)


def _overlap(tracks: tuple[Track, Track], delay: float) -> tuple[int, int]:
    first, second = (track.frames / track.rate for track in tracks)
    return max(0, int(np.ceil(-delay))), int(min(first, second - delay))


def align(tracks: tuple[Track, Track]) -> Alignment | None:
    """None if the tracks share no sound. Drift too slight to be sure of is none."""
    for time, delay in (*likely_offsets(*(onsets(track.blocks(), track.rate) for track in tracks)), (0, 0)):
        start, end = _overlap(tracks, delay)
        first = max(start, min(int(time) - TRIAL // 2, end - TRIAL))
        trial = _Pass(tracks, first, min(end, first + TRIAL), delay, ClockTracker()).tracker
        if (seats := trial.seats(start)) and (trial.matches or end - start < 4):
            delay = float(np.mean(seats)) - trial.stepped
            found = _Pass(tracks, start, end, delay, ClockTracker(trial.drift))
            if found.places and found.places[0] < start + OPENING:  # perhaps before both talkers had been heard
                opening = _Pass(tracks, start, min(end, start + OPENING), delay, ClockTracker(trial.drift))
                found = _Pass(tracks, start, end, delay, opening.tracker.rewound())
            alignment = found.alignment()
            if (
                np.abs(alignment.drifts).max() < ONE_CLOCK + 2 * found.tracker.uncertainty
                and abs(alignment.drifted(end)) < 2e-4
            ):
                return replace(alignment, drifts=np.zeros(1))
            return alignment
    return None
