"""How true the report's bleed figures and the labels are, and the mix's loudness by ffmpeg's ebur128.

The true bleed is all by which a track differs from its talker alone, while that talker is silent (by 0.2 s before
and 0.5 s after their speech) and another speaks, against the talker's own speech. A talker speaks where they are
within 35 dB of their usual peaks, and over the noise. Streams count from 10 s on, as the figures do.
"""

import json
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import soundfile as sf

from benchmarks.common import RATE, monologues, parser, table
from benchmarks.talks import KINDS, Talk
from rtsep.jobs.job import Job
from rtsep.jobs.separate import separate_file
from rtsep.report.figures import AFTER_SPEECH, BEFORE_SPEECH, LEARNING, widened
from rtsep.separation.settings import Settings

SECONDS = 60
PERIOD = 0.02  # seconds
COLUMNS = "Before, worst error", "After, worst error", "Missed speech, %", "Mix, worst LU off", "Mix, highest dBTP"


def _powers(audio: np.ndarray) -> np.ndarray:
    """(microphones, frames)."""
    return audio.reshape(-1, round(PERIOD * RATE), audio.shape[1]).var(1).T


def _metered(path: Path) -> list[float]:
    command = ["ffmpeg", "-nostdin", "-i", str(path), "-af", "ebur128=peak=true", "-f", "null", "-"]
    summary = subprocess.run(command, capture_output=True, text=True, check=True).stderr.partition("Summary")[2]
    return [float(value) for value in re.findall(r"(?:I|Peak):\s+(\S+)", summary)]


def figures(talk: Talk, settings: Settings, folder: Path) -> list[float]:
    take, out, labels, mix = (folder / name for name in ("take.wav", "out.wav", "labels.json", "mix.wav"))
    sf.write(take, talk.mix, RATE, "FLOAT")
    result = separate_file(Job([take], out, settings, force=True, threads=1, labels=[labels], mix=mix))
    own = _powers(talk.own)
    speaking = own > np.maximum(np.quantile(own, 0.97, 1) * 10**-3.5, _powers(talk.noise).mean(1))[:, None]
    errors = []
    for key, audio in ("bleed_before_db", talk.mix), ("bleed_after_db", sf.read(out)[0]):
        rest, misses = _powers(audio - talk.own), [0.0]
        for k, track in enumerate(result["tracks"]):
            pauses = speaking.any(0) & ~widened(
                speaking[k], round(BEFORE_SPEECH / PERIOD), round(AFTER_SPEECH / PERIOD)
            )
            pauses[: round(LEARNING / PERIOD) * settings.streams] = False
            if track[key] is not None and pauses.any():
                misses.append(abs(track[key] - 10 * np.log10(rest[k, pauses].mean() / own[k, speaking[k]].mean())))
        errors.append(max(misses))
    labelled = np.zeros_like(speaking)
    for turn in json.loads(labels.read_text()):
        labelled[int(turn["talker"][-1]) - 1, round(turn["start"] / PERIOD) : round(turn["end"] / PERIOD)] = True
    loudness, peak = _metered(mix)
    return [*errors, 100 * np.mean(~labelled[speaking]), abs(loudness + 16), peak]


def main() -> None:
    arguments = parser(__doc__, seeds=2)
    arguments.add_argument("--stream", action="store_true")
    options, rows = arguments.parse_args(), []
    with tempfile.TemporaryDirectory() as folder:
        for number, (name, kind) in enumerate(KINDS.items()):
            seeds = range(100 * number, 100 * number + options.seeds)
            talks = (
                kind.talk(monologues(options.speech, kind.talkers, SECONDS, seed), SECONDS, seed) for seed in seeds
            )
            found = np.array([figures(talk, Settings(stream=options.stream), Path(folder)) for talk in talks])
            rows.append([name, *found[:, :2].max(0), found[:, 2].mean(), *found[:, 3:].max(0)])
    table(["", *COLUMNS], rows)


if __name__ == "__main__":
    main()
