"""Random conversations with their truth. They vary far more widely than any benchmark, because real ones do."""

from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
from scipy.ndimage import binary_closing

from rtsep.core.arrays import Doubles, Floats
from rtsep.core.spectra import irfft, rfft
from rtsep.evaluation.acoustics import Hall, Head, Microphone, Talker, diffuse, unit
from rtsep.evaluation.conversation import Manner, arrange, spoken
from training import equipment
from training.equipment import from_decibels
from training.voices import RATE, laugh, sound_of

LENGTHS = 3 << 16, 3 << 17, 1 << 19, 1 << 19  # samples: transform sizes of 12 to 33 s
LEVEL = 10  # RMS of a talker, which suits 16-bit floats
LABEL = RATE // 50  # samples in a frame of the labels
AUDIBLE = 35  # dB under a voice's usual peaks down to which it counts as speech
SHORTEST_PAUSE = 0.3  # seconds
AUDIO = "mix", "own", "others", "noise"


@dataclass(frozen=True)
class Scene:
    """Audio is (microphones, samples)."""

    mix: Floats
    own: Floats  # each microphone's own talker
    others: Floats  # sound that is nobody's bleed, and must stay: music, and voices that have no microphone
    noise: Floats  # room tone
    speaking: Floats  # (microphones, frames of LABEL), 0 or 1

    def save(self, path: Path) -> None:
        np.savez(path, **{name: part.astype(np.float16) for name, part in vars(self).items()})

    @classmethod
    def load(cls, path: Path) -> "Scene":
        with np.load(path) as stored:
            return cls(*(stored[field.name].astype(np.float32, "C") for field in fields(cls)))


