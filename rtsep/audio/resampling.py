"""Changes of sample rate for files, by libsamplerate."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import samplerate

from rtsep.audio.reading import Source
from rtsep.core.arrays import Floats

# Flat to 97%, 90% and 80% of the band. Each is two or three times as fast as the one before.
BEST, QUICK, ROUGH = "sinc_best", "sinc_medium", "sinc_fastest"
FLUSH = 16384  # frames of silence that push the last of the audio through


def resampled(blocks: Iterable[Floats], ratio: float | Callable[[int], float], converter: str) -> Iterator[Floats]:
    """`ratio` output frames for each input frame, without delay. It may depend on the input frames so far."""
    if ratio == 1:
        yield from blocks
        return
    resampler, taken, owed = None, 0, 0.0
    for block in blocks:
        resampler = resampler or samplerate.Resampler(converter, block.shape[1])
        now = ratio(taken) if callable(ratio) else ratio
        out = resampler.process(np.ascontiguousarray(block), now)
        taken, owed = taken + len(block), owed + len(block) * now - len(out)
        yield out
    if resampler:
        yield resampler.process(np.zeros((FLUSH, block.shape[1]), np.float32), now)[: max(0, round(owed))]


def read_at(source: Source, rate: int) -> Floats:
    return np.concatenate(list(resampled(source.blocks(), rate / source.rate, BEST)))
