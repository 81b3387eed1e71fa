"""A stretch of audio to learn from, and the means to work on it."""

from collections.abc import Callable, Sequence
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


def normalise(signals: Floats, out: Floats) -> float:
    """Writes (signals, samples) without offset, and divided by the first one's level. Returns that level."""
    np.subtract(signals, signals.mean(1, keepdims=True), out=out)
    level = float(np.sqrt(np.einsum("t,t", out[0], out[0]) / out.shape[1])) or 1.0
    out *= np.float32(1 / level)
    return level


def gains_between(levels: tuple[float, float]) -> Floats:
    """What each (output, input) filter for normalised channels is multiplied by, to fit the original ones."""
    return np.divide.outer(levels, levels).astype(np.float32)[..., None]


def convolve(blocks: Sequence[Floats], filters: Complexes, space: Workspace, out: Floats) -> Floats:
    """One output, from both channels' blocks for convolution and its (input, bin) filters. Uses slot 0."""
    framing = convolution(taps_of(filters))
    gains = resized(filters, framing.size)
    return framing.synthesise(mix(space(0, *blocks[0].shape), blocks[0], gains[0], blocks[1], gains[1]), out)


class Excerpt:
    """Two channels without offset and at unit power, so that level and gain mismatch change nothing.

    It lives in its bench's memory: making an excerpt ends the life of the one before.
    """

    def __init__(self, bench: Bench, audio: Floats, taps: int) -> None:
        """`audio` is (2, samples); `taps` is the length of the filters that will be applied."""
        self.bench, self.audio, self.taps, self.length = bench, audio, taps, audio.shape[1]
        self.seconds = self.length / bench.rate
        self.channels = bench.kept[0](0, self.length), bench.kept[1](0, self.length)
        self.levels = bench.both(lambda k: normalise(audio[k, None], self.channels[k][None]))

    def part(self, start: int = 0, end: int | None = None) -> "Excerpt":
        """A new excerpt of these samples. By default it is this one again, after another has ended its life."""
        return Excerpt(self.bench, self.audio[:, start:end], self.taps)

    @property
    def gains(self) -> Floats:
        return gains_between(self.levels)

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
        bench, blocks = self.bench, self.blocks
        return bench.both(lambda k: convolve(blocks, filters[k], bench.scratch[k], bench.kept[k](3, self.length)))
