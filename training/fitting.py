"""Fits a post-filter's network to stored examples."""

from dataclasses import fields
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from rtsep.separation.render.network import Design
from training.descent import Course, descend
from training.examples import Examples
from training.loss import losses
from training.network import Network

TRACKS = 16  # in a batch
FRAMES = {True: 256, False: 160}  # of each, for a causal design and for one that looks both ways
HELD_OUT = 25  # one scene in so many is only used to watch the loss
HELD_OUT_BATCHES = 24
RATES, DECAY = (4e-3, 3e-3), 0.1


def store(examples: Examples, path: Path) -> None:
    """One record for each track and frame, so that a stretch of a track is one read."""
    parts = vars(examples)
    records = np.empty(examples.speaking.shape, [(name, part.dtype, part.shape[2:]) for name, part in parts.items()])
    for name, part in parts.items():
        records[name] = part
    np.save(path, records)


class Batches:
    def __init__(self, paths: list[Path], frames: int) -> None:
        self._tracks, self._frames = [track for path in paths for track in np.load(path, "r")], frames
        self._usual = np.array([track["powers"][::8, 1].sum(1).mean() for track in self._tracks])
        sizes = np.array([len(track) for track in self._tracks])
        self._chances = sizes / sizes.sum()

    def draw(self, rng: np.random.Generator) -> dict[str, Tensor]:
        chosen = rng.choice(len(self._tracks), TRACKS, p=self._chances)
        starts = [rng.integers(len(self._tracks[k]) - self._frames) for k in chosen]
        stretches = [self._tracks[k][start : start + self._frames] for k, start in zip(chosen, starts, strict=True)]
        arrays = {field.name: np.stack([part[field.name] for part in stretches], 1) for field in fields(Examples)}
        return {name: torch.from_numpy(part).float() for name, part in {**arrays, "usual": self._usual[chosen]}.items()}


def fit(design: Design, paths: list[Path], steps: int, seed: int, checkpoint: Path, bfloat16: bool) -> Network:
    torch.manual_seed(seed)
    network, frames = Network(design), FRAMES[design.causal]
    held_out = Batches(paths[::HELD_OUT], frames)
    batches = Batches([path for number, path in enumerate(paths) if number % HELD_OUT], frames)
    course = Course(
        lambda first: (batches.draw(np.random.default_rng([seed, step])) for step in range(first, steps)),
        partial(losses, design),
        RATES,
        DECAY,
        lambda: map(held_out.draw, [np.random.default_rng(0)] * HELD_OUT_BATCHES),
    )
    descend(network, course, steps, checkpoint, bfloat16)
    return network
