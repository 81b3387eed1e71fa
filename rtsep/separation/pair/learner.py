"""Learns from a stream's recent past: when to start afresh, when to refine, and when someone has moved."""

from dataclasses import replace

import numpy as np

from rtsep.core.arrays import Floats
from rtsep.core.bands import STREAM_NARROWEST, band_edges
from rtsep.core.channels import fault_in, slope_products
from rtsep.core.spectra import band_powers
from rtsep.separation.iva.causal import fit_causal, tone_correction
from rtsep.separation.iva.change import likeliest_change
from rtsep.separation.iva.estimator import Model, first_estimate, refined
from rtsep.separation.iva.excerpt import Bench, Excerpt
from rtsep.separation.iva.filters import TINY

# All in seconds.
MEMORY = 16  # the most that is learned from
SHORTEST = 0.7  # and the least
SEARCH = 5  # looked back while a talker has yet to be heard
EAGER, YOUNG = 2.2, 7  # after both have been heard: learning at every chance, and afresh, lasts this long
NEWCOMER, NEWCOMER_SEARCH = 0.25, 2.5  # of sound that may be the second talker, and how far to look back for them
SHORTEST_MOVE = 1  # of audio after a change of seat, to notice it by

MOST_TONE = 1.25
FRESH_STEPS, STEPS = 3, 2
MOVE = 0.13  # share of the sound that a cut must explain before the talkers are located anew
CERTAIN = 1.3  # evidence that needs no such check
NEWCOMER_RISE = 1.2  # nepers of power by which the unused output must rise
LEAKING, AUDIBLE = 0.1, 0.01  # of the other output's power, and of the mean: a talker who is heard passes both
SPEAKING = 0.03  # share of the time for which a talker must be heard to be learned from


class Learner:
    def __init__(self, rate: int, grid: int, ahead: int) -> None:
        """Its filters have grid / 2 taps, `ahead` of them in the future."""
        self._bench, self._grid, self._ahead = Bench(rate), grid, ahead
        self.pass_through = np.eye(2, dtype=np.float32)[..., None] * (np.arange(grid // 2) == ahead)
        self.forget()

    def forget(self) -> None:
        self.model = Model.unknown(self._grid)
        self._responses: Floats | None = None
        self._tone = np.ones((2, 1, 1), np.float32)
        self._lesson: Floats = self.pass_through
        self._muted = False
        self._span = 0.0  # seconds of the past that show the talkers where they are now
        self._settling = 0.0  # seconds since both were first heard there
        self._chances = 0  # since the last lesson

    def learn(self, audio: Floats, elapsed: float) -> Floats | None:
        """Takes the recent (2, samples) audio. Returns causal (output, input, taps) filters, if it has new ones.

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
        if self._span < SHORTEST or self._chances < self._patience(audio):
            return None
        self._chances = 0

        excerpt = self._excerpt(audio, self._span)
        if self._settling >= EAGER:
            excerpt = self._since_last_move(excerpt, audio)
        if self._settling < YOUNG:
            self.model = refined(excerpt, first_estimate(excerpt, self.model), (FRESH_STEPS,))
        else:
            powers = self._output_powers(excerpt).mean(2)
            heard = (powers > LEAKING * powers[::-1]) & (powers > AUDIBLE * powers.mean())
            speaking = tuple(k for k in (0, 1) if heard[k].mean() > SPEAKING)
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
        self._lesson = np.roll(self._responses, self._ahead, -1)[..., : self._grid // 2].copy()
        return self._lesson

    def _sit_out(self, audio: Floats, elapsed: float, muted: bool) -> Floats | None:
        """While a microphone is muted, both pass through and nothing is learned. Then the last lesson returns."""
        audio[:, -round((1 if self._muted else 2) * elapsed * self._bench.rate) :] = 0
        changed, self._muted = muted != self._muted, muted
        return None if not changed else self.pass_through if muted else self._lesson

    def _patience(self, audio: Floats) -> int:
        """How many chances to let pass for each lesson: few while there is much to learn."""
        if self.model.complete:
            return 1 if self._settling < EAGER else 2 if self._settling < YOUNG else 4
        absent = [k for k in (0, 1) if self.model.positions[k] is None]
        if len(absent) != 1:
            return 2 if absent else 1
        excerpt = self._excerpt(audio, self._span)
        powers, now = self._output_powers(excerpt), max(1, round(NEWCOMER * self._bench.rate / excerpt.framing.hop))
        unused, used = powers[absent[0]], powers[1 - absent[0]]
        recent, earlier = ((unused[part].sum(0) + TINY) / (used[part].sum(0) + TINY) for part in np.s_[-now:, :-now])
        if np.log(recent / earlier).mean() < NEWCOMER_RISE:
            return 2
        self._span = min(self._span, NEWCOMER_SEARCH)
        return 1

    def _excerpt(self, audio: Floats, seconds: float) -> Excerpt:
        return Excerpt(self._bench, audio[:, -round(seconds * self._bench.rate) :], self._grid)

    def _output_powers(self, excerpt: Excerpt) -> Floats:
        """(output, frames, speech bands), without the last frames, which reach past the excerpt."""
        framing = excerpt.framing
        edges, speech_bands = band_edges(framing, self._bench.rate, STREAM_NARROWEST)
        outputs = excerpt.demixed(self.model.filters / excerpt.gains)
        return np.array(
            [band_powers(y[: -framing.size // framing.hop // 2], edges[: speech_bands + 1]) for y in outputs]
        )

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
