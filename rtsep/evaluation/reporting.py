"""A scene's part of a report, with what only the truth can show."""

from collections import deque
from statistics import fmean
from typing import Any

import numpy as np

from rtsep.core.arrays import Floats
from rtsep.core.blocks import Blocks
from rtsep.evaluation.scene import SceneStream
from rtsep.evaluation.scoring import STEP, evaluate
from rtsep.report import plots
from rtsep.report.listener import Listener
from rtsep.report.page import Section, separation_section
from rtsep.separation.recording import final_filters
from rtsep.separation.settings import Settings
from rtsep.separation.speech import SpeechLog, speech_in

ENDING = 60  # seconds from which the filters at the end are learned
FORMS = ("TIR", "tir_db", "{:.1f} dB"), ("SDR", "sdr_db", "{:.1f} dB"), ("STOI", "stoi", "{:.2f}")


def evaluate_with_section(
    title: str, scene: SceneStream, subject: Settings | Blocks, skip: float = 0
) -> tuple[dict[str, Any], Section]:
    """What `evaluate` gives, and the section that shows it."""
    settings = subject if isinstance(subject, Settings) else None
    ending = deque[Floats](maxlen=ENDING // STEP)

    def watch(mix: Floats, outputs: Floats) -> None:
        listener.hear(mix, outputs)
        ending.append(mix.copy())

    if isinstance(subject, Settings):
        speech = SpeechLog(scene.microphones)
    else:
        speech = speech_in((block[:, 0] for block in scene.blocks()), subject(), scene.rate, scene.microphones)
    listener = Listener(scene.rate, scene.microphones, speech)
    figures = evaluate(scene, subject, skip, watch, speech)

    facts = {"Method": figures["method"] or "another tool"}
    for name, key, form in FORMS:
        pairs = [pair for pair in zip(figures[f"input_{key}"], figures[key] or (), strict=False) if None not in pair]
        if pairs:
            facts[name] = " to ".join(form.format(fmean(values)) for values in zip(*pairs, strict=True))
    section = separation_section(title, listener, speech.turns(), facts)
    if len(figures["over_time"]["seconds"]):
        section.pictures["Over time"] = plots.over_time(figures["over_time"])
    if settings:
        filters = final_filters(np.concatenate(ending), scene.rate, settings)
        section.pictures["Filters at the end"] = plots.cross_filters(filters, scene.rate)
    return figures, section
