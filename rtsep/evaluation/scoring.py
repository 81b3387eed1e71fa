"""Everything that `rtsep evaluate` says about one scene."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rtsep.core.arrays import Floats
from rtsep.echo.canceller import before_separation
from rtsep.errors import InputError
from rtsep.evaluation.adaptation import follow_adaptation
from rtsep.evaluation.quality import Judge
from rtsep.evaluation.scene import Scene
from rtsep.evaluation.tir import tir, tir_over_time
from rtsep.separation.recording import separate
from rtsep.separation.separator import Separator
from rtsep.separation.settings import Settings

STEP = 1  # seconds: of everything over time
SHORTEST = 0.5  # seconds that must be left to score


@dataclass(frozen=True)
class Evaluation:
    outputs: Floats  # (frames, 2)
    figures: dict[str, Any]  # ready for JSON; docs/commands.md lists them


def separate_scene(scene: Scene, settings: Settings) -> Floats:
    """(frames, 3, 2): the outputs, and each talker's part of them. A loudspeaker's echo is cancelled first."""
    signals = scene.signals
    if scene.far is not None:
        blocks = before_separation([signals], [scene.far], scene.rate, not settings.streams)
        signals = np.concatenate(list(blocks))
    return separate(signals, scene.rate, **vars(settings))


def _rounded(values: Any) -> Any:
    return None if values is None else np.round(values, 3).tolist()


def evaluate(scene: Scene, subject: Settings | Floats, skip: float = 0, parts: Floats | None = None) -> Evaluation:
    """Scores a method, or another tool's (frames, 2) outputs, from `skip` seconds on.

    `parts` is what separate_scene gives, if the caller has that already.
    """
    rate, start, step = scene.rate, round(skip * scene.rate), STEP * scene.rate
    references = scene.references[start:]
    if len(references) < SHORTEST * rate:
        raise InputError(f"the scene lasts {len(scene.mix) / rate:.1f} s, which leaves too little from {skip:g} s on")
    if not references.any(0).all():
        raise InputError(f"talker {references.any(0).argmin() + 1} is silent from {skip:g} s on, so there is no TIR")

    signals, adaptation = scene.signals, None
    if isinstance(subject, Settings):
        parts = separate_scene(scene, subject) if parts is None else parts
        if subject.method != "iva":
            adaptation = follow_adaptation(scene, Separator(rate, subject.method, subject.taps), step)
    outputs = np.asarray(subject if parts is None else parts[:, 0])
    judge = Judge(references, rate)
    before, after = (judge.quality(audio[start:]) for audio in (scene.mix, outputs))
    errors = adaptation.filter_error_db if adaptation else None
    ratios = {
        "input_tir_db": tir(signals[start:]),
        "tir_db": None if parts is None else tir(parts[start:]),
        "input_sdr_db": before.sdr,
        "sdr_db": after.sdr,
        "sir_db": after.sir,
        "snr_db": after.snr,
        "filter_error_db": None if errors is None else errors[-1],
    }
    over_time = {
        "seconds": STEP * np.arange(1, len(scene.mix) // step + 1),
        "input_tir_db": tir_over_time(signals, step),
        "tir_db": None if parts is None else tir_over_time(parts, step),
        "filter_error_db": errors,
        "gamma": adaptation.gamma if adaptation else None,
        "mu_db": 10 * np.log10(adaptation.mu + 1e-12) if adaptation else None,
    }
    figures = {
        "method": subject.method if isinstance(subject, Settings) else None,
        "skip_seconds": skip,
        **{name: _rounded(values) for name, values in ratios.items()},
        "input_stoi": judge.intelligibility(scene.mix[start:]),
        "stoi": judge.intelligibility(outputs[start:, :: -1 if after.swapped else 1]),
        "swapped": after.swapped,
        "over_time": {name: _rounded(values) for name, values in over_time.items()},
    }
    return Evaluation(outputs, figures)
