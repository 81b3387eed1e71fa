"""Frequency bands: the speech band, and those of the echo suppressor."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtsep.core.native import ffi
from rtsep.core.spectra import Framing, nearest_size, stft

SPEECH_TOP = 8000  # Hz. Decisions rest on the band below, so an empty top of the spectrum cannot sway them.
FRAME = 0.016  # seconds
NARROWEST = 150  # Hz


def band_edges(framing: Framing, rate: int) -> tuple[NDArray[np.int64], int]:
    """Bands that widen with frequency as the ear's do, in bins, and how many of them lie in the speech band."""
    hertz = NARROWEST / 0.173 * (1.173 ** np.arange(45) - 1)
    edges = np.unique(
        np.r_[hertz[hertz < min(0.45 * rate, 22000)] * framing.size / rate, framing.bins].astype(np.int64)
    )
    return edges, int(np.count_nonzero(edges[:-1] * rate / framing.size < 0.9 * SPEECH_TOP))


def suppressor_bands(rate: int, reach: int) -> dict[str, Any]:
    """The bands of rtsep_suppressor_config. Keep them for as long as the struct is used."""
    framing = stft(nearest_size(FRAME * rate))
    edges, speech_bands = band_edges(framing, rate)
    return {
        "reach": reach,
        "size": framing.size,
        "bands": len(edges) - 1,
        "speech_bands": speech_bands,
        "edges": ffi.new("int32_t[]", edges.tolist()),
    }
