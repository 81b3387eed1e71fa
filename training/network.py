"""The post-filter's network in PyTorch. csrc/kernels/network.h is the same in C."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from rtsep.core.native import lib
from rtsep.separation.render.network import Design
from training.examples import BANDS

WIDTH = 128
MEMORY = {True: 128, False: 96}  # of each LSTM, for a causal design and for one that looks both ways
CONTEXT = 8  # values that the body hands to each band
HEAD = 24
SPARE = 16  # outputs after the context, of which the first is speech: the C works on whole vectors

State = tuple[Tensor, Tensor]


class Network(nn.Module):
    def __init__(self, design: Design) -> None:
        super().__init__()
        memory, directions = MEMORY[design.causal], 1 if design.causal else 2
        self.embedding = nn.Linear(lib.RTSEP_FEATURES * BANDS, WIDTH)
        self.lstm = nn.LSTM(WIDTH, memory, bidirectional=not design.causal)
        self.hidden = nn.Linear(WIDTH + directions * memory, WIDTH)
        self.context = nn.Linear(WIDTH, CONTEXT * BANDS + SPARE)
        self.head = nn.Linear(lib.RTSEP_FEATURES + CONTEXT, HEAD)
        self.decision = nn.Linear(HEAD, 2 * design.knots + 1)

    def forward(self, features: Tensor, state: State | None = None) -> tuple[Tensor, Tensor, State]:
        """From (frames, tracks, features, bands) to the logits of speech and the (decisions, frames, tracks, bands)."""
        embedded = self.embedding(features.flatten(2)).relu()
        remembered, state = self.lstm(embedded, state)
        context = self.context(self.hidden(torch.cat([embedded, remembered], 2)).relu())
        by_band = torch.cat([features, context[..., :-SPARE].unflatten(2, (CONTEXT, BANDS))], 2).permute(2, 0, 1, 3)
        hidden = torch.addmm(self.head.bias[:, None], self.head.weight, by_band.flatten(1)).relu()
        decisions = torch.addmm(self.decision.bias[:, None], self.decision.weight, hidden)
        return context[..., -SPARE].float(), decisions.view(-1, *by_band.shape[1:]).float(), state

    def export(self, path: Path) -> None:
        layers: dict[str, tuple[Tensor, Tensor]] = {
            name: (part.weight, part.bias) for name, part in self.named_children() if isinstance(part, nn.Linear)
        }
        for direction, (inputs, feedback, *biases) in enumerate(self.lstm.all_weights):
            layers[f"input{direction}"] = inputs, biases[0] + biases[1]
            layers[f"feedback{direction}"] = feedback, torch.zeros(0)
        arrays = {
            name + suffix: values.detach().numpy().astype(np.float16)
            for name, layer in layers.items()
            for suffix, values in zip(("", ".bias"), layer, strict=True)
        }
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez_compressed(path, allow_pickle=False, **arrays)
