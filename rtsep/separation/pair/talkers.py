"""Where a pair's two talkers are, and when each has spoken, from the leads of the onsets that the engine has timed.

A lead is the time by which a sound reaches the first microphone before the second. For a pair, that is what tells
talkers apart. Where a sound has no lead, as at an XY pair, the engine gives its level as one.
"""

from dataclasses import dataclass

import numpy as np

from rtsep.core.arrays import Doubles, Floats

# All in seconds.
PRECISION = 30e-6  # of a lead
LONGEST_LEAD = 2.2e-3  # a longer one is a reflection
ONSET_AGE = 0.064  # when the engine reports it
MOMENT = 0.064
SPREAD = 0.13  # around an onset, in which its talker is taken to be speaking
MEMORY = 16  # the most that is learned from

SWAY = 0.12  # share of a lead by which a swaying head changes it
APART = 2  # times the precision, between two places
RECENT, ARRIVAL = 40, 8  # onsets that are searched for a new place, and how many of them make one


def _alike(leads: Doubles, lead: float | Doubles, slack: float = 1) -> np.ndarray:
    return np.asarray(np.abs(leads - lead) < slack * PRECISION + SWAY * np.abs(lead))


@dataclass(frozen=True)
class Arrival:
    since: float  # seconds ago
    moved: bool  # somebody has left their place for it


class Talkers:
    def __init__(self) -> None:
        self._leads: dict[int, float] = {}  # by track
        self._left: float | None = None  # the place that a lone talker seems to have left
        self._ages, self._onsets = np.zeros(0), np.zeros(0)
        self._searched = np.inf  # seconds since somebody last moved: older onsets show where they were

    @property
    def complete(self) -> bool:
        return len(self._leads) == 2

    def follow(self, leads: Floats, elapsed: float) -> Arrival | None:
        """Takes leads at even steps over the last `elapsed` seconds, NaN where there was no onset."""
        steps, kept = np.flatnonzero(np.abs(leads) < LONGEST_LEAD), self._ages + elapsed < MEMORY
        self._ages = np.r_[self._ages[kept] + elapsed, ONSET_AGE + elapsed * (1 - steps / len(leads))]
        self._onsets = np.r_[self._onsets[kept], leads[steps]]
        ages, recent = self._ages[-RECENT:], self._onsets[-RECENT:]
        stray = ages < self._searched + elapsed
        self._searched += elapsed
        for track, lead in self._leads.items():
            if (own := _alike(recent, lead)).sum() >= ARRIVAL:
                self._leads[track] = float(np.median(recent[own]))
            stray &= ~_alike(recent, lead, APART)
        groups = _alike(recent, recent[:, None]) & stray & stray[:, None]
        if not stray.any() or (group := groups[groups.sum(1).argmax()]).sum() < ARRIVAL:
            return None
        since = float(ages[group][0])
        later = recent[ages < ages[group][ARRIVAL // 4]]
        staying = [track for track, lead in self._leads.items() if _alike(later, lead).sum() >= ARRIVAL // 4]
        if len(staying) == 2:  # a third voice, or an echo
            return None
        if moved := self._seat(float(np.median(recent[group])), staying):
            self._searched = 0
        return Arrival(since, moved)

    def _seat(self, lead: float, staying: list[int]) -> bool:
        """Returns whether it is taken for a known talker's new place."""
        if self.complete:
            movers = [track for track in (0, 1) if track not in staying]
            self._leads[min(movers, key=lambda track: abs(self._leads[track] - lead))] = lead
            return True
        if not self._leads:
            self._leads = {int(lead < 0): lead}
            return False
        ((track, old),) = self._leads.items()
        returned = self._left is not None and bool(_alike(np.array(lead), self._left))
        if (lead < 0) == (old < 0) and not staying and not returned:
            self._leads[track], self._left = lead, old
            return True
        self._leads = dict(enumerate(sorted([old, lead], reverse=True)))
        return False

    def heard(self, span: float) -> Floats:
        """(track, moments): how surely its talker, and not the other, was heard in the last `span` seconds."""
        count = max(1, round(span / MOMENT))
        near = np.maximum(1 - np.abs(span * (1 - (np.arange(count)[:, None] + 0.5) / count) - self._ages) / SPREAD, 0)
        counts = np.zeros((2, count), np.float32)
        for track, lead in self._leads.items():
            counts[track] = near @ _alike(self._onsets, lead)
        return np.asarray(counts / (counts.sum(0) + 0.5))
