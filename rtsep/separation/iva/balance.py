"""Follows the gain between the channels: a turned knob, automatic gain, or a compressor on each track.

Fixed filters cancel only at one balance of the two microphones. So each short frame is asked at which gain on channel 2
they cancel best. If the answer wanders, that gain is applied before separation and taken off track 2 afterwards.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from rtsep.core.arrays import Doubles, Floats, aligned
from rtsep.core.native import ffi, floats, lib
from rtsep.core.spectra import row, shape_of, split
from rtsep.separation.iva.estimator import Model, first_estimate
from rtsep.separation.iva.excerpt import Excerpt
from rtsep.separation.iva.filters import Covariance, resized

TOP = 3000  # Hz
CHOICES = 25
ROUNDS = (0.064, 1.5), (0.064, 0.75), (0.032, 0.5)  # seconds in a frame, and dB between the gains that are tried
PENALTY = 0.025  # cost of a dB of change
WORTHWHILE = 0.006  # mean cost that following must save; swaying heads reach half of it

KNOB_FRAME = 0.064  # seconds
KNOB_GAINS = np.linspace(-16, 16, 65)  # dB
SMALLEST_STEP = 2.5  # dB; a head that leans toward its microphone makes less


def _costs(excerpt: Excerpt, model: Model, frame: float, decibels: NDArray[np.floating]) -> Floats:
    """(frames, gains): how badly the model's filters cancel with each of these gains on channel 2."""
    bench = excerpt.bench
    framing = bench.frames(frame)
    first, second = bench.both(lambda k: framing.analyse_into(excerpt.channels[k], bench.scratch[k], 0))
    filters = resized(model.filters / excerpt.gains, framing.size, flatness=2)
    floors = row(1e-3 * Covariance.of(first, second).through(filters))
    gains, bins = (10 ** (decibels / 20)).astype(np.float32), bench.bin(framing, TOP) // 16 * 16
    costs, work = aligned(len(first), len(gains)), aligned(6, first.shape[-1])
    arrays = map(floats, (first, second, split(filters), floors))
    lib.rtsep_gain_costs(shape_of(first), *arrays, bins, floats(gains), len(gains), floats(work), floats(costs))
    return costs


def _best_gains(excerpt: Excerpt, model: Model, frame: float, step: float) -> tuple[Doubles, float]:
    """A gain for each frame, and the mean cost that they save over the best fixed gain."""
    decibels = step * (np.arange(CHOICES) - CHOICES // 2)
    costs = _costs(excerpt, model, frame, decibels)
    path = np.empty(len(costs), np.int32)
    lib.rtsep_best_path(floats(costs.copy()), *costs.shape, PENALTY * step, ffi.from_buffer("int32_t[]", path))
    smooth = np.convolve(np.pad(decibels[path], 2, "edge"), np.array([1, 2, 3, 2, 1]) / 9, "valid")
    saved = float(costs.mean(0).min() - costs[np.arange(len(path)), path].mean())
    return 10 ** (smooth / 20), saved


def _best_step(excerpt: Excerpt, model: Model) -> tuple[int, float]:
    """The sample at which one change of gain saves most, and its dB."""
    sums = np.cumsum(_costs(excerpt, model, KNOB_FRAME, KNOB_GAINS), 0, np.float64)
    cut = int((sums.min(1) + (sums[-1] - sums).min(1)).argmin())
    step = KNOB_GAINS[(sums[-1] - sums[cut]).argmin()] - KNOB_GAINS[sums[cut].argmin()]
    return cut * excerpt.bench.frames(KNOB_FRAME).hop, float(step)


@dataclass(frozen=True)
class Balance:
    excerpt: Excerpt  # with the gain applied
    model: Model  # its first estimate
    gain: Floats | None = None  # on channel 2, for each sample; None if it never needs to change

    def following(self, known: Model) -> "Balance":
        """With the gain's course, if it has one: a single step if that explains it, or else a free path."""
        if not self.model.speaking or not self._wanders():
            return self
        cut, _ = _best_step(self.excerpt, self.model)
        longer = self.excerpt.part(0, cut) if 2 * cut > self.excerpt.length else self.excerpt.part(cut)
        if (stepped := self.stepped(first_estimate(longer, known), known)) and not stepped._wanders():
            return stepped
        balance = replace(self, excerpt=self.excerpt.part())
        for frame, step in ROUNDS:
            balance = balance._times(_best_gains(balance.excerpt, balance.model, frame, step)[0], frame, known)
        return balance

    def stepped(self, one_side: Model, known: Model) -> "Balance | None":
        """With one turn of a knob, if there was one. The first model fits the audio before it, or that after it."""
        cut, step = _best_step(self.excerpt.part(), one_side)
        if abs(step) < SMALLEST_STEP:
            return None
        hop = self.excerpt.bench.frames(KNOB_FRAME).hop
        return self._times(np.r_[np.ones(cut // hop + 1), 10 ** (step / 20)], KNOB_FRAME, known)

    def _wanders(self) -> bool:
        return _best_gains(self.excerpt, self.model, *ROUNDS[0])[1] >= WORTHWHILE

    def _times(self, by_frame: Doubles, frame: float, known: Model) -> "Balance":
        """With a further gain, given for frames of this many seconds."""
        bench, audio = self.excerpt.bench, self.excerpt.audio
        centres = bench.frames(frame).hop * np.arange(len(by_frame))
        more = np.interp(np.arange(self.excerpt.length), centres, by_frame).astype(np.float32)
        excerpt = Excerpt(bench, np.array([audio[0], (audio[1] - audio[1].mean()) * more]), self.excerpt.taps)
        return Balance(excerpt, first_estimate(excerpt, known), more if self.gain is None else self.gain * more)

    def _gain_over(self, signals: Floats, before: int) -> Floats | None:
        return (
            None if self.gain is None else np.pad(self.gain, (before, signals.shape[-1]), "edge")[: signals.shape[-1]]
        )

    def applied(self, signals: Floats, before: int) -> Floats:
        """To (signals, 2, samples) that start this many samples before the audio."""
        if (gain := self._gain_over(signals, before)) is None:
            return signals
        balanced: Floats = signals - signals.mean(2, keepdims=True)
        balanced[:, 1] *= gain
        return balanced

    def undone(self, signals: Floats, before: int) -> Floats:
        if (gain := self._gain_over(signals, before)) is not None:
            signals[:, 1] /= gain
        return signals
