"""Learns from a stream's recent past: when to start afresh, when to refine, and when someone has moved."""

from dataclasses import dataclass, replace

import numpy as np

from rtsep.core.arrays import Floats
from rtsep.core.channels import fault_in, slope_products
from rtsep.separation.iva.causal import fit_causal, tone_correction
from rtsep.separation.iva.change import likeliest_change
from rtsep.separation.iva.estimator import Model, first_estimate, refined
from rtsep.separation.iva.excerpt import Bench, Excerpt
from rtsep.separation.iva.filters import TINY
from rtsep.separation.iva.leakage import WITH_SWAY, Leakage

# All in seconds.
MEMORY = 16  # the most that is learned from
SHORTEST = 0.7  # and the least
SEARCH = 5  # looked back while a talker has yet to be heard
EAGER, YOUNG = 2.2, 7  # after both have been heard: learning at every chance, and afresh, lasts this long
LEAKAGE_MEMORY = 8
NEWCOMER, NEWCOMER_SEARCH = 0.25, 2.5  # of sound that may be the second talker, and how far to look back for them
SHORTEST_MOVE = 1  # of audio after a change of seat, to notice it by

MOST_TONE = 1.25
FRESH_STEPS, STEPS = 3, 2
MOVE = 0.13  # share of the sound that a cut must explain before the talkers are located anew
CERTAIN = 1.3  # evidence that needs no such check
NEWCOMER_RISE = 1.2  # nepers of power by which the unused output must rise
SPEAKING = 0.03  # share of the time for which a talker must be heard to be learned from


@dataclass(frozen=True)
class Lesson:
    responses: Floats  # (output, input, taps), causal
    leakages: list[tuple[Leakage, Leakage]]  # for each output: the bleed into it and the loss from it; or empty
    thresholds: Floats  # for each output: the excess that counts as speech


