"""A scene's part of a report, with what only the truth can show."""

from collections import deque
from collections.abc import Iterable
from contextlib import ExitStack
from statistics import fmean
from typing import Any

import numpy as np

from rtsep.core.arrays import Floats
from rtsep.evaluation.scene import SceneStream
from rtsep.evaluation.scoring import STEP, evaluate
from rtsep.report import plots
from rtsep.report.listener import Listener
from rtsep.report.page import Section, separation_section
from rtsep.report.speakers import Speakers
from rtsep.separation.recording import final_filters
from rtsep.separation.settings import Settings

ENDING = 60  # seconds from which the filters at the end are learned
FORMS = ("TIR", "tir_db", "{:.1f} dB"), ("SDR", "sdr_db", "{:.1f} dB"), ("STOI", "stoi", "{:.2f}")


def evaluate_with_section(
    title: str, scene: SceneStream, subject: Settings | Iterable[Floats], skip: float = 0
) -> tuple[dict[str, Any], Section]:
    """What `evaluate` gives, and the section that shows it."""
    settings = subject if isinstance(subject, Settings) else None
    listener, ending = Listener(scene.rate, scene.microphones), deque[Floats](maxlen=ENDING // STEP)
    with ExitStack() as stack:
        speakers = Speakers(stack, scene.rate, range(scene.microphones), settings)

        def watch(mix: Floats, outputs: Floats) -> None:
            listener.hear(mix, outputs)
            speakers.hear(mix, outputs)
            ending.append(mix.copy())

        figures = evaluate(scene, subject, skip, watch, speakers.log)
        turns = speakers.turns()

    facts = {"Method": figures["method"] or "another tool"}
    for name, key, form in FORMS:
        pairs = [pair for pair in zip(figures[f"input_{key}"], figures[key] or (), strict=False) if None not in pair]
        if pairs:
            facts[name] = " to ".join(form.format(fmean(values)) for values in zip(*pairs, strict=True))
    section = separation_section(title, listener, turns, facts)
    if len(figures["over_time"]["seconds"]):
        section.pictures["Over time"] = plots.over_time(figures["over_time"])
    if settings:
        filters = final_filters(np.concatenate(ending), scene.rate, settings)
        section.pictures["Filters at the end"] = plots.cross_filters(filters, scene.rate)
    return figures, section
