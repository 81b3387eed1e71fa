"""The bleed that fixed filters leave while heads move.

In each bin of long frames, output k still holds some share of output j. That share depends on talker j's *pose*, a few
real numbers for each frame that hold for all bins and all microphones:

    share[k, frame, bin] = sum over p of pose[frame, p] * pattern[k, p, bin]

Patterns and poses minimise the weighted square of what is left, in turn, as in probabilistic PCA (Tipping and Bishop
1999). A head keeps returning to the same places, so the patterns are learned while its talker speaks alone, and
thousands of bins give away the pose even while others speak. What no pose explains can be fitted in each frame.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtsep.core.arrays import Floats, aligned
from rtsep.core.bands import SPEECH_TOP
from rtsep.core.eigen import eigh
from rtsep.core.native import ffi, floats, lib
from rtsep.core.spectra import PADDING, band_powers, combined, energy, matched, mix, row, shape_of
from rtsep.separation.estimate.excerpt import Workers
from rtsep.separation.estimate.filters import TINY

FRAME = 0.512  # seconds: longer than most rooms ring, and shorter than a head's movements
ROUNDS = 6
FRAMES_PER_NUMBER = 6  # that it takes to learn one more number of a pose
SWAYING = 2  # how far the frames' greatest likeness must exceed chance
VOICE = 40, 2000  # Hz in which a talker's presence is judged
OUTWEIGHED = 0.25  # of the other outputs' power: with less, an output is partly bleed itself, and misleads
PRESENT = 0.03  # the least presence for which a frame is fitted
FLOOR = 1e-4  # of a bin's mean power

FIRST_VARIANCE = 0.01  # of the patterns
GROUP = 128  # bins in which a pattern has one variance
LOW = 1000  # Hz. Below this a pose changes little, and so has less say in finding it.
POSE_SMOOTHING = 0.05  # of each neighbouring frame's evidence

LOCAL_BINS = 3  # standard deviation of the bins that a fit within one frame spans
LOCAL_DELAY = 0.03  # seconds after the direct sound at which most of what it fits arrives
LOCAL_SIZE = 0.5  # its expected power over that of the shares


@dataclass
class Talker:
    """One talker's frames, and the shares of their output in the others."""

    frames: NDArray[np.int32]
    presence: Floats  # in each of those
    shares: dict[int, Floats] = field(default_factory=dict)  # by output: a spectrum for each of the frames
    poses: Floats | None = None
    variances: dict[int, Floats] = field(default_factory=dict)  # by output: (pattern, group)

    def usual_share(self, k: int, edges: NDArray[np.intp]) -> Floats:
        """The mean power of the share in output k, in these bands."""
        return np.asarray(np.average(band_powers(self.shares[k], edges), 0, self.presence))


@dataclass(frozen=True)
class Sway:
    """The talkers who move, by microphone."""

    talkers: dict[int, Talker]
    frames: int

    def described(self, spectra: Sequence[Floats]) -> tuple[Any, NDArray[np.int32]]:
        """An rtsep_sway for these spectrograms of the outputs, and memory that it points to."""
        rows, sway = np.full((len(spectra), self.frames), -1, np.int32), ffi.new("rtsep_sway *", [len(spectra)])
        for j, spectrum in enumerate(spectra):
            sway.outputs[j], sway.rows[j] = floats(spectrum), ffi.from_buffer("int32_t[]", rows[j])
        for j, talker in self.talkers.items():
            rows[j, talker.frames] = np.arange(len(talker.frames))
            for k, share in talker.shares.items():
                sway.shares[k][j] = floats(share)
        return sway, rows

    def cleaned(self, workers: Workers, outputs: Sequence[Floats]) -> list[Floats]:
        """The outputs' spectrograms, less their shares of each other."""
        sway, _rows = self.described(outputs)

        def clean(k: int) -> Floats:
            out = aligned(*outputs[k].shape)
            lib.rtsep_sway_clean(shape_of(out), sway, k, floats(out))
            return out

        return workers.each(clean, range(len(outputs)))


def bands_of(stride: int, width: int) -> NDArray[np.intp]:
    """The edges of bands of this many bins. The last takes what is left."""
    return np.append(np.arange(0, max(1, stride - PADDING - width), width), stride - PADDING)


