"""The learned post-filter, for a stretch of a recording and for a stream.

A track is g1 Y + g2 R, where Y is the linear stage's output and R the rest of its microphone. A network chooses the
gains that minimise the error against that microphone without the other talkers. docs/post-filter.md has the design.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rtsep.core.arrays import Doubles, Floats, aligned
from rtsep.core.native import ffi, floats, lib, owned
from rtsep.separation.render.network import FILES, STREAMS, Frames, network
from rtsep.separation.settings import Settings

# The last feature is how long the microphone dwells at its floor. This value is about a third of the time.
STEADY_DWELL, DWELL_SLOPE = 1.0, 10


def _check_memory(done: bool) -> None:
    if not done:
        raise MemoryError("not enough memory for the post-filter")


def listen(frames: Frames, microphones: Floats, linear: Floats) -> tuple[Floats, Floats]:
    """The features and the noise floors of (microphones, samples) audio, each as (frames, microphones, ...)."""
    length = microphones.shape[1]
    shape = frames.count(length), frames.microphones
    features, floors = aligned(*shape, lib.RTSEP_FEATURES, lib.RTSEP_BAND_SLOTS), aligned(*shape, lib.RTSEP_BAND_SLOTS)
    audio = floats(microphones), floats(linear), length
    cut = ffi.new("rtsep_post_frames *", frames.fields)
    _check_memory(lib.rtsep_post_listen(cut, *audio, shape[0], frames.causal, floats(features), floats(floors)))
    return features, floors


@dataclass(frozen=True)
class Decisions:
    """What the network makes of a stretch of a recording."""

    frames: Frames
    bands: Floats  # (frames, microphones, gains and then tone, band slots)
    speaking: Floats  # (frames, microphones) probabilities

    @classmethod
    def about(cls, microphones: Floats, linear: Floats, rate: int) -> "Decisions":
        """Both are contiguous (microphones, samples)."""
        frames = Frames(FILES, rate, len(microphones))
        features, floors = listen(frames, microphones, linear)
        shape = floors.shape[:2]
        bands, speaking = aligned(*shape, 2 * FILES.knots + 1, lib.RTSEP_BAND_SLOTS), aligned(*shape)
        arrays = map(floats, (features, floors, bands, speaking))
        cut = ffi.new("rtsep_post_frames *", frames.fields)
        _check_memory(lib.rtsep_post_decide(cut, network(FILES).struct, len(features), *arrays))
        # The lowest band holds rumble and no voice. The network cannot tell one talker's rumble from the room's, so R
        # is not given back there in bins where it outweighs Y.
        bands[:, :, FILES.knots : 2 * FILES.knots - 1, 0] = 0
        # Where the linear stage cancels some of a hum, the network can take the rest for bleed. But no voice stays at
        # a band's floor for a third of the time.
        steady = np.exp(DWELL_SLOPE * np.minimum(features[:, :, -1] - STEADY_DWELL, 0))
        np.maximum(bands[:, :, -1], floors * steady * (1 - speaking[..., None] ** 2), out=bands[:, :, -1])
        return cls(frames, bands, speaking)

    @property
    def times(self) -> Doubles:
        """The seconds at the middle of each frame."""
        return np.arange(len(self.speaking)) * self.frames.hop / self.frames.rate

    def render(self, track: int, microphones: Floats, linear: Floats, out: Floats, seed: int) -> None:
        """Filters one track's (signals, samples). `seed` draws the room tone, which the first signal gets."""
        pointers = [list(map(floats, parts)) for parts in zip(microphones, linear, out, strict=True)]
        signals = ffi.new("rtsep_post_signal[]", pointers), len(out), out.shape[1]
        cut = ffi.new("rtsep_post_frames *", self.frames.fields)
        seed = (seed + (track << 27)) % 2**32
        _check_memory(lib.rtsep_post_render(cut, floats(self.bands), FILES.knots, track, *signals, seed))


def stream_stage(
    rate: int, microphones: int, signals: int, latency: int, longest_delay: int, settings: Settings
) -> Any:
    """A new rtsep_post. With --linear, and for the ADF methods, it only listens."""
    frames, linear = Frames(STREAMS, rate, microphones), settings.linear or settings.method != "iva"
    fields = [frames.fields, network(STREAMS).struct[0], signals, latency, longest_delay, linear, settings.remainder]
    return owned(lib.rtsep_post_create(ffi.new("rtsep_post_config *", fields)), lib.rtsep_post_destroy)
