"""Who spoke when. The post-filter's network is the one source of it."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from rtsep.core.arrays import Doubles, Floats
from rtsep.core.blocks import Tape
from rtsep.core.native import floats, lib
from rtsep.separation.render.post_filter import Decisions

STEPS = 100  # of the log in a second
SHORTEST = 0.06  # seconds of certainty that it takes to start a turn and end it again, or to break one
STRETCH = 40  # seconds of another tool's tracks that are judged at once


@dataclass(frozen=True, order=True)
class Turn:
    start: float  # seconds
    end: float
    talker: int  # from 0


class SpeechLog:
    """Collects the probability that each talker speaks, along a recording."""

    def __init__(self, microphones: int) -> None:
        self._parts, self._steps = [np.zeros((microphones, 0), np.float16)], 0

    def add(self, times: Doubles, speaking: Floats, until: float) -> None:
        """Fills the log up to `until` seconds, from (times, microphones) probabilities."""
        steps = np.arange(self._steps, round(until * STEPS))
        self._parts.append(np.array([np.interp((steps + 0.5) / STEPS, times, p) for p in speaking.T], np.float16))
        self._steps += len(steps)

    def turns(self) -> list[Turn]:
        """In the order of their starts."""
        turns = []
        for talker, speaking in enumerate(np.concatenate(self._parts, 1).astype(np.float32)):
            votes = 2 * speaking - 1
            lib.rtsep_best_signs(floats(votes), floats(np.full_like(votes, SHORTEST * STEPS / 2)), len(votes))
            edges = np.flatnonzero(np.diff(votes > 0, prepend=False, append=False)).reshape(-1, 2) / STEPS
            turns += [Turn(start, end, talker) for start, end in edges.tolist()]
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