class _Evidence:
    """For one round: the share that each point suggests times its weight, and the weights."""

    def __init__(self, workers: Workers, sway: Sway, outputs: Sequence[Floats], floors: Floats) -> None:
        self._talkers, self._floors, self._cleaned = sway.talkers, floors, sway.cleaned(workers, outputs)

    def of(self, j: int, k: int) -> tuple[Floats, Floats]:
        talker, share = self._talkers[j], self._talkers[j].shares[k]
        weighted, weights = aligned(*share.shape), aligned(*shape_of(share))
        arrays = self._cleaned[k], self._cleaned[j], share, talker.presence, self._floors[k], weighted, weights
        lib.rtsep_sway_evidence(shape_of(share), ffi.from_buffer("int32_t[]", talker.frames), *map(floats, arrays))
        return weighted, weights


def _first_poses(talker: Talker, j: int, evidence: _Evidence) -> Floats | None:
    """The principal components of the frames' shares. None if the frames are no more alike than by chance."""
    likeness, amounts = np.zeros((len(talker.frames),) * 2, np.float32), np.zeros((len(talker.frames), 1), np.float32)
    for k in talker.shares:
        weighted, weights = evidence.of(j, k)
        scale = 1 / (weights.mean(0)[:-PADDING] + np.float32(1e-9))
        likeness += matched(weighted, mix([weighted], scale[None].astype(np.complex64)))
        amounts += weights.mean(1, keepdims=True)
    np.fill_diagonal(likeness, 0)
    values, vectors = eigh(likeness)
    if values[-1] <= -SWAYING * values[0]:
        return None
    size = min(lib.RTSEP_POSE_SIZE, len(likeness) // FRAMES_PER_NUMBER)
    varying = vectors[:, :-size:-1] * amounts / (amounts**2 + amounts.mean() ** 2)
    return np.asarray(np.c_[np.ones_like(amounts), varying])  # the first is for what is always there


def _patterns(weighted: Floats, weights: Floats, poses: Floats, variance: Floats | None) -> tuple[Floats, Floats]:
    """Ridge regression in each bin, and the variance for each (pattern, group) that the result suggests."""
    size, stride = poses.shape[1], weights.shape[1]
    first, second = np.triu_indices(size)
    normal, right = combined((poses[:, first] * poses[:, second]).T, weights), combined(poses.T, weighted)
    groups = bands_of(stride, GROUP)[:-1]
    patterns, determined = aligned(size, 2, stride), aligned(size, stride)
    fresh = variance is None or variance.shape[1] != len(groups)
    variance = np.full((size, len(groups)), FIRST_VARIANCE, np.float32) if fresh or variance is None else variance
    for _ in range(4 if fresh else 2):
        ridge = np.repeat(1 / variance, np.diff(groups, append=stride), 1)
        lib.rtsep_solve_bins(size, stride, *map(floats, (normal, right, ridge, patterns, determined)))
        found, free = (
            np.add.reduceat(x, groups, 1) for x in (np.einsum("jpf,jpf->jf", patterns, patterns), determined)
        )
        variance = (found / np.maximum(free, 0.5) + 1e-8).astype(np.float32)
    return patterns, variance


def _pose_equations(weighted: Floats, weights: Floats, patterns: Floats, say: Floats) -> Floats:
    """Each frame's normal equations, with the right side as a last column. `say` weighs the bins."""
    size, tilted = len(patterns), patterns * say
    first, second = np.triu_indices(size)
    products = np.concatenate([np.einsum("pf,jpf->jf", tilted[i], patterns[i:]) for i in range(size)])
    equations = np.empty((len(weights), size, size + 1), np.float32)
    equations[:, first, second] = equations[:, second, first] = matched(weights, products)
    equations[:, :, size] = matched(weighted, tilted)
    return equations


def _fit(talker: Talker, j: int, evidence: _Evidence, say: Floats | None) -> None:
    """New patterns and shares. With `say`, new poses between the two."""
    assert talker.poses is not None
    poses = (np.linalg.qr(talker.poses)[0] * len(talker.poses) ** 0.5).astype(np.float32)
    patterns, equations = {}, np.zeros((*poses.shape, poses.shape[1] + 1))
    for k in talker.shares:
        found = evidence.of(j, k)
        patterns[k], talker.variances[k] = _patterns(*found, poses, talker.variances.get(k))
        if say is not None:
            equations += _pose_equations(*found, patterns[k], say)
    if say is not None:
        equations += POSE_SMOOTHING * np.diff(np.pad(equations, ((1, 1), (0, 0), (0, 0)), "edge"), 2, 0)
        poses = np.linalg.solve(equations[..., :-1] + np.eye(poses.shape[1]), equations[..., -1:])[..., 0]
        talker.poses = poses = poses.astype(np.float32)
    for k, share in talker.shares.items():
        combined(poses, patterns[k], out=share)


def _fit_frames(talker: Talker, j: int, evidence: _Evidence, resolution: float) -> None:
    """Adds to the shares a short filter for each frame. `resolution` is the Hz between bins."""
    offsets = np.arange(-lib.RTSEP_SWAY_REACH, lib.RTSEP_SWAY_REACH + 1)
    taps = np.exp(-0.5 * (offsets / LOCAL_BINS) ** 2 + 2j * np.pi * offsets * resolution * LOCAL_DELAY)
    for k, share in talker.shares.items():
        edges = bands_of(share.shape[-1], GROUP)
        ridge = row(np.repeat(1 / (LOCAL_SIZE * talker.usual_share(k, edges) + 1e-12), np.diff(edges)))
        work = aligned(3, share.shape[-1] + 2 * (PADDING + 1))
        arrays = *evidence.of(j, k), np.array([taps.real, taps.imag, abs(taps)], np.float32), ridge, work, share
        lib.rtsep_sway_follow(shape_of(share), *map(floats, arrays))


def _talkers(workers: Workers, outputs: Sequence[Floats], heard: Sequence[int]) -> dict[int, Talker]:
    """Those who speak in enough frames to learn a pose from."""
    edges = np.array([workers.bin(workers.frames(FRAME), hertz) for hertz in VOICE])
    voices = np.array([band_powers(output, edges)[:, 0] for output in outputs])
    presence = voices / (voices + OUTWEIGHED * (voices.sum(0) - voices) + FLOOR * voices.mean() + TINY)
    frames = {j: np.flatnonzero(presence[j] > PRESENT).astype(np.int32) for j in heard}
    return {j: Talker(own, presence[j, own]) for j, own in frames.items() if len(own) >= 2 * FRAMES_PER_NUMBER}


def learn_sway(workers: Workers, outputs: Sequence[Floats], talkers: Sequence[int], each_frame: bool) -> Sway:
    """From the outputs' spectrograms. The poses come from the speech band, and the last fits cover all bins.

    The fit in `each_frame` takes a little of a soft talker with the bleed. A post-filter does that job better.
    """
    framing, (frames, stride) = workers.frames(FRAME), shape_of(outputs[0])
    sway, resolution = Sway(_talkers(workers, outputs, talkers), frames), workers.rate / framing.size
    floors = row(FLOOR * np.array([energy(output) for output in outputs]) / frames)
    speech = min(stride, workers.bin(framing, SPEECH_TOP) // 16 * 16 + 16)
    hertz = np.arange(speech, dtype=np.float32) * np.float32(resolution)

    def widen_shares(width: int) -> None:
        for j, talker in sway.talkers.items():
            for k in set(range(len(outputs))) - {j}:
                share = talker.shares.get(k, np.zeros((len(talker.frames), 2, 0), np.float32))
                talker.shares[k] = aligned(len(share), 2, width)
                talker.shares[k][..., : share.shape[2]], talker.shares[k][..., share.shape[2] :] = share, 0

    def for_each_talker(step: Any, spectra: Sequence[Floats], *arguments: Any) -> list[Any]:
        evidence = _Evidence(workers, sway, spectra, floors)
        return workers.each(lambda j: step(sway.talkers[j], j, evidence, *arguments), list(sway.talkers))

    narrow = [np.ascontiguousarray(output[..., :speech]) for output in outputs]
    widen_shares(speech)
    for j, poses in zip(list(sway.talkers), for_each_talker(_first_poses, narrow), strict=True):
        sway.talkers[j].poses = poses
        if poses is None:
            del sway.talkers[j]
    if sway.talkers:
        for _ in range(ROUNDS):
            for_each_talker(_fit, narrow, hertz / (hertz + LOW))
        if speech < stride:
            widen_shares(stride)
        for_each_talker(_fit, outputs, None)
        if each_frame:
            for_each_talker(_fit_frames, outputs, resolution)
    return sway
