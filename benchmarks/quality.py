"""Separation quality beside pyroomacoustics, each peer at its best frame length; and the error of the labels."""

from collections import defaultdict, deque
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

import numpy as np

import rtsep
from benchmarks import peers
from benchmarks.common import RATE, SETTINGS, parser, table
from rtsep.core.blocks import in_blocks
from rtsep.evaluation.quality import Judge
from rtsep.separation.recording import separate_blocks
from rtsep.separation.settings import Settings
from rtsep.separation.speech import SpeechLog

FRAMES = 4096, 8192, 16384
SETTLING = 5 * RATE  # streams are scored from here on
METHODS = {"rtsep": {}, "--linear": {"linear": True}, "--stream": {"stream": True}, "vss-adf": {"method": "vss-adf"}}


def label_error(voices: list[np.ndarray], mix: np.ndarray) -> float:
    """Missed and false speech over all speech, in percent, at 20 ms and with no collar.

    A dry voice speaks where it is within 35 dB of its usual peaks, and through pauses shorter than 0.3 s.
    """
    period = 0.02
    powers = np.reshape(voices, (2, -1, round(period * RATE))).var(2)
    truth = powers > np.quantile(powers, 0.97, axis=1, keepdims=True) * 10**-3.5
    for speaking in truth:
        heard = np.flatnonzero(speaking)
        for last, gap in zip(heard, np.diff(heard), strict=False):
            speaking[last : last + gap] |= gap * period < 0.3
    found, log = np.zeros_like(truth), SpeechLog(2)
    deque(separate_blocks(in_blocks(mix[:, None]), RATE, Settings(), speech=log), 0)
    for turn in log.turns():
        found[turn.talker, round(turn.start / period) : round(turn.end / period)] = True
    return 100 * np.sum(found != truth) / truth.sum()


def score(speech: Path, name: str, seed: int, with_peers: bool) -> dict[object, np.ndarray]:
    scene = SETTINGS[name].scene(speech, seed)

    def ratios(outputs: np.ndarray, start: int = 0, must_be_in_order: bool = True) -> np.ndarray:
        if not np.isfinite(outputs).all():
            return np.full(2, -np.inf)
        quality = Judge(scene.references[start:], RATE).quality(outputs[start:])
        return np.zeros(2) if quality.swapped and must_be_in_order else np.mean([quality.sdr, quality.sir], 1)

    scores: dict[object, np.ndarray] = {"Mixture": ratios(scene.mix, must_be_in_order=False)}
    for method, settings in METHODS.items():
        out = rtsep.separate(scene.mix, RATE, threads=1, **settings)
        scores[method] = ratios(out, SETTLING * (method in ("--stream", "vss-adf")))
        if not settings:
            scores["labels"] = np.array([label_error(SETTINGS[name].voices(speech, seed), scene.mix)])
    for peer, frame in product(peers.SEPARATORS, FRAMES) if with_peers else ():
        try:
            with np.errstate(all="ignore"):
                scores[peer, frame] = ratios(
                    peers.in_true_order(peers.separate(peer, scene.mix, frame), scene.references)
                )
        except np.linalg.LinAlgError:
            scores[peer, frame] = np.full(2, -np.inf)
    return scores


def main() -> None:
    arguments = parser(__doc__, seeds=2)
    arguments.add_argument("--no-peers", action="store_true")
    options = arguments.parse_args()
    jobs = [(options.speech, name, seed, not options.no_peers) for name in SETTINGS for seed in range(options.seeds)]
    scores = defaultdict(lambda: defaultdict(list))
    with ProcessPoolExecutor() as pool:
        for job, found in zip(jobs, pool.map(score, *zip(*jobs, strict=True)), strict=True):
            for method, figures in found.items():
                scores[job[1]][method].append(figures)

    rivals, rows = [] if options.no_peers else list(peers.SEPARATORS), {}
    for name, found in scores.items():
        means = {method: np.mean(figures, 0) for method, figures in found.items()}
        best = [max((means[peer, frame] for frame in FRAMES), key=lambda pair: pair[0]) for peer in rivals]
        rows[name] = [means["Mixture"], *best, *(means[method] for method in METHODS)]
    rows["Mean"] = np.mean(list(rows.values()), 0)
    table(
        ["SDR / SIR, dB", "Mixture", *rivals, *METHODS],
        ([name, *(f"{a:.1f} / {b:.1f}" for a, b in row)] for name, row in rows.items()),
    )
    table(
        ["Scene", "Label error, %"],
        ([name, np.mean(found["labels"])] for name, found in scores.items() if SETTINGS[name].turns),
    )


if __name__ == "__main__":
    main()
