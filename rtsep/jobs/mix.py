"""The finished episode: the sum of the tracks, with every talker equally loud."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rtsep.audio.loudness import SPAN, STEP, Limiter, integrated, momentary
from rtsep.audio.writing import Sink
from rtsep.core.arrays import Doubles, Floats
from rtsep.core.spool import Spool
from rtsep.separation.speech import Turn

TARGET = -16  # LUFS
CEILING, LOSSY_CEILING = -1.5, -2  # dBTP: under -1, with room for another meter, and for a codec's overshoot
CLOSE, MOST_TRIES = 0.1, 5  # LU; and tries at making up for what the limiter takes
MOST_MAKE_UP = 6  # dB
SHORTEST_TALK = 1  # seconds, in all, that make somebody a talker


def _balance(blocks: Doubles, turns: Sequence[Turn]) -> Floats:
    """The gains that bring each talker's own speech to the target. A track without one gets the lowest of those."""
    gains, middles = np.full(blocks.shape[1], np.nan), (np.arange(len(blocks)) + SPAN / 2) * STEP
    blocks = blocks + (shift := TARGET - max(blocks.max(), -200))  # a quiet recording must not fall under the gate
    for k, track in enumerate(blocks.T):
        edges = [time for turn in turns if turn.talker == k for time in (turn.start, turn.end)]
        speaking = np.searchsorted(edges, middles) % 2 == 1
        if speaking.sum() * STEP >= SHORTEST_TALK and (loudness := integrated(track[speaking])) is not None:
            gains[k] = TARGET - loudness
    gains = np.nan_to_num(gains, nan=0 if np.isnan(gains).all() else np.nanmin(gains))
    return np.asarray(10 ** ((gains + shift) / 20), np.float32)


def write_mix(tracks: Spool, rate: int, turns: Sequence[Turn], sink: Sink, folder: Path, lossy: bool) -> float | None:
    """Returns its LUFS, or None if it is silent. What waits meanwhile does so in `folder`."""
    gains = _balance(momentary(tracks, rate), turns)
    ceiling = 10 ** ((LOSSY_CEILING if lossy else CEILING) / 20)
    with Spool(1, folder=folder) as total, Spool(folder=folder) as peaks:
        total.extend((block @ gains)[:, None] for block in tracks.blocks())
        limiter, loudness = Limiter(total, rate, peaks), integrated(momentary(total, rate)[:, 0])
        gain = 0 if loudness is None else TARGET - loudness
        most = gain + MOST_MAKE_UP
        for tries_left in reversed(range(MOST_TRIES)):
            with Spool(1, folder=folder) as mix:
                loudness = integrated(momentary(mix.extend(limiter.blocks(10 ** (gain / 20), ceiling)), rate)[:, 0])
                if loudness is None or abs(TARGET - loudness) < CLOSE or gain == most or not tries_left:
                    for block in mix.blocks():
                        sink.write(block)
                    break
                gain = min(gain + 1.2 * (TARGET - loudness), most)  # the limiter takes some of each further dB
    return loudness
