"""A stretch of audio to learn from, and the threads that work on it."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from functools import cached_property
from typing import TypeVar

import numpy as np

from rtsep.core.arrays import Complexes, Floats, Recycler, aligned
from rtsep.core.spectra import Framing, convolution, mix, nearest_size, stft
from rtsep.separation.estimate.filters import covariance_of, resized, taps_of

LONG_FRAME = 0.256  # seconds
FEWEST_FRAMES, PLENTY_OF_FRAMES = 16, 55  # end to end

Item = TypeVar("Item")
Result = TypeVar("Result")


class Workers:
    """The sample rate, memory, and perhaps more threads. How many never changes a result."""

    def __init__(self, rate: int, threads: Executor | None = None) -> None:
        self.rate, self._map, self._recycler = rate, threads.map if threads else map, Recycler()
        self._recycler.adopt()

    def each(self, job: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        def run(item: Item) -> Result:
            self._recycler.adopt()
            return job(item)

        return list(self._map(run, items))

    def frames(self, seconds: float, overlap: int = 2) -> Framing:
        return stft(nearest_size(seconds * self.rate), overlap)

    def bin(self, framing: Framing, hertz: float) -> int:
        return min(round(hertz * framing.size / self.rate), framing.bins - 1)


class Excerpt:
    def __init__(self, workers: Workers, channels: Floats, taps: int) -> None:
        """`channels` is (microphones, samples), without offset and near unit power. The filters will have `taps`."""
        self.workers, self.channels, self.taps = workers, channels, taps
        self.microphones, self.length = channels.shape

    @cached_property
    def blocks(self) -> list[Floats]:
        """For convolution."""
        return self.workers.each(convolution(self.taps).analyse, self.channels)

    @cached_property
    def covariance(self) -> Complexes:
        """Of the microphones, on the filters' grid, which is half as fine as that of the blocks."""
        fine = np.pad(covariance_of(self.blocks), ((0, 0), (0, 0), (1, 1)), "edge")
        return np.asarray((fine[..., :-2:2] + 2 * fine[..., 1:-1:2] + fine[..., 2::2]) / np.float32(8 * self.taps))

    def filtered(self, filters: Complexes, out: Floats | None = None) -> Floats:
        """The outputs, by linear convolution."""
        blocks, outputs = self.blocks, aligned(*self.channels.shape) if out is None else out
        self.workers.each(lambda k: convolved(blocks, filters[k], outputs[k]), range(self.microphones))
        return outputs


class Spectra:
    """Channels in frames that are long enough to take each frequency on its own."""

    def __init__(self, workers: Workers, channels: Floats, frame: float = LONG_FRAME) -> None:
        """A short excerpt gets more overlap, and a very short one shorter frames, to have enough of them."""
        self.rate, seconds = workers.rate, channels.shape[1] / workers.rate
        frame /= 1 if seconds / frame > FEWEST_FRAMES else 2
        self.framing = workers.frames(frame, 2 if seconds / frame > PLENTY_OF_FRAMES else 4)
        self.channels = workers.each(self.framing.analyse, channels)
        self.covariance = covariance_of(self.channels)

    def demixed(self, filters: Complexes) -> list[Floats]:
        """The outputs' spectrograms, frame by frame."""
        return [mix(self.channels, gains) for gains in resized(filters, self.framing.size)]

    def bin(self, hertz: float) -> int:
        return min(round(hertz * self.framing.size / self.rate), self.framing.bins - 1)


def convolved(blocks: Sequence[Floats], filters: Complexes, out: Floats) -> Floats:
    """The sum of some signals, each through its filter, from their blocks for convolution."""
    framing = convolution(taps_of(filters))
    return framing.synthesise(mix(blocks, resized(filters, framing.size)), out)
