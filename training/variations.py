"""Cheap changes to a stored scene, which need no room to be simulated again."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from rtsep.core.arrays import Floats
from rtsep.core.spectra import irfft, rfft
from training.equipment import from_decibels
from training.scenes import AUDIO, Scene
from training.voices import RATE

SHY, COLOURED, CALL, LATE, PANNED = 0.22, 0.5, 0.08, 0.08, 0.07  # shares of the scenes


def _voice_colour(hertz: np.ndarray, rng: np.random.Generator) -> Floats:
    """Rumble, as from breath and knocks, and treble that may be far brighter or duller."""
    rumble = from_decibels(rng.uniform(0, 40) * (rng.random() < 0.6)) / (1 + (hertz / rng.uniform(25, 60)) ** 4)
    return np.asarray((1 + rumble) * from_decibels(np.interp(hertz, [800, 4000], [0, rng.uniform(-8, 16)])), np.float32)


def _shifted(audio: Floats, samples: ArrayLike) -> Floats:
    return np.array([np.roll(channel, lag) for channel, lag in zip(audio, np.asarray(samples), strict=True)])


def varied(scene: Scene, rng: np.random.Generator) -> Scene:
    count, samples = scene.mix.shape
    own, bleed = scene.own, scene.mix - scene.own - scene.others - scene.noise
    gains = np.ones((count, samples // 2 + 1), np.float32)  # of each talker
    if rng.random() < COLOURED:  # only with two is it known whose bleed a microphone holds
        gains *= [_voice_colour(np.fft.rfftfreq(samples, 1 / RATE), rng) for _ in range(2 if count == 2 else 1)]
    if count == 2 and rng.random() < SHY:
        gains[rng.integers(2)] *= from_decibels(-rng.uniform(8, 22))
    own, bleed = irfft(rfft(own) * gains), irfft(rfft(bleed) * gains[::-1])
    if rng.random() < CALL:  # only headphones leak, perhaps one way, and perhaps late
        bleed *= from_decibels(-rng.uniform(0, 20, (count, 1)) - 70 * (rng.random((count, 1)) < 0.35))
        bleed = _shifted(bleed, rng.integers(RATE // 2, size=count) * (rng.random() < 0.6))
    scene = replace(scene, mix=own + bleed + scene.others + scene.noise, own=own)
    if rng.random() < LATE:
        lags = (rng.random(count) < 0.5) * rng.integers(RATE // 50 if rng.random() < 0.4 else RATE // 120)
        scene = replace(scene, **{name: _shifted(getattr(scene, name), lags) for name in AUDIO})
    if count == 2 and rng.random() < PANNED:  # by a mixer, or heard outdoors: the bleed has no echo
        bleed = _shifted(scene.own[::-1], [rng.integers(12) * (rng.random() < 0.3)] * 2) * rng.uniform(0.15, 0.8)
        scene = replace(scene, mix=scene.own + bleed + scene.others + scene.noise)
    return scene
