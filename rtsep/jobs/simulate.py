"""Makes a scene from files."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from rtsep.audio.reading import Source, open_file
from rtsep.audio.resampling import BEST, resampled
from rtsep.core.arrays import Floats
from rtsep.core.blocks import side_by_side
from rtsep.errors import InputError
from rtsep.evaluation.layouts import Layout
from rtsep.evaluation.scene import check_scene_outputs
from rtsep.evaluation.tir import decibels, shares
from rtsep.limits import check_microphones, check_rate


def _mono(source: Source) -> Iterator[Floats]:
    return (block.mean(1, keepdims=True) for block in source.blocks())


def _voice(source: Source, rate: int) -> Iterator[Floats]:
    if not any(block.any() for block in _mono(source)):
        raise InputError(f"{source.name} is silent")
    return resampled(_mono(source), rate / source.rate, BEST)


def _response(sources: Sequence[Source], rate: int, microphones: int) -> Floats:
    """(taps, microphones), from one file or from one for each microphone."""
    if (count := sum(len(source.channels) for source in sources)) != microphones:
        raise InputError(f"{sources[0].name} gives {count} channel(s); each of {microphones} microphones needs one")
    return np.concatenate(list(side_by_side(resampled(s.blocks(), rate / s.rate, BEST) for s in sources)))


def simulate_files(
    speech: Sequence[Path],
    echo: Path | None,
    where: Layout | Sequence[Sequence[Path]],
    output: Path,
    rate: int | None,
    force: bool,
    **options: Any,
) -> dict[str, Any]:
    """Returns what `--json` prints.

    `where` is a layout, or the files of each voice's response and then of the loudspeaker's. The options are those of
    `simulated`.
    """
    count = check_microphones(len(speech), "the scene")
    sources, played = [open_file(path) for path in speech], open_file(echo) if echo else None
    measured = [] if isinstance(where, Layout) else [[open_file(path) for path in paths] for paths in where]
    inputs = [source.path for source in chain(sources, *measured, [played] if played else [])]
    check_scene_outputs(output, inputs, force)
    rate = check_rate(max(source.rate for source in sources) if rate is None else rate, "the scene")
    voices, far = [_voice(source, rate) for source in sources], _voice(played, rate) if played else None
    room = where if isinstance(where, Layout) else [_response(group, rate, count) for group in measured]

    from rtsep.evaluation.simulation import simulated  # SciPy takes a second, so bad input goes first

    with simulated(voices, rate, room, far=far, **options) as scene:
        files = scene.save(output, inputs, force)
        ratios = decibels(*np.sum([shares(block) for block in scene.blocks()], 0)).round(3).tolist()
    return {"scene": output, "outputs": files, "rate": rate, "seconds": scene.frames / rate, "input_tir_db": ratios}
