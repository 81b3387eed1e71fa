"""Whether channels are as many microphones."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from rtsep.core.arrays import Doubles, Floats

SAME = 0.999  # squared correlation of the channels' slopes from which they are one signal
PANNED = 1.4  # power ratio from which one signal in two channels is a talker's, through a mixer
DEAD = 1e-6  # power relative to the loudest channel
DITHER = 1.5e-9  # power of the slope in which channels can differ that are otherwise the same


class Fault(Enum):
    SILENT = "both channels are silent"
    FIRST_DEAD = "channel 1 is dead"
    SECOND_DEAD = "channel 2 is dead"
    SAME = "both channels hold the same signal"


def slope_products(*channels: Floats) -> Doubles:
    """The products of the channels' sample-to-sample differences, in which an offset or shared rumble has no say."""
    step = 1 + len(channels[0]) // 20_000  # that many samples are plenty
    slopes = np.array([channel[1::step] - channel[:-1:step] for channel in channels], np.float64)
    products: Doubles = np.einsum("it,jt->ij", slopes, slopes)
    return products


@dataclass(frozen=True)
class Faults:
    """Channels count from 0."""

    dead: list[int] = field(default_factory=list)
    copies: dict[int, int] = field(default_factory=dict)  # each with the earlier channel that it repeats

    def working(self, channels: int) -> list[int]:
        return [k for k in range(channels) if k not in self.dead and k not in self.copies]


def faults_in(products: Doubles, sameness: float = SAME) -> Faults:
    powers = products.diagonal()
    alive = powers > DEAD * powers.max()
    same = (products**2 > sameness * np.outer(powers, powers)) & alive & alive[:, None]
    pairs = reversed(list(combinations(range(len(powers)), 2)))
    return Faults(np.flatnonzero(~alive).tolist(), {b: a for a, b in pairs if same[a, b]})


def fault_in(products: Doubles) -> Fault | None:
    """What is wrong with a pair of channels, if anything."""
    faults = faults_in(products)
    if faults.dead:
        return Fault.SILENT if len(faults.dead) > 1 else (Fault.FIRST_DEAD, Fault.SECOND_DEAD)[faults.dead[0]]
    return Fault.SAME if faults.copies else None


def edited_in(shared: Doubles, first: Doubles, second: Doubles) -> NDArray[np.bool_]:
    """Whether two channels with this product and these powers hold one signal that is no panned voice."""
    panned = (shared > 0) & (np.maximum(first, second) >= PANNED * np.minimum(first, second))
    return np.asarray(~panned & (shared**2 > SAME * first * second))


def find_faults(blocks: Iterable[Floats]) -> Faults:
    """Reads only until the channels have shown themselves sound, which is usually at once."""
    total, frames = np.zeros((1, 1)), 0
    for block in blocks:
        total, frames = total + slope_products(*block.T), frames + len(block)
        if total.diagonal().mean() >= DITHER * frames and faults_in(total) == Faults():
            break
    return faults_in(total) if frames > 64 else Faults()
