"""Makes a scene from files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rtsep.audio.reading import Source, open_file
from rtsep.audio.resampling import read_at
from rtsep.core.arrays import Floats
from rtsep.errors import InputError
from rtsep.evaluation.layouts import Layout
from rtsep.evaluation.scene import check_length
from rtsep.evaluation.tir import tir
from rtsep.limits import check_rate


def _voice(source: Source, rate: int) -> Floats:
    voice: Floats = read_at(source, rate).mean(1)
    if not voice.any():
        raise InputError(f"{source.name} is silent")
    return voice


def _response(sources: Sequence[Source], rate: int) -> Floats:
    """(taps, 2), from one file or from one for each microphone."""
    parts = [read_at(source, rate) for source in sources]
    longest = max(map(len, parts))
    response = np.concatenate([np.pad(part, ((0, longest - len(part)), (0, 0))) for part in parts], 1)
    if response.shape[1] != 2:
        raise InputError(f"{sources[0].name} gives {response.shape[1]} channel(s); each microphone needs one")
    return response


def simulate_files(
    sounds: Sequence[Path],
    where: Layout | Sequence[Sequence[Path]],
    output: Path,
    rate: int | None,
    force: bool,
    **options: Any,
) -> dict[str, Any]:
    """Returns what `--json` prints.

    `sounds` are the two voices and perhaps a loudspeaker's signal. `where` is a layout, or the files of each sound's
    response. The options are those of `simulate`.
    """
    sources = [open_file(path) for path in sounds]
    measured = [] if isinstance(where, Layout) else [[open_file(path) for path in paths] for paths in where]
    rate = check_rate(max(source.rate for source in sources[:2]) if rate is None else rate, "the scene")
    for source in sources[:2]:
        check_length(source, rate)
    dry = [_voice(source, rate) for source in sources]
    room = where if isinstance(where, Layout) else [_response(group, rate) for group in measured]

    from rtsep.evaluation.simulation import simulate  # pyroomacoustics takes over a second, so bad input goes first

    scene = simulate(dry[:2], rate, room, far=dry[2] if len(dry) > 2 else None, **options)
    files = scene.save(output, [source.path for group in (sources, *measured) for source in group], force)
    ratios = tir(scene.signals).round(3).tolist()
    return {"scene": output, "outputs": files, "rate": rate, "seconds": len(scene.mix) / rate, "input_tir_db": ratios}
