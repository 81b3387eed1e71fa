"""Whether two channels are two microphones."""

from collections.abc import Iterable
from enum import Enum

import numpy as np

from rtsep.core.arrays import Doubles, Floats

SAME = 0.999  # squared correlation of the channels' slopes from which they are one signal
DEAD = 1e-6  # power relative to the other channel


class Fault(Enum):
    SILENT = "both channels are silent"
    FIRST_DEAD = "channel 1 is dead"
    SECOND_DEAD = "channel 2 is dead"
    SAME = "both channels hold the same signal"


def slope_products(first: Floats, second: Floats) -> Doubles:
    """The 2 x 2 products of the sample-to-sample differences, in which an offset or shared rumble has no say."""
    step = 1 + len(first) // 20_000  # that many samples are plenty
    slopes = np.array([channel[1::step] - channel[:-1:step] for channel in (first, second)], np.float64)
    products: Doubles = np.einsum("it,jt->ij", slopes, slopes)
    return products


def fault_in(products: Doubles) -> Fault | None:
    """What is wrong with a pair of channels, if anything."""
    powers = products.diagonal()
    if not powers.any():
        return Fault.SILENT
    if powers.min() <= DEAD * powers.max():
        return Fault.SECOND_DEAD if powers.argmin() else Fault.FIRST_DEAD
    return Fault.SAME if products[0, 1] ** 2 > SAME * powers.prod() else None


def find_fault(blocks: Iterable[Floats]) -> Fault | None:
    """Reads only until the channels have shown themselves sound, which is usually at once."""
    total, frames = np.zeros((2, 2)), 0
    for block in blocks:
        total, frames = total + slope_products(*block.T), frames + len(block)
        quiet = total.trace() < 3e-9 * frames  # dither differs between channels that are otherwise the same
        if not quiet and fault_in(total) is None:
            return None
    return fault_in(total) if frames > 64 else None
