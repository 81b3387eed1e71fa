"""Works out how a second recording lies on the first one's timeline: offset, drift, dropouts and pauses.

The anchors give the delay to a few milliseconds, and the long pauses. The tracker then runs along them, and gives it to
a fraction of a sample.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from rtsep.clock.anchors import find_anchors
from rtsep.clock.narrowband import Narrowband
from rtsep.clock.patterns import RATE, phases
from rtsep.clock.stretches import (
    LONGEST_LEAK,
    Stretch,
    jump_between,
    leak_direction,
    one_direction,
    slope_of,
    stretches_of,
)
from rtsep.clock.tracker import FASTEST, MEMORY, SMALLEST_STEP, ClockTracker, Step
from rtsep.core.arrays import Doubles
from rtsep.core.spectra import irfft, stft
from rtsep.limits import MOST_MICROPHONES

OPENING = 150  # seconds
SETTLING = 60  # seconds after a step by which its size is known
MARGIN = 3  # seconds around a step's bounds in which it is also sought, because one match can be chance
CHANCE_FIT = 0.01  # of a short frame to unrelated sound. Each frame outside the bounds costs as much
ONE_CLOCK = 1e-6  # drift that a measurement can show between tracks of one recorder
UNFELT = 2e-4  # seconds of slip over a whole recording that such drift may add up to
TWINS = 0.012  # seconds by which two seats in a room can differ, if they are equally loud in both tracks
FEW_SECONDS = 4  # in which no fingerprint need return

_SHORT = replace(stft(512, 8), start=0)  # the frames that place a step

Tracks = tuple[Narrowband, Narrowband]


@dataclass(frozen=True)
class Alignment:
    """Times are seconds in the first recording; a delay is how much later a sound is in the second."""

    offset: float = 0  # the delay at time 0
    drifts: Doubles = field(default_factory=lambda: np.zeros(1))  # one for each second
    steps: list[tuple[float, float]] = field(default_factory=list)  # the time and the size of each
    span: tuple[float, float] = (-np.inf, np.inf)  # from the first shared sound to the last
    leak: tuple[float, float] | None = None  # on a call: the least and the most of the delay that is the network's
    bounds: list[tuple[float, float]] = field(default_factory=list)  # of each step: the shared sound on either side

    @property
    def drift(self) -> float:
        return float(self.drifts.mean())

    def drift_at(self, time: float) -> float:
        return float(self.drifts[min(max(int(time), 0), len(self.drifts) - 1)])

    def in_second(self, time: float) -> float:
        """The same moment in the second recording, before any step that happens just then."""
        return time + self.offset + self.drifted(time) + sum(size for at, size in self.steps if at < time)

    def drifted(self, time: float) -> float:
        """The delay that drift has added by this time."""
        whole = min(max(int(time), 0), len(self.drifts))
        return float(self.drifts[:whole].sum()) + self.drift_at(time) * (time - whole)


class _Pass:
    """One run of the tracker along both recordings."""

    def __init__(
        self, tracks: Tracks, stretches: list[Stretch], tracker: ClockTracker, longest: float = np.inf
    ) -> None:
        self._tracks, self.tracker = tracks, tracker
        self.drifts: list[float] = []
        self.places: list[float] = []  # of the tracker's steps
        first, last = stretches[0][0], stretches[-1][-1]
        self.start, self.end = int(first.time), int(min(last.time + 1, first.time + longest))
        self._delay, number = first.delay, 0  # the delay leaves out the steps
        for second in range(self.start, self.end):
            self._delay += tracker.drift
            if number + 1 < len(stretches) and second == int(stretches[number + 1][0].time):
                earlier, later = stretches[number : number + 2]
                tracker.tell(Step(earlier[-1].time, later[0].time, jump_between(earlier, later, tracker.drift)))
                number += 1
            if second < stretches[number][-1].time:
                shift = round((self._delay + tracker.stepped) * RATE)
                pair = tracks[0].read(second * RATE), tracks[1].read(second * RATE + shift)
                tracker.observe(*pair, second + 0.5, shift / RATE)
            self.drifts.append(tracker.drift)
            for step in tracker.steps[len(self.places) :]:
                if step.before + SETTLING < second or second == self.end - 1:
                    self.places.append(self._place(len(self.places), second))

    def _fits(self, start: float, seconds: int, delays: Doubles) -> Doubles:
        """How well each short frame lines up at the best of these delays."""
        shift, fits = round(float(delays.mean()) * RATE), []
        lags = np.add.outer(np.rint(delays * RATE).astype(int) - shift, range(-2, 3)).ravel() % _SHORT.size
        for first in range(round(start * RATE), round(start * RATE) + seconds * RATE, RATE):
            a, b = (track.read(first + k * shift, RATE + _SHORT.size) for k, track in enumerate(self._tracks))
            fits.append(np.abs(irfft(phases(a, b, _SHORT, RATE // _SHORT.hop))[:, lags]).max(1) ** 2)
        return np.asarray(np.concatenate(fits), np.float64)

    def _place(self, number: int, now: int) -> float:
        """The moment before which short frames line up at the old delay, and after which at the new.

        What the second recording lost is still in the first, so the new delay only holds from the end of that.
        """
        tracker, step = self.tracker, self.tracker.steps[number]
        lost = max(-step.size, 0)
        start = max(min(step.after, step.before - lost) - MARGIN, self.places[-1] if self.places else 0)
        seconds = max(1, int(step.before - lost + MARGIN + 1 - start))
        seats = np.array(tracker.seats(now, MOST_MICROPHONES) or [self._delay + tracker.stepped])
        old = seats - sum(later.size for later in tracker.steps[number:]) - tracker.drift * (now - start - seconds / 2)
        new = old + step.size + tracker.drift * lost
        lead = self._fits(start, seconds, old) - self._fits(start + lost, seconds, new)
        times = start + (np.arange(len(lead)) * _SHORT.hop + (_SHORT.size + _SHORT.hop) / 2) / RATE
        totals = np.cumsum(lead + CHANCE_FIT * (1.0 * (times < step.after) - (times > step.before - lost)))
        return float(np.median(times[totals > totals.max() - 4 * CHANCE_FIT]))

    def alignment(self) -> Alignment:
        """Each second gets the drift that was fitted around it, and the delay lies midway between the talkers'."""
        fitted_by = np.minimum(np.arange(self.end) - self.start + MEMORY // 2, len(self.drifts) - 1)
        drifts = np.array(self.drifts)[np.maximum(fitted_by, min(MEMORY, len(self.drifts) - 1))]
        placed = zip(self.places, self.tracker.steps, strict=True)
        real = [(place, step) for place, step in placed if abs(step.size) > SMALLEST_STEP / 2]  # not a moving head
        steps = [(place, step.size) for place, step in real]
        bounds = [(min(step.after, place), max(step.before, place - min(step.size, 0))) for place, step in real]
        last = self.tracker.midway(self.end)
        offset = (self._delay if last is None else last - sum(size for _, size in steps)) - float(drifts.sum())
        slight = np.abs(drifts).max() < ONE_CLOCK + 2 * self.tracker.uncertainty and abs(drifts.sum()) < UNFELT
        return Alignment(offset, np.zeros(1) if slight else drifts, steps, (self.start, self.end), bounds=bounds)


def _followed(tracks: Tracks, stretches: list[Stretch], drift: float, twins: float = 0) -> _Pass:
    """One pass, or another with hindsight if the first found steps of its own."""
    found, told = _Pass(tracks, stretches, ClockTracker(drift, True, twins)), {each[0].time for each in stretches}
    steps = [step for step in found.tracker.steps if step.before not in told]
    sizes = np.array([step.size for step in steps])
    returns = np.abs(sizes[1:][(np.abs(sizes[1:] + sizes[:-1]) < SMALLEST_STEP / 2) & (np.abs(sizes[1:]) < TWINS)])
    if returns.any() and not twins:  # back and forth: those were two talkers who sound alike to these microphones
        return _followed(tracks, stretches, drift, float(returns.max()) + SMALLEST_STEP)
    if steps and steps[0].before < found.start + OPENING:  # perhaps before everyone had been heard
        opening = _Pass(tracks, stretches, ClockTracker(drift, True, twins), OPENING)
        return _Pass(tracks, stretches, opening.tracker.rewound())
    return found


def align(first: Narrowband, second: Narrowband) -> Alignment | None:
    """None if they share no sound. Drift too slight to be sure of is none, and drift too fast to follow is rough."""
    stretches, round_trip = one_direction(stretches_of(find_anchors(first, second)))
    if not stretches:
        return None
    tracks, drift, opening = (first, second), slope_of(stretches), stretches[0][0]
    if abs(drift) > FASTEST:
        return Alignment(opening.delay - drift * opening.time, np.array([drift]))

    found = _followed(tracks, stretches, drift)
    if not found.tracker.matches and min(first.seconds, second.seconds) > FEW_SECONDS:
        return None

    alignment = found.alignment()
    if round_trip:
        return replace(alignment, offset=alignment.offset - round_trip / 2, leak=(-round_trip / 2, round_trip / 2))
    if longest := LONGEST_LEAK * leak_direction(first, second, stretches):
        return replace(alignment, leak=(min(0, longest), max(0, longest)))
    return alignment
