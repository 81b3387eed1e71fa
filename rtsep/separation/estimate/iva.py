"""Two talkers whom neither microphone favours, or who never pause: auxiliary-function IVA, one frequency at a time.

It minimises the sum over frames of the logarithm of each output's power in a band, less the log-determinant of the
filters (Ono 2011, with the closed form for two channels of Ono 2012).
"""

from collections.abc import Callable

import numpy as np

from rtsep.core.arrays import Complexes, aligned
from rtsep.core.bands import SPEECH_TOP
from rtsep.core.native import floats, lib
from rtsep.core.spectra import joined, row, shape_of, split
from rtsep.separation.estimate.excerpt import LONG_FRAME, Excerpt, Spectra
from rtsep.separation.estimate.filters import bounded, input_powers, output_powers, projected_back, resized
from rtsep.separation.estimate.permutation import CELL, align_bins

# Hz over which a talker's variance is averaged in each step. The whole spectrum first, which ties the bins together.
BANDWIDTHS = None, None, None, None, 2000, 800, 300, 150, 100
FRAMES, LONGEST_FRAME = 40, 0.768  # it takes so many frames end to end; longer ones hold more of the room's echo
FLOOR = 1e-3  # of a talker's mean power: how quiet the model lets them be
EMPTY = 1e-7  # of the mean power: bins that hold less, as above a codec's cut-off, start with little say
WORK_ROWS = 10


def separate_bins(excerpt: Excerpt, filters: Complexes, in_order: Callable[[Complexes], bool]) -> Complexes:
    """Improves two channels' demixing filters. IVA knows no order of outputs, so `in_order` is asked."""
    frame = min(max(excerpt.length / excerpt.workers.rate / FRAMES, LONG_FRAME), LONGEST_FRAME)
    spectra = Spectra(excerpt.workers, excerpt.channels, frame)
    filters = resized(filters, spectra.framing.size, flatness=2)
    (first, second), covariance = spectra.channels, spectra.covariance
    speech_cells, work = spectra.bin(SPEECH_TOP) // CELL, aligned(WORK_ROWS, first.shape[-1])
    filters = filters / np.sqrt(output_powers(filters, covariance) + EMPTY * input_powers(covariance).mean())[:, None]
    for bandwidth in BANDWIDTHS:
        floors = FLOOR * row(output_powers(filters, covariance)).reshape(2, -1, CELL).mean(2)
        radius = -1 if bandwidth is None else spectra.bin(bandwidth / 2) // CELL
        demixing = split(filters)
        arrays = floats(first), floats(second), floats(floors)
        lib.rtsep_iva_step(shape_of(first), *arrays, radius, speech_cells, floats(work), floats(demixing))
        filters = joined(demixing)
    filters = align_bins(spectra, filters)
    filters = filters if in_order(filters) else filters[::-1]
    return bounded(projected_back(filters), covariance)
