"""What the network minimises: log(1 + error / allowance), so that a murmur counts like a sentence."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rtsep.separation.render.network import EDGES, Design
from training.examples import BANDS

MOMENT = 0.128  # seconds
# The error that does not matter, as shares of the power of the track's talker, of the others' bleed, and of the noise.
UNDER_OWN, UNDER_BLEED, OF_NOISE = 1e-4, 1e-4, 0.6
UNDER_USUAL = 3e-4  # of the talker's mean power: the same over a whole excerpt
KEPT = 0.9  # share of a talker's amplitude below which a moment counts as lost
BLUR = 120  # Hz by which a stream's short filters smear their gains
WEIGHTS = {"bands": 1.0, "moments": 1.0, "whole": 1.5, "lost": 26.0, "tone": 0.6, "speech": 1.0}
NOTHING = 1e-9


def _blur() -> Tensor:
    """(band, band): the gain that each band gets from each decision."""
    hertz = np.arange(5, EDGES[BANDS], 10)
    members = (EDGES[:BANDS, None] <= hertz) & (hertz < EDGES[1 : BANDS + 1, None])
    spread = members @ np.exp(-0.5 * (np.subtract.outer(hertz, hertz) / BLUR) ** 2) @ members.T
    return torch.tensor(spread / spread.sum(0), dtype=torch.float32)


_BLUR = _blur()


def errors(gains: Tensor, batch: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
    """Each band's squared error and its product with the target, for gains of (Y R, knots, frames, tracks, bands)."""
    knots = gains.shape[1]
    (y, r), (yy, rr, yr) = gains, batch["squares"].permute(2, 3, 0, 1, 4)
    power = (y * (y * yy[:knots] + 2 * r * yr[:knots]) + r * r * rr[:knots]).sum(0)
    if knots > 1:
        for_y = y[:-1] * yy[knots:] + r[:-1] * yr[knots:]
        power = power + 2 * (y[1:] * for_y + r[1:] * (y[:-1] * yr[knots:] + r[:-1] * rr[knots:])).sum(0)
    match = (gains * batch["matches"].permute(2, 3, 0, 1, 4)).sum((0, 1))
    return (power - 2 * match + batch["powers"][:, :, 0]).clamp(min=0), match


def losses(design: Design, speech: Tensor, decisions: Tensor, batch: dict[str, Tensor]) -> dict[str, Tensor]:
    """The batch has (frames, tracks, ...) of each field of Examples, and each track's `usual` power."""
    gains = torch.unflatten(decisions[:-1].sigmoid(), 0, (2, -1))
    frames = round(MOMENT * design.overlap / design.frame)
    error, match, powers = (
        torch.unflatten(values, 0, (-1, frames)).sum(1)
        for values in (*errors(gains @ _BLUR if design.causal else gains, batch), batch["powers"])
    )
    target, own, bleed, noise = powers.unbind(2)
    allowance = UNDER_OWN * own + UNDER_BLEED * bleed + OF_NOISE * noise + NOTHING
    allowance = allowance + 0.01 * allowance.mean(2, keepdim=True)  # a nearly empty band is masked by the others
    overall = UNDER_USUAL * batch["usual"] * len(speech) + allowance.sum((0, 2))
    audible = own.sum(2) > 10 * noise.sum(2) + 5e-4 * bleed.sum(2)
    shortfall = (KEPT - match.sum(2) / (target.sum(2) + NOTHING)).clamp(0, 2)
    known = batch["tone"].isfinite()
    found = {
        "bands": torch.log1p(error / allowance),
        "moments": torch.log1p(error.sum(2) / allowance.sum(2)),
        "whole": torch.log1p(error.sum((0, 2)) / overall),
        "lost": audible * shortfall**2,
        "tone": known
        * functional.smooth_l1_loss(decisions[-1], batch["tone"].nan_to_num(), reduction="none", beta=0.3),
        "speech": functional.binary_cross_entropy_with_logits(speech, batch["speaking"]),
    }
    return {name: WEIGHTS[name] * values.mean() for name, values in found.items()}
