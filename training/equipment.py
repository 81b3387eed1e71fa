"""What microphones, recorders and editors do to sound, drawn at random. Audio is (microphones, samples)."""

import io

import numpy as np
import soundfile as sf
from scipy.signal import lfilter

from rtsep.core.arrays import Complexes, Floats
from training.voices import RATE


def from_decibels(decibels: float | np.ndarray) -> np.ndarray:
    return np.asarray(10 ** (np.asarray(decibels) / 20), np.float32)


def _uneven(hertz: np.ndarray, decibels: float, rng: np.random.Generator) -> Floats:
    corners = np.geomspace(50, RATE / 2, 9)
    return from_decibels(np.interp(hertz, corners, rng.normal(0, decibels, len(corners))))


def responses(count: int, hertz: np.ndarray, rng: np.random.Generator) -> Complexes:
    """Of microphones that may be of one make or of several, and of a line that may lack treble."""

    def one() -> Complexes:
        bass = 1j * hertz / np.exp(rng.uniform(np.log(15), np.log(150)))
        top = rng.uniform(3400, 7800) if rng.random() < 0.15 else RATE
        cut = np.clip((top - hertz) / 200, 1e-4, 1) ** 2
        return np.asarray(bass**2 / (1 + 1.4 * bass + bass**2) * _uneven(hertz, 2.5, rng) * cut, np.complex64)

    return np.array([one()] * count if rng.random() < 0.6 else [one() for _ in range(count)])


def noise_colour(hertz: np.ndarray, rng: np.random.Generator) -> Floats:
    """At unit power: anything from hiss to rumble."""
    corner = np.exp(rng.uniform(np.log(80), np.log(3000)))
    colour = (1 + (hertz / corner) ** 2) ** -rng.uniform(0, 0.8) * _uneven(hertz, rng.uniform(0, 5), rng)
    return np.asarray(colour / np.sqrt(np.mean(colour**2)), np.float32)


def hum(samples: int, rng: np.random.Generator) -> Floats:
    """At about unit power."""
    mains, harmonics = rng.choice([50, 60]), np.unique(rng.geometric(0.35, rng.integers(1, 4)))
    phase = 2 * np.pi * mains * np.arange(RATE) / RATE
    second = sum(np.sin(harmonic * phase + rng.uniform(0, 7)) * rng.uniform(0.3, 1.4) for harmonic in harmonics)
    return np.resize(np.asarray(second, np.float32), samples)


def changing_gains(mix: Floats, rng: np.random.Generator) -> Floats:
    """A gain for each sample: a compressor or automatic gain, a noise gate, a turned knob, a mute, or clipping."""
    count, samples = mix.shape
    gains, kind, some = np.ones_like(mix), rng.random(), rng.integers(count)

    def envelope(seconds: float) -> np.ndarray:
        pace = 1 / (seconds * RATE)
        return np.asarray(np.sqrt(lfilter([pace], [1, pace - 1], mix**2) / np.mean(mix**2, 1, keepdims=True)))

    if kind < 0.2:
        gains[:] = np.maximum(envelope(np.exp(rng.uniform(-3, 0))) / rng.uniform(0.3, 1), 1) ** -rng.uniform(0.2, 0.7)
    elif kind < 0.24:
        gains[:] = np.clip(envelope(0.03) / rng.uniform(0.03, 0.25), from_decibels(-rng.uniform(6, 25)), 1)
    elif kind < 0.28:
        gains[some, rng.integers(samples) :] = from_decibels(rng.uniform(-9, 9))
    elif kind < 0.32:
        gains[some if rng.random() < 0.7 else slice(None), rng.integers(samples) :][..., : rng.integers(6 * RATE)] = 0
    elif kind < 0.36:
        limit = np.quantile(np.abs(mix), rng.uniform(0.99, 0.9995))
        gains[:] = limit / np.maximum(np.abs(mix), limit)
    return gains


def through_codec(mix: Floats, rng: np.random.Generator) -> Floats:
    scale, coded = 0.5 / np.abs(mix).max(), io.BytesIO()
    with sf.SoundFile(coded, "w", RATE, len(mix), format="OGG", compression_level=rng.uniform(0.1, 0.8)) as file:
        for piece in np.array_split(mix.T * scale, 32):  # libvorbis takes its work space from the stack
            file.write(piece)
    coded.seek(0)
    return np.asarray(sf.read(coded, dtype="float32")[0].T / scale, np.float32)
