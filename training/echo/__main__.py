"""python -m training.echo"""

import logging
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import click
import numpy as np
import torch
from torch import Tensor

from rtsep.echo.canceller import WEIGHTS
from training.__main__ import FOLDER, NEW_FOLDER, begin, made
from training.echo import calls
from training.echo.examples import RECORD, examples
from training.echo.network import Network, losses

log = logging.getLogger("training")

CALLS, STEPS = 32, 200  # in a batch
RATE = 4e-3
WARM_UP, COOL_DOWN = 0.02, 0.6  # shares of the training
REPORT = 250  # batches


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


def fit(paths: list[Path], count: int, seed: int, bfloat16: bool, latest: Path) -> Network:
    torch.manual_seed(seed)
    network, state, recent = Network(), None, []
    body = [values for values in network.parameters() if values.ndim == 2 and min(values.shape) >= 64]
    rest = [values for values in network.parameters() if all(values is not other for other in body)]
    optimisers = [
        torch.optim.Muon(body, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(rest, betas=(0.9, 0.98), weight_decay=0),
    ]
    for done, batch in zip(range(1, count + 1), batches(paths, np.random.default_rng(seed)), strict=False):
        with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
            near, gains, last = network(batch["features"], state)
        state, parts = (last[0].detach(), last[1].detach()), losses(near, gains, batch)
        network.zero_grad()
        torch.autograd.backward(list(parts.values()))
        torch.nn.utils.clip_grad_norm_(network.parameters(), 2)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = RATE * min(
                done / count / WARM_UP, (1 - (done - 1) / count) / COOL_DOWN, 1
            )
            optimiser.step()
        recent.append([part.item() for part in parts.values()])
        if done % REPORT == 0:
            network.export(latest)
            log.info(
                "batch %d: %s", done, dict(zip(parts, np.mean(recent[-REPORT:], 0).round(3).tolist(), strict=True))
            )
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

    After a change to the linear echo filters or to the features, delete WORK first.
    """
    speakers, tunes = begin(speech, music)

    def store(number: int, path: Path) -> None:
        rng = np.random.default_rng([seed, number])
        np.save(path, examples(calls.draw(speakers, tunes, rng), rng))

    with click.progressbar(range(count), label="Examples") as numbers:
        paths = [made(work / str(seed) / f"{number}.npy", partial(store, number)) for number in numbers]
    fit(paths, steps, seed, bfloat16, work / "latest.npz").export(output)


if __name__ == "__main__":
    main()
