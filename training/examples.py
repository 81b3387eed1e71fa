"""Turns a scene into what the network learns from: the product's own features, and the error of any gains.

A track's error is a quadratic in its gains, so a few sums for each band and frame stand in for the audio.
"""

from dataclasses import dataclass, replace

import numpy as np

import rtsep
from rtsep.core.arrays import Complexes, Floats
from rtsep.core.native import lib
from rtsep.core.spectra import Framing, joined, power
from rtsep.separation.estimate.excerpt import Workers
from rtsep.separation.offline import Separation
from rtsep.separation.render.network import Design, Frames
from rtsep.separation.render.post_filter import listen
from rtsep.separation.settings import Settings
from rtsep.separation.track.arrivals import measure
from rtsep.separation.track.seating import seat
from rtsep.separation.track.windows import windows
from training.scenes import AUDIO, LABEL, Scene
from training.variations import varied
from training.voices import RATE

BANDS = lib.RTSEP_SPEECH_BANDS
LINEAR_LATENCY, LOOK_AHEAD = 2.5, 2.5  # ms: the most that a stream gives its linear stage, and the usual rest
NOTHING = np.float32(1e-12)


@dataclass(frozen=True)
class Examples:
    """Arrays of (tracks, frames, ...). T is the target, and each gain scales a part of Y or R."""

    features: Floats  # (features, bands)
    squares: Floats  # (YY RR YR, knot pairs, bands): the parts' products, of each knot with itself, then with the next
    matches: Floats  # (YT RT, knots, bands)
    powers: Floats  # (target, own talker, other talkers, noise; bands)
    tone: Floats  # (bands): the logarithm of the room tone over the floor, or NaN where it is not known
    speaking: Floats


def knot_shares(y: Complexes, r: Complexes, knots: int) -> Floats:
    """(knots, ...): how much of each knot's gain a bin gets."""
    decibels = 10 * np.log10((power(y) + NOTHING) / (power(r) + NOTHING))
    place = np.clip((decibels - lib.RTSEP_FIRST_KNOT) / lib.RTSEP_KNOT_STEP, 0, knots - 1)
    return np.array([np.maximum(1 - np.abs(place - knot), 0) for knot in range(knots)])


def _heard_as(design: Design, frames: Frames) -> Framing:
    """Frame t of this covers the audio that decision t acts on."""
    if not design.causal:
        return Framing(frames.window, frames.window, frames.hop, -frames.hop)
    fade = np.sin(np.pi * (np.arange(2 * frames.hop) + 0.5) / (2 * frames.hop))
    window = np.pad(fade, (0, frames.size - len(fade))).astype(np.float32)
    return Framing(window, window, frames.hop, frames.hop - round(LOOK_AHEAD * RATE / 1000))


def describe(scene: Scene, linear: Floats, design: Design) -> Examples:
    """`linear` is what the linear stage made of the scene, as (microphones, samples)."""
    frames = Frames(design, RATE, len(linear))
    features, floors = listen(frames, scene.mix, linear)
    framing, count = _heard_as(design, frames), linear.shape[1] // frames.hop - design.overlap
    members = np.repeat(np.eye(BANDS, dtype=np.float32), np.diff(frames.edges), 0)

    def spectra(signals: Floats) -> Complexes:
        return np.array([joined(framing.analyse(signal)[:count]) for signal in signals])

    def summed(terms: list[Floats], shares: list[Floats]) -> Floats:
        return np.array([[(term * share) @ members for share in shares] for term in terms]).transpose(2, 3, 0, 1, 4)

    def product(a: Complexes, b: Complexes) -> Floats:
        return np.asarray(a.real * b.real + a.imag * b.imag)

    x, y, own, others, noise = map(spectra, (scene.mix, linear, scene.own, scene.others, scene.noise))
    r, target = x - y, own + others + noise
    shares = knot_shares(y, r, design.knots)
    squares = summed([power(y), power(r), product(y, r)], [*shares**2, *shares[1:] * shares[:-1]])
    powers = np.stack([power(part) @ members for part in (target, own, x - target, noise)], 2)

    window_ratio = frames.window @ frames.window / (framing.analysis_window @ framing.analysis_window)
    floor = floors[:count, :, :BANDS].swapaxes(0, 1) * np.diff(frames.edges) / window_ratio
    steady = np.apply_along_axis(np.convolve, 1, powers[:, :, 3], np.ones(RATE // frames.hop), "same")
    tone = np.log((steady * frames.hop / RATE + NOTHING) / (floor + NOTHING))
    middles = framing.start + frames.hop * (1 + np.arange(count))
    return Examples(
        features[:count, ..., :BANDS].swapaxes(0, 1).astype(np.float16),
        squares,
        summed([product(y, target), product(r, target)], list(shares)),
        powers,
        np.where(powers[:, :, 3] > 0, tone, np.nan).astype(np.float16),
        scene.speaking[:, np.minimum(middles // LABEL, scene.speaking.shape[1] - 1)] * (powers[:, :, 0].sum(2) > 0),
    )


def _as_a_file(scene: Scene) -> tuple[Scene, Floats]:
    """The scene as the post-filter gets it, in step and balanced, and the linear stage's output."""
    audio = np.array([getattr(scene, name) for name in AUDIO]).transpose(2, 0, 1)
    seating = seat(measure([audio[:, 0]], RATE, len(scene.mix)))
    separation, parts = Separation(Workers(RATE), seating, Settings()), []
    for window in windows([audio], RATE, len(AUDIO), seating):
        signals, scale = separation.normalised(window)
        signals = np.r_[signals, separation.linear(window, signals[:1])]
        parts.append(signals[..., window.part] * (seating.gains[:, None] / scale))
    *heard, linear = np.concatenate(parts, 2)
    return replace(scene, **dict(zip(AUDIO, heard, strict=True))), linear


def examples(scene: Scene, design: Design, rng: np.random.Generator) -> Examples:
    scene = varied(scene, rng)
    if not design.causal:
        return describe(*_as_a_file(scene), design)
    linear = rtsep.separate(scene.mix.T, RATE, stream=True, linear=True, latency_ms=LINEAR_LATENCY)
    return describe(scene, np.ascontiguousarray(linear.T), design)
