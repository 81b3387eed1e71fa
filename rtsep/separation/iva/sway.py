"""Cancels the bleed that fixed filters leave while a talker's head sways.

In each bin of long frames, an output still holds some share of the other output. That share depends on the other
talker's *pose*, a few real numbers for each frame that hold for all bins:

    share[frame, bin] = sum over j of pose[frame, j] * pattern[j, bin]

Patterns and poses are fitted in turn. A head keeps returning to the same places, so the patterns are learned while its
talker speaks alone; and thousands of bins give away the pose even while both speak.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from rtsep.core.arrays import Complexes, Floats, aligned
from rtsep.core.bands import SPEECH_TOP
from rtsep.core.eigen import eigh
from rtsep.core.native import ffi, floats, lib
from rtsep.core.spectra import PADDING, band_powers, combined, energy, matched, mix, power, row, shape_of, split
from rtsep.separation.iva.excerpt import Bench
from rtsep.separation.iva.filters import TINY, resized

FRAME = 0.512  # seconds: longer than most rooms ring, and shorter than a head's movements
ROUNDS = 6
FRAMES_PER_NUMBER = 16  # that it takes to learn one more number of a pose
SWAYING = 2  # how far the frames' greatest likeness must exceed chance
VOICE = 40, 2000  # Hz in which a talker's presence is judged
OUTWEIGHED = 0.25  # of this output's power: with less, the other output is partly bleed itself, and misleads
FLOOR = 1e-4  # of a bin's mean power

RIDGE = 1
FIRST_VARIANCE = 0.01  # of the patterns
GROUP = 128  # bins in which a pattern has one variance
LOW = 1000  # Hz. Below this a pose changes little, and so has less say in finding it.
POSE_RIDGE, POSE_SMOOTHING = 1, 0.05


def _with_neighbours(values: Floats) -> Floats:
    padded = np.concatenate([values[:1], values, values[-1:]])
    smooth: Floats = values + np.float32(POSE_SMOOTHING) * (padded[2:] + padded[:-2] - 2 * values)
    return smooth


def _first_poses(weighted: Floats, weights: Floats, spare: Floats) -> Floats | None:
    """The principal components of the frames' shares. None if the frames are no more alike than by chance."""
    size = min(lib.RTSEP_POSE_SIZE, len(weights) // FRAMES_PER_NUMBER)
    if size < 2:
        return None
    scaled = mix(spare, weighted, (1 / (weights.mean(0)[:-PADDING] + np.float32(1e-9))).astype(np.complex64))
    likeness = matched(weighted, scaled)
    np.fill_diagonal(likeness, 0)
    values, vectors = eigh(likeness)
    if values[-1] <= -SWAYING * values[0]:
        return None
    evidence = weights.mean(1, keepdims=True)
    poses: Floats = vectors[:, : -size - 1 : -1] * evidence / (evidence**2 + evidence.mean() ** 2)
    poses[:, -1] = 1  # for what is always there
    return np.roll(poses, 1, 1)


def _patterns(weighted: Floats, weights: Floats, poses: Floats, variance: Floats | None) -> tuple[Floats, Floats]:
    """Ridge regression in each bin, and the variance for each (pattern, group) that the result suggests."""
    size, stride = poses.shape[1], weights.shape[1]
    first, second = np.triu_indices(size)
    normal, right = combined((poses[:, first] * poses[:, second]).T, weights), combined(poses.T, weighted)
    groups = np.arange(0, stride - PADDING - 1, GROUP)
    patterns, determined = aligned(size, 2, stride), aligned(size, stride)
    rounds = 4 if variance is None else 2
    variance = np.full((size, len(groups)), FIRST_VARIANCE, np.float32) if variance is None else variance
    for _ in range(rounds):
        ridge = np.repeat(RIDGE / variance, np.diff(groups, append=stride), 1)
        lib.rtsep_solve_bins(size, stride, *map(floats, (normal, right, ridge, patterns, determined)))
        found, free = (
            np.add.reduceat(x, groups, 1) for x in (np.einsum("jpf,jpf->jf", patterns, patterns), determined)
        )
        variance = (found / np.maximum(free, 0.5) + 1e-8).astype(np.float32)
    return patterns, variance


def _poses(weighted: Floats, weights: Floats, patterns: Floats, say: Floats) -> Floats:
    """Least squares in each frame. `say` weighs the bins."""
    size, tilted = len(patterns), patterns * say
    first, second = np.triu_indices(size)
    products = np.concatenate([np.einsum("pf,jpf->jf", tilted[i], patterns[i:]) for i in range(size)])
    normal = np.empty((len(weights), size, size))
    normal[:, first, second] = normal[:, second, first] = _with_neighbours(matched(weights, products))
    right = _with_neighbours(matched(weighted, tilted))
    return np.linalg.solve(normal + POSE_RIDGE * np.eye(size), right[..., None])[..., 0].astype(np.float32)


def _pair(k: int, outputs: Sequence[Floats], shares: Sequence[Floats]) -> Any:
    return ffi.new("rtsep_swayed *", [[floats(part[k]), floats(part[1 - k])] for part in (outputs, shares)])


class _Fit:
    """The shares in the lowest bins of both outputs' spectrograms."""

    def __init__(self, bench: Bench, outputs: Sequence[Floats], shares: Sequence[Floats]) -> None:
        framing = bench.frames(FRAME)
        self._bench, self._outputs, self._shares = bench, outputs, shares
        self._floors = row(FLOOR * np.array([energy(output) for output in outputs]) / len(outputs[0]))
        voice = [band_powers(output, np.array([bench.bin(framing, hertz) for hertz in VOICE])) for output in outputs]
        self._presence = [voice[1 - k] / (voice[1 - k] + OUTWEIGHED * voice[k] + TINY) for k in (0, 1)]
        hertz = np.arange(outputs[0].shape[-1]) * bench.rate / framing.size
        self._say = (hertz / (hertz + LOW)).astype(np.float32)
        self._variances: list[Floats | None] = [None, None]

    def _evidence(self, k: int) -> tuple[Floats, Floats]:
        """The share that each point suggests times its weight, and the weights."""
        shape = shape_of(self._outputs[k])
        weighted, weights = self._bench.scratch[k](0, *self._outputs[k].shape), self._bench.kept[k](2, *shape)
        arrays = map(floats, (self._presence[k], self._floors[k], weighted, weights))
        lib.rtsep_sway_evidence(shape, _pair(k, self._outputs, self._shares), *arrays)
        return weighted, weights

    def first_poses(self, k: int) -> Floats | None:
        weighted, weights = self._evidence(k)
        return _first_poses(weighted, weights, self._bench.kept[k](1, *weighted.shape))

    def improve(self, poses: Sequence[Floats | None], move: bool) -> Sequence[Floats | None]:
        """One round, for the outputs that have poses. Returns them, and fits them too if they may `move`."""

        def fit(k: int) -> tuple[Floats, Floats] | None:
            if (pose := poses[k]) is None:
                return None
            evidence, pose = self._evidence(k), (np.linalg.qr(pose)[0] * len(pose) ** 0.5).astype(np.float32)
            patterns, self._variances[k] = _patterns(*evidence, pose, self._variances[k])
            return _poses(*evidence, patterns, self._say) if move else pose, patterns

        fits = self._bench.both(fit)  # both read the old shares, so neither writes yet
        self._bench.both(lambda k: (found := fits[k]) and combined(*found, out=self._shares[k]))
        return [found[0] if found else None for found in fits]


def _learn(bench: Bench, outputs: Sequence[Floats], speaking: tuple[int, ...]) -> Sequence[Floats] | None:
    """The shares. The poses come from the speech band alone, and a last fit covers the whole spectrum."""
    frames, _, stride = outputs[0].shape
    speech = min(stride, bench.bin(bench.frames(FRAME), SPEECH_TOP) // 16 * 16 + 16)
    shapes = outputs[0].shape, *[(frames, 2, speech)] * 2
    shares, narrow_shares, narrow = zip(*(space.several(2, *shapes) for space in bench.scratch), strict=True)
    for k in (0, 1):
        narrow[k][:], narrow_shares[k][:] = outputs[k][..., :speech], 0
    fit = _Fit(bench, narrow, narrow_shares)
    poses: Sequence[Floats | None] = bench.both(lambda k: fit.first_poses(k) if 1 - k in speaking else None)
    if all(pose is None for pose in poses):
        return None
    for _ in range(ROUNDS):
        poses = fit.improve(poses, move=True)
    for k in (0, 1):
        shares[k][..., :speech], shares[k][..., speech:] = narrow_shares[k], 0
    _Fit(bench, outputs, shares).improve(poses, move=False)
    return shares


def undo_sway(bench: Bench, outputs: Sequence[Floats], filters: Complexes, speaking: tuple[int, ...]) -> None:
    """Corrects two outputs of (signals, samples) in place. The first signal steers, and is near unit power.

    `filters` made the outputs, and `speaking` lists those whose talkers were heard. It works in scratch slots 0
    to 2 and kept slots 1 and 2.
    """
    framing = bench.frames(FRAME)

    def analysed(signal: int) -> tuple[Floats, Floats]:
        return bench.both(lambda k: framing.analyse_into(outputs[k][signal], bench.scratch[k], 1))

    spectrograms = analysed(0)
    if (shares := _learn(bench, spectrograms, speaking)) is None:
        return
    # How each microphone hears the other output: what leaked into that output is missing from this one by so much.
    own, other = filters[[0, 1], [0, 1]], filters[[0, 1], [1, 0]]
    bounded = power(own) + power(other) * np.float32(0.01) + np.float32(1e-3)  # for bands that one microphone lacks
    across = split(resized(-other * own.conj() / bounded, framing.size))

    def correct(k: int, signal: int) -> None:
        change = bench.scratch[k](0, *spectrograms[k].shape)
        lib.rtsep_sway_correction(shape_of(change), _pair(k, spectrograms, shares), floats(across[k]), floats(change))
        outputs[k][signal] += framing.synthesise(change, bench.kept[k](2, outputs[k].shape[1]))

    for signal in range(len(outputs[0])):
        spectrograms = analysed(signal) if signal else spectrograms
        bench.both(partial(correct, signal=signal))
