"""python -m training.echo"""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import click
import numpy as np
import torch
from torch import Tensor

from rtsep.echo.canceller import WEIGHTS
from training.__main__ import FOLDER, NEW_FOLDER, begin, made
from training.descent import Course, descend
from training.echo import calls
from training.echo.examples import RECORD, examples
from training.echo.network import Network, losses

CALLS, STEPS = 32, 200  # in a batch
RATES, DECAY = (4e-3, 4e-3), 0.05
WATCHED = 4  # batches


def batches(paths: list[Path], rng: np.random.Generator) -> Iterator[dict[str, Tensor]]:
    """Each batch goes on where the last one stopped, so that the network's memory can be carried over."""
    records = [np.load(path, "r") for path in paths]

    def lane() -> Iterator[np.ndarray]:
        first = rng.integers(len(records[0]) - STEPS)
        while True:
            call = records[rng.integers(len(records))]
            yield from (call[start : start + STEPS] for start in range(first, len(call) - STEPS + 1, STEPS))
            first = rng.integers(STEPS)

    for parts in zip(*(lane() for _ in range(CALLS)), strict=True):
        yield {name: torch.from_numpy(np.stack([x[name] for x in parts], 1)).float() for name in RECORD.names or ()}


def fit(paths: list[Path], steps: int, seed: int, checkpoint: Path, bfloat16: bool) -> Network:
    """The loss is watched on calls that are learned from too."""
    torch.manual_seed(seed)
    course = Course(
        lambda first: islice(batches(paths, np.random.default_rng(seed)), first, None),
        losses,
        RATES,
        DECAY,
        lambda: islice(batches(paths, np.random.default_rng(seed + 1)), WATCHED),
    )
    descend(network := Network(), course, steps, checkpoint, bfloat16)
    return network


@click.command()
@click.argument("speech", type=FOLDER, metavar="VOICES")
@click.option("--music", type=FOLDER, help="Instrumental music, to play in some of the calls.")
@click.option("--work", type=NEW_FOLDER, required=True, help="Keeps the examples: 2.7 MB a call.")
@click.option("--calls", "count", type=click.IntRange(1), default=400, show_default=True)
@click.option("--steps", type=click.IntRange(1), default=3000, show_default=True)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@click.option("--bfloat16", is_flag=True, help="Quicker, on processors that have it.")
@click.option("-o", "--output", type=Path, default=WEIGHTS, help="By default, the package's weights.")
def main(
    speech: Path, music: Path | None, work: Path, count: int, steps: int, seed: int, bfloat16: bool, output: Path
) -> None:
    """Trains the echo suppressor on one core, from VOICES: a folder with a subfolder or a file for each speaker.

    Run it again to go on after an interruption. After a change to the linear echo filters or to the features, delete
    WORK first.
    """
    speakers, tunes = begin(speech, music)

    def store(number: int, path: Path) -> None:
        rng = np.random.default_rng([seed, number])
        np.save(path, examples(calls.draw(speakers, tunes, rng), rng))

    with click.progressbar(range(count), label="Examples") as numbers:
        paths = [made(work / str(seed) / f"{number}.npy", partial(store, number)) for number in numbers]
    fit(paths, steps, seed, work / str(seed) / f"{count}-{steps}.pt", bfloat16).export(output)


if __name__ == "__main__":
    main()
