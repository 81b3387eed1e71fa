"""Follows the clock of one stream against another's, a second at a time.

The delay between two microphones changes with every change of talker, so it says little about the clocks. But each
seat has a fingerprint: the fine pattern that the room leaves in the microphones' phase difference. When a fingerprint
returns, however it has shifted in the meantime is the clocks' doing.
"""

from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from rtsep.clock.patterns import arrival, compared, level_between, narrowed, pattern_of
from rtsep.core.arrays import Complexes, Doubles, Floats
from rtsep.limits import MOST_MICROPHONES

FASTEST = 600e-6  # drift that is looked for
RECENT, SPARSE = 24, 24  # fingerprints kept: the last so many, and every fifth before them
MEMORY = 180  # seconds over which drift is fitted
MATCH = 0.25  # likeness from which two fingerprints are one seat's
SAME_LEVEL = 4  # dB
SCATTER = 25e-6  # seconds by which a good match misses
SMALLEST_STEP = 1.5e-3  # seconds; less could be a moving head
SEAT = 0.6e-3  # seconds by which the delays from one seat differ
FAR_OFF = 0.06  # seconds of misalignment that fingerprints cannot bridge
UNSEATED = 0.007  # seconds from both seats, at which a sound may have come after a step that is not yet known


@dataclass
class Step:
    """A sudden change of delay, as when one stream loses samples."""

    after: float  # the last time that fitted the old delay
    before: float  # the first that fitted the new one
    size: float


@dataclass
class _Fingerprint:
    time: float
    pattern: Complexes  # of unit length
    level: float  # dB between the streams
    shift: float  # that the caller had applied
    era: int  # how many steps came before it
    likeness: float = 0  # to the nearest one before it


def _direct(seats: Doubles) -> float:
    """Of one talker's delays, the commonest first. The later are reflections, and neighbours are one seat's spread."""
    return float(seats[seats < seats.min() + 2 * SEAT][0])


