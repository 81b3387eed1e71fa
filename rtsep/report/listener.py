"""Keeps what a report needs from audio of any length: levels throughout, and the one most telling minute."""

from functools import cached_property

import numpy as np

from rtsep.core.arrays import Floats

FRAME = 0.02  # seconds, or nearly
EXCERPT = 60  # seconds
CLIPPED = 0.999


class Listener:
    """Hears a process's input and output, as (frames, channels) blocks that line up."""

    def __init__(self, rate: int, channels: int) -> None:
        self.rate, self.channels, self._frame = rate, channels, round(FRAME * rate)
        self.period = self._frame / rate
        self.frames = self.clipped = 0
        self._minute = np.empty((round(EXCERPT / FRAME) * self._frame, 2 * channels), np.float32)
        self._filled, self._levels = 0, list[Floats]()
        self._best, self._best_start, self._best_score = self._minute[:0], 0, -np.inf

    def hear(self, before: Floats, after: Floats) -> None:
        block = np.nan_to_num(np.concatenate([before, after], 1), posinf=0, neginf=0)
        at_peak = (np.abs(before[1:]) >= CLIPPED) & (before[1:] == before[:-1])
        self.clipped += int(np.count_nonzero(at_peak))
        while len(block):
            piece, block = np.split(block, [len(self._minute) - self._filled])
            self._minute[self._filled : self._filled + len(piece)] = piece
            self._filled, self.frames = self._filled + len(piece), self.frames + len(piece)
            if self._filled == len(self._minute):
                self._end_minute()

    def _end_minute(self) -> None:
        """The most telling minute is the one whose outputs are loudest in dB, on average: most talkers are in it."""
        minute = self._minute[: self._filled]
        frames = minute[: len(minute) // self._frame * self._frame].T.reshape(2 * self.channels, -1, self._frame)
        powers = np.ascontiguousarray(frames).var(2).T
        self._levels.append(10 * np.log10(powers + np.float32(1e-14)))
        if (score := np.log(powers[:, self.channels :].sum(0) + np.float32(1e-14)).sum()) > self._best_score:
            self._best, self._best_start, self._best_score = minute.copy(), self.frames - len(minute), score
        self._filled = 0

    @cached_property
    def levels(self) -> Floats:
        """dBFS as (frames, inputs and then outputs). Ask only once everything has been heard."""
        self._end_minute()
        return np.concatenate(self._levels)

    @property
    def excerpt(self) -> tuple[float, Floats]:
        """Its start in seconds, and its samples as (frames, inputs and then outputs)."""
        _ = self.levels
        return self._best_start / self.rate, self._best
