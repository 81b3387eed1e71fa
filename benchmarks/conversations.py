"""Whole conversations of two to five people, beside the peers. benchmarks/talks.py explains the scores."""

from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

import rtsep
from benchmarks import peers
from benchmarks.common import RATE, monologues, parser, table
from benchmarks.talks import KINDS, Talk, scores

SECONDS = 60
SETTLING = 10  # seconds of a stream that are left out
FRAME = 4096  # of the peers


def _peer(name: str, talk: Talk) -> np.ndarray:
    return peers.in_true_order(peers.separate(name, talk.mix, FRAME), talk.own)


def _rtsep(talk: Talk, **settings: bool) -> np.ndarray:
    return rtsep.separate(talk.mix, RATE, threads=1, **settings)


PEERS = {
    "Automatic mixer": lambda talk: peers.automatic_mixer(talk.mix, RATE),
    **{name: partial(_peer, name) for name in ("AuxIVA", "FastMNMF2")},
}
MODES = {
    "rtsep": _rtsep,
    "--linear": partial(_rtsep, linear=True),
    "--stream": partial(_rtsep, stream=True),
    "--stream --linear": partial(_rtsep, stream=True, linear=True),
}


def score(speech: Path, with_peers: bool, name: str, seed: int) -> dict[str, dict[str, float]]:
    talk = KINDS[name].talk(monologues(speech, KINDS[name].talkers, SECONDS, seed), SECONDS, seed)
    methods = {"Microphones": lambda talk: talk.mix} | (PEERS if with_peers else {}) | MODES
    return {method: scores(talk, run(talk), SETTLING * ("--stream" in method)) for method, run in methods.items()}


def main() -> None:
    arguments = parser(__doc__, seeds=2)
    arguments.add_argument("--first-seed", type=int, default=0)
    arguments.add_argument("--no-peers", action="store_true")
    options, found = arguments.parse_args(), defaultdict(lambda: defaultdict(list))
    jobs = [(name, 100 * k + options.first_seed + n) for k, name in enumerate(KINDS) for n in range(options.seeds)]
    with ProcessPoolExecutor() as pool:
        runs = pool.map(partial(score, options.speech, not options.no_peers), *zip(*jobs, strict=True))
        for (name, _), run in zip(jobs, runs, strict=True):
            for method, figures in run.items():
                found[name][method].append(figures)
                found["Mean"][method].append(figures)

    def means(name: str, score: str) -> list[float]:
        return [float(np.mean([run[score] for run in runs])) for runs in found[name].values()]

    table(["SNR, dB", *found["Mean"]], ([name, *means(name, "snr")] for name in [*KINDS, "Mean"]))
    others = "worst", "pauses", "tone", "kept", "harmed"
    table(["Mean", *found["Mean"]], ([score, *means("Mean", score)] for score in others))


if __name__ == "__main__":
    main()
