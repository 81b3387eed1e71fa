"""Cancels the echo in one recording."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rtsep.audio.reading import STANDARD_STREAM, opened
from rtsep.audio.staging import check_outputs, staged
from rtsep.audio.timelines import reference_for
from rtsep.audio.writing import Encoding, is_audio_name, named_after, sink
from rtsep.core.blocks import Echoed
from rtsep.echo.canceller import EchoSettings, cancel_blocks
from rtsep.errors import InputError
from rtsep.limits import MOST_MICROPHONES
from rtsep.report.listener import Listener


def _page(path: Path, listener: Listener, result: dict[str, Any]) -> bytes:
    from rtsep.report.page import echo_section, render  # Matplotlib takes half a second

    facts, found = {"Quieter by": f"{result['removed_db']:.1f} dB"}, result["delay_seconds"] is not None
    if found:
        facts |= {"Delay": f"{1000 * result['delay_seconds']:.1f} ms", "Drift": f"{result['drift_ppm']:.1f} ppm"}
    return render([echo_section(path.name, listener, facts, found or result["removed_db"] > 1)])


def cancel_file(
    path: Path,
    reference: Path,
    output: Path | None,
    settings: EchoSettings,
    *,
    channels: Sequence[int] | None = None,
    report: Path | None = None,
    force: bool = False,
    progress: Callable[[float], None] = lambda _: None,
) -> dict[str, Any]:
    """Returns what `--json` prints."""
    output = output or (STANDARD_STREAM if path == STANDARD_STREAM else path.parent)
    with opened(path, as_it_arrives=True) as whole, opened(reference) as played:
        source = whole.pick(channels)
        output = output if is_audio_name(output) else output / named_after(source, "cancelled")
        if len(source.channels) > MOST_MICROPHONES:
            raise InputError(
                f"{source.name} has {len(source.channels)} channels; pick up to {MOST_MICROPHONES} with --channels"
            )
        check_outputs(filter(None, [output, report]), [path, reference], force)
        far, heard = reference_for(played, source, source.blocks), Echoed(source.blocks, len(source.channels))
        listener = Listener(source.rate, len(source.channels)) if report else None
        signals, energies, done = (block[:, None] for block in heard.blocks()), np.full(2, 1e-30), 0
        with staged(force) as staging, sink(staging, output, Encoding.like(source), len(source.channels)) as file:
            for block in cancel_blocks(signals, far.blocks(), source.rate, settings, 1 if far.alignment else 0):
                pair = np.nan_to_num(heard.again(len(block)), posinf=0, neginf=0), block[:, 0]
                file.write(pair[1])
                energies += [np.einsum("tc,tc", audio, audio) for audio in pair]
                done += len(block)
                progress(done / source.frames if source.frames else 0)
                if listener:
                    listener.hear(*pair)
            found = far.alignment
            result = {
                "inputs": [path],
                "outputs": [output],
                "rate": source.rate,
                "seconds": round(done / source.rate, 3),
                "delay_seconds": round(-found.offset, 5) if found else None,
                "drift_ppm": round(0 - 1e6 * float(found.drifts.mean()), 2) if found else None,
                "removed_db": round(float(10 * np.log10(energies[0] / energies[1])), 2),
            }
            if report and listener:
                staging.draft(report).write_bytes(_page(path, listener, result))
    return result
