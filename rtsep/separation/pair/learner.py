"""Learns from a stream's recent past with a file's estimators: when to start afresh, and when only to refine."""

import numpy as np

from rtsep.core.arrays import Complexes, Floats, aligned
from rtsep.core.channels import edited_in, faults_in, slope_products
from rtsep.core.spectra import powers_of
from rtsep.separation.estimate.excerpt import Excerpt, Spectra, Workers
from rtsep.separation.estimate.filters import TINY, bounded, identity, inverse, projected_back
from rtsep.separation.estimate.refinement import refine
from rtsep.separation.estimate.start import first_filters
from rtsep.separation.pair.causal import fit_causal, tone_correction
from rtsep.separation.pair.change import likeliest_change
from rtsep.separation.pair.talkers import MEMORY, Talkers

# All in seconds.
SHORTEST = 0.7  # the least that is learned from
SEARCH = 5  # looked back while a talker has yet to be heard
EAGER, YOUNG = 2.2, 7  # after both have been heard: learning at every chance, and afresh, lasts this long
SHORTEST_MOVE = 1  # of audio after a change, to notice it by
NOISE_FRAME = 0.128

MOST_TONE, TONE_PACE = 1.12, 0.7  # the gain that may make up for what causal filters lose, and how fast it follows
FRESH_STEPS, STEPS = 3, 2
MOVE = 0.13  # share of the sound that a cut must explain to count as a change
CERTAIN = 1.3  # and its evidence, which swaying heads stay below
SPEAKING = 0.03  # share of the time for which a talker must be heard to be learned from
NOISE_MARGIN = 25  # times a bin's lowest tenth of powers: what is below that is noise
LOUD_NOISE = 0.06  # that tenth over the bin's mean power, from which noise competes with the talkers


class Learner:
    def __init__(self, rate: int, grid: int, ahead: int) -> None:
        """Its filters have grid / 2 taps, `ahead` of them in the future."""
        self._workers, self._grid, self._ahead = Workers(rate), grid, ahead
        self._pass_through = np.eye(2, dtype=np.float32)[..., None] * (np.arange(grid // 2) == ahead)
        self._talkers = Talkers()
        self._forget()

    def _forget(self) -> None:
        self._filters = identity(2, self._grid // 2 + 1)
        self._responses: Floats | None = None
        self._tone = np.ones((2, 1, 1), np.float32)
        self._causal: Floats = self._pass_through
        self._muted = False
        self._span = 0.0  # seconds of the past that show the talkers where they are now
        self._settling = 0.0  # seconds since the last of them was first heard there
        self._chances = 0  # since it last learned

    def learn(self, audio: Floats, leads: Floats, elapsed: float) -> Floats | None:
        """Takes the recent (2, samples) audio. Returns causal (output, input, taps) filters, if it has new ones.

        `leads` is as Talkers takes them. It erases from `audio` what must not be learned from.
        """
        rate = self._workers.rate
        self._span = min(self._span + elapsed, audio.shape[1] / rate, MEMORY if self._talkers.complete else SEARCH)
        self._settling += elapsed
        self._chances += 1
        if arrival := self._talkers.follow(leads, elapsed):
            self._settling = 0
            if arrival.moved:
                self._span = min(self._span, max(arrival.since, SHORTEST))
        products = slope_products(*audio[:, -round(elapsed * rate) :])
        muted = bool(faults_in(products).dead or edited_in(products[0, 1], *products.diagonal()))
        if muted or self._muted:
            return self._sit_out(audio, elapsed, muted)
        patience = 1 if self._settling < EAGER else 2 if self._settling < YOUNG else 4
        if self._span < SHORTEST or self._chances < patience or not self._speaking():
            return None
        self._chances = 0

        channels = audio[:, -round(self._span * rate) :]
        levels = channels.std(1, keepdims=True) + np.float32(1e-20)
        channels, gains = (channels - channels.mean(1, keepdims=True)) / levels, (levels / levels.T)[..., None]
        excerpt, filters = self._improved(_above_noise(self._workers, channels), self._filters / gains)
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

    def _speaking(self) -> list[int]:
        return [k for k, heard in enumerate(self._talkers.heard(self._span)) if heard.mean() > SPEAKING]

    def _improved(self, channels: Floats, filters: Complexes) -> tuple[Excerpt, Complexes]:
        """Leads do not show every change: a knob may be turned, or a talker come straight toward the microphones."""
        if self._talkers.complete and self._settling >= EAGER:
            change = likeliest_change(Spectra(self._workers, channels), filters, SHORTEST_MOVE)
            if change and change.share > MOVE and change.evidence > CERTAIN:
                channels = channels[:, max(change.sample, channels.shape[1] - SEARCH * self._workers.rate) :]
                self._span, self._settling = channels.shape[1] / self._workers.rate, 0
        excerpt, talkers = Excerpt(self._workers, channels, self._grid), self._speaking()
        if self._settling >= YOUNG:
            return excerpt, refine(excerpt, filters, STEPS, talkers)
        heard = self._talkers.heard(self._span)
        filters = first_filters(excerpt, heard, inverse(filters))
        if len(talkers) == 2 and _swapped(excerpt, filters, heard):
            filters = bounded(projected_back(filters[::-1]), excerpt.covariance)
        return excerpt, refine(excerpt, filters, FRESH_STEPS, talkers)


def _above_noise(workers: Workers, channels: Floats) -> Floats:
    """Fades out what lies near a loud, steady noise. Each output can cancel one sound, and it must not be a fan."""
    framing = workers.frames(NOISE_FRAME)
    spectra = [framing.analyse(channel) for channel in channels]
    powers = powers_of(spectra[0]) + powers_of(spectra[1])
    sampled = powers[:: 1 + len(powers) // 64]
    lowest = np.convolve(np.sort(sampled, 0)[len(sampled) // 10], np.full(5, 0.2, np.float32), "same")
    noise = NOISE_MARGIN * lowest * np.minimum(lowest / (LOUD_NOISE * powers.mean(0) + TINY), 1) ** 2
    mask = (powers / (powers + noise + TINY))[:, None] ** 2
    return np.array([framing.synthesise(spectrum * mask, aligned(channels.shape[1])) for spectrum in spectra])


def _swapped(excerpt: Excerpt, filters: Complexes, heard: Floats) -> bool:
    """Whether each output is the louder while the other's talker is heard. IVA can end in either order."""
    moments = heard.shape[1]
    slopes = np.diff(excerpt.filtered(filters))[:, : (excerpt.length - 1) // moments * moments].reshape(2, moments, -1)
    levels = np.log(np.einsum("kmt,kmt->km", slopes, slopes) + TINY)
    shares = heard / (heard.sum(1, keepdims=True) + TINY)
    return bool((shares[0] - shares[1]) @ (levels[0] - levels[1]) < 0)
