"""Cuts a recording into windows that one set of filters can fit, with the microphones' lags taken out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtsep.core.arrays import Floats, aligned
from rtsep.core.blocks import Tape
from rtsep.separation.track.arrivals import moment_at
from rtsep.separation.track.seating import Seating

# All in seconds.
LONGEST = 61  # that is learned from at once: a minute stays whole
SHORTEST = 3  # between two changes of seat
CONTEXT = 0.5  # on either side of a window's own part, for the filters to reach into


@dataclass(frozen=True)
class Window:
    audio: Floats  # (signals, microphones, samples) as recorded, with its context
    start: int  # of that, in the recording
    part: slice  # of its samples that are its own
    heard: Floats  # the seating's, for its moments
    lags: NDArray[np.intp]  # likewise, in samples
    knobs: Floats  # likewise
    moment: int  # samples

    def in_step(self) -> Floats:
        """The audio without lags, and with the knobs turned back."""
        out = aligned(*self.audio.shape)
        out[:] = 0
        for to, source in self._shifts(1):
            out[to] = self.audio[source]
        self._turn(out, 1)
        return out

    def as_recorded(self, tracks: Floats) -> Floats:
        """Gives tracks their microphones' knobs and lags back. What a lag pushed past an end stays as recorded."""
        self._turn(tracks, -1)
        if not self.lags.any():
            return tracks
        out = aligned(*tracks.shape)
        out[:] = self.audio
        for to, source in self._shifts(-1):
            out[to] = tracks[source]
        return out

    def _turn(self, audio: Floats, power: int) -> None:
        for k, knob in enumerate(self.knobs):
            if np.ptp(knob):
                audio[:, k] *= np.repeat(knob**power, self.moment)[: audio.shape[2]]
            elif knob[0] != 1:
                audio[:, k] *= knob[0] ** power

    def _shifts(self, sign: int) -> Iterator[tuple[Any, Any]]:
        """For each stretch of one lag in one channel, the indices that it is copied to and from."""
        length = self.audio.shape[2]
        for k, lags in enumerate(sign * self.lags):
            for first, last in pairwise([0, *np.flatnonzero(np.diff(lags)) + 1, len(lags)]):
                shift = lags[first]
                start, end = max(first * self.moment, -shift), min(last * self.moment, length, length - shift)
                if start < end:
                    yield np.s_[:, k, start:end], np.s_[:, k, start + shift : end + shift]


def _cuts(seating: Seating, moments_a_second: float) -> list[int]:
    """At each change of seat, and evenly between them."""
    moments, shortest = seating.heard.shape[1], SHORTEST * moments_a_second
    stays = [0]
    for move in seating.moves:
        if stays[-1] + shortest <= move <= moments - shortest:
            stays.append(move)
    cuts = [0]
    for first, last in pairwise([*stays, moments]):
        count = int(np.ceil((last - first) / (LONGEST * moments_a_second)))
        cuts += [first + (last - first) * (n + 1) // count for n in range(count)]
    return cuts


def windows(blocks: Iterable[Floats], rate: int, signals: int, seating: Seating) -> Iterator[Window]:
    """Blocks are (frames, signals, microphones). The windows' parts follow each other without gaps."""
    microphones, moment = len(seating.heard), moment_at(rate)
    lags = np.rint(seating.lags * rate).astype(np.intp)
    context = -(-(round(CONTEXT * rate) + int(np.abs(lags).max(initial=0))) // moment)
    tape, kept = Tape(blocks, signals, microphones), np.zeros((signals, microphones, 0), np.float32)
    for first, last in pairwise(_cuts(seating, rate / moment)):
        span = slice(max(first - context, 0), last + context)
        audio, filled = aligned(signals, microphones, (span.stop - span.start) * moment), kept.shape[2]
        audio[..., :filled] = kept
        for piece in tape.pieces(audio.shape[2] - filled):
            audio[..., filled : filled + len(piece)] = piece.transpose(1, 2, 0)
            filled += len(piece)
        part = slice((first - span.start) * moment, min((last - span.start) * moment, filled))
        kept = audio[..., (max(last - context, 0) - span.start) * moment : filled].copy()
        heard, knobs = seating.heard[:, span], seating.knobs[:, span]
        yield Window(audio[..., :filled], span.start * moment, part, heard, lags[:, span], knobs, moment)
        del audio  # before the next is made
