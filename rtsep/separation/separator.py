"""Separation of a stream, block by block."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rtsep.core.arrays import Floats
from rtsep.core.samples import as_frames
from rtsep.errors import InputError
from rtsep.limits import check_microphones, check_rate, check_taps
from rtsep.separation.adf import AdfOptions, AdfState, AdfStream
from rtsep.separation.settings import LATENCY_MS, METHODS, Settings
from rtsep.separation.stream import Stream
from rtsep.separation.tracking import TrackedStream


def open_stream(
    rate: int, settings: Settings, signals: int = 1, adf: AdfOptions | None = None, microphones: int = 2
) -> Stream:
    check_microphones(microphones)
    rate = check_rate(rate)
    check_taps(settings.taps, rate)
    latency = int(settings.latency_ms * rate / 1000)
    if settings.method != "iva":
        if microphones != 2:
            raise InputError(f"{settings.method} takes two microphones, not {microphones}; use the default method")
        return AdfStream(rate, signals, latency, settings, adf or AdfOptions(published=settings.published))
    if adf:
        raise InputError("the ADF options need one of the ADF methods")
    return TrackedStream(rate, microphones, signals, latency, settings)


class Separator:
    """Separates talkers as their audio arrives. Output k is the talker on microphone k's side.

    The sizes of the blocks never change the result. Until something has been learned, the microphones pass through.

    Args:
        rate: samples a second.
        method: "iva", "vss-adf", "adf" or "block-adf".
        taps: the filters' length; by default it follows the rate.
        microphones: 2 to 8, each with a track. The ADF methods take two.
        linear: leave out the post-filter, which only "iva" has.
        reduction: lower the bleed by this many dB at most.
        latency_ms: how far the output may lag. More lets the filters wait for a late microphone.
        carried: how many more signals go through the same filters without steering them.
            Blocks are then (frames, 1 + carried, microphones), with the microphones first.
        adf: changes to an ADF method.

    Example:
        >>> separator = Separator(48000)
        >>> separator.process(np.zeros((256, 2))).shape
        (256, 2)
    """

    def __init__(
        self,
        rate: int,
        method: str = METHODS[0],
        taps: int | None = None,
        *,
        microphones: int = 2,
        linear: bool = False,
        reduction: float | None = None,
        latency_ms: float = LATENCY_MS,
        carried: int = 0,
        adf: AdfOptions | None = None,
    ) -> None:
        if carried < 0:
            raise InputError(f"cannot carry {carried} signals")
        settings = Settings(method, True, taps, linear, latency_ms, reduction=reduction)
        self._stream = open_stream(rate, settings, 1 + carried, adf, microphones)
        self._shape = (1 + carried, microphones) if carried else (microphones,)

    def process(self, block: ArrayLike) -> NDArray[Any]:
        """Takes (frames, microphones) floats, any number of frames, and returns as many, `latency` frames late."""
        frames = as_frames(block, self._shape, "a block")
        out = np.empty(frames.shape, np.float32)
        self._stream.run(np.ascontiguousarray(frames, np.float32), out)
        return out.astype(frames.dtype, copy=False)

    @property
    def latency(self) -> int:
        """Frames by which the output lags, all buffering counted."""
        return self._stream.latency

    @property
    def wanted_latency(self) -> int:
        """In frames. More than `latency` if a microphone is so late that more would help."""
        return self._stream.wanted_latency

    @property
    def speaking(self) -> list[float]:
        """For each track, the probability that its talker is speaking now.

        The ADF methods start to listen for this when it is first read, from a second back, and are slower after that.
        """
        if isinstance(self._stream, AdfStream):
            self._stream.listen()
            self.process(np.empty((0, *self._shape), np.float32))
        return self._stream.speaking()

    @property
    def resets(self) -> int:
        """How many times a microphone's filters diverged and were cleared."""
        return self._stream.resets

    @property
    def taps(self) -> int:
        return self._stream.taps

    @property
    def glitches(self) -> int:
        """How many input samples were NaN or infinite. Each was taken as silence."""
        return self._stream.glitches

    @property
    def filters(self) -> Floats:
        """The newest separating filters as (output, input, taps), without post-filter or colour correction."""
        return self._stream.filters()

    @property
    def adf_state(self) -> AdfState:
        """An ADF method's cross filters and step sizes."""
        if not isinstance(self._stream, AdfStream):
            raise AttributeError("only the ADF methods have step sizes")
        return self._stream.state()

    def relearn(self) -> None:
        """Forgets the talkers and the room, without interrupting the audio."""
        self._stream.restart()
