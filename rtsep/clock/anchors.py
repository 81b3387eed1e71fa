"""Finds the seconds that two recordings share, however far apart they started and wherever either was paused.

Set against each other, the two time axes span a plane, and the shared sound lies on diagonals of it: a new one after
each pause. The envelopes of the onsets suggest diagonals, and GCC-PHAT confirms them second by second. A sound that is
played twice makes diagonals too. So what is kept is the chain that only moves forward in both recordings, and has the
most confirmed seconds less a price for each pause.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtsep.clock.narrowband import STEPS, Narrowband
from rtsep.clock.patterns import RATE, arrival, level_between
from rtsep.clock.tracker import FAR_OFF, FASTEST
from rtsep.core.arrays import Complexes, Doubles

PROBE = 4  # seconds of envelope that are sought at a time
REACH = 900  # seconds on either side of the last delay in which they are sought
CACHED = 60  # seconds for which one spectrum of that stretch serves
PEAKS = 3  # of each probe's correlation that are tried
PATIENCE = 20  # seconds without shared sound after which a diagonal is left
PAUSE_PRICE = 2.5  # confirmed seconds
LOOKBACK = 2000  # anchors among which a chain's last link is sought

_SEARCHED = 2 * (REACH + CACHED) * STEPS


class Anchor(NamedTuple):
    """One second of the first recording that the second recording has too."""

    time: float  # of its middle
    delay: float  # how much later it is in the second recording
    level: float  # dB by which it is louder in the first


def is_pause(later: Doubles | float, apart: Doubles | float) -> NDArray[np.bool_]:
    """Whether the delay has grown or shrunk by more than drift and a room explain, between anchors so far apart."""
    return np.asarray(np.abs(later) > FAR_OFF + FASTEST * apart)


def _best_chain(anchors: list[Anchor]) -> list[Anchor]:
    """By dynamic programming, from anchors in order of time."""
    times, delays, _ = np.reshape(anchors, (-1, 3)).T
    scores, links = np.ones(len(anchors)), np.full(len(anchors), -1)
    for k in range(1, len(anchors)):
        first = max(0, k - LOOKBACK)
        apart, later = times[k] - times[first:k], delays[k] - delays[first:k]
        offers = (scores[first:k] - PAUSE_PRICE * is_pause(later, apart)) * ((apart > 0) & (apart + later > 0))
        if offers.max() > 0:
            scores[k], links[k] = 1 + offers.max(), first + offers.argmax()
    chain, last = [], int(scores.argmax()) if anchors else -1
    while last >= 0:
        chain.append(anchors[last])
        last = links[last]
    return chain[::-1]


class _Search:
    def __init__(self, first: Narrowband, second: Narrowband) -> None:
        self._first, self._second = first, second
        self._found: defaultdict[int, list[Anchor]] = defaultdict(list)  # by second
        self._size = 1 << (min(len(second.onsets), _SEARCHED) + PROBE * STEPS).bit_length()
        self._spectrum_from = lru_cache(1)(self._spectrum)

    def _measure(self, second: int, delay: float) -> Anchor | None:
        shift = round(delay * RATE)
        a, b = self._first.read(second * RATE), self._second.read(second * RATE + shift)
        lag = arrival(a, b) if b.any() else None
        return None if lag is None else Anchor(second + 0.5, shift / RATE + lag, level_between(a, b))

    def _confirm(self, second: int, delay: float) -> Anchor | None:
        """A delay far from the expected one counts only if it is found again from there."""
        found = self._measure(second, delay)
        if found and is_pause(found.delay - delay, 0):
            again = self._measure(second, found.delay)
            return again if again and not is_pause(again.delay - found.delay, 0) else None
        return found

    def _is_new(self, anchor: Anchor) -> bool:
        return all(is_pause(anchor.delay - known.delay, 0) for known in self._found[int(anchor.time)])

    def _walk(self, last: Anchor, direction: int) -> None:
        second = int(last.time) + direction
        while abs(second - last.time) < PATIENCE and 0 <= second < self._first.seconds:
            if anchor := self._confirm(second, last.delay):
                if not self._is_new(anchor):
                    return
                self._found[second].append(last := anchor)
            second += direction

    def _spectrum(self, start: int) -> Complexes:
        return np.asarray(np.fft.rfft(self._second.onsets[start * STEPS :][:_SEARCHED], self._size))

    def _suggestions(self, probe: range, expected: float) -> Iterator[float]:
        """Delays for these seconds of the first recording."""
        yield expected
        start = max(0, int(probe.start + expected - REACH) // CACHED * CACHED)
        sought = np.fft.rfft(self._first.onsets[probe.start * STEPS : probe.stop * STEPS], self._size)
        fit = np.roll(np.fft.irfft(self._spectrum_from(start) * sought.conj(), self._size), PROBE * STEPS)
        for _ in range(PEAKS):
            peak = int(fit.argmax())
            yield start + peak / STEPS - PROBE - probe.start
            fit[max(0, peak - STEPS // 2) : peak + STEPS // 2] = -np.inf

    def _explore(self, probe: range, expected: float) -> None:
        for delay in self._suggestions(probe, expected):
            anchor = next(filter(None, (self._confirm(second, delay) for second in probe)), None)
            if anchor and self._is_new(anchor):
                self._found[int(anchor.time)].append(anchor)
                self._walk(anchor, -1)
                self._walk(anchor, 1)

    def chain(self) -> list[Anchor]:
        """Probes whatever no diagonal explains, and then whatever the best chain does not, until nothing is left."""
        seconds = range(int(np.ceil(self._first.seconds)))
        probes = [seconds[start : start + PROBE] for start in seconds[::PROBE]]
        chain, explained = list[Anchor](), self._found
        while True:
            expected, spared = 0.0, []
            for probe in probes:
                known = [explained[second][0].delay for second in probe if explained[second]]
                if 2 * len(known) > len(probe):
                    expected = known[-1]
                    spared.append(probe)
                else:
                    self._explore(probe, expected)
            if len(spared) == len(probes):
                return chain
            probes, chain = spared, _best_chain(sorted(anchor for found in self._found.values() for anchor in found))
            explained = defaultdict(list, {int(anchor.time): [anchor] for anchor in chain})


def find_anchors(first: Narrowband, second: Narrowband) -> list[Anchor]:
    """In order of time. Next to none if the recordings share no sound."""
    return _Search(first, second).chain()
