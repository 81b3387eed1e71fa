"""Identifies a path from files."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rtsep.audio.reading import Source, open_file
from rtsep.audio.resampling import read_at
from rtsep.audio.staging import check_outputs, staged
from rtsep.audio.timelines import reference_for
from rtsep.audio.writing import Encoding, is_audio_name, write
from rtsep.echo.identification import AHEAD, Take, identify, reverberation_time
from rtsep.errors import InputError
from rtsep.limits import check_taps
from rtsep.report.plots import response_plot

FILTER = 0.5  # seconds
CHANCE_FIT = 2  # dB that a long filter can explain of anything
LONGEST_TAKE = 600  # seconds
LONGEST_KEPT_DELAY = 1  # seconds of silence that the response file starts with


def _take(played: Source, recorded: Source, rate: int, taps: int) -> Take:
    for source in (played, recorded):
        if not 2 * taps / rate <= source.seconds <= LONGEST_TAKE:
            raise InputError(
                f"{source.name} lasts {source.seconds:.1f} s; a take needs {2 * taps / rate:.1f} to {LONGEST_TAKE} s"
            )
    take = read_at(played, rate).mean(1), read_at(recorded, rate)
    found = reference_for(played, recorded, recorded.blocks)
    if recorded.rate == rate and found.alignment and found.alignment.drifts.any():
        undrifted = replace(found, alignment=replace(found.alignment, offset=0, steps=[]), lead=0)
        candidates = take, (np.concatenate(list(undrifted.blocks())).mean(1), take[1])
        take = max(candidates, key=lambda candidate: identify([candidate], rate, taps // 4).fits[0])
    return take


def identify_files(
    pairs: Sequence[tuple[Path, Path]], output: Path, plot: Path, taps: int | None, force: bool
) -> dict[str, Any]:
    """Returns what `--json` prints."""
    if not is_audio_name(output):
        raise InputError(f"the response goes in an audio file, such as response.wav, not in {output}")
    sources = [(open_file(played), open_file(recorded)) for played, recorded in pairs]
    check_outputs([output, plot], [path for pair in pairs for path in pair], force)
    if len({len(recorded.channels) for _, recorded in sources}) > 1:
        raise InputError("the recordings have different numbers of channels")
    rate = sources[0][1].rate
    check_taps(taps, rate)
    taps = taps or round(FILTER * rate)
    path = identify([_take(*pair, rate, taps) for pair in sources], rate, taps)
    for (played, recorded), fit in zip(sources, path.fits, strict=True):
        if fit < CHANCE_FIT:
            raise InputError(f"{recorded.name} holds no trace of {played.name} that stands out from its noise")

    start = round((path.delays[0] - AHEAD) * rate) if 0 <= path.delays[0] <= LONGEST_KEPT_DELAY else 0
    response = np.pad(path.response, ((max(start, 0), 0), (0, 0)))[max(-start, 0) :]
    with staged(force) as staging:
        write(staging, output, response.astype(np.float32), Encoding(rate))
        staging.draft(plot).write_bytes(response_plot(response, rate))
    return {
        "outputs": [output, plot],
        "rate": rate,
        "taps": len(response),
        "delay_seconds": round(path.delays[0], 5),
        "rt60_seconds": reverberation_time(path.response[:, 0], rate),
        "fit_db": round(float(np.mean(path.fits)), 2),
        "takes": [
            {"delay_seconds": round(d, 5), "fit_db": round(f, 2)} for d, f in zip(path.delays, path.fits, strict=True)
        ],
    }
