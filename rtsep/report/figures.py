"""How much bleed each track has, measured without the truth.

Bleed can be heard by itself only where a track's talker is silent and somebody else speaks. So the figure is the power
of such stretches against that of the talker's own speech. Room tone counts as bleed, which errs on the safe side.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtsep.core.arrays import Floats
from rtsep.report.listener import SILENCE, Levels
from rtsep.separation.speech import Turn

Mask = NDArray[np.bool_]

# All in seconds.
BEFORE_SPEECH, AFTER_SPEECH = 0.2, 0.5  # in which a talker's own breath and reverberation are no bleed
LEARNING = 10  # at the start of a stream, in which it takes bleed for speech
FEWEST = 0.5  # that make a figure
CELL, STRAY_TALK = 0.4, 1.2  # in which speech is placed; and of it that must come from elsewhere

MAYBE = 0.2  # the probability of speech from which a talker is not surely silent
FLOORS = 0.05, 0.003  # quantiles of a track's frames
ROOM_TONE = 4  # dB over that, within which a track holds nothing else
ELSEWHERE, STRAY_SHARE = 8, 0.1  # dB that no turn of a head explains; and the share of a track's speech that has them
LOUD, UNTOUCHED = 0.03, 0.01  # of the power of a track's speech; and of a frame's, that was removed from it


def clock(seconds: float) -> str:
    hours, minutes, rest = int(seconds // 3600), int(seconds // 60 % 60), int(seconds % 60)
    return f"{hours}:{minutes:02}:{rest:02}" if hours else f"{minutes}:{rest:02}"


def decibels(power: float, reference: float = 1) -> float:
    return round(float(10 * np.log10(power / reference)), 1) + 0.0


@dataclass(frozen=True)
class Track:
    """Levels are in dB against its talker's speech. None is what could not be measured."""

    name: str
    speech_seconds: float
    bleed_before_db: float | None = None
    bleed_after_db: float | None = None
    room_tone_db: float | None = None

    @property
    def at_room_tone(self) -> bool:
        left, tone = self.bleed_after_db, self.room_tone_db
        return left is not None and tone is not None and left < tone + ROOM_TONE


@dataclass(frozen=True)
class Figures:
    tracks: list[Track]
    overlap: float = 0  # the share of the talk in which several people speak
    nobodys: float = 0  # the share of the sound that is no one talker's: it is in no turn, or whole on several tracks
    shared: list[int] = field(default_factory=list)  # the tracks that have speech from two places
    skipped: int = 0  # seconds at the start that the bleed figures leave out

    def as_json(self) -> dict[str, Any]:
        return {"tracks": [vars(track) for track in self.tracks], "overlap": round(self.overlap, 3)}


def widened(mask: Mask, before: int, after: int) -> Mask:
    counts = np.cumsum(np.pad(mask, (after + 1, before)), dtype=np.int32)
    return counts[before + after + 1 :] > counts[: len(mask)]


def floor_of(powers: Floats) -> float:
    """The room tone. In talk that hardly pauses, only the very quietest frames have it."""
    usual, quietest = np.quantile(powers[powers > SILENCE] if (powers > SILENCE).any() else powers, FLOORS)
    return float(min(usual, 2 * quietest))


def _two_places(heard: Floats, speaking: Mask, k: int, period: float) -> bool:
    """Whether some of a track's speech is much less its own microphone's than the rest, and so came from elsewhere."""
    size = round(CELL / period)
    powers, shares = (x[:, : x.shape[1] // size * size].reshape(len(x), -1, size).mean(2) for x in (heard, speaking))
    alone = (shares[k] == 1) & (shares.sum(0) == 1)
    if not alone.any():
        return False
    alone &= powers[k] > LOUD * np.median(powers[k, alone])
    contrasts = 10 * np.log10(powers[k, alone] / np.delete(powers, k, 0)[:, alone].max(0))
    strays = contrasts < np.quantile(contrasts, 0.9) - ELSEWHERE
    return bool(strays.sum() * CELL >= STRAY_TALK and strays.mean() > STRAY_SHARE)


def measure(levels: Levels, turns: list[Turn], names: list[str], typical: Callable[[Floats], Any] = np.mean) -> Figures:
    """Where the turns miss much of the speech, the median of the frames is more `typical` than their mean."""
    (before, after, removed), period = levels.powers, levels.period
    speaking = np.zeros(before.shape, bool)
    for turn in turns:
        speaking[turn.talker, round(turn.start / period) : round(turn.end / period)] = True
    talk, times = np.asarray(speaking.any(0)), period * (np.arange(before.shape[1]) + 0.5)
    maybe = speaking | (levels.speech.at(times) > MAYBE) if levels.speech else speaking
    margins = round(BEFORE_SPEECH / period), round(AFTER_SPEECH / period)
    skipped = int(min(LEARNING, len(talk) * period / 2)) * levels.streams
    tracks, loud = [], np.zeros_like(talk)
    for k, name in enumerate(names):
        seconds = round(float(speaking[k].sum() * period), 2)
        if seconds < FEWEST:
            tracks.append(Track(name, seconds))
            continue
        pauses = talk & (times > skipped) & ~widened(maybe[k], *margins)
        own, enough = typical(after[k, speaking[k]]), pauses.sum() * period >= FEWEST
        was, now = (decibels(typical(powers[k, pauses]), own) if enough else None for powers in (before, after))
        tracks.append(Track(name, seconds, was, now, decibels(floor_of(after[k]), after[k, speaking[k]].mean())))
        loud |= np.maximum(before[k], after[k]) > LOUD * own
    untouched = (removed < UNTOUCHED * before).all(0) & ((after > LOUD * before.max(0)).sum(0) > 1)
    nobodys = loud & (untouched | ~widened(talk, *margins))
    overlap = np.count_nonzero(speaking.sum(0) > 1) / max(1, talk.sum())
    shared = [k for k in range(len(names)) if _two_places(before, speaking, k, period)]
    return Figures(tracks, float(overlap), float(nobodys.sum() / max(1, loud.sum())), shared, skipped)
