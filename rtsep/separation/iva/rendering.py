"""Turns a stretch of a recording into the two tracks: long filters, the correction for sway, the post-filter."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rtsep.core.arrays import Floats
from rtsep.core.bands import band_edges
from rtsep.core.native import ffi, floats, lib
from rtsep.core.spectra import band_powers, convolution, row, shape_of
from rtsep.separation.iva.estimator import Model
from rtsep.separation.iva.excerpt import Bench, convolve, gains_between, normalise
from rtsep.separation.iva.filters import taps_of
from rtsep.separation.iva.leakage import SWAY_UNDONE, Leakage, lingering, noise_floor, sounding
from rtsep.separation.iva.sway import undo_sway

FRAME = 0.064  # seconds
SHORTEST_PAUSE = 0.45  # seconds without evidence of a talker before their track closes
LOUDEST_VOTE = 8  # how many silent frames one loud frame outweighs
HOLD, ADVANCE = 0.05, 0.02  # seconds over which a track closes after a turn, and opens before it
RETURNED = 0.5  # of the expected loss: giving it all back would bring too much of the other talker with it
TONE = 0.7  # of the room's noise power: what a closed track keeps


@dataclass(frozen=True)
class _Track:
    """One output in the short-time domain, at unit power; each array has one spectrogram for each signal."""

    wanted: Floats
    rest: Floats  # its microphone, less what is wanted
    level: float
    tone: Floats  # (bands,) the microphone's noise
    live: NDArray[np.bool_]  # (frames,) where the microphone is not digital silence


class Renderer:
    def __init__(self, bench: Bench, linear: bool) -> None:
        self._bench, self._linear = bench, linear
        self._framing = bench.frames(FRAME)
        self._period = self._framing.hop / bench.rate
        self._edges, self._speech_bands = band_edges(self._framing, bench.rate)
        self._seed = 0

    def render(self, audio: Floats, model: Model) -> Floats:
        """`audio` is (signals, 2, samples). Only the first signal steers. It ends the newest excerpt's life."""
        bench, blocking = self._bench, convolution(taps_of(model.filters))
        signals, _, length = audio.shape
        channels = [space(0, signals, length) for space in bench.kept]
        blocks = [space(2, signals, *blocking.shape(length)) for space in bench.kept]
        outputs = [space(3, signals, length) for space in bench.scratch]
        levels = bench.both(lambda k: normalise(audio[:, k], channels[k]))
        filters = model.filters / gains_between(levels)

        def analyse(k: int) -> None:
            for signal in range(signals):
                blocking.analyse(channels[k][signal], blocks[k][signal])

        def apply(k: int) -> None:
            for signal in range(signals):
                convolve((blocks[0][signal], blocks[1][signal]), filters[k], bench.scratch[k], outputs[k][signal])

        bench.both(analyse)
        bench.both(apply)
        undo_sway(bench, outputs, filters, model.speaking)
        tracks = bench.both(lambda k: self._track(k, channels[k], outputs[k], levels[k]))
        if not self._linear:
            self._post_filter(tracks, model.speaking)
        out = np.empty(audio.shape, np.float32)

        def finish(k: int) -> None:
            for signal in range(signals):
                self._framing.synthesise(tracks[k].wanted[signal], out[signal, k])
            out[:, k] *= np.float32(tracks[k].level)

        bench.both(finish)
        return out

    def _track(self, k: int, microphone: Floats, output: Floats, level: float) -> _Track:
        space, framing = self._bench.scratch[k], self._framing
        signals, length = microphone.shape
        wanted, rest = (where(1, signals, *framing.shape(length)) for where in (space, self._bench.kept[k]))
        for signal in range(signals):
            framing.analyse(output[signal], wanted[signal])
            framing.analyse(microphone[signal], rest[signal])
        powers = band_powers(rest[0], self._edges)
        rest -= wanted
        return _Track(wanted, rest, level, noise_floor(powers), sounding(powers))

    def _activity(self, track: _Track, bleed: Leakage, present: bool) -> Floats:
        """When the talker speaks, from 0 to 1: whole turns, so that soft passages stay with their sentence."""
        votes = np.minimum(bleed.excess / np.float32(bleed.threshold(present)) - 1, LOUDEST_VOTE)
        links = track.live * np.float32(SHORTEST_PAUSE / 2 / self._period)  # a mute may hide a turn's end
        lib.rtsep_best_signs(floats(votes), floats(links), len(votes))
        speaking = np.maximum(votes, 0)
        held = lingering(speaking, np.exp(-self._period / HOLD))
        return np.maximum(held, lingering(speaking[::-1], np.exp(-self._period / ADVANCE))[::-1])

    def _post_filter(self, tracks: tuple[_Track, _Track], speaking: tuple[int, ...]) -> None:
        def measure(k: int) -> tuple[Leakage, Leakage]:
            wanted, rest = (band_powers(part[0], self._edges) for part in (tracks[k].wanted, tracks[k].rest))
            settings = self._speech_bands, self._period, SWAY_UNDONE
            return Leakage.measure(wanted, rest, *settings), Leakage.measure(rest, wanted, *settings)

        leakages = self._bench.both(measure)
        activity = [self._activity(tracks[k], leakages[k][0], k in speaking) for k in (0, 1)]

        def apply(k: int) -> None:
            track, (bleed, loss) = tracks[k], leakages[k]
            own, other = ((activity[j] == 1) & (activity[1 - j] < 0.01) for j in (k, 1 - k))
            by_band = (
                bleed.expected_when(other),
                RETURNED * loss.expected_when(own),
                TONE * np.minimum(track.tone, bleed.noise),
                loss.noise,
            )
            rows = row(np.repeat(by_band, np.diff(self._edges), 1))
            model = ffi.new("rtsep_post_model *", [*map(floats, (activity[k], activity[1 - k], *rows))])
            model.seed = (self._seed + (k << 31)) % 2**32
            work = self._bench.scratch[k](3, 6, rows.shape[1])
            arrays = floats(track.wanted), floats(track.rest)
            lib.rtsep_post_filter(shape_of(track.wanted), len(track.wanted), *arrays, model, floats(work))

        self._bench.both(apply)
        self._seed += 2 * len(activity[0])
