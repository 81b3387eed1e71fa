"""Changes of sample rate for files, by libsamplerate."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import samplerate

from rtsep.audio.reading import Source
from rtsep.core.arrays import Floats

# Flat to 97%, 90% and 80% of the band. Each is two or three times as fast as the one before.
BEST, QUICK, ROUGH = "sinc_best", "sinc_medium", "sinc_fastest"
ROOMY_RATE = 44100  # from here on, speech has next to nothing in the top fifth of the band
FLUSH = 16384  # frames of silence that push the last of the audio through

Ratio = float | Callable[[int], float]
"""Output frames for each input frame. It may depend on the input frames so far."""


def roomy(*rates: int) -> bool:
    return min(rates) >= ROOMY_RATE


def converter_between(*rates: int, only_bleed: bool = False) -> str:
    """The fastest that loses nothing audible. Audio that only serves to find the bleed can do with less."""
    return (BEST, QUICK, ROUGH)[roomy(*rates) + only_bleed]


class Resampler:
    """Takes blocks and gives blocks, without delay. The last frames come from `rest`."""

    def __init__(self, ratio: Ratio, converter: str) -> None:
        self._ratio, self._converter = ratio, converter
        self._state: samplerate.Resampler | None = None
        self._taken, self._owed, self._now, self._channels = 0, 0.0, 1.0, 1

    def __call__(self, block: Floats) -> Floats:
        if self._ratio == 1 or not len(block):
            return block
        self._channels = block.shape[1]
        self._state = self._state or samplerate.Resampler(self._converter, self._channels)
        self._now = self._ratio(self._taken) if callable(self._ratio) else self._ratio
        out: Floats = self._state.process(np.ascontiguousarray(block), self._now)
        self._taken, self._owed = self._taken + len(block), self._owed + len(block) * self._now - len(out)
        return out

    def rest(self) -> Floats:
        silence = np.zeros((FLUSH, self._channels), np.float32)
        out: Floats = self._state.process(silence, self._now) if self._state else silence
        return out[: max(0, round(self._owed))]


def resampled(blocks: Iterable[Floats], ratio: Ratio, converter: str) -> Iterator[Floats]:
    resampler = Resampler(ratio, converter)
    yield from map(resampler, blocks)
    if len(rest := resampler.rest()):
        yield rest


def read_at(source: Source, rate: int) -> Floats:
    return np.concatenate(list(resampled(source.blocks(), rate / source.rate, BEST)))