class Learner:
    def __init__(self, bench: Bench, grid: int, ahead: int, speech_bands: int, period: float) -> None:
        """Its filters have grid / 2 taps, `ahead` of them in the future. Band powers come every `period` seconds."""
        self._bench, self._grid, self._ahead = bench, grid, ahead
        self._speech_bands, self._period = speech_bands, period
        delay = np.eye(2, dtype=np.float32)[..., None] * (np.arange(grid // 2) == ahead)
        self.pass_through = Lesson(delay, [], np.zeros(2, np.float32))
        self.forget()

    def forget(self) -> None:
        self.model = Model.unknown(self._grid)
        self._responses: Floats | None = None
        self._tone = np.ones((2, 1, 1), np.float32)
        self._lesson, self._muted = self.pass_through, False
        self._thresholds = np.zeros(2, np.float32)
        self._span = 0.0  # seconds of the past that show the talkers where they are now
        self._settling = 0.0  # seconds since both were first heard there
        self._chances = 0  # since the last lesson

    def learn(self, audio: Floats, powers: Floats, elapsed: float) -> Lesson | None:
        """Takes the recent (2, samples) audio and (frames, output, wanted or rest, bands) powers of the outputs.

        It erases from `audio` what must not be learned from.
        """
        self._span = min(
            self._span + elapsed, audio.shape[1] / self._bench.rate, MEMORY if self.model.complete else SEARCH
        )
        self._settling = self._settling + elapsed if self.model.complete else 0
        self._chances += 1
        muted = fault_in(slope_products(*audio[:, -round(elapsed * self._bench.rate) :])) is not None
        if muted or self._muted:
            return self._sit_out(audio, elapsed, muted)
        if self._span < SHORTEST or self._chances < self._patience(powers):
            return None
        self._chances = 0

        excerpt = self._excerpt(audio, self._span)
        if self._settling >= EAGER:
            excerpt = self._since_last_move(excerpt, audio)
        leakages = self._leakages(powers)
        if self._settling < YOUNG:
            self.model = refined(excerpt, first_estimate(excerpt, self.model), (FRESH_STEPS,))
        else:
            speaking = tuple(k for k in (0, 1) if np.mean(leakages[k][0].excess > self._thresholds[k]) > SPEAKING)
            self.model = refined(excerpt, replace(self.model, speaking=speaking), (STEPS,))
        if not self.model.speaking:
            return None

        start = None if self._responses is None else self._responses / excerpt.gains
        ideal, covariance = self.model.filters / excerpt.gains, excerpt.fine_covariance
        fitted = fit_causal(ideal * self._tone, covariance, self._ahead, start)
        if not np.isfinite(fitted).all():
            self.forget()
            return None
        self._tone = np.clip(self._tone * tone_correction(ideal, fitted, covariance) ** 0.7, 1, MOST_TONE)
        self._responses = fitted * excerpt.gains
        thresholds = [leakages[k][0].threshold(self.model.positions[k] is not None) for k in (0, 1)]
        # Held, so that a track does not open to bleed just because its talker has been quiet for a while.
        self._thresholds = np.maximum(0.99 * self._thresholds, thresholds, dtype=np.float32)
        causal = np.roll(self._responses, self._ahead, -1)[..., : self._grid // 2].copy()
        self._lesson = Lesson(causal, leakages, self._thresholds)
        return self._lesson

    def _sit_out(self, audio: Floats, elapsed: float, muted: bool) -> Lesson | None:
        """While a microphone is muted, both pass through and nothing is learned. Then the last lesson returns."""
        audio[:, -round((1 if self._muted else 2) * elapsed * self._bench.rate) :] = 0
        changed, self._muted = muted != self._muted, muted
        return None if not changed else self.pass_through if muted else self._lesson

    def _patience(self, powers: Floats) -> int:
        """How many chances to let pass for each lesson: few while there is much to learn."""
        if self.model.complete:
            return 1 if self._settling < EAGER else 2 if self._settling < YOUNG else 4
        absent = [k for k in (0, 1) if self.model.positions[k] is None]
        if len(absent) != 1:
            return 2 if absent else 1
        wanted, rest = powers[-round(self._span / self._period) :, absent[0], :, : self._speech_bands].swapaxes(0, 1)
        now = round(NEWCOMER / self._period)
        shares = [
            (wanted[part].sum(0) + TINY) / (rest[part].sum(0) + TINY) for part in (slice(-now, None), slice(-now))
        ]
        if np.log(shares[0] / shares[1]).mean() < NEWCOMER_RISE:
            return 2
        self._span = min(self._span, NEWCOMER_SEARCH)
        return 1

    def _excerpt(self, audio: Floats, seconds: float) -> Excerpt:
        return Excerpt(self._bench, audio[:, -round(seconds * self._bench.rate) :], self._grid)

    def _leakages(self, powers: Floats) -> list[tuple[Leakage, Leakage]]:
        recent = powers[-round(min(self._span, LEAKAGE_MEMORY) / self._period) :]

        def measure(k: int, part: int) -> Leakage:
            signal, source = (np.ascontiguousarray(recent[:, k, index]) for index in (part, 1 - part))
            return Leakage.measure(signal, source, self._speech_bands, self._period, WITH_SWAY)

        return [(measure(k, 0), measure(k, 1)) for k in (0, 1)]

    def _since_last_move(self, excerpt: Excerpt, audio: Floats) -> Excerpt:
        """A swaying head also spoils the filters for a moment, so a change counts only if it sounds different."""
        change = likeliest_change(excerpt, self.model.filters / excerpt.gains, SHORTEST_MOVE)
        if change is None or change.share < MOVE:
            return excerpt
        span = min((excerpt.length - change.sample) / self._bench.rate, SEARCH)
        after = self._excerpt(audio, span)
        found = first_estimate(after, self.model)
        if change.evidence > CERTAIN or self.model.has_moved(found) or self.model.has_new_gain(found):
            self._span, self._settling = span, 0
            return after
        return self._excerpt(audio, self._span)
