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
from rtsep.echo.identification import AHEAD, Take, align, fits, least_squares, reverberation_time
from rtsep.echo.network_options import MOST_TAKES, NetworkOptions
from rtsep.echo.take_network import diffusion
from rtsep.errors import InputError
from rtsep.limits import check_taps
from rtsep.report.learning import learning_plot
from rtsep.report.plots import response_plot

FILTER = 0.5  # seconds
CHANCE_FIT = 2  # dB that a long filter can explain of anything
LONGEST_TAKE = 600  # seconds
LONGEST_KEPT_DELAY = 1  # seconds of silence that the response file starts with


def _fit(take: Take, rate: int, taps: int) -> float:
    aligned, _ = align([take], rate, taps)
    return fits(aligned, least_squares(aligned))[0]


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
        take = max(candidates, key=lambda candidate: _fit(candidate, rate, taps // 4))
    return take


def identify_files(
    pairs: Sequence[tuple[Path, Path]],
    output: Path,
    plot: Path,
    taps: int | None,
    force: bool,
    network: NetworkOptions | None = None,
) -> dict[str, Any]:
    """By diffusion if there is a `network`, or else by least squares. Returns what `--json` prints."""
    if network and len(pairs) > MOST_TAKES:
        raise InputError(f"diffusion takes up to {MOST_TAKES} takes, not {len(pairs)}; least squares takes any number")
    if not is_audio_name(output):
        raise InputError(f"the response goes in an audio file, such as response.wav, not in {output}")
    sources = [(open_file(played), open_file(recorded)) for played, recorded in pairs]
    outputs = [output, plot, *([plot.with_suffix(".learning.png")] if network else [])]
    check_outputs(outputs, [path for pair in pairs for path in pair], force)
    if len({len(recorded.channels) for _, recorded in sources}) > 1:
        raise InputError("the recordings have different numbers of channels")
    rate = sources[0][1].rate
    check_taps(taps, rate)
    taps = taps or round(FILTER * rate)
    takes, delays = align([_take(*pair, rate, taps) for pair in sources], rate, taps)
    found, curve = least_squares(takes), None
    for (played, recorded), fit in zip(sources, fits(takes, found), strict=True):
        if fit < CHANCE_FIT:
            raise InputError(f"{recorded.name} holds no trace of {played.name} that stands out from its noise")
    if network:
        found, curve = diffusion(takes, network, reference=found)

    start = round((delays[0] - AHEAD) * rate) if 0 <= delays[0] <= LONGEST_KEPT_DELAY else 0
    response, explained = np.pad(found.T, ((max(start, 0), 0), (0, 0)))[max(-start, 0) :], fits(takes, found)
    with staged(force) as staging:
        write(staging, output, response.astype(np.float32), Encoding(rate))
        staging.draft(plot).write_bytes(response_plot(response, rate))
        if curve:
            staging.draft(outputs[2]).write_bytes(learning_plot(curve, rate))
    return {
        "outputs": outputs,
        "method": "diffusion" if network else "least-squares",
        "rate": rate,
        "taps": len(response),
        "delay_seconds": round(delays[0], 5),
        "rt60_seconds": reverberation_time(found[0], rate),
        "fit_db": round(float(np.mean(explained)), 2),
        "takes": [
            {"delay_seconds": round(d, 5), "fit_db": round(f, 2)} for d, f in zip(delays, explained, strict=True)
        ],
    }
