"""Checks on the arrays that callers hand in."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rtsep.core.arrays import Floats
from rtsep.errors import InputError
from rtsep.limits import LOUDEST

EVIDENT_OFFSET = 0.005  # of a channel's RMS


def as_frames(audio: ArrayLike, shape: tuple[int, ...], what: str) -> NDArray[Any]:
    """`audio` as floats of (frames, *shape). One channel may also come as a flat array."""
    array = np.asarray(audio)
    if array.dtype.kind != "f":
        raise InputError(f"{what} must be floats, with full scale at 1, not {array.dtype}")
    if array.ndim == 1 and shape == (1,):
        array = array[:, None]
    if array.shape[1:] != shape:
        raise InputError(f"{what} must have the shape (frames, {', '.join(map(str, shape))}), not {array.shape}")
    return array


def check_sound(block: NDArray[Any], rate: int, what: str, first_frame: int = 0) -> None:
    """Refuses NaN, infinity and absurd values, saying where the first one is."""
    if block.size and not -LOUDEST < block.min() <= block.max() < LOUDEST:
        where = tuple(np.argwhere(~(np.abs(block) < LOUDEST))[0])
        frame = first_frame + where[0]
        raise InputError(
            f"{what} holds the value {block[where]:g} at {frame / rate:.3f} s "
            f"(frame {frame}, channel {where[-1] + 1}); repair or cut that spot"
        )


def remove_offsets(channels: Floats) -> None:
    """In place, from each row of (channels, samples) that has an evident one. Digital silence stays silent."""
    for channel in channels:
        if abs(channel.sum()) > EVIDENT_OFFSET * np.sqrt(len(channel) * float(np.einsum("t,t", channel, channel))):
            sounding = channel != 0
            np.subtract(channel, channel.sum() / np.float32(np.count_nonzero(sounding)), channel, where=sounding)
