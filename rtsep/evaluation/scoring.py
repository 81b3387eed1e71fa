"""Everything that `rtsep evaluate` says about one scene."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from rtsep.core.arrays import Doubles, Floats
from rtsep.core.blocks import Blocks, Tape
from rtsep.core.spool import Spool
from rtsep.echo.canceller import before_separation
from rtsep.errors import InputError
from rtsep.evaluation.adaptation import follow_adaptation
from rtsep.evaluation.scene import Scene, SceneStream, references_in
from rtsep.evaluation.tir import decibels, shares
from rtsep.separation.adf import AdfOptions
from rtsep.separation.recording import separate_blocks
from rtsep.separation.separator import Separator
from rtsep.separation.settings import Settings
from rtsep.separation.speech import SpeechLog

STEP = 1  # seconds: of everything over time
SHORTEST = 0.5  # seconds that must be left to score

Watcher = Callable[[Floats, Floats], None]
"""Is shown each block of the mixture, and the same of the outputs."""


def separated(scene: SceneStream, settings: Settings, speech: SpeechLog | None = None) -> Iterator[Floats]:
    """Blocks of the outputs, and each talker's part of them. A loudspeaker's echo is cancelled first."""

    def signals() -> Iterable[Floats]:
        if scene.far is None:
            return scene.blocks()
        return before_separation(scene.blocks(), scene.far(), scene.rate, not settings.streams, settings.echo_method)

    return separate_blocks(signals, scene.rate, settings, 1 + scene.talkers, speech=speech)


def separate_scene(scene: Scene, settings: Settings) -> Floats:
    """(frames, the outputs and then each talker's part, channels)."""
    return np.concatenate(list(separated(scene.stream, settings)))


class _Ratio:
    """TIR from `start` on, and in each step of time."""

    def __init__(self, channels: int) -> None:
        self.total, self._steps = np.zeros((2, channels)), list[Doubles]()

    def add(self, signals: Floats, skipped: int, whole: bool) -> None:
        step = shares(signals)
        self.total += shares(signals[skipped:]) if skipped else step
        self._steps += [decibels(*step)] * whole

    @property
    def over_time(self) -> Doubles:
        return np.array(self._steps)


def _rounded(values: Any) -> Any:
    return None if values is None else np.round(values, 3).tolist()


def _for_all(values: Sequence[Any] | None, talkers: Sequence[int], count: int) -> list[Any] | None:
    """From a value for each of these talkers. The others get None."""
    return None if values is None else list(map(dict(zip(talkers, values, strict=True)).get, range(count)))


def _judged(
    references: Spool, mix: Spool, outputs: Spool, rate: int, talkers: list[int]
) -> tuple[dict[str, Any], bool]:
    """A value for each of these talkers, by name; and whether the outputs are out of order."""
    from rtsep.evaluation.quality import Judge  # brings in SciPy, which the demo does without

    judge = Judge(references, rate, talkers)
    before, after = judge.quality(mix), judge.quality(outputs)
    ratios = {"input_sdr_db": before.sdr, "sdr_db": after.sdr, "sir_db": after.sir, "snr_db": after.snr}
    return {
        **{name: _rounded(values) for name, values in ratios.items()},
        "input_stoi": judge.intelligibility(mix),
        "stoi": judge.intelligibility(outputs, after.order),
        "order": [output + 1 for output in after.order],
    }, after.swapped


def evaluate(
    scene: SceneStream,
    subject: Settings | Blocks,
    skip: float = 0,
    watch: Watcher = lambda *_: None,
    speech: SpeechLog | None = None,
) -> dict[str, Any]:
    """Scores a method, or the blocks of another tool's outputs, from `skip` seconds on. docs/scenes.md has the keys."""
    rate, count, start, step = scene.rate, scene.microphones, round(skip * scene.rate), STEP * scene.rate
    if scene.frames - start < SHORTEST * rate:
        raise InputError(
            f"the scene lasts {scene.frames / rate:.1f} s, which leaves too little from {skip:g} s on; "
            f"scores need {SHORTEST} s"
        )
    settings, truth = subject if isinstance(subject, Settings) else None, Tape(scene.blocks(), 1 + scene.talkers, count)
    if isinstance(subject, Settings):
        results = Tape(separated(scene, subject, speech), 1 + scene.talkers, count)
    else:
        results = Tape((block[:, None] for block in subject()), 1, count)

    before, after = _Ratio(count), _Ratio(count)
    with Spool(count) as references, Spool(count) as mix, Spool(count) as outputs:
        for done in range(0, scene.frames, step):
            signals, parts = (tape.take(min(step, scene.frames - done)) for tape in (truth, results))
            skipped = max(0, start - done)
            before.add(signals, skipped, len(signals) == step)
            if settings:
                after.add(parts, skipped, len(signals) == step)
            for spool, audio in (references, references_in(signals)), (mix, signals[:, 0]), (outputs, parts[:, 0]):
                spool.append(audio[skipped:])
            watch(signals[:, 0], parts[:, 0])
        talkers = np.flatnonzero(before.total[0]).tolist()
        if len(talkers) < 2:
            raise InputError(f"talker {before.total[0].argmin() + 1} is silent from {skip:g} s on, so there is no TIR")
        judged, swapped = _judged(references, mix, outputs, rate, talkers)

    adaptation = None
    if settings and settings.method != "iva":
        separator = Separator(rate, settings.method, settings.taps, adf=AdfOptions(published=settings.published))
        adaptation = follow_adaptation(scene, separator, step)
    errors = adaptation.filter_error_db if adaptation else None
    figures = {
        "input_tir_db": _rounded(decibels(*before.total)[talkers]),
        "tir_db": _rounded(decibels(*after.total)[talkers]) if settings else None,
        **judged,
        "filter_error_db": None if errors is None else _rounded(errors[-1]),
    }
    over_time = {
        "seconds": STEP * np.arange(1, scene.frames // step + 1),
        "input_tir_db": before.over_time,
        "tir_db": after.over_time if settings else None,
        "filter_error_db": errors,
        "gamma": adaptation.gamma if adaptation else None,
        "mu_db": 10 * np.log10(adaptation.mu + 1e-12) if adaptation else None,
    }
    return {
        "method": settings.method if settings else None,
        "skip_seconds": skip,
        **{name: _for_all(values, talkers, count) for name, values in figures.items()},
        "swapped": swapped,
        "over_time": {name: _rounded(values) for name, values in over_time.items()},
    }
