"""A recording as the clock sees it: the band below 4 kHz, to be read anywhere, and the envelope of its onsets."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count

import numpy as np

from rtsep.clock.patterns import LOWEST, RATE
from rtsep.core.arrays import Floats
from rtsep.core.blocks import Tape
from rtsep.core.spool import Spool

STEPS = 128  # of the envelope in a second
CHUNK = 4  # seconds that one transform converts; it takes in half a second more on each side
TOP = 3950  # Hz, where the band ends: a recording at 8 kHz has no more
SKIRT = 60  # Hz over which the band fades at each end, so that the filter rings only briefly
FAINTEST = 1e-5  # of the mean power: a rise from below this is no onset


@dataclass(frozen=True)
class Narrowband:
    samples: Spool
    seconds: float
    powers: Floats  # of the slope, STEPS in a second
    onsets: Floats  # how sharply that rises. Microphones in one room hear the same onsets

    def read(self, start: int, frames: int = RATE) -> Floats:
        """(frames,) at RATE, with silence outside the recording."""
        out, samples = np.zeros(frames, np.float32), self.samples[max(start, 0) : max(start + frames, 0)]
        out[max(-start, 0) :][: len(samples)] = samples
        return out


def _chunks(tape: Tape, rate: int) -> Iterator[Floats]:
    """Overlap-save resampling to RATE. The first sample that it gives is half a second before the recording's."""
    hertz = np.arange((CHUNK + 1) * RATE // 2 + 1) / (CHUNK + 1)
    band = np.sin(np.pi / 2 * np.clip(np.minimum(hertz - LOWEST + SKIRT / 2, TOP - hertz) / SKIRT, 0, 1)) ** 2
    gains, before = (band[hertz < TOP] * RATE / rate).astype(np.float32), np.zeros(rate, np.float32)
    for done in count(0, CHUNK * rate):
        if tape.ended and done > tape.position + rate // 2:
            return
        samples = np.concatenate([before, tape.take(CHUNK * rate)[:, 0]])
        before = samples[-rate:]
        narrow = np.fft.irfft(np.fft.rfft(samples)[: len(gains)] * gains, (CHUNK + 1) * RATE)
        yield np.asarray(narrow[RATE // 2 : -RATE // 2], np.float32)


def _onsets(powers: Floats) -> Floats:
    level = np.log(powers + np.float32(FAINTEST * powers.mean() + 1e-30))
    rise = np.pad(np.sqrt(np.maximum(level[2:] - level[:-2], 0)), (2, 0))  # the root lets faint bleed have its say
    return np.asarray(rise - np.convolve(rise, np.full(STEPS // 2, 2 / STEPS, np.float32), "same"))


@contextmanager
def narrowband(blocks: Iterable[Floats], rate: int) -> Iterator[Narrowband]:
    """Of the sum of the blocks' channels."""
    tape, powers, early = Tape((block.sum(1, keepdims=True) for block in blocks), 1), [], RATE // 2
    with Spool() as spool:
        for chunk in _chunks(tape, rate):
            samples, early = chunk[early:], 0
            spool.append(samples)
            powers.append(np.square(np.diff(samples.reshape(-1, RATE // STEPS))).sum(1))
        seconds = tape.position / rate
        whole = np.concatenate(powers)[: max(round(seconds * STEPS), STEPS)]
        yield Narrowband(spool, seconds, whole, _onsets(whole))
