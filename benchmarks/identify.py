"""How well `rtsep identify` finds a path: the response is fitted to takes of 8 s with noise 40 dB down, and then has to
predict how the room sounds with another person's speech."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from benchmarks.common import RATE, Setting, monologues, parser, table
from rtsep.echo.identification import AHEAD, align, least_squares
from rtsep.echo.network_options import NetworkOptions
from rtsep.echo.take_network import diffusion
from rtsep.evaluation.simulation import heard
from rtsep.jobs.identify import FILTER

TAKES, SECONDS, NOISE = 4, 8, 0.01
NETWORKS = {
    "Diffusion": NetworkOptions(),
    "`--topology none`": NetworkOptions(topology="none"),
    "`--decorrelator hmm`": NetworkOptions(decorrelator="hmm"),
}


def predictions(takes: list, path: np.ndarray, speech: np.ndarray) -> Iterator[tuple[str, float]]:
    aligned, delays = align(takes, RATE, round(FILTER * RATE))
    best, truth, start = least_squares(aligned), heard(speech, path), round((delays[0] - AHEAD) * RATE)
    found = {"Least squares": best} | {name: diffusion(aligned, how, best)[0] for name, how in NETWORKS.items()}
    for name, response in found.items():
        timed = np.pad(response.T, ((max(start, 0), 0), (0, 0)))[max(-start, 0) :]
        yield name, 10 * np.log10(truth.var() / (truth - heard(speech, timed)).var())


def main() -> None:
    options, scores = parser(__doc__, seeds=3).parse_args(), defaultdict(list)
    for seed in range(options.seeds):
        rng, path = (
            np.random.default_rng(seed),
            Setting("table", False, seconds=1).scene(options.speech, seed).response1,
        )
        path, (speech, new) = path[:, :1], monologues(options.speech, 2, TAKES * SECONDS, seed)
        takes = []
        for played in speech.reshape(TAKES, -1):
            recorded = heard(np.pad(played, (0, RATE // 2)), path)
            takes.append((played, recorded + NOISE * recorded.std() * rng.standard_normal(recorded.shape)))
        for count in 1, TAKES:
            for name, score in predictions(takes[:count], path, new):
                scores[name, count].append(score)
    rows = ([name, np.mean(scores[name, 1]), np.mean(scores[name, TAKES])] for name in ("Least squares", *NETWORKS))
    table(["Prediction, dB", "One take", "Four takes"], rows)


if __name__ == "__main__":
    main()
