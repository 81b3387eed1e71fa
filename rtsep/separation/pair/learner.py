"""Learns from a stream's recent past with a file's estimators: when to start afresh, and when only to refine."""

import numpy as np

from rtsep.core.arrays import Complexes, Floats
from rtsep.core.channels import fault_in, slope_products
from rtsep.core.spectra import band_powers
from rtsep.separation.estimate.excerpt import Excerpt, Spectra, Workers
from rtsep.separation.estimate.filters import identity, inverse
from rtsep.separation.estimate.refinement import refine
from rtsep.separation.estimate.start import FEWEST, VOICE, first_filters
from rtsep.separation.pair.causal import fit_causal, tone_correction
from rtsep.separation.pair.change import likeliest_change
from rtsep.separation.track.arrivals import measure
from rtsep.separation.track.seating import seat

# All in seconds.
MEMORY = 16  # the most that is learned from
SHORTEST = 0.7  # and the least
SEARCH = 5  # looked back while a talker has yet to be heard
EAGER, YOUNG = 2.2, 7  # after both have been heard: learning at every chance, and afresh, lasts this long
SHORTEST_MOVE = 1  # of audio after a change of seat, to notice it by

MOST_TONE, TONE_PACE = 1.25, 0.7  # the gain that may make up for what causal filters lose, and how fast it follows
FRESH_STEPS, STEPS = 3, 2
MOVE = 0.13  # share of the sound that a cut must explain to count as a change of seat
CERTAIN = 1.3  # and its evidence, which swaying heads stay below
LEAKING, AUDIBLE = 0.1, 0.01  # of the other output's power, and of the mean: a talker who is heard passes both
SPEAKING = 0.03  # share of the time for which a talker must be heard to be learned from


class Learner:
    def __init__(self, rate: int, grid: int, ahead: int) -> None:
        """Its filters have grid / 2 taps, `ahead` of them in the future."""
        self._workers, self._grid, self._ahead = Workers(rate), grid, ahead
        self._pass_through = np.eye(2, dtype=np.float32)[..., None] * (np.arange(grid // 2) == ahead)
        self._forget()

    def _forget(self) -> None:
        self._filters = identity(2, self._grid // 2 + 1)
        self._responses: Floats | None = None
        self._tone = np.ones((2, 1, 1), np.float32)
        self._causal: Floats = self._pass_through
        self._muted = self._both_heard = False
        self._span = 0.0  # seconds of the past that show the talkers where they are now
        self._settling = 0.0  # seconds since both were first heard there
        self._chances = 0  # since it last learned

    def learn(self, audio: Floats, elapsed: float) -> Floats | None:
        """Takes the recent (2, samples) audio. Returns causal (output, input, taps) filters, if it has new ones.

        It erases from `audio` what must not be learned from.
        """
        rate = self._workers.rate
        self._span = min(self._span + elapsed, audio.shape[1] / rate, MEMORY if self._both_heard else SEARCH)
        self._settling += elapsed * self._both_heard
        self._chances += 1
        muted = fault_in(slope_products(*audio[:, -round(elapsed * rate) :])) is not None
        if muted or self._muted:
            return self._sit_out(audio, elapsed, muted)
        if self._span < SHORTEST or self._chances < self._patience():
            return None
        self._chances = 0

        channels = audio[:, -round(self._span * rate) :]
        levels = channels.std(1, keepdims=True) + np.float32(1e-20)
        channels, gains = (channels - channels.mean(1, keepdims=True)) / levels, (levels / levels.T)[..., None]
        excerpt, filters = self._improved(channels, self._filters / gains)
        start = None if self._responses is None else self._responses / gains
        fitted = fit_causal(filters * self._tone, excerpt.covariance, self._ahead, start)
        if not np.isfinite(fitted).all():
            self._forget()
            return None
        correction = tone_correction(filters, fitted, excerpt.covariance)
        self._tone = np.clip(self._tone * correction**TONE_PACE, 1, MOST_TONE)
        self._filters, self._responses = filters * gains, fitted * gains
        self._causal = np.array(np.roll(self._responses, self._ahead, -1)[..., : self._grid // 2])
        return self._causal

    def _sit_out(self, audio: Floats, elapsed: float, muted: bool) -> Floats | None:
        """While a microphone is muted, both pass through and nothing is learned. Then the last filters return."""
        audio[:, -round((1 if self._muted else 2) * elapsed * self._workers.rate) :] = 0
        changed, self._muted = muted != self._muted, muted
        return None if not changed else self._pass_through if muted else self._causal

    def _patience(self) -> int:
        """How many chances to let pass for each that it takes: few while there is much to learn."""
        if not self._both_heard:
            return 1 if self._span < SEARCH else 2
        return 1 if self._settling < EAGER else 2 if self._settling < YOUNG else 4

    def _improved(self, channels: Floats, filters: Complexes) -> tuple[Excerpt, Complexes]:
        if self._settling >= EAGER:
            spectra = Spectra(self._workers, channels)
            change = likeliest_change(spectra, filters, SHORTEST_MOVE)
            if change and change.share > MOVE and change.evidence > CERTAIN:
                channels = channels[:, max(change.sample, channels.shape[1] - SEARCH * spectra.rate) :]
                self._span, self._settling = channels.shape[1] / spectra.rate, 0
            elif self._settling >= YOUNG:
                excerpt = Excerpt(self._workers, channels, self._grid)
                return excerpt, refine(excerpt, filters, STEPS, _speaking(spectra, filters))

        excerpt = Excerpt(self._workers, channels, self._grid)
        heard = seat(measure([channels.T], self._workers.rate, 2)).heard
        talkers = np.flatnonzero(heard.sum(1) >= FEWEST).tolist()
        self._both_heard |= len(talkers) == 2
        return excerpt, refine(excerpt, first_filters(excerpt, heard, inverse(filters)), FRESH_STEPS, talkers)


def _speaking(spectra: Spectra, filters: Complexes) -> list[int]:
    edges = np.array([spectra.bin(hertz) for hertz in VOICE])
    powers = np.array([band_powers(output, edges)[:, 0] for output in spectra.demixed(filters)])
    heard = (powers > LEAKING * powers[::-1]) & (powers > AUDIBLE * powers.mean())
    return [k for k in (0, 1) if heard[k].mean() > SPEAKING]
