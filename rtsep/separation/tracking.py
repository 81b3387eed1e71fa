"""The default method on a stream. docs/streams.md describes it, and csrc/stream/ does nearly all of it."""

import numpy as np

from rtsep.core.arrays import Floats
from rtsep.core.native import ffi, floats, lib
from rtsep.core.spectra import nearest_size
from rtsep.separation.pair.guide import PairGuide
from rtsep.separation.settings import Settings
from rtsep.separation.stream import Stream, pair_config

# All in seconds.
CROSS_FILTER, PAIR_FILTER = 0.32, 0.512
INTERVAL, FADE = 0.256, 0.032  # between new filters for a pair, and from one to the next
GOOD_REACH, LONGEST_REACH = 0.0015, 0.008  # of the post-filter into the future
LONGEST_WAIT = 0.032  # for a late microphone, whatever the latency: the onsets show no greater lag

REACH = 0.45  # share of the latency that the post-filter keeps behind a pair's filters


class TrackedStream(Stream):
    def __init__(self, rate: int, microphones: int, signals: int, latency: int, settings: Settings) -> None:
        pair_taps = nearest_size(2 * max(settings.taps or PAIR_FILTER * rate, 2 * latency)) // 2
        reach = 0 if settings.linear else int(min(REACH * latency, LONGEST_REACH * rate))
        self._reserved = 0 if settings.linear else int(GOOD_REACH * rate)
        pair = pair_config(rate, pair_taps, latency - reach, INTERVAL, FADE)
        cross_taps = settings.taps or round(CROSS_FILTER * rate)
        wait = latency if settings.linear else max(latency, round(LONGEST_WAIT * rate))
        self._config = ffi.new("rtsep_engine_config *", [rate, microphones, signals, cross_taps, wait, pair])
        super().__init__(self._config, settings, pair_taps, latency)
        self._guide = PairGuide(self.engine, self._config) if microphones == 2 else None

    def run(self, block: Floats, out: Floats) -> None:
        if self._guide:
            self._guide.run(super().run, block, out)
        else:
            super().run(block, out)

    def catch_up(self) -> None:
        if self._guide:
            self._guide.catch_up()

    @property
    def wanted_latency(self) -> int:
        wait: int = lib.rtsep_engine_report(self.engine).wanted_wait
        return wait + self._reserved if wait > self.latency else self.latency

    def filters(self) -> Floats:
        """All linear stages in one, with the cross filters' feedback written out."""
        count, size = self.microphones, 2 * max(self.taps, self._config.taps)
        cross, waits = np.zeros((count, count, self._config.taps), np.float32), ffi.new("int[]", count)
        lib.rtsep_engine_read_cross(self.engine, floats(cross), waits)
        spectra = np.linalg.inv(np.eye(count) + np.fft.rfft(cross, size).transpose(2, 0, 1))
        waiting = np.exp(-2j * np.pi * np.outer(np.fft.rfftfreq(size), list(waits)))
        if self._guide and (responses := self._guide.responses()) is not None:
            spectra = spectra @ np.fft.rfft(responses, size).transpose(2, 0, 1)
        else:
            spectra *= waiting[:, None] / waiting[:, :, None] * waiting[:, np.argmax(list(waits)), None, None]
        return np.fft.irfft(spectra.transpose(1, 2, 0), size)[..., : self.taps].astype(np.float32)
