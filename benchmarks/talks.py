"""Kinds of conversation in the project's simulator, and what a listener would notice in their tracks."""

from dataclasses import dataclass, replace

import numpy as np

from rtsep.evaluation.conversation import Manner, Utterance, arrange, spoken
from rtsep.evaluation.layouts import LAYOUTS
from rtsep.evaluation.simulation import simulate

RATE = 16000
CELL = RATE // 4  # samples that are judged together
TURNS = Manner(turn=(2, 6), monologues=0, asides=0.6)


@dataclass(frozen=True)
class Talk:
    """Arrays of (frames, microphones)."""

    mix: np.ndarray
    own: np.ndarray  # each talker alone at their microphone
    noise: np.ndarray
    said: list[Utterance]


@dataclass(frozen=True)
class Kind:
    layout: str = "podcast"
    talkers: int = 2
    manner: Manner = TURNS
    changes: tuple[tuple[str, float], ...] = ()  # to the layout
    movement: float = 0.04
    directivity: float = 0
    last_talker_db: float = 0
    lags_ms: tuple[float, float] = 0, 0  # of the last microphone, in each half

    def talk(self, voices: list[np.ndarray], seconds: float, seed: int) -> Talk:
        frames, voices = round(seconds * RATE), voices[: self.talkers]
        said = arrange(voices, frames, RATE, self.manner, np.random.default_rng(seed))
        layout, dry = replace(LAYOUTS[self.layout], **dict(self.changes)), spoken(said, voices, RATE, 0, frames).T
        scene = simulate(
            list(dry), RATE, layout, snr=50, movement=self.movement, directivity=self.directivity, seed=seed
        )
        images = np.array(scene.talkers)
        noise = scene.mix - images.sum(0)
        images[-1] *= 10 ** (self.last_talker_db / 20)
        parts = np.array([images.sum(0) + noise, images.diagonal(axis1=0, axis2=2), noise])
        early, late = (np.roll(parts[..., -1], round(lag * RATE / 1000), 1) for lag in self.lags_ms)
        parts[..., -1] = np.where(np.arange(frames) < frames // 2, early, late)
        return Talk(*parts, said)


KINDS = {
    "podcast": Kind(),
    "cardioids": Kind(changes=(("distance", 0.12),), directivity=0.5),
    "interview": Kind(
        manner=replace(TURNS, monologue=(10, 25), monologues=0.4), changes=(("rt60", 0.5),), movement=0.07
    ),
    "shy guest": Kind(last_talker_db=-15),
    "argument": Kind(manner=replace(TURNS, turn=(4, 9), gap=(-5, 0))),
    "wireless, close": Kind(changes=(("spacing", 0.3), ("distance", 0.3), ("rt60", 0.5)), lags_ms=(3, 7)),
    "table": Kind("table"),
    "three": Kind(talkers=3),
    "five": Kind(talkers=5, changes=(("spacing", 0.8), ("distance", 0.2))),
}


def _decibels(over: np.ndarray, under: np.ndarray) -> np.ndarray:
    return 10 * np.log10(over / under)


def scores(talk: Talk, tracks: np.ndarray, start: float = 0) -> dict[str, float]:
    """From `start` seconds on.

    snr     dB from a talker at their microphone down to all that their track differs by; the mean of the talkers
    worst   the lowest of those
    pauses  dB by which the others' speech is down in a track whose talker is silent, room tone included
    tone    dB of such a track over its room tone, the median; 0 is right
    kept    % of the asides that come through within 3 dB
    harmed  % of the speech whose error is 3 dB worse than the microphone's, and within 20 dB of the talker
    """
    first = round(start * RATE)
    count = (len(tracks) - first) // CELL
    own, noise, heard, error, bleed = (
        np.square(audio[first:][: count * CELL], dtype=float).reshape(count, CELL, -1).sum(1) + 1e-20
        for audio in (talk.own, talk.noise, tracks, tracks - talk.own, talk.mix - talk.own)
    )
    speaking = own > 30 * noise
    paused = (own < noise / 10) & speaking.any(1, keepdims=True)
    ratios = _decibels(own.sum(0), error.sum(0))[speaking.any(0)]
    asides = [np.s_[part.start : part.end, part.talker] for part in talk.said if part.aside and part.start >= first]
    found = {
        "snr": ratios.mean(),
        "worst": ratios.min(),
        "pauses": _decibels((own.sum(1, keepdims=True) * paused).sum(), heard[paused].sum()),
        "tone": np.median(_decibels(heard, noise)[paused]),
        "kept": 100
        * np.mean([2 * (tracks[at] @ talk.own[at]) ** 2 > (talk.own[at] @ talk.own[at]) ** 2 for at in asides] or 1),
        "harmed": 100 * np.mean(((error > 2 * bleed) & (100 * error > own))[speaking]),
    }
    return {name: float(value) for name, value in found.items()}
