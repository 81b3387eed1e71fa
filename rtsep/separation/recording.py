"""Separation of a whole recording, with the result aligned to it."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rtsep.core.arrays import Floats
from rtsep.core.blocks import Blocks, in_blocks, without_latency
from rtsep.core.samples import as_frames, check_sound
from rtsep.errors import InputError
from rtsep.limits import MOST_MICROPHONES, check_microphones, check_rate, check_taps
from rtsep.separation.adf import AdfOptions
from rtsep.separation.offline import last_filters, separate_offline
from rtsep.separation.separator import open_stream
from rtsep.separation.settings import LATENCY_MS, METHODS, Settings
from rtsep.separation.speech import SpeechLog, Turn
from rtsep.separation.stream import Stream
from rtsep.separation.track.arrivals import measure
from rtsep.separation.track.seating import seat

MOST_SIGNALS = 64
READINGS = 50  # of who speaks in a stream, each second


def separate_blocks(
    blocks: Blocks,
    rate: int,
    settings: Settings,
    signals: int = 1,
    threads: int = 2,
    speech: SpeechLog | None = None,
    adf: AdfOptions | None = None,
) -> Iterator[Floats]:
    """Blocks are (frames, signals, microphones). The first signal steers, and the others are filtered alike."""
    check_taps(settings.taps, check_rate(rate))
    reading = iter(blocks())
    if (first := next(reading, None)) is None:
        return
    microphones, opening = check_microphones(first.shape[2]), chain([first], reading)
    if settings.streams or adf:
        yield from _streamed(opening, open_stream(rate, settings, signals, adf, microphones), rate, speech)
    else:
        seating = seat(measure((block[:, 0] for block in opening), int(rate), microphones))
        yield from separate_offline(blocks(), int(rate), signals, seating, settings, threads, speech)


def _streamed(blocks: Iterable[Floats], stream: Stream, rate: int, speech: SpeechLog | None) -> Iterator[Floats]:
    done = 0

    def process(block: Floats) -> Floats:
        nonlocal done
        block, out = np.ascontiguousarray(block), np.empty(block.shape, np.float32)
        if speech and len(block):
            ends, speaking = np.r_[0 : len(block) : rate // READINGS, len(block)], []
            for start, end in pairwise(ends):
                stream.run(block[start:end], out[start:end])
                speaking.append(stream.speaking())
            times = (done + ends[1:] - stream.latency) / rate
            speech.add(times, np.array(speaking), times[-1])
        else:
            stream.run(block, out)
        done += len(block)
        return out

    return without_latency(process, blocks, stream.latency)


def final_filters(audio: Floats, rate: int, settings: Settings) -> Floats:
    """The separating filters at the end of (frames, microphones) audio, as (output, input, taps)."""
    if not settings.streams:
        return last_filters(audio, rate, settings)
    stream = open_stream(rate, settings, microphones=audio.shape[1])
    stream.run(np.ascontiguousarray(audio), np.empty(audio.shape, np.float32))
    return stream.filters()


def _as_signals(audio: ArrayLike) -> NDArray[Any]:
    array = np.asarray(audio)
    if array.ndim not in (2, 3) or not 2 <= array.shape[-1] <= MOST_MICROPHONES or 0 in array.shape[1:]:
        raise InputError(
            f"the audio must have the shape (frames, microphones), with 2 to {MOST_MICROPHONES} microphones, "
            f"not {array.shape}"
        )
    if array.ndim == 3 and array.shape[1] > MOST_SIGNALS:
        raise InputError(
            f"the shape {array.shape} is read as (frames, signals, microphones), with up to {MOST_SIGNALS} signals; "
            "separate a batch of recordings one at a time"
        )
    array = as_frames(array, array.shape[1:], "the audio")
    return array if array.ndim == 3 else array[:, None]


def _checked(audio: ArrayLike, rate: int, settings: Settings) -> NDArray[Any]:
    signals = _as_signals(audio)
    if not settings.streams:
        check_sound(signals, check_rate(rate), "the audio")
    return signals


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
    adf: AdfOptions | None = None,
) -> NDArray[Any]:
    """Gives each of 2 to 8 talkers their own track.

    Output k is the talker on microphone k's side, as that microphone would have heard them alone, with the input's
    shape, type and timing.

    Args:
        audio: (frames, microphones) floats. Or (frames, signals, microphones): the first signal steers, and the
            others go through the same time-varying filters.
        rate: samples a second.
        stream: use only past audio, as Separator does. The ADF methods always do.
        threads: how many cores to use. The result is the same.
        method, taps, linear, latency_ms, reduction, adf: as for Separator.
    """
    settings = Settings(method, stream, taps, linear, latency_ms, reduction)
    signals = _checked(audio, rate, settings)
    out, done = np.empty(signals.shape, signals.dtype), 0
    for block in separate_blocks(in_blocks(signals), rate, settings, signals.shape[1], threads, adf=adf):
        out[done : done + len(block)] = block
        done += len(block)
    return out.reshape(np.shape(audio))


def turns(
    audio: ArrayLike, rate: int, method: str = METHODS[0], *, stream: bool = False, threads: int = 2
) -> list[Turn]:
    """Who spoke when in (frames, microphones) audio, in the order of the starts. The arguments are `separate`'s.

    Each turn has `talker` (the microphone, from 0), and `start` and `end` in seconds. Turns of two talkers can overlap.
    """
    settings = Settings(method, stream)
    signals = _checked(audio, rate, settings)[:, :1]
    speech = SpeechLog(signals.shape[2])
    deque(separate_blocks(in_blocks(signals), rate, settings, threads=threads, speech=speech), 0)
    return speech.turns()
