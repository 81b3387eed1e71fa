"""Arranges dry voices into a conversation: turns, monologues, interruptions and asides."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rtsep.core.arrays import Floats

EDGE = 0.02  # seconds over which an utterance fades in and out
ASIDE = 0.2, 0.7  # seconds
ASIDE_ROOM = 0.6  # seconds of a talker's silence on either side of an aside
CANDIDATES = 3  # stretches of a voice, of which the loudest becomes an aside


@dataclass(frozen=True)
class Manner:
    """How people share the floor. Pairs are ranges, in seconds unless they say otherwise."""

    turn: tuple[float, float] = 2, 8
    gap: tuple[float, float] = -0.8, 0.5  # from one turn's end to the next one's start
    monologue: tuple[float, float] = 20, 50
    monologues: float = 0.15  # share of the turns
    asides: float = 0.25  # tries each second
    aside_db: tuple[float, float] = -20, -4


@dataclass(frozen=True)
class Utterance:
    """Times are in frames."""

    talker: int
    start: int
    end: int
    source: int  # where in the talker's voice it begins; the voice loops
    gain: float = 1
    aside: bool = False


def _stretch(voice: Floats, start: int, frames: int) -> Floats:
    return voice.take(np.arange(start, start + frames), mode="wrap")


def arrange(
    voices: Sequence[Floats], frames: int, rate: int, manner: Manner, rng: np.random.Generator
) -> list[Utterance]:
    """Who says what when. Everyone has a turn before anyone has a second. Each voice is (frames,)."""

    def drawn(span: tuple[float, float]) -> int:
        return round(rng.uniform(*span) * rate)

    said: list[Utterance] = []
    used, free, start = [0] * len(voices), [0] * len(voices), drawn((0.1, 0.6))
    talker = int(rng.integers(len(voices)))
    while (start := max(start, free[talker])) < frames:
        length = drawn(manner.monologue if rng.random() < manner.monologues else manner.turn)
        said.append(Utterance(talker, start, start + length, used[talker]))
        used[talker], free[talker] = used[talker] + length, start + length
        start += max(length + drawn(manner.gap), length // 5)
        unheard = [k for k in range(len(voices)) if not used[k]]
        talker = int(rng.choice(unheard or [k for k in range(len(voices)) if k != talker] or [talker]))

    room = round(ASIDE_ROOM * rate)
    for start in rng.integers(frames, size=rng.poisson(manner.asides * frames / rate)).tolist():
        talker, end = int(rng.integers(len(voices))), start + drawn(ASIDE)
        near = {other.talker for other in said if other.start < end + room and start - room < other.end}
        if near and talker not in near and end < frames:
            voice, sources = voices[talker], rng.integers(len(voices[talker]), size=CANDIDATES).tolist()
            level, source = max((float(_stretch(voice, at, end - start).std()), at) for at in sources)
            gain = 10 ** (rng.uniform(*manner.aside_db) / 20) * float(voice[: 60 * rate].std()) / (level or 1)
            said.append(Utterance(talker, start, end, source, gain, aside=True))
    return said


def spoken(said: Sequence[Utterance], voices: Sequence[Floats], rate: int, start: int, frames: int) -> Floats:
    """This stretch of the conversation, dry, as (frames, talkers)."""
    dry = np.zeros((len(voices), frames), np.float32)
    for part in said:
        first, last = max(part.start, start), min(part.end, start + frames)
        if first < last:
            into = np.arange(first, last) - part.start
            fade = np.minimum(np.minimum(into, part.end - part.start - into) / (EDGE * rate), 1)
            words = _stretch(voices[part.talker], part.source + first - part.start, last - first)
            dry[part.talker, first - start : last - start] = part.gain * fade * words
    return dry.T
