"""Fits a network to stored examples. A run that is interrupted goes on from its last checkpoint."""

import logging
from dataclasses import fields
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from rtsep.separation.render.network import Design
from training.examples import Examples
from training.loss import losses
from training.network import Network

log = logging.getLogger("training")

TRACKS = 16  # in a batch
FRAMES = {True: 256, False: 160}  # of each, for a causal design and for one that looks both ways
HELD_OUT = 25  # one scene in so many is only used to watch the loss
HELD_OUT_BATCHES = 24
RATES = 4e-3, 3e-3  # of the body's matrices, which Muon moves, and of the rest
WARM_UP, COOL_DOWN = 0.02, 0.6  # shares of the steps
CHECKPOINT = 1000  # steps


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


def _optimisers(network: Network) -> list[torch.optim.Optimizer]:
    """The head's matrices are too small for Muon to help."""
    large = [values for values in network.parameters() if values.ndim == 2 and min(values.shape) > 64]
    rest = [values for values in network.parameters() if not any(values is other for other in large)]
    return [
        torch.optim.Muon(large, RATES[0], weight_decay=0.1, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(rest, RATES[1], (0.9, 0.98), weight_decay=0),
    ]


def _held_out_loss(network: Network, design: Design, batches: Batches) -> str:
    rng, found = np.random.default_rng(0), []
    with torch.no_grad():
        for batch in (batches.draw(rng) for _ in range(HELD_OUT_BATCHES)):
            speech, decisions, _ = network(batch["features"])
            found.append(losses(design, speech, decisions, batch))
    means = {name: np.mean([parts[name] for parts in found]) for name in found[0]}
    return ", ".join(f"{name} {value:.3f}" for name, value in {"all": sum(means.values()), **means}.items())


def fit(design: Design, paths: list[Path], steps: int, seed: int, checkpoint: Path, bfloat16: bool) -> Network:
    torch.manual_seed(seed)
    network, done, state = Network(design), 0, None
    optimisers, frames = _optimisers(network), FRAMES[design.causal]
    parts: list[Network | torch.optim.Optimizer] = [network, *optimisers]
    held_out = Batches(paths[::HELD_OUT], frames)
    batches = Batches([path for number, path in enumerate(paths) if number % HELD_OUT], frames)
    if checkpoint.exists():
        done, state, *saved = torch.load(checkpoint)
        for part, values in zip(parts, saved, strict=True):
            part.load_state_dict(values)

    for step in range(done, steps):
        batch = batches.draw(np.random.default_rng([seed, step]))
        with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
            speech, decisions, last = network(batch["features"], state)
        if design.causal:  # a stream runs for hours, so the network must cope with whatever its memory holds
            state = last[0].detach(), last[1].detach()
        network.zero_grad()
        torch.autograd.backward(list(losses(design, speech, decisions, batch).values()))
        torch.nn.utils.clip_grad_norm_(network.parameters(), 2)
        for optimiser, rate in zip(optimisers, RATES, strict=True):
            optimiser.param_groups[0]["lr"] = rate * min(
                (step + 1) / steps / WARM_UP, (1 - step / steps) / COOL_DOWN, 1
            )
            optimiser.step()
        if (step + 1) % CHECKPOINT == 0 or step + 1 == steps:
            draft = checkpoint.with_suffix(".part")
            torch.save([step + 1, state, *(part.state_dict() for part in parts)], draft)
            draft.replace(checkpoint)
            log.info("%s, step %d: %s", design.name, step + 1, _held_out_loss(network, design, held_out))
    return network
