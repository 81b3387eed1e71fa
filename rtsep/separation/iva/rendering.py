"""Turns a stretch of a recording into the two tracks: long filters, the correction for sway, the post-filter."""

import numpy as np

from rtsep.core.arrays import Floats
from rtsep.core.spectra import convolution
from rtsep.separation.iva.estimator import Model
from rtsep.separation.iva.excerpt import Bench, convolve, gains_between, normalise
from rtsep.separation.iva.filters import taps_of
from rtsep.separation.iva.sway import undo_sway
from rtsep.separation.render.post_filter import Decisions


class Renderer:
    def __init__(self, bench: Bench, linear: bool) -> None:
        self._bench, self._linear, self._seed = bench, linear, 0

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
        firsts = (np.array([part[k][0] * levels[k] for k in (0, 1)]) for part in (channels, outputs))
        self.decisions = Decisions.about(next(firsts), next(firsts), bench.rate)
        self.decisions.bands[:, :, -1] /= np.square(levels, dtype=np.float32)[:, None]
        out = np.empty((2, signals, length), np.float32)
        for k in (0, 1):
            if self._linear:
                out[k] = outputs[k]
            else:
                self.decisions.render(k, channels[k], outputs[k], out[k], self._seed)
            out[k] *= np.float32(levels[k])
        self._seed += len(self.decisions.bands)
        return out.swapaxes(0, 1)
