"""Takes from the outputs of fixed filters what those leave while heads move."""

from collections.abc import Sequence

import numpy as np

from rtsep.core.arrays import Complexes, Floats, aligned
from rtsep.core.native import floats, lib
from rtsep.core.spectra import band_powers, power, shape_of, split
from rtsep.separation.estimate.excerpt import Workers
from rtsep.separation.estimate.filters import TINY, resized
from rtsep.separation.estimate.sway import FRAME, Sway, bands_of, learn_sway

STRONGEST_PATH = 3  # a mixing matrix that says more is nearly singular in that bin
UNEXPLAINED = 0.5  # of the power of a talker's shares: an output that holds no more than this holds only their bleed


def _absence(sway: Sway, cleaned: list[Floats]) -> Floats:
    """(outputs, frames, bands), from 0 to 1: how far an output is only what is left of the others' bleed.

    Taking that from another microphone would harm the talker who is there, so it is given back.
    """
    edges = bands_of(cleaned[0].shape[-1], lib.RTSEP_SWAY_BAND)
    powers = np.array([band_powers(output, edges) for output in cleaned])
    bleed = np.zeros_like(powers)
    for j, talker in sway.talkers.items():
        for k in talker.shares:
            bleed[k] += UNEXPLAINED * talker.usual_share(k, edges) * powers[j]
    return np.asarray(1 / (1 + np.minimum(powers / (bleed + TINY), 1e9) ** 2))


def undo_sway(workers: Workers, outputs: Floats, mixing: Complexes, talkers: Sequence[int], each_frame: bool) -> None:
    """Corrects (signals, microphones, samples) in place, for these talkers. The first signal steers."""
    framing = workers.frames(FRAME)
    mixing = np.asarray(mixing / np.sqrt(1 + power(mixing) / STRONGEST_PATH**2), np.complex64)
    paths, sway, absence = split(resized(mixing, framing.size, flatness=4)), None, None
    for signal in outputs:
        spectra = workers.each(framing.analyse, signal)
        if not (sway := sway or learn_sway(workers, spectra, talkers, each_frame)).talkers:
            return
        spectra = sway.cleaned(workers, spectra)
        absence = _absence(sway, spectra) if absence is None else absence
        described, _rows = sway.described(spectra)
        for k, track in enumerate(signal):
            heard = aligned(*spectra[k].shape)
            lib.rtsep_sway_restore(shape_of(heard), described, k, floats(paths[k]), floats(absence), floats(heard))
            framing.synthesise(heard, track)
