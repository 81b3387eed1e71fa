"""What one second of two streams says about the delay between them."""

from collections.abc import Sequence

import numpy as np

from rtsep.core.arrays import Complexes, Doubles, Floats
from rtsep.core.spectra import irfft, power, rfft

RATE = 8192  # everything is first brought down to this; a block is one second
FRAME = 2048
LAGS = 6144  # points on which a frame's correlation is read
LOWEST = 100  # Hz
CLEAR = 9  # standard deviations of a correlation peak that chance does not reach

_HERTZ = np.fft.rfftfreq(FRAME, 1 / RATE).astype(np.float32)
_STARTS = np.arange(0, RATE - FRAME + 1, FRAME // 2)
_WINDOW = np.hanning(FRAME).astype(np.float32)


def narrowed(second: Floats) -> Floats:
    """One second at any rate, as RATE samples."""
    spectrum = np.zeros(RATE // 2 + 1, np.complex64)
    kept = np.fft.rfft(second)[LOWEST : RATE // 2]
    spectrum[LOWEST : LOWEST + len(kept)] = kept
    return irfft(spectrum)


def phases(first: Complexes, second: Complexes) -> Complexes:
    """second conj(first) at unit size, except where there is next to nothing."""
    product = second * first.conj()
    size = np.abs(product)
    unit: Complexes = product / (size + 1e-4 * size.mean() + np.float32(1e-30))
    return unit


def _peaks(correlations: Floats, span: float) -> tuple[Doubles, Floats]:
    """Each row's highest point, as a lag in seconds and a height. A row covers `span` seconds."""
    rows, size = np.arange(len(correlations)), correlations.shape[1]
    top = correlations.argmax(1)
    before, height, after = (correlations[rows, (top + k) % size] for k in (-1, 0, 1))
    lag = top + (before - after) / (2 * (before - 2 * height + after) - np.float32(1e-20))
    return ((lag + size / 2) % size - size / 2) * span / size, height


def arrival(a: Floats, b: Floats) -> float | None:
    """Seconds by which a clear sound is later in narrowed b than in a, up to 0.7 either way."""
    first, second = rfft(np.pad([a, b], ((0, 0), (0, RATE // 2))))
    correlation = np.abs(irfft(phases(first, second)))
    (lag,), (height,) = _peaks(correlation[None], 1.5)
    return None if height < CLEAR * np.sqrt(np.mean(correlation**2)) else float(lag)


def pattern_of(a: Floats, b: Floats, drift: float) -> Complexes:
    """The phase difference of two narrowed seconds, at unit length, with this much drift taken out."""
    first, second = rfft(np.array([a, b])[:, _STARTS[:, None] + np.arange(FRAME)] * _WINDOW)
    unwound = drift * (_STARTS + FRAME / 2 - RATE / 2) / RATE
    turns = (2 * np.pi * unwound).astype(np.float32)[:, None] * _HERTZ
    pattern = (phases(first, second) * (np.cos(turns) + 1j * np.sin(turns))).sum(0)
    pattern[_HERTZ < LOWEST] = 0
    unit: Complexes = pattern / np.sqrt(power(pattern).sum() + np.float32(1e-30))
    return unit


def compared(new: Complexes, olds: Sequence[Complexes]) -> tuple[Doubles, Floats]:
    """The seconds by which a pattern has shifted from each older one, and how alike they are then, up to 1."""
    products = np.zeros((len(olds), LAGS // 2 + 1), np.complex64)
    products[:, : len(_HERTZ)] = new * np.conj(olds)
    lags, heights = _peaks(irfft(products), FRAME / RATE)
    return lags, heights * np.float32(LAGS / 2)
