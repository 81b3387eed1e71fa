"""Whole conversations of two to five people, from files and as streams. benchmarks/talks.py explains the scores."""

import numpy as np

import rtsep
from benchmarks.common import RATE, monologues, parser, table
from benchmarks.talks import KINDS, scores

SECONDS = 60
SETTLING = 10  # seconds of a stream that are left out
MODES = {
    "Files": {},
    "Files, --linear": {"linear": True},
    "--stream": {"stream": True},
    "--stream --linear": {"stream": True, "linear": True},
}


def main() -> None:
    arguments = parser(__doc__, seeds=2)
    arguments.add_argument("--first-seed", type=int, default=0)
    options = arguments.parse_args()
    found: dict[tuple[str, str], list[dict[str, float]]] = {}
    for number, (name, kind) in enumerate(KINDS.items()):
        for seed in range(100 * number + options.first_seed, 100 * number + options.first_seed + options.seeds):
            talk = kind.talk(monologues(options.speech, kind.talkers, SECONDS, seed), SECONDS, seed)
            found.setdefault(("Microphones", name), []).append(scores(talk, talk.mix))
            for mode, settings in MODES.items():
                tracks = rtsep.separate(talk.mix, RATE, **settings)
                found.setdefault((mode, name), []).append(scores(talk, tracks, SETTLING * ("stream" in settings)))

    def mean(mode: str, score: str, names: list[str]) -> float:
        return float(np.mean([run[score] for name in names for run in found[mode, name]]))

    modes, rows = ["Microphones", *MODES], {name: [name] for name in KINDS} | {"Mean": list(KINDS)}
    table(["SNR, dB", *modes], ([row, *(mean(mode, "snr", names) for mode in modes)] for row, names in rows.items()))
    others = "worst", "pauses", "tone", "kept", "harmed"
    table(["Mean", *modes], ([score, *(mean(mode, score, list(KINDS)) for mode in modes)] for score in others))


if __name__ == "__main__":
    main()
