"""The post-filter's two networks, as the C core takes them. training/ makes their weights."""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from rtsep.core.arrays import Floats, aligned
from rtsep.core.native import ffi, floats, lib
from rtsep.core.spectra import nearest_size, stft

WEIGHTS = Path(__file__).parent / "weights"
# Hz. The bands widen with frequency as the ear's do; the network's body hears those below 8 kHz.
EDGES = np.r_[np.geomspace(600, 8600, lib.RTSEP_SPEECH_BANDS + 1) - 600, 11000, 16000]
BAND_LAYERS = "head", "decision"


@dataclass(frozen=True)
class Design:
    name: str
    frame: float  # seconds
    overlap: int  # frames that cover a sample
    causal: bool
    knots: int  # ratios of Y to R at which each band has gains of its own


FILES = Design("files", 0.064, 2, causal=False, knots=4)
STREAMS = Design("streams", 0.032, 4, causal=True, knots=1)


class Frames:
    """How a design cuts up audio at one rate."""

    def __init__(self, design: Design, rate: int, microphones: int) -> None:
        self.size = nearest_size(design.frame * rate)
        self.hop, self.microphones, self.rate = self.size // design.overlap, microphones, rate
        self.causal = design.causal
        self.window = _leaning_window(self.size) if design.causal else stft(self.size).analysis_window
        self.edges = np.r_[np.rint(EDGES[0.47 * rate > EDGES] * self.size / rate), self.size // 2 + 1].astype(np.int32)

    def count(self, samples: int) -> int:
        """Of the frames that reach into this many samples."""
        return -(-(samples + self.size) // self.hop) - 1

    @cached_property
    def fields(self) -> list[Any]:
        """Of rtsep_post_frames. They point into this object."""
        edges = ffi.from_buffer("int32_t[]", self.edges)
        return [self.microphones, self.size, self.hop, len(self.edges) - 1, floats(self.window), edges, self.rate]


def _leaning_window(size: int) -> Floats:
    """It peaks near its end, so that a stream hears an onset at once."""
    fall = size // 16
    halves = [np.sin(np.pi / 2 * (np.arange(length) + 0.5) / length) ** 2 for length in (size - fall, fall)]
    return np.r_[halves[0], halves[1][::-1]].astype(np.float32)  # type: ignore[no-any-return]


class Network:
    def __init__(self, path: Path) -> None:
        """The file has each layer's weights as (outputs, inputs), and its bias."""
        self._arrays: list[Floats] = []
        with np.load(path) as stored:
            layers = {name: self._layer(name, stored) for name in stored if not name.endswith(".bias")}
        directions = 1 + ("input1" in layers)
        for name in ("input", "feedback"):
            layers[name] = [layers.pop(f"{name}{direction}") for direction in range(directions)]
        self.struct = ffi.new("rtsep_network *", {"directions": directions, **layers})

    def _layer(self, name: str, stored: Any) -> list[Any]:
        weights = stored[name]
        for values in (weights if name in BAND_LAYERS else weights.T), stored[f"{name}.bias"]:
            self._arrays.append(aligned(*values.shape))
            self._arrays[-1][:] = values
        return [*weights.shape[::-1], *map(floats, self._arrays[-2:])]


@cache
def network(design: Design) -> Network:
    return Network(WEIGHTS / f"{design.name}.npz")
