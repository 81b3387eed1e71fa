"""python -m training"""

import logging
from collections.abc import Callable
from pathlib import Path

import click
import numpy as np
import torch

from rtsep.separation.render.network import FILES, STREAMS, WEIGHTS
from training import scenes, voices
from training.examples import examples
from training.fitting import fit, store

DESIGNS = {design.name: design for design in (FILES, STREAMS)}
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
NEW_FOLDER = click.Path(file_okay=False, path_type=Path)


def made(path: Path, make: Callable[[Path], None]) -> Path:
    """Makes a file unless it is there. It appears whole or not at all."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        make(draft := path.with_stem(f"{path.stem}.part"))
        draft.replace(path)
    return path


def begin(speech: Path, music: Path | None) -> tuple[list[list[Path]], list[Path]]:
    """Sets up a training on one core. Returns each speaker's recordings, and the music's."""
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    speakers, tunes = voices.speakers(speech), voices.recordings(music) if music else []
    if len(speakers) < 2:
        raise click.ClickException(f"{speech} needs WAV or FLAC files of two speakers or more")
    return speakers, tunes


@click.command()
@click.argument("speech", type=FOLDER, metavar="VOICES")
@click.option("--music", type=FOLDER, help="Instrumental music, to play under some of the talk.")
@click.option("--work", type=NEW_FOLDER, required=True, help="Keeps scenes, examples and checkpoints: 35 MB a scene.")
@click.option("--design", "names", type=click.Choice(list(DESIGNS)), multiple=True, default=list(DESIGNS))
@click.option("--scenes", "count", type=click.IntRange(2), default=1500, show_default=True)
@click.option("--steps", type=click.IntRange(1), default=24000, show_default=True)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@click.option("--bfloat16", is_flag=True, help="Quicker, on processors that have it.")
@click.option("-o", "--output", type=NEW_FOLDER, default=WEIGHTS, help="By default, the package's weights.")
def main(
    speech: Path,
    music: Path | None,
    work: Path,
    names: list[str],
    count: int,
    steps: int,
    seed: int,
    bfloat16: bool,
    output: Path,
) -> None:
    """Trains the post-filter on one core, from VOICES: a folder with a subfolder or a file for each speaker.

    Run it again to go on after an interruption. After a change to a linear stage or to the features, delete that
    design's folder under WORK/SEED; the scenes stay.
    """
    (speakers, tunes), work = begin(speech, music), work / str(seed)

    def scene(number: int) -> scenes.Scene:
        rng, path = np.random.default_rng([seed, number]), work / "scenes" / f"{number}.npz"
        return scenes.Scene.load(made(path, lambda draft: scenes.draw(speakers, tunes, rng).save(draft)))

    def example(name: str, number: int) -> Path:
        rng, path = np.random.default_rng([seed, number, 1]), work / name / f"{number}.npy"
        return made(path, lambda draft: store(examples(scene(number), DESIGNS[name], rng), draft))

    for name in names:
        with click.progressbar(range(count), label=f"Examples for {name}") as numbers:
            paths = [example(name, number) for number in numbers]
        network = fit(DESIGNS[name], paths, steps, seed, work / name / f"{count}-{steps}.pt", bfloat16)
        network.export(output / f"{name}.npz")


if __name__ == "__main__":
    main()
