"""What keeps a track's samples at the times that its container gives them."""

import numpy as np
from numpy.typing import NDArray

ROUNDING = 0.002  # seconds: containers keep time in milliseconds
JITTER = 0.015  # seconds that stamps may wander; one lost packet is more
LOOK_AHEAD = 16  # packets for which a step must last
RESTART = 0.1  # seconds: stamps that go further back have started anew, and the audio is not an overlap
MOST_OVERLAP = 0.01  # share of a track; more than this is not a fast clock, but stamps that are wrong


def edits_for(stamps: NDArray[np.int64], lengths: NDArray[np.int64], rate: int) -> list[tuple[int, int]]:
    """For `spliced`: silence for a late start and for each gap, and cuts where a fast clock has run ahead.

    `stamps` and `lengths` are those of the decoded packets, in frames.
    """
    positions = np.cumsum(lengths) - lengths
    rising = np.r_[True, stamps[1:] > np.maximum.accumulate(stamps)[:-1] + 1]  # ffmpeg holds a stamp that went back
    positions, lateness = positions[rising], (stamps - positions)[rising]
    ahead = np.lib.stride_tricks.sliding_window_view(np.pad(lateness, (0, LOOK_AHEAD - 1), "edge"), LOOK_AHEAD)
    shift = int(lateness[0])
    edits = [(0, shift)] if shift > ROUNDING * rate else []
    for position, least, most in zip(positions, ahead.min(1), ahead.max(1), strict=True):
        step = int(min(max(shift, least), most)) - shift
        if abs(step) > JITTER * rate:
            shift += step
            edits += [(int(position), step)] if step > -RESTART * rate else []
    overlap = -sum(step for _, step in edits if step < 0)
    return edits if overlap <= MOST_OVERLAP * lengths.sum() else [edit for edit in edits if edit[1] > 0]
