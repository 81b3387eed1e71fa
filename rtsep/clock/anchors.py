"""Finds the seconds that two recordings share, however far apart they started and wherever either was paused.

Set against each other, the two time axes span a plane, and the shared sound lies on diagonals of it: a new one after
each pause. The envelopes of the onsets suggest diagonals, and GCC-PHAT confirms them second by second. The longest is
kept, and the rectangles that it leaves open are searched in the same way, so the result only ever moves forward in both
recordings.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rtsep.clock.narrowband import STEPS, Narrowband
from rtsep.clock.patterns import RATE, arrival, level_between
from rtsep.clock.tracker import FAR_OFF

PROBE = 10  # seconds of envelope that are compared at a time; drift smears a longer stretch
PROBES, ROUNDS = 4, 12  # so many probes at a time, until a round finds something
PEAKS = 2  # of each probe's correlation that are tried
PATIENCE = 20  # seconds without shared sound after which a diagonal is left
SMALLEST_HOLE = 3  # seconds
GOLDEN = (5**0.5 - 1) / 2  # its multiples spread evenly, however many are taken


class Anchor(NamedTuple):
    """One second of the first recording that the second recording has too."""

    time: float  # of its middle
    delay: float  # how much later it is in the second recording
    level: float  # dB by which it is louder in the first

    @property
    def corner(self) -> tuple[float, float]:
        return self.time, self.time + self.delay


class Hole(NamedTuple):
    """A stretch of each recording, between a time in each and a later time in each."""

    start: tuple[float, float]
    end: tuple[float, float]

    @property
    def lengths(self) -> tuple[float, float]:
        return self.end[0] - self.start[0], self.end[1] - self.start[1]

    def holds(self, anchor: Anchor) -> bool:
        return all(self.start[k] < anchor.corner[k] < self.end[k] for k in (0, 1))


class _Search:
    def __init__(self, first: Narrowband, second: Narrowband) -> None:
        self._tracks = first, second
        self._tried: dict[tuple[int, int], Anchor | None] = {}
        self._diagonals: list[list[Anchor]] = []

    def _measure(self, second: int, delay: float) -> Anchor | None:
        shift = round(delay * RATE)
        a, b = self._tracks[0].read(second * RATE), self._tracks[1].read(second * RATE + shift)
        lag = arrival(a, b)
        return None if lag is None else Anchor(second + 0.5, shift / RATE + lag, level_between(a, b))

    def _anchor(self, second: int, delay: float) -> Anchor | None:
        """A delay far from the expected one counts only if it is found again from there."""
        key = second, round(delay / (4 * FAR_OFF))
        if key not in self._tried:
            found = self._measure(second, delay)
            if found and abs(found.delay - delay) > FAR_OFF:
                again = self._measure(second, found.delay)
                found = again if again and abs(again.delay - found.delay) < FAR_OFF else None
            self._tried[key] = found
        return self._tried[key]

    def _walk(self, start: Anchor, direction: int, hole: Hole) -> list[Anchor]:
        found, time = [start], start.time + direction
        while abs(time - found[-1].time) <= PATIENCE and hole.holds(found[-1]._replace(time=time)):
            if anchor := self._anchor(int(time), found[-1].delay):
                found.append(anchor)
            time += direction
        return found[1:]

    def _suggestions(self, hole: Hole, probes: range) -> Iterator[tuple[range, float]]:
        """Seconds of the first recording, with a delay to try on them. The shorter side is sought in the longer."""
        sides = [self._tracks[k].onsets[round(hole.start[k] * STEPS) : round(hole.end[k] * STEPS)] for k in (0, 1)]
        flipped = len(sides[1]) < len(sides[0])
        probed, searched = sides[flipped], sides[not flipped]
        length, corner = min(PROBE * STEPS, len(probed)), hole.start[1] - hole.start[0]
        size = 1 << (len(searched) + length).bit_length()
        spectrum = np.fft.rfft(searched, size)
        for number in probes:
            if number * length > 2 * (len(probed) - length):
                return
            start = round((len(probed) - length) * (number if number < 2 else (number - 1) * GOLDEN % 1))
            fit = np.fft.irfft(spectrum * np.fft.rfft(probed[start : start + length], size).conj(), size)
            fit, places = np.roll(fit, length)[: len(searched) + length], [start]  # recordings often start together
            for _ in range(PEAKS):
                peak = int(fit.argmax())
                places.append(peak - length)
                fit[max(0, peak - STEPS // 2) : peak + STEPS // 2] = -np.inf
            for here, there in ((place, start) if flipped else (start, place) for place in places):
                begin = hole.start[0] + here / STEPS
                yield range(max(0, int(begin)), int(begin + length / STEPS)), corner + (there - here) / STEPS

    def _longest_in(self, hole: Hole) -> list[Anchor]:
        """Of the diagonals found so far. One second alone proves nothing."""
        longest = max((list(filter(hole.holds, found)) for found in self._diagonals), key=len, default=[])
        return longest if len(longest) > 1 else []

    def _explore(self, hole: Hole, probes: range) -> None:
        seen: set[Anchor] = set()
        for seconds, delay in self._suggestions(hole, probes):
            anchors = filter(None, (self._anchor(second, delay) for second in seconds))
            start = next(filter(hole.holds, anchors), None)
            if start and start not in seen:
                diagonal = [*self._walk(start, -1, hole)[::-1], start, *self._walk(start, 1, hole)]
                seen.update(diagonal)
                self._diagonals.append(diagonal)

    def anchors(self) -> list[Anchor]:
        found, holes = list[Anchor](), [Hole((0, 0), (self._tracks[0].seconds, self._tracks[1].seconds))]
        while holes:
            hole = holes.pop()
            for first in range(0, ROUNDS * PROBES, PROBES):
                if diagonal := self._longest_in(hole):
                    found += diagonal
                    corners = [hole.start, *(anchor.corner for anchor in diagonal), hole.end]
                    holes += [gap for gap in map(Hole._make, pairwise(corners)) if min(gap.lengths) > SMALLEST_HOLE]
                    break
                self._explore(hole, range(first, first + PROBES))
        return sorted(found)


def find_anchors(first: Narrowband, second: Narrowband) -> list[Anchor]:
    """In order of time. None at all if the recordings share no sound."""
    return _Search(first, second).anchors()
