"""Who spoke when. The post-filter's network is the one source of it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rtsep.core.arrays import Doubles, Floats
from rtsep.core.blocks import Tape
from rtsep.core.native import floats, lib
from rtsep.separation.render.post_filter import Decisions

STEPS = 100  # of the log in a second
SHORTEST = 0.06  # seconds of certainty that it takes to start a turn and end it again, or to break one
LIKELY = 0.45  # the probability from which it counts as speech: a lost word costs more than a labelled breath
SHORTEST_PAUSE = 0.3  # seconds that end a turn; less may lie within a word
STRETCH = 40  # seconds of another tool's tracks that are judged at once


@dataclass(frozen=True, order=True)
class Turn:
    start: float  # seconds
    end: float
    talker: int  # from 0


class SpeechLog:
    """Collects the probability that each talker speaks, along a recording."""

    def __init__(self, microphones: int, working: Sequence[int] | None = None) -> None:
        """Only the `working` microphones are separated; by default all."""
        self._parts, self._steps = [np.zeros((microphones, 0), np.float16)], 0
        self._working = list(range(microphones) if working is None else working)

    def add(self, times: Doubles, speaking: Floats, until: float) -> None:
        """Fills the log up to `until` seconds, from (times, working microphones) probabilities."""
        steps = np.arange(self._steps, round(until * STEPS))
        part = np.zeros((len(self._parts[0]), len(steps)), np.float16)
        part[self._working] = [np.interp((steps + 0.5) / STEPS, times, p) for p in speaking.T]
        self._parts.append(part)
        self._steps += len(steps)

    def _whole(self) -> NDArray[np.float16]:
        self._parts = [np.concatenate(self._parts, 1)]
        return self._parts[0]

    def at(self, times: Doubles) -> Floats:
        """(microphones, times). Past the log's end nobody speaks."""
        steps, speaking = (times * STEPS).astype(np.intp), np.zeros((len(self._parts[0]), len(times)), np.float32)
        speaking[:, steps < self._steps] = self._whole()[:, steps[steps < self._steps]]
        return speaking

    def turns(self) -> list[Turn]:
        """In the order of their starts."""
        turns = []
        for talker, speaking in enumerate(self._whole()):
            votes = np.interp(speaking, (0, LIKELY, 1), (-1, 0, 1)).astype(np.float32)
            lib.rtsep_best_signs(floats(votes), floats(np.full_like(votes, SHORTEST * STEPS / 2)), len(votes))
            edges = np.flatnonzero(np.diff(votes > 0, prepend=False, append=False))
            pauses = 2 * np.flatnonzero(edges[2::2] - edges[1:-1:2] < SHORTEST_PAUSE * STEPS)
            spans = np.delete(edges, np.r_[pauses + 1, pauses + 2]).reshape(-1, 2) / STEPS
            turns += [Turn(start, end, talker) for start, end in spans.tolist()]
        return sorted(turns)


def speech_in(heard: Iterable[Floats], tracks: Iterable[Floats], rate: int, microphones: int) -> SpeechLog:
    """For tracks that another tool made. Both come as blocks of (frames, microphones)."""
    log, done, before, after = SpeechLog(microphones), 0, Tape(heard, microphones), Tape(tracks, microphones)
    while not before.ended:
        stretch = np.concatenate(list(before.pieces(STRETCH * rate)), dtype=np.float32)
        decisions = Decisions.about(stretch.T.copy(), after.take(len(stretch)).T.copy(), rate)
        log.add(done / rate + decisions.times, decisions.speaking, (done + len(stretch)) / rate)
        done += len(stretch)
    return log
