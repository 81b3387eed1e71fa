"""A stretch of audio to learn from, and the means to work on it."""

from collections.abc import Callable
from concurrent.futures import Executor
from functools import cached_property
from typing import TypeVar

import numpy as np

from rtsep.core.arrays import Complexes, Floats, Workspace
from rtsep.core.channels import fault_in, slope_products
from rtsep.core.spectra import Framing, convolution, mix, nearest_size, stft
from rtsep.separation.iva.filters import Covariance, resized, taps_of

T = TypeVar("T")

BIN_FRAME = 0.256  # seconds: the frames in which each frequency is first separated on its own


class Bench:
    """What outlives an excerpt: the rate, scratch memory for each of the two channels, and perhaps a second thread."""

    def __init__(self, rate: int, helper: Executor | None = None) -> None:
        self.rate = rate
        self.scratch = Workspace(), Workspace()  # free for any step to use, and valid until that step ends
        self.kept = Workspace(), Workspace()  # the newest excerpt's
        self._helper = helper

    def both(self, job: Callable[[int], T]) -> tuple[T, T]:
        """job(0) and job(1), side by side if there is a second thread."""
        if self._helper is None:
            return job(0), job(1)
        second = self._helper.submit(job, 1)
        return job(0), second.result()

    def size(self, seconds: float) -> int:
        return nearest_size(seconds * self.rate)

    def frames(self, seconds: float, overlap: int = 2) -> Framing:
        return stft(self.size(seconds), overlap)

    def frequencies(self, framing: Framing) -> Floats:
        return np.linspace(0, self.rate / 2, framing.bins, dtype=np.float32)

    def bin(self, framing: Framing, hertz: float) -> int:
        return min(round(hertz * framing.size / self.rate), framing.bins - 1)


class Excerpt:
    """Two channels without offset and at unit power, so that level and gain mismatch change nothing.

    It lives in its bench's memory: making an excerpt ends the life of the one before.
    """

    def __init__(self, bench: Bench, audio: Floats, taps: int) -> None:
        """`audio` is (2, samples); `taps` is the length of the filters that will be applied."""
        self.bench, self.audio, self.taps, self.length = bench, audio, taps, audio.shape[1]
        self.seconds = self.length / bench.rate
        first, second = bench.both(lambda k: self._normalise(audio[k], k))
        self.channels, self.levels = (first[0], second[0]), (first[1], second[1])

    def _normalise(self, signal: Floats, k: int) -> tuple[Floats, float]:
        channel = np.subtract(signal, signal.mean(), out=self.bench.kept[k](0, self.length))
        level = float(np.sqrt(np.einsum("t,t", channel, channel) / self.length)) or 1.0
        channel *= np.float32(1 / level)
        return channel, level

    def part(self, start: int = 0, end: int | None = None) -> "Excerpt":
        """A new excerpt of these samples. By default it is this one again, after another has ended its life."""
        return Excerpt(self.bench, self.audio[:, start:end], self.taps)

    @property
    def gains(self) -> Floats:
        """What each (output, input) filter for the normalised channels is multiplied by, to fit the original ones."""
        return np.divide.outer(self.levels, self.levels).astype(np.float32)[..., None]

    @property
    def degenerate(self) -> bool:
        """The channels are not two microphones."""
        return fault_in(slope_products(*self.channels) * np.outer(self.levels, self.levels)) is not None

    def _analyse(self, framing: Framing, slot: int) -> tuple[Floats, Floats]:
        return self.bench.both(lambda k: framing.analyse_into(self.channels[k], self.bench.kept[k], slot))

    @cached_property
    def framing(self) -> Framing:
        """A short excerpt gets more overlap, and a very short one shorter frames, to have enough of them."""
        return self.bench.frames(BIN_FRAME if self.seconds > 4 else BIN_FRAME / 2, 2 if self.seconds > 14 else 4)

    @cached_property
    def spectrograms(self) -> tuple[Floats, Floats]:
        return self._analyse(self.framing, 1)

    @cached_property
    def covariance(self) -> Covariance:
        return Covariance.of(*self.spectrograms)

    @cached_property
    def blocks(self) -> tuple[Floats, Floats]:
        """For convolution."""
        return self._analyse(convolution(self.taps), 2)

    @cached_property
    def fine_covariance(self) -> Covariance:
        """On the grid of the long filters."""
        framing = stft(self.taps)
        return Covariance.of(
            *self.bench.both(lambda k: framing.analyse_into(self.channels[k], self.bench.scratch[k], 0))
        )

    def demixed(self, filters: Complexes) -> tuple[Floats, Floats]:
        """The outputs' spectrograms, frame by frame, in scratch slot 0."""
        first, second = self.spectrograms
        if taps_of(filters) != self.framing.size:
            filters = resized(filters, self.framing.size)
        return self.bench.both(
            lambda k: mix(self.bench.scratch[k](0, *first.shape), first, filters[k, 0], second, filters[k, 1])
        )

    def filtered(self, filters: Complexes) -> tuple[Floats, Floats]:
        """The outputs by linear convolution, valid until the next call. Uses scratch slot 0."""
        first, second = self.blocks

        def output(k: int) -> Floats:
            gains = resized(filters[k], 2 * self.taps)
            blocks = mix(self.bench.scratch[k](0, *first.shape), first, gains[0], second, gains[1])
            return convolution(self.taps).synthesise(blocks, self.bench.kept[k](3, self.length))

        return self.bench.both(output)
