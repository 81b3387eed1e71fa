"""What one second of two streams says about the delay between them."""

from collections.abc import Sequence

import numpy as np

from rtsep.core.arrays import Complexes, Doubles, Floats, aligned
from rtsep.core.spectra import Framing, correlation_peaks, irfft, joined, phase_transform, power

RATE = 8192  # everything is first brought down to this; a block is one second
FRAME = 2048
LAGS = 6144  # points on which a frame's correlation is read
LOWEST = 100  # Hz
FAINT = 5e-5  # of the mean power, below which a bin's phase is not believed
CLEAR = 9  # standard deviations of a correlation peak that chance does not reach

_HERTZ = np.fft.rfftfreq(FRAME, 1 / RATE).astype(np.float32)
_STARTS = np.arange(0, RATE - FRAME + 1, FRAME // 2)
_WINDOW = np.hanning(FRAME).astype(np.float32)
_FRAMES = Framing(_WINDOW, _WINDOW, FRAME // 2, 0)
# A whole second with room for its lags. Hard edges would be a click at the same moment in both streams.
_TAPER = np.sin(np.pi / 2 * np.interp(np.arange(RATE * 3 // 2), [0, 128, RATE - 128, RATE], [0, 1, 1, 0])) ** 2
_SECOND = Framing(_TAPER.astype(np.float32), _TAPER.astype(np.float32), RATE, 0)


def narrowed(second: Floats) -> Floats:
    """One second at any rate, as RATE samples."""
    if len(second) == RATE:
        return second
    spectrum = np.zeros(RATE // 2 + 1, np.complex64)
    kept = np.fft.rfft(second)[LOWEST : RATE // 2]
    spectrum[LOWEST : LOWEST + len(kept)] = kept
    return irfft(spectrum)


def level_between(a: Floats, b: Floats) -> float:
    """dB by which a is louder."""
    return float(10 * np.log10((float(a @ a) + 1e-30) / (float(b @ b) + 1e-30)))


def phases(a: Floats, b: Floats, framing: Framing, frames: int) -> Complexes:
    """(frames, bins): b's phase less a's, at unit size except where there is next to nothing."""
    first, second = (framing.analyse(x, aligned(frames, *framing.shape(0)[1:])) for x in (a, b))
    usual = np.sqrt(float(a @ a) * float(b @ b)) / len(a) * float(framing.analysis_window @ framing.analysis_window)
    return joined(phase_transform(second, first, FAINT * usual))


def arrival(a: Floats, b: Floats) -> float | None:
    """Seconds by which a clear sound is later in narrowed b than in a, up to 0.7 either way."""
    correlation = np.abs(irfft(phases(a, b, _SECOND, 1)))
    (lag,), (height,) = correlation_peaks(correlation, 1.5)
    return None if height <= CLEAR * np.sqrt(np.mean(correlation**2)) else float(lag)


def pattern_of(a: Floats, b: Floats, drift: float) -> Complexes:
    """The phase difference of two narrowed seconds, at unit length, with this much drift taken out."""
    unwound = drift * (_STARTS + FRAME / 2 - RATE / 2) / RATE
    turns = (2 * np.pi * unwound).astype(np.float32)[:, None] * _HERTZ
    pattern = (phases(a, b, _FRAMES, len(_STARTS)) * (np.cos(turns) + 1j * np.sin(turns))).sum(0)
    pattern[_HERTZ < LOWEST] = 0
    unit: Complexes = pattern / np.sqrt(power(pattern).sum() + np.float32(1e-30))
    return unit


def compared(new: Complexes, olds: Sequence[Complexes]) -> tuple[Doubles, Floats]:
    """The seconds by which a pattern has shifted from each older one, and how alike they are then, up to 1."""
    products = np.zeros((len(olds), LAGS // 2 + 1), np.complex64)
    products[:, : len(_HERTZ)] = new * np.conj(olds)
    lags, heights = correlation_peaks(irfft(products), FRAME / RATE)
    return lags, heights * np.float32(LAGS / 2)
