"""The suppressor's network in PyTorch, and its loss. csrc/kernels/residue.h is the same network in C."""

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from training import network
from training.echo.examples import BANDS, FEATURES, spread

WIDTH = MEMORY = 64
CONTEXT = 4  # values that the body hands to each band. They and the logit of near speech fit in WIDTH
HEAD = 16
MOMENT = 25  # steps
SPEECH_WEIGHT = 2  # of lost speech against echo
HARM_WEIGHT = 8


class Network(network.Network):
    """The post-filter's layers, at other sizes."""

    def __init__(self) -> None:
        nn.Module.__init__(self)
        self.embedding = nn.Linear(FEATURES * BANDS, WIDTH)
        self.lstm = nn.LSTM(WIDTH, MEMORY)
        self.hidden = nn.Linear(WIDTH + MEMORY, WIDTH)
        self.context = nn.Linear(WIDTH, WIDTH)
        self.head = nn.Linear(FEATURES + CONTEXT, HEAD)
        self.decision = nn.Linear(HEAD, 1)

    def forward(self, features: Tensor, state: network.State | None = None) -> tuple[Tensor, Tensor, network.State]:
        """From (steps, calls, features, bands) to the logits of near speech and the (steps, calls, bands) gains."""
        embedded = self.embedding(features.flatten(2)).relu()
        remembered, last = self.lstm(embedded, state)
        context = self.context(self.hidden(torch.cat([embedded, remembered], 2)).relu())
        by_band = torch.cat([features, context[..., : CONTEXT * BANDS].unflatten(2, (CONTEXT, BANDS))], 2)
        hidden = torch.addmm(self.head.bias[:, None], self.head.weight, by_band.permute(2, 0, 1, 3).flatten(1)).relu()
        logits = torch.addmm(self.decision.bias[:, None], self.decision.weight, hidden).view(*features.shape[:2], BANDS)
        return context[..., -1].float(), (1.02 * logits.float().sigmoid()).clamp(max=1), last


def losses(near: Tensor, gains: Tensor, batch: dict[str, Tensor]) -> dict[str, Tensor]:
    """The target is the microphone without the echo. Noise that no gain can tell from the residue is forgiven.

    Errors count in nepers over an allowance: in each band of each moment, in whole moments, and over the excerpt.
    Logarithms forgive a rare lost word, so harm to speech also counts against the echo that there was to remove.
    """
    gains, counts = gains @ torch.from_numpy(spread()), batch["counts"]
    speech, noise, residue = (batch["powers"] * counts[..., None, None]).unbind(2)
    lost = (1 - gains) ** 2
    error = lost * (SPEECH_WEIGHT * speech + noise) + gains**2 * residue - noise * residue / (noise + residue + 1e-20)
    harm = (lost * speech).sum((0, 2)) / ((residue + 0.1 * noise + 1e-4 * speech).sum((0, 2)) + 1e-12)
    allowance = 0.05 * noise + 1e-4 * speech + 1e-6 * residue + 1e-12
    error, allowance = (x.unflatten(0, (-1, MOMENT)).sum(1) for x in (error, allowance))
    return {
        "bands": (error / allowance).clamp(min=0).log1p().mean(),
        "moments": (error.sum(2) / allowance.sum(2)).clamp(min=0).log1p().mean(),
        "excerpts": 2 * (error.sum((0, 2)) / allowance.sum((0, 2))).clamp(min=0).log1p().mean(),
        "harm": HARM_WEIGHT * (1 + 4 * harm).sqrt().mean(),
        "near": binary_cross_entropy_with_logits(near, batch["near"], counts),
    }
