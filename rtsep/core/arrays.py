"""Array types, and memory that suits the kernels."""

import math
import threading
import weakref
from bisect import insort

import numpy as np
from numpy.typing import NDArray

from rtsep.core.native import address, ffi

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Complexes = NDArray[np.complex64]

# All in floats.
CACHE_LINE = 16
LARGE = 1 << 17  # an array that is worth recycling
HEAP_BLOCK = 1 << 21
SMALLEST_ARENA = 1 << 24  # pages that are never touched cost nothing


def _fresh(size: int) -> Floats:
    raw = np.empty(size + CACHE_LINE, np.float32)
    skip = -(address(ffi.from_buffer(raw)) // raw.itemsize) % CACHE_LINE
    return raw[skip : skip + size]


class _Arena:
    def __init__(self, size: int) -> None:
        self._memory = _fresh(size).data
        self._lent: list[tuple[int, int, weakref.ref[Floats]]] = []  # start, end, and the array while it lives

    def take(self, size: int) -> Floats | None:
        """The first gap that is large enough."""
        self._lent, start = [loan for loan in self._lent if loan[2]() is not None], 0
        for first, end, _ in self._lent:
            if first - start >= size:
                break
            start = end + -end % CACHE_LINE
        if start + size > len(self._memory):
            return None
        array = np.frombuffer(self._memory[start : start + size], np.float32)  # every view of it keeps it alive
        insort(self._lent, (start, start + size, weakref.ref(array)), key=lambda loan: loan[0])
        return array


class Recycler:
    """While it exists, `aligned` reuses the memory of large arrays that have died, on threads that adopt it.

    Fresh pages cost as much as the arithmetic that is done on them.
    """

    def __init__(self) -> None:
        self._arenas: list[_Arena] = []
        self._lock = threading.Lock()
        _fresh(HEAP_BLOCK)  # once glibc has freed a block this large, it keeps the pages of smaller ones too

    def adopt(self) -> None:
        """Makes it the calling thread's."""
        _thread.recycler = weakref.ref(self)

    def take(self, size: int) -> Floats:
        with self._lock:
            while (array := next((a for arena in self._arenas if (a := arena.take(size)) is not None), None)) is None:
                self._arenas.append(_Arena(max(SMALLEST_ARENA, 8 * size)))
        return array


_thread = threading.local()


def aligned(*shape: int) -> Floats:
    """An uninitialised array that starts on a cache line, where vector loads are twice as fast."""
    size = math.prod(shape)
    recycler = _thread.recycler() if size >= LARGE and hasattr(_thread, "recycler") else None
    return (recycler.take(size) if recycler else _fresh(size)).reshape(shape)
