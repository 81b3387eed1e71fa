"""Loudness by ITU-R BS.1770 and a true-peak limiter, for audio of any length."""

from collections.abc import Iterator

import numpy as np
import pyloudnorm
from scipy.ndimage import minimum_filter1d, uniform_filter1d
from scipy.signal import resample_poly

from rtsep.core.arrays import Doubles, Floats
from rtsep.core.blocks import BLOCK
from rtsep.core.spool import Spool

STEP, SPAN = 0.1, 4  # seconds from one gating block to the next, and steps in one
CHUNK = 100  # steps that the meter takes at once
RELATIVE_GATE, ABSOLUTE_GATE = 10, -70  # LU, LUFS
OVERSAMPLING, REACH = 4, 64  # for true peaks; and samples that its filter needs on each side
CELL = 0.001  # seconds that share a peak
RAMP = 12  # cells over which the limiter's gain falls before a peak; it is held as long, and rises as slowly


def momentary(audio: Spool, rate: int) -> Doubles:
    """LUFS as (gating blocks, channels), each channel by itself."""
    meter, step, rows = pyloudnorm.Meter(rate, "DeMan"), STEP * rate, []
    for first in range(0, max(1, int(len(audio) / step) - SPAN + 1), CHUNK):
        samples = audio[round(first * step) : round((first + CHUNK + SPAN - 1) * step)].astype(float)
        samples = np.pad(samples - samples.mean(0), ((0, max(0, int(SPAN * step) + 1 - len(samples))), (0, 0)))
        columns = []
        for channel in samples.T:
            meter.integrated_loudness(channel)
            columns.append(meter.blockwise_loudness[:CHUNK])
        rows.append(np.transpose(columns))
    return np.concatenate(rows)


def integrated(blocks: Doubles) -> float | None:
    """LUFS of one channel's gating blocks. None for silence."""
    if not len(powers := 10 ** (blocks[blocks > ABSOLUTE_GATE] / 10)):
        return None
    return float(10 * np.log10(powers[powers > powers.mean() * 10 ** (-RELATIVE_GATE / 10)].mean()))


class Limiter:
    """Finds the true peaks of mono audio once, and then gives it at any gain with none of them over a ceiling."""

    def __init__(self, audio: Spool, rate: int, peaks: Spool) -> None:
        """`peaks` is an empty spool of single values."""
        self._audio, self._cell = audio, round(CELL * rate)
        self._size = BLOCK // self._cell * self._cell
        self._peaks = peaks.extend(map(self._true_peaks, range(0, len(audio), self._size)))

    def _true_peaks(self, start: int) -> Floats:
        before = min(start, REACH)
        dense = resample_poly(self._audio[start - before : start + self._size + REACH][:, 0], OVERSAMPLING, 1)
        own = np.abs(dense[OVERSAMPLING * before :][: OVERSAMPLING * self._size])
        return np.asarray(np.maximum.reduceat(own, np.arange(0, len(own), OVERSAMPLING * self._cell)), np.float32)

    def blocks(self, gain: float, ceiling: float) -> Iterator[Floats]:
        for start in range(0, len(self._audio), self._size):
            block, first = self._audio[start : start + self._size], max(0, start // self._cell - 3 * RAMP)
            peaks = self._peaks[first : (start + self._size) // self._cell + 3 * RAMP]
            allowed = np.minimum(gain, ceiling / (peaks.astype(float) + 1e-30))
            gains = uniform_filter1d(minimum_filter1d(allowed, 2 * RAMP + 3), 2 * RAMP + 1)
            middles = (first + np.arange(len(gains)) + 0.5) * self._cell - start
            yield block * np.interp(np.arange(len(block)), middles, gains).astype(np.float32)[:, None]
