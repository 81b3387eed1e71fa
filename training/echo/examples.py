"""What the product's own echo stage makes of a call, a step of the suppressor at a time."""

from functools import cache
from typing import Any

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d
from scipy.signal import butter, lfilter

from rtsep.core.arrays import Floats
from rtsep.core.bands import suppressor_bands
from rtsep.core.native import ffi, floats, lib
from rtsep.core.spectra import Framing
from rtsep.echo.canceller import INTERPOLATOR, LATENCY, EchoSettings, EchoStage
from training.echo.calls import Call
from training.voices import RATE

FEATURES, BANDS = lib.RTSEP_ECHO_FEATURES, lib.RTSEP_ECHO_BANDS
STEP = 64  # samples
REACH = int(LATENCY * RATE) - INTERPOLATOR
RUMBLE = 110  # Hz, below which the gains have no say
_BANDS = suppressor_bands(RATE, REACH)
SIZE, EDGES = _BANDS["size"], np.array(list(_BANDS["edges"]))
HALVES = np.union1d(EDGES, (EDGES[1:] + EDGES[:-1]) // 2)  # errors are counted in half bands
RECORD = np.dtype(
    [
        ("features", np.float16, (FEATURES, BANDS)),
        ("powers", np.float32, (3, len(HALVES) - 1)),  # of the speech, the noise and the residue
        ("near", np.float16),  # someone near is speaking
        ("counts", np.float16),  # the stage has found the echo, so that the gains are used
    ]
)


class _Listening(EchoStage):
    def _network(self) -> Any:
        return ffi.NULL


@cache
def spread() -> Floats:
    """(bands, half bands): what each band's gain adds to the response of the short filter that applies them."""
    lags, cuts = np.arange(-REACH, REACH + 1), np.clip((2 * EDGES[:, None] - 1) / SIZE, 0, 1)
    taps = np.diff(cuts * np.sinc(cuts * lags), axis=0) * np.cos(np.pi / 2 * lags / (REACH + 1))
    response = taps @ np.cos(2 * np.pi * np.outer(lags, np.arange(SIZE // 2 + 1)) / SIZE)
    return np.asarray(np.add.reduceat(response, HALVES[:-1], 1) / np.diff(HALVES), np.float32)


def _powers(sound: Floats, steps: int) -> Floats:
    """Of the output around the moment at which each step's gains have fully faded in."""
    window = np.pad(np.hanning(3 * STEP), (SIZE - 3 * STEP) // 2).astype(np.float32)
    clean = lfilter(*butter(2, RUMBLE, "highpass", fs=RATE), sound).astype(np.float32)
    spectra = Framing(window, window, STEP, 2 * STEP - SIZE // 2).analyse(clean)
    power = np.einsum("tcf,tcf->tf", spectra, spectra)[:, : SIZE // 2 + 1]
    return np.add.reduceat(np.pad(power, ((0, steps - len(power)), (0, 0))), HALVES[:-1], 1)


def examples(call: Call, rng: np.random.Generator) -> np.ndarray:
    """A record for each step, of a stream or of a file's second pass."""
    method, steps = "diffusion" if rng.random() < 0.07 else "kalman", len(call.far) // STEP
    stage = _Listening(RATE, 1, 1, EchoSettings(method=method))
    microphone = call.echo + call.speech + call.noise
    if rng.random() < 0.35:
        stage.run(microphone[:, None], call.far[:, None])
        stage.rewind()
    features = np.zeros((steps, FEATURES, BANDS), np.float32)
    if lib.rtsep_echo_take_notes(stage.echo, floats(features)) != STEP:
        raise RuntimeError("the suppressor's step has changed")
    out = stage.run(microphone[:, None], call.far[:, None])[:, 0]
    heard, speech, noise = (np.pad(x, (stage.latency, 0))[: len(out)] for x in (microphone, call.speech, call.noise))

    records = np.zeros(steps, RECORD)
    records["features"] = features
    records["powers"] = np.stack([_powers(x, steps) for x in (speech, noise, out - speech - noise)], 1)
    voice, background = (uniform_filter1d(records["powers"][:, k].sum(1), 5) for k in (0, 1))
    records["near"] = maximum_filter1d(voice > background + 1e-3 * np.quantile(voice, 0.98), 15, origin=7)
    records["counts"] = (out != heard).reshape(steps, STEP).any(1)
    return records
