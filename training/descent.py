"""Gradient descent for all of the networks. A run that is interrupted goes on from its last checkpoint."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from training.network import Network

log = logging.getLogger("training")

WARM_UP, COOL_DOWN = 0.02, 0.6  # shares of the steps
CHECKPOINT = 500  # steps
SMALLEST_MATRIX = 64  # rows and columns for which Muon helps
LONGEST_GRADIENT = 2

Batch = dict[str, Tensor]
Losses = dict[str, Tensor]


@dataclass(frozen=True)
class Course:
    """What a network learns from, and how fast."""

    batches: Callable[[int], Iterator[Batch]]  # from this step on
    losses: Callable[[Tensor, Tensor, Batch], Losses]  # of the network's two outputs
    rates: tuple[float, float]  # of the large matrices, which Muon moves, and of the rest
    decay: float  # of those matrices
    watched: Callable[[], Iterator[Batch]]  # whose loss is logged


def _optimisers(network: Network, course: Course) -> list[torch.optim.Optimizer]:
    large = [values for values in network.parameters() if values.ndim == 2 and min(values.shape) >= SMALLEST_MATRIX]
    rest = [values for values in network.parameters() if not any(values is other for other in large)]
    return [
        torch.optim.Muon(large, weight_decay=course.decay, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(rest, betas=(0.9, 0.98), weight_decay=0),
    ]


def _watched_loss(network: Network, course: Course) -> str:
    with torch.no_grad():
        outputs = ((network(batch["features"]), batch) for batch in course.watched())
        found = [course.losses(speech, decisions, batch) for (speech, decisions, _), batch in outputs]
    means = {name: sum(float(parts[name]) for parts in found) / len(found) for name in found[0]}
    return ", ".join(f"{name} {value:.3f}" for name, value in {"all": sum(means.values()), **means}.items())


def descend(network: Network, course: Course, steps: int, checkpoint: Path, bfloat16: bool) -> None:
    optimisers, done, state = _optimisers(network, course), 0, None
    parts: list[Network | torch.optim.Optimizer] = [network, *optimisers]
    if checkpoint.exists():
        done, state, *saved = torch.load(checkpoint)
        for part, values in zip(parts, saved, strict=True):
            part.load_state_dict(values)

    for step, batch in zip(range(done, steps), course.batches(done), strict=False):
        with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
            speech, decisions, last = network(batch["features"], state)
        if not network.lstm.bidirectional:  # a stream runs for hours, so it must cope with whatever its memory holds
            state = last[0].detach(), last[1].detach()
        network.zero_grad()
        torch.autograd.backward(list(course.losses(speech, decisions, batch).values()))
        torch.nn.utils.clip_grad_norm_(network.parameters(), LONGEST_GRADIENT)
        pace = min((step + 1) / steps / WARM_UP, (1 - step / steps) / COOL_DOWN, 1)
        for optimiser, rate in zip(optimisers, course.rates, strict=True):
            optimiser.param_groups[0]["lr"] = rate * pace
            optimiser.step()
        if (step + 1) % CHECKPOINT == 0 or step + 1 == steps:
            draft = checkpoint.with_suffix(".part")
            torch.save([step + 1, state, *(part.state_dict() for part in parts)], draft)
            draft.replace(checkpoint)
            log.info("step %d: %s", step + 1, _watched_loss(network, course))
