"""Dry sound for the scenes: speech, laughter and music."""

from functools import cache
from pathlib import Path

import numpy as np
from scipy.signal import resample_poly

from rtsep.audio.reading import open_file
from rtsep.audio.resampling import QUICK, resampled
from rtsep.core.arrays import Floats

RATE = 16000
SUFFIXES = ".wav", ".flac"


def recordings(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES)


def speakers(folder: Path) -> list[list[Path]]:
    """Each subfolder is one speaker, and so is each file beside them."""
    found = (recordings(path) or [path] * (path.suffix.lower() in SUFFIXES) for path in sorted(folder.iterdir()))
    return [paths for paths in found if paths]


@cache
def _read(path: Path) -> Floats:
    """At unit power, without the silence at its ends."""
    source = open_file(path)
    sound = np.concatenate(list(resampled(source.blocks(), RATE / source.rate, QUICK))).mean(1)
    loud = np.flatnonzero(np.abs(sound) > 0.03 * np.abs(sound).max())
    sound = sound[max(0, loud[0] - RATE // 25) : loud[-1] + RATE // 12]
    return np.asarray(sound / sound.std())


def sound_of(paths: list[Path], rng: np.random.Generator) -> Floats:
    """The recordings in some order, a little higher or lower, and brighter or duller. At unit power."""
    pauses = rng.exponential(rng.uniform(0, 0.3) * RATE, len(paths)).astype(int)
    joined = np.concatenate([np.pad(_read(paths[k]), (0, pauses[k])) for k in rng.permutation(len(paths))])
    sound = resample_poly(joined, int(rng.integers(17, 24)), 20)
    sound[1:] -= rng.uniform(-0.5, 0.6) * sound[:-1]
    return np.asarray(np.roll(sound, rng.integers(len(sound))) / sound.std(), np.float32)


def laugh(voice: Floats, rng: np.random.Generator) -> Floats:
    """Synthetic: one loud vowel, raised, breathy and repeated."""
    beat = int(RATE / rng.uniform(4, 6))
    vowel = max((voice[at : at + beat] for at in rng.integers(len(voice) - beat, size=8)), key=lambda x: float(x.std()))
    calls = []
    for number in range(int(rng.integers(3, 10))):
        call = resample_poly(vowel, 10, int(rng.integers(13, 17)))
        call = (call + rng.uniform(0, 0.4) * call.std() * rng.standard_normal(len(call))) * np.hanning(len(call))
        calls.append(np.pad(call * 0.88**number, (0, beat - len(call))))
    return np.concatenate(calls).astype(np.float32)
