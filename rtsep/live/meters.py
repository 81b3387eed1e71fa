"""What a display needs to know about live audio: levels, who speaks, how well it separates, and what is wrong."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from rtsep.core.arrays import Floats
from rtsep.core.channels import fault_in, slope_products

WINDOW = 0.1  # seconds in a reading
MEMORY, FAULT_MEMORY = 150, 20  # readings
CLIPPED = 0.999
ABOVE_NOISE, BELOW_OTHER = 12, 18  # dB: a talker speaks when above the first, and not further than the second below


@dataclass(frozen=True)
class Reading:
    inputs: tuple[float, float] = (-120, -120)  # dBFS
    outputs: tuple[float, float] = (-120, -120)
    speaking: tuple[bool, bool] = (False, False)
    separation: float | None = None  # dB by which the bleed has fallen, judged while one talker dominates
    faults: tuple[str, ...] = ()


class Meters:
    def __init__(self, rate: int) -> None:
        self._size, self._waiting = round(WINDOW * rate), np.zeros((0, 4), np.float32)
        self._levels: deque[np.ndarray] = deque(maxlen=MEMORY)
        self._products: deque[np.ndarray] = deque(maxlen=FAULT_MEMORY)
        self._clipped: deque[np.ndarray] = deque(maxlen=FAULT_MEMORY)
        self.reading = Reading()
        self.faults_seen: dict[str, None] = {}

    def take(self, frames: Floats) -> None:
        """(frames, 4): the microphones, then the outputs."""
        self._waiting = np.concatenate([self._waiting, frames])
        whole = len(self._waiting) // self._size * self._size
        if not whole:
            return
        windows = self._waiting[:whole].reshape(-1, self._size, 4).transpose(0, 2, 1).copy()
        self._waiting = self._waiting[whole:]
        self._levels.extend(10 * np.log10(windows.var(2) + 1e-12))
        self._clipped.extend((np.abs(windows[:, :2]) >= CLIPPED).sum(2) > 2)
        self._products.extend(slope_products(*window[:2]) for window in windows[-FAULT_MEMORY:])
        self.reading = self._read()
        self.faults_seen |= dict.fromkeys(self.reading.faults)

    def _read(self) -> Reading:
        levels = np.array(self._levels)
        inputs, outputs = levels[:, :2], levels[:, 2:]
        speaking = (outputs > outputs.min(0) + ABOVE_NOISE) & (outputs > outputs[:, ::-1] - BELOW_OTHER)
        contrast, before = outputs - outputs[:, ::-1], inputs - inputs[:, ::-1]
        gains = [(contrast - before)[speaking[:, k] & (contrast[:, k] > 10), k] for k in (0, 1)]
        medians = [float(np.median(gain)) for gain in gains if len(gain) > 3]

        faults = [f"channel {k + 1} is clipping" for k in np.flatnonzero(np.any(self._clipped, 0))]
        if len(self._products) == FAULT_MEMORY and (fault := fault_in(np.sum(self._products, 0))):
            faults.append(fault.value)
        now = levels[-1].tolist()
        talking = bool(speaking[-3:, 0].any()), bool(speaking[-3:, 1].any())
        return Reading(
            (now[0], now[1]), (now[2], now[3]), talking, float(np.mean(medians)) if medians else None, tuple(faults)
        )
