"""What a display needs to know about live audio: levels, who speaks, how well it separates, and what is wrong."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rtsep.core.arrays import Doubles, Floats
from rtsep.core.channels import fault_in, faults_in, slope_products

WINDOW = 0.1  # seconds in a reading
HOLD, FEWEST, FAULT_MEMORY, MEMORY = (
    3,
    4,
    20,
    50,
)  # readings: that speech is shown for, that an estimate needs, and kept
CLIPPED = 0.999
SILENCE = -120  # dBFS


@dataclass(frozen=True)
class Reading:
    inputs: tuple[float, ...]  # dBFS
    outputs: tuple[float, ...]
    speaking: tuple[bool, ...]
    separation: float | None = None  # dB by which the bleed has fallen, judged while one talker speaks alone
    faults: tuple[str, ...] = ()


def _channel_faults(products: Doubles) -> list[str]:
    if len(products) == 2:
        return [fault.value] if (fault := fault_in(products)) else []
    faults = faults_in(products)
    if len(faults.dead) == len(products):
        return ["all channels are silent"]
    copies = [f"channels {first + 1} and {k + 1} hold the same signal" for k, first in sorted(faults.copies.items())]
    return [f"channel {k + 1} is dead" for k in faults.dead] + copies


def _contrast(powers: Floats, k: int) -> float:
    """dB of channel k over all the others."""
    return float(10 * np.log10(powers[k] / np.delete(powers, k).sum()))


class Meters:
    def __init__(self, rate: int, talkers: int) -> None:
        self._size, self._waiting = round(WINDOW * rate), np.zeros((0, 2, talkers), np.float32)
        self._speaking: deque[np.ndarray] = deque(maxlen=HOLD)
        self._gains = [deque[float](maxlen=MEMORY) for _ in range(talkers)]
        self._products: deque[Doubles] = deque(maxlen=FAULT_MEMORY)
        self._clipped: deque[np.ndarray] = deque(maxlen=FAULT_MEMORY)
        self.reading = Reading((SILENCE,) * talkers, (SILENCE,) * talkers, (False,) * talkers)
        self.faults_seen: dict[str, None] = {}

    def take(self, microphones: Floats, tracks: Floats, speaking: Sequence[float]) -> None:
        """Both are (frames, talkers). `speaking` is the engine's probability for each talker at their end."""
        self._waiting = np.concatenate([self._waiting, np.stack([microphones, tracks], 1)])
        whole = len(self._waiting) // self._size * self._size
        if not whole:
            return
        windows = self._waiting[:whole].reshape(-1, self._size, *self._waiting.shape[1:]).transpose(2, 0, 3, 1).copy()
        self._waiting = self._waiting[whole:]
        self._speaking.append(np.greater(speaking, 0.5))
        before, after = windows[:, -1].var(2) + 10 ** (SILENCE / 10)
        held = np.any(self._speaking, 0)
        if held.sum() == 1 and np.all(self._speaking, 0).any():
            k = int(held.argmax())
            self._gains[k].append(_contrast(after, k) - _contrast(before, k))
        medians = [np.median(gains) for gains in self._gains if len(gains) >= FEWEST]
        self.reading = Reading(
            tuple((10 * np.log10(before)).tolist()),
            tuple((10 * np.log10(after)).tolist()),
            tuple(held.tolist()),
            float(np.mean(medians)) if medians else None,
            self._faults(windows[0]),
        )
        self.faults_seen |= dict.fromkeys(self.reading.faults)

    def _faults(self, windows: Floats) -> tuple[str, ...]:
        """Takes the microphones' new (windows, microphones, frames)."""
        self._clipped.extend((np.abs(windows) >= CLIPPED).sum(2) > 2)
        self._products.extend(slope_products(*window) for window in windows[-FAULT_MEMORY:])
        faults = [f"channel {k + 1} is clipping" for k in np.flatnonzero(np.any(self._clipped, 0))]
        if len(self._clipped) == FAULT_MEMORY:
            faults += _channel_faults(np.sum(self._products, 0))
        return tuple(faults)
