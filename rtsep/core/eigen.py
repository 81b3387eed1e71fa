"""Eigenvectors of small matrices, without waking BLAS's threads: they would spin on the core that we need."""

import threading

import numpy as np
from threadpoolctl import ThreadpoolController

from rtsep.core.arrays import Floats

_controller, _lock = ThreadpoolController(), threading.Lock()


def eigh(matrix: Floats) -> tuple[Floats, Floats]:
    """As numpy.linalg.eigh."""
    with _lock, _controller.limit(limits=1, user_api="blas"):
        values, vectors = np.linalg.eigh(matrix)
    return values, vectors
