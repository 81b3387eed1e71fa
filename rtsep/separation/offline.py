"""Separates a recording whose seating is known, a window at a time, so that memory does not grow with its length."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from rtsep.core.arrays import Floats, aligned
from rtsep.core.blocks import in_blocks
from rtsep.core.samples import remove_offsets
from rtsep.core.spectra import irfft, nearest_size
from rtsep.separation.estimate.excerpt import Excerpt, Workers
from rtsep.separation.estimate.filters import identity, inverse
from rtsep.separation.estimate.refinement import refine
from rtsep.separation.estimate.start import FEWEST, entangled, first_filters
from rtsep.separation.render.post_filter import Decisions
from rtsep.separation.render.sway import undo_sway
from rtsep.separation.settings import Settings
from rtsep.separation.speech import SpeechLog
from rtsep.separation.track.arrivals import measure
from rtsep.separation.track.interruptions import bursts, working_sets
from rtsep.separation.track.seating import Seating, seat
from rtsep.separation.track.windows import Window, windows

# All in seconds.
FILTER = 1.4
FADE = 0.064  # from one window to the next
SHORTEST = 1  # less than this comes back as it is

ROUNDS, ENTANGLED_ROUNDS = (3, 3), (4, 4, 4)  # steps of conjugate gradients in each


class Separation:
    """What is held from one window to the next: the seating, and the talkers' paths as they were last learned."""

    def __init__(self, workers: Workers, seating: Seating, settings: Settings, speech: SpeechLog | None = None) -> None:
        self._workers, self._gains, self._settings, self._speech = workers, seating.gains, settings, speech
        self._taps = nearest_size(settings.taps or FILTER * workers.rate)
        self.mixing = identity(len(seating.gains), self._taps // 2 + 1)

    def tracks(self, window: Window) -> Floats:
        """(signals, microphones, samples), context included."""
        if window.audio.shape[2] < SHORTEST * self._workers.rate:
            return window.audio
        microphones, scale = self.normalised(window)
        tracks = self._post_filtered(window, microphones, self.linear(window, microphones))
        del microphones
        tracks /= scale
        tracks = window.as_recorded(tracks)
        burst = bursts(tracks[0], window.audio[0], self._workers.rate)
        for share in (burst, self._settings.remainder or None):
            if share is not None:
                tracks += share * (window.audio - tracks)
        return tracks

    def normalised(self, window: Window) -> tuple[Floats, Floats]:
        """The microphones in step, equally sensitive, at unit power and without offset; and their scale."""
        microphones = window.in_step()
        remove_offsets(microphones.reshape(-1, microphones.shape[2]))
        power = np.einsum("mt,mt->m", microphones[0], microphones[0]) @ self._gains**2 / microphones[0].size
        scale = self._gains[:, None] / np.sqrt(power or np.float32(1))
        microphones *= scale
        return microphones, scale

    def linear(self, window: Window, microphones: Floats) -> Floats:
        """Each set of microphones is separated where it works."""
        tracks = None
        for working, share in working_sets(window.audio[0], self._workers.rate):
            if share is None:
                return self._demixed(window, microphones, working)
            signals = microphones.take(working, 1, aligned(len(microphones), len(working), len(share)), "clip")
            signals *= share
            change = self._demixed(window, signals, working)
            change -= signals
            change *= share
            if tracks is None:
                tracks = np.positive(microphones, out=aligned(*microphones.shape))
            for place, k in enumerate(working):
                tracks[:, k] += change[:, place]
        return microphones if tracks is None else tracks

    def _demixed(self, window: Window, signals: Floats, working: list[int]) -> Floats:
        excerpt, among = Excerpt(self._workers, signals[0], self._taps), np.ix_(working, working)
        heard = window.heard[working]
        filters, spoke = first_filters(excerpt, heard, self.mixing[among]), heard.sum(1) >= FEWEST
        talkers = np.flatnonzero(spoke).tolist()
        for steps in ENTANGLED_ROUNDS if entangled(inverse(filters), self._workers.rate) else ROUNDS:
            filters = refine(excerpt, filters, steps, talkers)
        mixing = inverse(filters)
        self.mixing[among] = np.where(spoke[:, None], mixing, self.mixing[among])
        outputs = aligned(*signals.shape)
        excerpt.filtered(filters, outputs[0])
        for carried, out in zip(signals[1:], outputs[1:], strict=True):
            Excerpt(self._workers, carried, self._taps).filtered(filters, out)
        del excerpt  # and its blocks
        undo_sway(self._workers, outputs, mixing, talkers, each_frame=self._settings.linear)
        return outputs

    def _post_filtered(self, window: Window, microphones: Floats, linear: Floats) -> Floats:
        if self._settings.linear and not self._speech:
            return linear
        rate = self._workers.rate
        decisions = Decisions.about(microphones[0], linear[0], rate)
        if self._speech:
            times, end = window.start / rate + decisions.times, (window.start + window.part.stop) / rate
            self._speech.add(times, decisions.speaking, end)
        if self._settings.linear:
            return linear
        tracks, seed = aligned(*linear.shape), window.start // decisions.frames.hop
        self._workers.each(
            lambda k: decisions.render(k, microphones[:, k], linear[:, k], tracks[:, k], seed), range(linear.shape[1])
        )
        return tracks


def last_filters(audio: Floats, rate: int, settings: Settings) -> Floats:
    """What the last window of (frames, microphones) audio teaches, with lag 0 in the middle."""
    seating = seat(measure(in_blocks(audio)(), rate, audio.shape[1]))
    separation, last = Separation(Workers(rate), seating, settings), None
    for last in windows(in_blocks(audio[:, None])(), rate, 1, seating):  # noqa: B007
        pass
    if last:
        separation.linear(last, separation.normalised(last)[0])
    filters = inverse(separation.mixing) * np.outer(1 / seating.gains, seating.gains)[..., None]
    return np.fft.fftshift(irfft(filters), -1)


def separate_offline(
    blocks: Iterable[Floats],
    rate: int,
    signals: int,
    seating: Seating,
    settings: Settings,
    threads: int,
    speech: SpeechLog | None,
) -> Iterator[Floats]:
    """Blocks are (frames, signals, microphones), in and out."""
    with ThreadPoolExecutor(threads, "rtsep") as pool:
        separation = Separation(Workers(rate, pool if threads > 1 else None), seating, settings, speech)
        overhang = np.zeros((signals, len(seating.gains), 0), np.float32)
        for window in windows(blocks, rate, signals, seating):
            tracks, part = separation.tracks(window), window.part
            fading = tracks[..., part][..., : overhang.shape[2]]
            fading += (overhang - fading) * np.linspace(1, 0, overhang.shape[2], dtype=np.float32)
            overhang = tracks[..., part.stop :][..., : round(FADE * rate)].copy()
            yield from (block.copy("K") for block in in_blocks(tracks[..., part].transpose(2, 0, 1))())
            del window, tracks, fading  # before the next are made
