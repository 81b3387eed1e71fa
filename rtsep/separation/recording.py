"""Separation of a whole recording, with the result aligned to it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rtsep.core.arrays import Floats
from rtsep.core.blocks import Blocks, in_blocks, without_latency
from rtsep.core.samples import as_frames, check_sound
from rtsep.limits import check_rate, check_taps
from rtsep.separation.iva.offline import last_filters, separate_offline
from rtsep.separation.separator import open_stream
from rtsep.separation.settings import LATENCY_MS, METHODS, Settings
from rtsep.separation.speech import SpeechLog


def separate_blocks(
    blocks: Blocks, rate: int, settings: Settings, signals: int = 1, threads: int = 2, speech: SpeechLog | None = None
) -> Iterator[Floats]:
    """Blocks are (frames, signals, 2). The first signal steers, and the others go through the same filters."""
    check_taps(settings.taps, check_rate(rate))
    if not settings.streams:
        return separate_offline(blocks, int(rate), signals, settings, threads, speech)
    stream = open_stream(rate, settings, signals)

    def process(block: Floats) -> Floats:
        out = np.empty(block.shape, np.float32)
        stream.run(np.ascontiguousarray(block), out)
        return out

    return without_latency(process, blocks(), stream.latency)


def final_filters(audio: Floats, rate: int, settings: Settings) -> Floats:
    """The separating filters at the end of (frames, 2) audio, as (output, input, taps)."""
    if not settings.streams:
        return last_filters(audio.T, rate, settings.taps)
    stream = open_stream(rate, settings)
    stream.run(np.ascontiguousarray(audio), np.empty(audio.shape, np.float32))
    return stream.filters()


def separate(
    audio: ArrayLike,
    rate: int,
    method: str = METHODS[0],
    *,
    stream: bool = False,
    taps: int | None = None,
    linear: bool = False,
    latency_ms: float = LATENCY_MS,
    reduction: float | None = None,
    threads: int = 2,
) -> NDArray[Any]:
    """Gives each of two talkers their own track.

    Output k is the talker on microphone k's side, as that microphone would have heard them alone, with the input's
    shape, type and timing.

    Args:
        audio: (frames, 2) floats. Or (frames, signals, 2): the first signal is the microphones, and the others go
            through the same time-varying filters without steering them.
        rate: samples a second.
        stream: use only past audio, as Separator does. The ADF methods always do.
        threads: 1 or 2. The result is the same.
        method, taps, linear, latency_ms, reduction: as for Separator.
    """
    settings, array = Settings(method, stream, taps, linear, latency_ms, reduction), np.asarray(audio)
    array = as_frames(array, (max(array.shape[1], 1), 2) if array.ndim == 3 else (2,), "the audio")
    if not settings.streams:
        check_sound(array, check_rate(rate), "the audio")
    signals = array if array.ndim == 3 else array[:, None]
    out, done = np.empty(signals.shape, array.dtype), 0
    for block in separate_blocks(in_blocks(signals), rate, settings, signals.shape[1], threads):
        out[done : done + len(block)] = block
        done += len(block)
    return out.reshape(array.shape)
