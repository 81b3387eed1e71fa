"""Keeps what a report needs from audio of any length: levels throughout, and a few passages to play."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rtsep.core.arrays import Floats
from rtsep.separation.speech import SpeechLog

FRAME = 0.02  # seconds, or nearly
EXCERPT = 60  # seconds
CLIPPED = 0.999
SILENCE = np.float32(1e-14)  # power
MOMENT, DOUBT_SPAN = 4, 1  # seconds: that are played of a moment, and over which doubt is summed
MOST_MOMENTS = 3  # for each track
LEAST_DOUBT = 0.02


class Levels:
    """Hears a process's input and output, as (frames, channels) blocks that line up."""

    def __init__(self, rate: int, channels: int, speech: SpeechLog | None = None, streams: bool = False) -> None:
        """`speech` is a log that is filled ahead of the blocks. `streams` says that the process learns as it goes."""
        self.streams = streams
        self.rate, self.channels, self.speech, self.frame = rate, channels, speech, round(FRAME * rate)
        self.period, self.frames = self.frame / rate, 0
        self.clipped = np.zeros(channels, int)  # samples
        self._waiting, self._powers = np.zeros((3, channels, 0), np.float32), [np.zeros((3, channels, 0), np.float32)]

    def hear(self, before: Floats, after: Floats) -> None:
        signals, waiting = np.empty((3, self.channels, self._waiting.shape[2] + len(before)), np.float32), self._waiting
        new = signals[..., waiting.shape[2] :]
        signals[..., : waiting.shape[2]], new[0], new[1] = waiting, before.T, after.T
        if not -CLIPPED < new[0].min(initial=0) <= new[0].max(initial=0) < CLIPPED:
            new[0] = np.clip(np.nan_to_num(new[0], posinf=0, neginf=0), -1e7, 1e7)
            self.clipped += np.count_nonzero((np.abs(new[0, :, 1:]) >= CLIPPED) & (np.diff(new[0]) == 0), 1)
        np.subtract(new[0], new[1], new[2])
        count = signals.shape[2] // self.frame
        frames = signals[..., : count * self.frame].reshape(3, self.channels, count, self.frame)
        powers = np.einsum("sctn,sctn->sct", frames, frames) / self.frame - frames.mean(3) ** 2
        self._powers += [np.maximum(powers, SILENCE)] * bool(count)
        self._waiting, self.frames = signals[..., count * self.frame :].copy(), self.frames + len(before)

    @property
    def powers(self) -> Floats:
        """(3, channels, frames): of the inputs, the outputs, and what was removed."""
        self._powers = [np.concatenate(self._powers, 2)]
        return self._powers[0]


@dataclass(frozen=True)
class Passage:
    start: float  # seconds
    audio: Floats  # (frames, the input and then the output)
    doubt: float = 0


class Listener(Levels):
    """Also keeps the one most telling minute and, given a log of the speech, each track's least certain moments."""

    def __init__(self, rate: int, channels: int, speech: SpeechLog | None = None, streams: bool = False) -> None:
        super().__init__(rate, channels, speech, streams)
        self._minute = np.empty((round(EXCERPT / FRAME) * self.frame, 2 * channels), np.float32)
        self._filled, self._best, self._best_score = 0, Passage(0, self._minute[:0]), -np.inf
        self._moments: list[list[Passage]] = [[] for _ in range(channels)]

    def hear(self, before: Floats, after: Floats) -> None:
        block = np.nan_to_num(np.concatenate([before, after], 1), posinf=0, neginf=0)
        while len(block):
            piece, block = np.split(block, [len(self._minute) - self._filled])
            super().hear(*np.split(piece, 2, 1))
            self._minute[self._filled : self._filled + len(piece)] = piece
            self._filled += len(piece)
            if self._filled == len(self._minute):
                self._end_minute()

    def _end_minute(self) -> None:
        """The most telling minute is the one whose outputs are loudest in dB, on average: most talkers are in it."""
        minute, start, self._filled = self._minute[: self._filled], self.frames - self._filled, 0
        powers = self.powers[..., start // self.frame :]
        if (score := np.log(powers[1].sum(1) + SILENCE).sum()) > self._best_score:
            self._best, self._best_score = Passage(start / self.rate, minute.copy()), score
        if self.speech and powers.size:
            self._find_moments(minute, start / self.rate, self.speech)

    def _find_moments(self, minute: Floats, start: float, speech: SpeechLog) -> None:
        """Those in which the network could not tell whether a talker spoke, while somebody else did."""
        speaking = speech.at(start + self.period * (np.arange(len(minute) // self.frame) + 0.5))
        span, reach = round(DOUBT_SPAN / self.period), round(MOMENT / self.period)
        for k, moments in enumerate(self._moments):
            doubts = 4 * speaking[k] * (1 - speaking[k]) * np.delete(speaking, k, 0).max(0)
            doubts = np.convolve(doubts, np.hanning(span) * 2 / span)[span // 2 :][: len(doubts)]
            for _ in range(MOST_MOMENTS):
                if doubts[peak := int(doubts.argmax())] > LEAST_DOUBT:
                    first = max(0, min(peak - reach // 2, len(doubts) - reach))
                    audio = minute[first * self.frame : (first + reach) * self.frame, [k, self.channels + k]]
                    moments.append(Passage(start + first * self.period, audio, float(doubts[peak])))
                    doubts[max(0, peak - reach) : peak + reach] = 0
            moments[:] = sorted(moments, key=lambda moment: -moment.doubt)[:MOST_MOMENTS]

    @cached_property
    def excerpt(self) -> Passage:
        """Of all channels. Ask only once everything has been heard."""
        self._end_minute()
        return self._best

    def passages(self, k: int) -> list[Passage]:
        """Of one channel: the excerpt, and then its moments in order."""
        whole = Passage(self.excerpt.start, self.excerpt.audio[:, [k, self.channels + k]])
        return [whole, *sorted(self._moments[k], key=lambda moment: moment.start)]