def speaking_in(dry: Floats) -> Floats:
    """When a dry voice counts as speech."""
    powers = dry[: len(dry) // LABEL * LABEL].reshape(-1, LABEL).var(1)
    loud = powers > np.quantile(powers[powers > 0] if powers.any() else powers, 0.95) * 10 ** (-AUDIBLE / 10)
    return np.asarray(loud | binary_closing(loud, np.ones(round(SHORTEST_PAUSE * RATE / LABEL), bool)), np.float32)


def _spread(low: float, high: float, rng: np.random.Generator) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _around(angles: Doubles, distances: Doubles) -> Doubles:
    return np.stack([distances * np.sin(angles), distances * np.cos(angles), 0 * angles], 1)


def _compact_pair(rng: np.random.Generator) -> tuple[Doubles, list[Microphone]]:
    """Seats and microphones, around the origin at the height of a mouth."""
    apart, spacing, directivity = rng.uniform(0.8, 2.4), _spread(0.05, 0.35, rng), rng.choice([0, 0, 0, 0.3, 0.5])
    turned = rng.uniform(-0.25, 0.25)
    angles = turned + np.array([-apart, apart]) / 2
    spacing *= 3.5 if abs(turned) < 0.06 else 1  # a spaced pair
    if abs(turned) > 0.15:  # one sits about straight ahead, and sounds much like music that is edited in
        angles = np.sort(np.sign(turned) * np.array([2000 * (abs(turned) - 0.2) ** 3, apart / 2 + 0.2]))
    seats = _around(angles, _spread(0.5, 1.9, rng) * rng.uniform(0.85, 1.15, 2))
    drop = rng.uniform(0, 0.35)
    return seats, [
        Microphone(np.array([side * spacing / 2, 0, -drop]), unit(np.array([side, 0.6, 0])), directivity)
        for side in (-1, 1)
    ]


def _one_each(count: int, rng: np.random.Generator) -> tuple[Doubles, list[Microphone]]:
    apart = _spread(0.55, 1.7, rng)
    if rng.random() < 0.25:  # in a row, as on a panel or a sofa
        seats = np.outer(np.arange(count) - (count - 1) / 2, [min(apart, 3.5 / count), 0, 0]) - [0, 0.8, 0]
    else:
        radius = min(apart / 2 / np.sin(np.pi / count), 1.2)
        seats = _around(2 * np.pi * np.arange(count) / count, np.full(count, radius))
    seats += rng.normal(0, 0.04, seats.shape)
    reach, directivity = min(rng.uniform(0.06, 0.4), 0.55 * apart), rng.choice([0, 0, 0, 0.5, 0.5, 0.65])
    ways = unit(unit(-seats) * rng.uniform(0.1, 1.5) - [0, 0, 0.7] + rng.normal(0, 0.15, seats.shape))
    places = seats + ways * reach * rng.uniform(0.8, 1.2, (count, 1))
    return seats, [Microphone(place, -way, directivity) for place, way in zip(places, ways, strict=True)]


def _talk(voices: list[Floats], samples: int, argument: bool, rng: np.random.Generator) -> Floats:
    """Dry, as (talkers, samples)."""
    early = 30 if argument else rng.choice([0.3, 0.8, 0.8, 1.5, 5])
    turn = (8, 30) if argument else (rng.uniform(0.5, 3), rng.uniform(4, 10))
    manner = Manner(
        turn, (-early, rng.uniform(0.3, 1.5)), (12, 30), rng.choice([0, 0.3]), rng.uniform(0.1, 1), (-24, 0)
    )
    dry = spoken(arrange(voices, samples, RATE, manner, rng), voices, RATE, 0, samples).T
    for start in rng.integers(samples - 3 * RATE, size=rng.poisson(0.4)):
        for k in np.flatnonzero(rng.random(len(voices)) < 0.7):
            sound = laugh(voices[k], rng)
            dry[k, start + rng.integers(RATE // 2) :][: len(sound)] = sound
    return dry


class _Studio:
    """A room with microphones in it."""

    def __init__(self, count: int, compact: bool, rng: np.random.Generator) -> None:
        seats, microphones = _compact_pair(rng) if compact else _one_each(count, rng)
        size = 2 * np.abs(seats).max(0) + [1.6, 1.6, 2.4] + rng.exponential([1.8, 1.4, 0.4])
        self._hall = Hall(size, _spread(0.17, 0.85, rng), rng.uniform(0.5, 1), rng.choice([0, rng.uniform(0, 0.7)]))
        self.middle = np.r_[size[:2] / 2 + rng.uniform(-0.4, 0.4, 2), 1.2]
        self.seats = seats + self.middle
        self.microphones = [Microphone(m.place + self.middle, m.aim, m.directivity) for m in microphones]
        self._rng, self.movement = rng, _spread(0.015, 0.11, rng) * (rng.random() > (0.4 if compact else 0.1))

    def elsewhere(self) -> Doubles:
        """A place that is far from every microphone."""
        places = self._hall.size * self._rng.uniform(0.1, 0.9, (4, 3))
        return np.asarray(
            max(places, key=lambda at: min(float(np.linalg.norm(at - m.place)) for m in self.microphones))
        )

    def hear(self, dry: Floats, place: Doubles, movement: float) -> Floats:
        rng = self._rng
        head = Head(place, self.middle + rng.normal(0, 0.1, 3), movement, len(dry) / RATE, rng)
        talker = Talker(head, self._hall, self.microphones, RATE, rng, shadow=rng.uniform(0.4, 0.9))
        return np.concatenate(list(talker.heard([dry[:, None]]))).T


def _music(studio: _Studio, paths: list[Path], samples: int, rng: np.random.Generator) -> Floats:
    """Played in the room or edited into every channel, throughout or for a while. At about unit power."""
    tune = np.resize(sound_of([paths[rng.integers(len(paths))]], rng), samples)
    if rng.random() < 0.6:
        tune *= np.clip((rng.uniform(0.15, 0.4) - np.abs(np.linspace(0, 1, samples) - rng.random())) * 60, 0, 1)
    if rng.random() < 0.7:
        return np.tile(tune, (len(studio.seats), 1))
    heard = studio.hear(tune, studio.elsewhere(), 0)
    return np.asarray(heard * tune.std() / heard.std())


def _room_tone(studio: _Studio, hertz: np.ndarray, rng: np.random.Generator) -> Floats:
    shape = len(studio.seats), 2 * (len(hertz) - 1)
    noise = rng.standard_normal(shape, np.float32)
    noise = diffuse(noise, studio.microphones, RATE) if rng.random() < 0.5 else noise
    level = from_decibels(-rng.triangular(12, 48, 68) + rng.normal(0, rng.choice([0, 2, 8]), (shape[0], 1)))
    noise = irfft(rfft(noise) * equipment.noise_colour(hertz, rng)) * level
    if rng.random() < 0.4:
        noise += equipment.hum(shape[1], rng) * from_decibels(-rng.uniform(18, 50)) * (rng.random((shape[0], 1)) < 0.6)
    return np.asarray(noise)


def draw(speakers: list[list[Path]], music: list[Path], rng: np.random.Generator) -> Scene:
    compact = rng.random() < 0.25
    count = 2 if compact else int(rng.choice([2, 3, 4, 6], p=[0.66, 0.17, 0.14, 0.03]))
    studio, samples = _Studio(count, compact, rng), int(rng.choice(LENGTHS))
    places = {k: seat for k, seat in enumerate(studio.seats) if k or rng.random() > 0.03 * count}  # or an empty seat
    if rng.random() < 0.1:
        places[count] = studio.elsewhere()  # a voice with no microphone
    chosen = rng.choice(len(speakers), len(places), replace=len(speakers) < len(places))
    voices = [sound_of(speakers[k], rng) for k in chosen]
    talk = _talk(voices, samples, rng.random() < (0.45 if compact else 0.16), rng)

    own, bleed, others = np.zeros((3, count, samples), np.float32)
    speaking = np.zeros((count, samples // LABEL), np.float32)
    for (k, place), dry in zip(places.items(), talk, strict=True):
        heard = studio.hear(dry, place, studio.movement)
        if rng.random() < 0.06:  # moves to a new seat
            later = np.arange(samples) > rng.integers(samples)
            heard[:, later] = studio.hear(dry * later, place + rng.normal(0, 0.07, 3), studio.movement)[:, later]
        loudness = rng.normal(0, 3) - rng.uniform(5, 22) * (k == count or rng.random() < 0.1)
        heard *= from_decibels(loudness) * dry.std() / (heard[k % count].std() or 1)
        if k == count:
            others += heard
        else:
            own[k], speaking[k] = heard[k], speaking_in(dry)
            heard[k] = 0
            bleed += heard
    if music and rng.random() < 0.15:
        others += _music(studio, music, samples, rng) * from_decibels(-rng.uniform(0, 30))

    hertz = np.fft.rfftfreq(samples, 1 / RATE)
    parts = irfft(
        rfft(np.array([bleed, own, others, _room_tone(studio, hertz, rng)])) * equipment.responses(count, hertz, rng)
    )
    parts *= LEVEL * from_decibels(rng.normal(0, rng.choice([0, 2, 4, 9]), (count, 1)))
    parts *= np.where(rng.random((count, 1)) < 0.04, -1, 1) * equipment.changing_gains(parts.sum(0), rng)
    mix = equipment.through_codec(parts.sum(0), rng) if rng.random() < 0.25 else parts.sum(0)
    return Scene(mix, parts[1], parts[2], parts[3], speaking)
