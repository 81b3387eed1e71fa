"""Array types, and memory that suits the kernels."""

import math

import numpy as np
from numpy.typing import NDArray

from rtsep.core.native import address, ffi

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Complexes = NDArray[np.complex64]

_CACHE_LINE = 16  # floats


def aligned(*shape: int) -> Floats:
    """An uninitialised array that starts on a cache line, where vector loads are twice as fast."""
    size = math.prod(shape)
    raw = np.empty(size + _CACHE_LINE, np.float32)
    skip = -(address(ffi.from_buffer(raw)) // raw.itemsize) % _CACHE_LINE
    return raw[skip : skip + size].reshape(shape)
