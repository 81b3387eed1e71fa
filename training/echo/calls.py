"""Simulated calls on loudspeakers that distort, drawn at random. Sound is mono."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft
from scipy.signal import butter, lfilter, oaconvolve

from rtsep.core.arrays import Floats
from training.equipment import from_decibels, hum, noise_colour, responses
from training.voices import RATE, sound_of

SECONDS = 16
Random = np.random.Generator


@dataclass(frozen=True)
class Call:
    far: Floats  # the reference
    echo: Floats
    speech: Floats  # everything near that is not steady noise
    noise: Floats


def _single(sound: np.ndarray) -> Floats:
    return np.asarray(sound, np.float32)


def _unit(sound: np.ndarray) -> Floats:
    return _single(sound / (sound.std() + 1e-20))


def _between(low: float, high: float, rng: Random) -> float:
    """Evenly on a logarithmic scale."""
    return float(low * (high / low) ** rng.random())


def _filtered(sound: Floats, hertz: float, kind: Literal["lowpass", "highpass"], order: int = 2) -> Floats:
    return _single(lfilter(*butter(order, hertz, kind, fs=RATE), sound))


def _smoothed(values: Floats, seconds: float) -> Floats:
    pace = 1 / (seconds * RATE)
    return _single(lfilter([pace], [1, pace - 1], values))


def _wandering(samples: int, seconds: float, rng: Random) -> Floats:
    """A random line with a new value every so many seconds, at about unit power."""
    knots = np.arange(0, samples + seconds * RATE, seconds * RATE)
    return _single(np.interp(np.arange(samples), knots, rng.standard_normal(len(knots))))


def _hiss(samples: int, rng: Random) -> Floats:
    white = rng.standard_normal(samples, np.float32)
    hertz = np.fft.rfftfreq(512, 1 / RATE)
    colour = np.roll(irfft(noise_colour(hertz, rng)), 256) * np.hanning(512)
    return white if rng.random() < 0.2 else _unit(oaconvolve(white, _single(colour), "same"))


def _room(rt60: float, direct: float, rng: Random) -> Floats:
    """A direct sound `direct` dB over reflections that thicken and die away, the treble first."""
    time = np.arange(int((0.03 + 0.9 * rt60) * RATE)) / RATE
    density = np.minimum(1, 0.01 + (time / rng.uniform(0.01, 0.06)) ** 2)
    tail = rng.standard_normal(len(time)) * (rng.random(len(time)) < density) / np.sqrt(density)
    bass = _filtered(_single(tail), 2000, "lowpass", 1)
    tail = (bass + (tail - bass) * 10 ** (-rng.uniform(0, 2) * time / rt60)) * 10 ** (-3 * time / rt60)
    tail *= from_decibels(-direct) / np.linalg.norm(tail)
    tail[0] = 1
    return _single(tail)


def _equipment(rng: Random) -> Floats:
    return _single(np.roll(irfft(responses(1, np.fft.rfftfreq(1024, 1 / RATE), rng)[0]), 24)[:768])


def _heard(sound: Floats, *paths: Floats) -> Floats:
    path = paths[0] if len(paths) == 1 else oaconvolve(paths[0], paths[1])
    return _single(oaconvolve(sound, path)[: len(sound)])


def _spells(samples: int, on: float, off: float, rng: Random) -> Floats:
    """A gate that is open and shut for about so many seconds."""
    lengths = (np.tile([on, off], 40) * rng.uniform(0.2, 1.8, 80) * RATE).astype(int)
    gate = np.repeat(np.tile(np.array([1, 0], np.float32), 40), lengths)[rng.integers(lengths[:2].sum()) :]
    return _smoothed(np.resize(gate, samples), 0.008)


def _loudspeaker(far: Floats, faultless: bool, rng: Random) -> Floats:
    """It may have any of: a limiter, saturation, a cone whose swing bends the rest, and a case that rattles."""
    played = _unit(_filtered(far, _between(60, 700, rng), "highpass", int(rng.integers(1, 4))))
    if faultless:
        return played
    if rng.random() < 0.35:
        level = np.sqrt(_smoothed(played**2, _between(0.005, 0.3, rng)))
        played = _unit(played * np.maximum(level / rng.uniform(0.5, 2), 1) ** -_between(0.02, 0.5, rng))
    swing = _unit(_filtered(far, _between(150, 1200, rng), "lowpass"))
    faults = [
        lambda: np.tanh(played / (knee := _between(1.5, 8, rng))) * knee - played,
        lambda: np.clip(played, *np.quantile(played[::7], [_between(1e-3, 0.03, rng), 0.999])) - played,
        lambda: swing * (played if rng.random() < 0.6 else swing),
        lambda: swing**2 * played,
        lambda: np.abs(played),
        lambda: _hiss(len(far), rng) * np.maximum(np.abs(swing) - rng.uniform(0, 2), 0),
        lambda: played * _wandering(len(far), _between(0.002, 0.2, rng), rng),
    ]
    chosen = rng.choice(len(faults), rng.integers(1, 4), replace=False)
    added = _unit(np.sum([_unit(faults[k]()) * from_decibels(rng.uniform(-10, 0)) for k in chosen], 0))
    added = _unit(_filtered(added, _between(60, 700, rng), "highpass"))
    return _single(played + added * from_decibels(rng.uniform(-40, -14)))


def _late(sound: Floats, rng: Random) -> Floats:
    """Behind the reference, and perhaps on another clock."""
    samples = len(sound)
    if rng.random() < 0.18:
        size = next_fast_len(samples + RATE)
        sound = irfft(rfft(sound, size), round(size * (1 + rng.uniform(-150e-6, 150e-6))))
    return _single(np.pad(sound, (int(_between(0.002, 0.02 if rng.random() < 0.6 else 0.2, rng) * RATE), 0))[:samples])


def _echo(far: Floats, rt60: float, equipment: Floats, rng: Random) -> Floats:
    """Someone may move about, or the device be moved or its volume be changed."""
    played, direct, kind = _late(_loudspeaker(far, rng.random() < 0.35, rng), rng), rng.uniform(-3, 22), rng.random()
    path = _room(rt60, direct, rng)
    echo = _heard(played, path, equipment)
    if kind < 0.35:
        other = _unit(_heard(played, np.roll(_room(rt60, min(direct, 5), rng), rng.integers(12)), equipment))
        after = _smoothed(_single(np.arange(len(far)) > rng.integers(3 * RATE, len(far))), _between(0.005, 0.5, rng))
        if kind < 0.18:
            return _unit(echo) + other * _wandering(len(far), _between(0.3, 3, rng), rng) * _between(0.005, 0.2, rng)
        changed = other if kind < 0.31 else _unit(echo) * from_decibels(rng.uniform(-8, 8))
        return _single(_unit(echo) * (1 - after) + changed * after)
    return _unit(echo)


def _noise(samples: int, rng: Random) -> Floats:
    noise = _hiss(samples, rng) * from_decibels(_wandering(samples, _between(0.1, 3, rng), rng) * rng.uniform(0, 1.5))
    if rng.random() < 0.3:
        noise += _unit(_filtered(_hiss(samples, rng), _between(15, 90, rng), "lowpass")) * _between(0.5, 8, rng)
    return _single(noise + hum(samples, rng) * _between(0.1, 1.5, rng) if rng.random() < 0.15 else noise)


def draw(speakers: list[list[Path]], music: list[Path], rng: Random) -> Call:
    """The echo has unit power."""
    samples, rt60, equipment = SECONDS * RATE, _between(0.12, 0.7, rng), _equipment(rng)

    def sound(paths: list[Path]) -> Floats:
        played = [music[rng.integers(len(music))]] if music and rng.random() < 0.07 else paths
        return np.resize(sound_of(played, rng), samples)

    far, near, other = (speakers[k] for k in rng.choice(len(speakers), 3, replace=len(speakers) < 3))
    playing = _spells(samples, 5, 1.5, rng) if rng.random() < 0.6 else np.ones(samples, np.float32)
    sent = sound(far) * playing + _hiss(samples, rng) * from_decibels(rng.uniform(-90, -35))
    talk: list[float | np.ndarray] = [0, 1, 1 - playing, _spells(samples, 1, 3, rng), _spells(samples, 3, 3, rng)]
    voices = sound(near) + sound(other) if rng.random() < 0.15 else sound(near)
    dry = _single(voices * talk[rng.choice(len(talk), p=[0.22, 0.2, 0.08, 0.3, 0.2])])
    speech = _heard(dry, _unit(_room(rt60, rng.uniform(-5, 15), rng)), equipment)
    speech *= from_decibels(rng.uniform(-22, 12)) * dry.std() / (speech.std() + 1e-20)
    noise = _noise(samples, rng) * from_decibels(rng.uniform(-58, -22 if rng.random() < 0.85 else -8))
    return Call(sent, _echo(sent, rt60, equipment, rng), speech, noise)
