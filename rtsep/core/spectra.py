"""Transforms and spectrogram arithmetic on the C kernels.

The kernels keep a spectrum *split*: two padded rows, real and imaginary, of shape (2, stride). A spectrogram is
(frames, 2, stride). Single spectra that NumPy works on are ordinary complex arrays of size / 2 + 1 bins.
"""

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtsep.core.arrays import Complexes, Doubles, Floats, aligned
from rtsep.core.native import ffi, floats, instruction_set, lib, owned

PADDING = 15  # zeros after a split spectrum's last bin

_thread = threading.local()


def nearest_size(samples: float) -> int:
    """The transform size nearest to this many samples."""
    return int(lib.rtsep_fft_size(math.ceil(samples / 1.2)))


def _plan(size: int) -> Any:
    """Plans hold work space, so each thread has its own."""
    plans, key = vars(_thread), f"{instruction_set()} {size}"
    if key not in plans:
        if lib.rtsep_fft_size(size) != size:
            raise ValueError(f"no transform of size {size}")
        plans[key] = owned(lib.rtsep_fft_create(size), lib.rtsep_fft_destroy)
    return plans[key]


@dataclass(frozen=True, eq=False)
class Framing:
    """A way to cut a signal into overlapping frames and to put it together again."""

    analysis_window: Floats
    synthesis_window: Floats
    hop: int
    start: int  # of the first frame; negative, so that the signal's first samples are covered in full

    @property
    def size(self) -> int:
        return len(self.analysis_window)

    @property
    def bins(self) -> int:
        return self.size // 2 + 1

    def shape(self, length: int) -> tuple[int, int, int]:
        """Of the spectrogram of this many samples."""
        return -((self.start - length) // self.hop), 2, self.bins + PADDING

    def _describe(self, window: Floats, frames: int) -> Any:
        return ffi.new("rtsep_framing *", [floats(window), self.start, self.hop, frames])

    def analyse(self, signal: Floats, out: Floats | None = None) -> Floats:
        out = aligned(*self.shape(len(signal))) if out is None else out
        framing = self._describe(self.analysis_window, len(out))
        lib.rtsep_analyse(_plan(self.size), framing, floats(signal), len(signal), floats(out))
        return out

    def synthesise(self, spectrogram: Floats, out: Floats) -> Floats:
        framing = self._describe(self.synthesis_window, len(spectrogram))
        lib.rtsep_synthesise(_plan(self.size), framing, floats(spectrogram), floats(out), len(out))
        return out

    def transposed(self) -> "Framing":
        """The framing whose analysis is the adjoint of this one's synthesis."""
        return Framing(self.synthesis_window, self.analysis_window, self.hop, self.start)


@cache
def stft(size: int, overlap: int = 2) -> Framing:
    """Sine windows at half overlap, Hann windows at more."""
    window = np.sin(np.pi * (np.arange(size) + 0.5) / size) ** (1 if overlap == 2 else 2)
    hop = size // overlap
    return Framing(window.astype(np.float32), (window * hop / (window @ window)).astype(np.float32), hop, hop - size)


@cache
def convolution(taps: int) -> Framing:
    """Overlap-save blocks, for filters that reach taps / 2 samples into the past and the future."""
    middle = np.pad(np.ones(taps, np.float32), taps // 2)
    return Framing(np.ones(2 * taps, np.float32), middle, taps, -taps // 2)


@cache
def _whole(size: int) -> Framing:
    return Framing(np.ones(size, np.float32), np.ones(size, np.float32), size, 0)


def split(spectra: NDArray[Any]) -> Floats:
    """Complex spectra in the kernels' form."""
    bins = spectra.shape[-1]
    out = aligned(*spectra.shape[:-1], 2, bins + PADDING)
    out[..., 0, :bins], out[..., 1, :bins], out[..., bins:] = spectra.real, spectra.imag, 0
    return out


def joined(spectra: Floats) -> Complexes:
    """Split spectra as complex ones."""
    bins = spectra.shape[-1] - PADDING
    out = np.empty((*spectra.shape[:-2], bins), np.complex64)
    out.real, out.imag = spectra[..., 0, :bins], spectra[..., 1, :bins]
    return out


def row(values: NDArray[Any]) -> Floats:
    """Real values for each bin, padded for the kernels."""
    out = np.zeros((*values.shape[:-1], values.shape[-1] + PADDING), np.float32)
    out[..., :-PADDING] = values
    return out


def rfft(signals: NDArray[Any]) -> Complexes:
    """numpy.fft.rfft along the last axis, several times faster, for the sizes that nearest_size gives."""
    size = signals.shape[-1]
    spectra = _whole(size).analyse(np.ascontiguousarray(signals, np.float32).reshape(-1))
    return joined(spectra).reshape(*signals.shape[:-1], -1)


def irfft(spectra: NDArray[Any]) -> Floats:
    out = aligned(*spectra.shape[:-1], 2 * (spectra.shape[-1] - 1))
    _whole(out.shape[-1]).synthesise(split(spectra.reshape(-1, spectra.shape[-1])), out.reshape(-1))
    return out


def power(values: NDArray[Any]) -> Floats:
    squares: Floats = values.real**2 + values.imag**2
    return squares


def powers_of(spectrogram: Floats) -> Floats:
    """(frames, padded bins)."""
    return np.asarray(np.einsum("tpf,tpf->tf", spectrogram, spectrogram, out=aligned(*shape_of(spectrogram))))


def shape_of(spectrogram: Floats) -> tuple[int, int]:
    """The kernels' rtsep_shape."""
    return spectrogram.shape[-3], spectrogram.shape[-1]


def mix(spectrograms: Sequence[Floats], gains: Complexes) -> Floats:
    """The sum of the spectrograms, each times its gain for each bin."""
    out, parts = aligned(*spectrograms[0].shape), [floats(part) for part in spectrograms]
    lib.rtsep_mix(shape_of(out), parts, floats(split(gains)), len(parts), floats(out))
    return out


def cross(a: Floats, b: Floats, weights: Floats | None = None) -> Complexes:
    """The sum over frames of a * conj(b) * weights."""
    out = aligned(*a.shape[-2:])
    lib.rtsep_cross(shape_of(a), floats(a), floats(b), floats(weights), floats(out))
    return joined(out)


def phase_transform(a: Floats, b: Floats, floor: float = 0) -> Floats:
    """GCC-PHAT's weighting of two spectrograms: a * conj(b) at unit size, except where it is not well above `floor`."""
    out = aligned(*a.shape)
    lib.rtsep_phase_transform(shape_of(a), floats(a), floats(b), floor, floats(out))
    return out


def correlation_peaks(correlations: Floats, span: float) -> tuple[Doubles, Floats]:
    """Each row's highest point, as a lag in seconds and a height. A row covers `span` seconds, in transform order."""
    rows, size = np.arange(len(correlations)), correlations.shape[1]
    top = correlations.argmax(1)
    before, height, after = (correlations[rows, (top + k) % size] for k in (-1, 0, 1))
    lag = top + (before - after) / (2 * (before - 2 * height + after) - np.float32(1e-20))
    return ((lag + size / 2) % size - size / 2) * span / size, height


def energy(a: Floats, weights: Floats | None = None) -> Floats:
    """The sum over frames of |a|^2 * weights."""
    return cross(a, a, weights).real


def combined(amounts: Floats, rows: Floats, out: Floats | None = None) -> Floats:
    """amounts @ rows, where each of `rows` is a padded row or a split spectrum."""
    out = aligned(len(amounts), *rows.shape[1:]) if out is None else out
    mixture = floats(np.ascontiguousarray(amounts))
    lib.rtsep_combine_rows(mixture, len(amounts), floats(rows), len(rows), rows[0].size, floats(out))
    return out


def matched(a: Floats, b: Floats) -> Floats:
    """a @ b.T, likewise. For spectra that is the real part of the inner product."""
    out = np.empty((len(a), len(b)), np.float32)
    lib.rtsep_match_rows(floats(a), len(a), floats(b), len(b), a[0].size, floats(out))
    return out


def band_powers(a: Floats, edges: NDArray[Any]) -> Floats:
    """The mean power between neighbouring bin numbers, as (frames, bands)."""
    out = np.empty((len(a), len(edges) - 1), np.float32)
    bounds = ffi.from_buffer("int32_t[]", np.ascontiguousarray(edges, np.int32))
    lib.rtsep_band_powers(shape_of(a), floats(a), bounds, out.shape[1], floats(out))
    return out
