"""What the audio path tells the other threads, frame by frame, and the take that is made of it."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtsep.audio.takes import Take
from rtsep.core.native import floats, lib

Frames = NDArray[np.void]


class Record:
    """Its frames have the fields microphones, reference, separated and delays (of each input, in samples)."""

    def __init__(self, live: Any, talkers: int, references: int, inputs: int) -> None:
        self._ring = lib.rtsep_live_record(live)
        self.widths = {  # in the order of rtsep_live_record
            "microphones": talkers,
            "reference": references,
            "separated": talkers,
            "delays": inputs,
        }
        self._frame = np.dtype([(name, np.float32, (width,)) for name, width in self.widths.items()])

    def read(self) -> Frames:
        """All that has come since the last call."""
        frames = np.empty(lib.rtsep_ring_available(self._ring), self._frame)
        lib.rtsep_ring_read(self._ring, floats(frames.view(np.float32)), len(frames))
        return frames


class Recorder:
    """Writes an aligned take: the tracks come `lag` frames late, so they are written that much earlier."""

    def __init__(self, folder: Path, rate: int, record: Record, lag: int, limit: int | None) -> None:
        """`limit` is the most frames to keep."""
        lags = {"microphones": 0, "separated": lag, "reference": 0}
        self._lags = {part: lag for part, lag in lags.items() if record.widths[part]}
        self._limit, self._heard = limit, 0
        self.take = Take(folder, rate, {part: record.widths[part] for part in self._lags})

    def write(self, frames: Frames) -> None:
        for part, lag in self._lags.items():
            end = None if self._limit is None else max(0, self._limit + lag - self._heard)
            self.take.write(part, frames[part][max(0, lag - self._heard) : end])
        self._heard += len(frames)