class ClockTracker:
    """A *delay* is how many seconds later a sound is in stream b than in stream a."""

    def __init__(self, drift: float = 0, told: bool = False, twins: float = 0) -> None:
        """If the caller has found the long dropouts, and the tracker is `told` of each, it does not look for them.

        A fingerprint that has shifted by less than `twins` seconds is taken for another seat's, and not for a step.
        """
        self._told, self._twins = told, twins
        self.drift = drift  # seconds of delay gained each second
        self.uncertainty = FASTEST  # of the drift
        self.steps: list[Step] = []
        self.matches = 0  # blocks whose fingerprint was recognised
        self._recent: deque[_Fingerprint] = deque(maxlen=RECENT)
        self._sparse: deque[_Fingerprint] = deque(maxlen=SPARSE)
        self._pairs: deque[tuple[float, ...]] = deque(maxlen=3 * MEMORY)  # time and shift apart, weight, both eras
        self._arrivals: deque[tuple[float, ...]] = deque(maxlen=MEMORY)  # time, delay, level, era
        self._links = [0]  # for each era: the same number where fingerprints have tied eras to each other
        self._agreed = 0.0  # the time of the last block that fitted the steps so far
        self._suspect: float | None = None
        self._stray: float | None = None

    def observe(self, a: Floats, b: Floats, time: float, shift: float, slope: float = 0) -> None:
        """Takes one second of each stream, at whatever rates, centred on `time` in a.

        The caller has taken `shift` seconds of delay out of b at that time, and `slope` of drift.
        """
        a, b = narrowed(a), narrowed(b)
        if not (a.any() and b.any()):
            return
        level = level_between(a, b)
        seated = self._hear_arrival(a, b, time, shift, level)
        new = _Fingerprint(time, pattern_of(a, b, self.drift - slope), level, shift, len(self.steps))
        if self._recognise(new, seated):
            if len(self._recent) == RECENT and (
                not self._sparse or abs(self._recent[0].time - self._sparse[-1].time) > 4.5
            ):
                self._sparse.append(self._recent[0])
            self._recent.append(new)

    @property
    def stepped(self) -> float:
        """The sum of all steps."""
        return sum(step.size for step in self.steps)

    @property
    def _totals(self) -> Doubles:
        """For each era, the sum of the steps before it."""
        return np.cumsum([0.0, *(step.size for step in self.steps)])

    @property
    def unsure(self) -> bool:
        """The last block hinted at a step."""
        return self._suspect is not None or self._stray is not None

    def rewound(self) -> "ClockTracker":
        """A tracker for the same streams from their start, which knows from the first block on whom it will hear."""
        again, stepped = ClockTracker(self.drift, self._told, self._twins), self.stepped
        settled = [old for old in (*self._sparse, *self._recent) if old.era == len(self.steps)]
        again._sparse.extend(
            replace(old, shift=old.shift - stepped, era=0) for old in settled[:: 1 + len(settled) // SPARSE]
        )
        totals = self._totals
        again._arrivals.extend((at, delay - totals[int(era)], level, 0) for at, delay, level, era in self._arrivals)
        again.uncertainty = self.uncertainty
        return again

    def arrivals(self, time: float) -> tuple[Doubles, Doubles]:
        """The delays of the clear sounds so far, brought forward to `time`, and their levels in a over b."""
        times, delays, levels, eras = np.reshape(self._arrivals, (-1, 4)).T
        return delays + self.stepped - self._totals[eras.astype(int)] + self.drift * (time - times), levels

    def seats(self, time: float, most: int = 2) -> list[float]:
        """The delays of the places that most of the sound has come from, the commonest first."""
        delays, _ = self.arrivals(time)
        found: list[float] = []
        while len(found) < most and len(delays):
            near = np.abs(delays[:, None] - delays) < SEAT
            members = near[near.sum(1).argmax()]
            if members.sum() < 2 or (found and abs(np.median(delays[members]) - found[0]) > FAR_OFF):
                break
            found.append(float(np.median(delays[members])))
            delays = delays[~members]
        return found

    def midway(self, time: float) -> float | None:
        """The delay halfway between the two microphones' own talkers, who are the loudest in a and the loudest in b."""
        (delays, levels), seats = self.arrivals(time), np.array(self.seats(time, MOST_MICROPHONES))
        if not len(seats):
            return None
        loudness = np.array([np.median(levels[np.abs(delays - seat) < SEAT]) for seat in seats])
        if np.ptp(loudness) < 2 * SAME_LEVEL:  # side by side, or one talker and their reflections
            return float(seats[:2].mean())
        of_a, of_b = (seats[own > own.max() - SAME_LEVEL] for own in (loudness, -loudness))
        return (_direct(of_a) - _direct(-of_b)) / 2

    def tell(self, step: Step) -> None:
        """Takes a step whose size is only known to some milliseconds, until a fingerprint returns from before it."""
        self._agreed = step.after
        self._add_step(step.before, step.size)
        self._links[-1] = len(self.steps)

    def _link(self, era: int, miss: float) -> None:
        """Moves the present era by `miss`, and all that are tied to it, and ties them to an earlier one."""
        moved = np.equal(self._links, self._links[-1])
        for step, change in zip(self.steps, np.diff(moved * miss), strict=True):
            step.size += float(change)
        self._links = np.where(moved, self._links[era], self._links).tolist()

    def _add_step(self, time: float, size: float) -> None:
        self._suspect = self._stray = None
        while self._arrivals and self._arrivals[-1][0] >= self._agreed:  # these may have come after the step
            self._arrivals.pop()
        while (
            len(self._recent) > 1 and self._recent[-1].time >= self._agreed and self._recent[-1].era == len(self.steps)
        ):
            self._recent.pop()
        if self.steps and self.steps[-1].after == self._agreed:  # nothing has fitted since: the last one was rough
            self.steps[-1].size += size
        else:
            self.steps.append(Step(self._agreed, time, size))
            self._links.append(self._links[-1])

    def _hear_arrival(self, a: Floats, b: Floats, time: float, shift: float, level: float) -> bool:
        """The plain delay, which is found up to 0.7 s away. Twice far from all the others, it is a long dropout.

        False if the sound comes from neither talker's seat.
        """
        if (lag := arrival(a, b)) is None:
            return True
        seats = self.seats(time)
        stray = shift + lag - float(np.mean(seats)) if seats else 0
        if abs(stray) < FAR_OFF:
            self._stray = None
            self._arrivals.append((time, shift + lag, level, len(self.steps)))
        elif not self._told and self._stray is not None and abs(stray - self._stray) < 0.02:
            self._add_step(time, stray)
        else:
            self._stray = stray
        return len(seats) < 2 or min(abs(shift + lag - seat) for seat in seats) < UNSEATED

    def _recognise(self, new: _Fingerprint, seated: bool) -> bool:
        """Learns from the fingerprints that match. False while a step is suspected, and this one cannot be placed."""
        olds = [
            old
            for old in (*self._sparse, *self._recent)
            if abs(old.level - new.level) < SAME_LEVEL and old.time != new.time
        ]
        if not olds:
            return seated and self._suspect is None
        lags, likeness = compared(new.pattern, [old.pattern for old in olds])
        if likeness.max() < MATCH:
            return seated and self._suspect is None
        apart = new.time - np.array([old.time for old in olds])
        moved = lags + new.shift - np.array([old.shift for old in olds])
        eras, best = np.array([old.era for old in olds]), likeness.argmax()
        new.likeness = float(likeness[best])
        jumps = moved - self.drift * apart
        same_seat = likeness[best] > olds[best].likeness / 2  # any two seats have their direct sound in common
        if same_seat and self._links[eras[best]] != self._links[-1]:
            self._link(eras[best], jumps[best] - self.stepped + self._totals[eras[best]])
        misses, linked = jumps - self.stepped + self._totals[eras], np.take(self._links, eras) == self._links[-1]
        fitting = (np.abs(misses) < SMALLEST_STEP + 3 * self.uncertainty * np.abs(apart)) & (likeness > MATCH) & linked
        if not fitting.any() or likeness[fitting].max() < 0.7 * likeness[best]:
            if abs(misses[best]) < self._twins or not same_seat:
                return seated and self._suspect is None
            if self._suspect is None or abs(misses[best] - self._suspect) > SMALLEST_STEP / 2:
                self._suspect = float(misses[best])
                return False
            self._add_step(new.time, float(misses[best]))
            return False
        self._suspect, self._agreed, self.matches = None, new.time, self.matches + 1
        weights = fitting * likeness**10  # a head that is back where it was gives the only unbiased reading
        worth = weights * np.sqrt(np.abs(apart))  # pairs across a step tell its size, and the others the drift
        for k in np.union1d(np.argsort(worth)[-3:], np.lexsort((worth, eras == new.era))[-3:]):
            if weights[k]:
                self._pairs.append((apart[k], moved[k], weights[k], olds[k].era, new.era))
        self._fit()
        return True

    def _fit(self) -> None:
        """The drift that most pairs agree on; then it and the steps by least squares, where the rest count little."""
        apart, moved, weights, old_eras, new_eras = np.array(self._pairs).T
        eras = np.arange(int(old_eras.min()), len(self.steps))
        crossed = (old_eras[:, None] <= eras) & (eras < new_eras[:, None])
        moved = moved - crossed @ np.array([self.steps[era].size for era in eras])

        def trust(expected: Doubles) -> Doubles:
            return np.asarray(weights / (1 + ((moved - expected) / SCATTER) ** 2))

        candidates = np.r_[self.drift, (moved / apart)[-24:]]
        expected = apart * candidates[(trust(candidates[:, None] * apart) @ np.abs(apart)).argmax()]
        terms = np.c_[apart, crossed]
        for _ in range(3):
            used = trust(expected)
            normal = (terms.T * used) @ terms
            solution = np.linalg.solve(normal + 1e-9 * used.sum() * np.eye(len(normal)), (terms.T * used) @ moved)
            expected = terms @ solution
        for era, correction in zip(eras, solution[1:], strict=True):
            self.steps[era].size += float(correction)
        scatter = np.sqrt(used @ (moved - expected) ** 2 / used.sum()) + SCATTER / len(apart)
        self.drift = float(np.clip(solution[0], -FASTEST, FASTEST))
        self.uncertainty = (
            float(scatter / np.sqrt(used @ apart**2 / used.sum())) + FASTEST / (len(apart) * np.abs(apart).max()) ** 2
        )
