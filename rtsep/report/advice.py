"""Plain advice, for when the set-up limits the result."""

import numpy as np

from rtsep.core.arrays import Floats
from rtsep.report.listener import Listener
from rtsep.separation.track.arrivals import measure
from rtsep.separation.track.seating import seat

LONG_REVERBERATION = 0.55  # seconds
DECAY = 0.24  # seconds of falling level that make one reading of it
FEWEST_MOMENTS = 3  # in which a talker must be told from the others
MANY_CLIPPED = 10  # samples


def reverberation(levels: Floats, period: float) -> float | None:
    """RT60 from one track's steepest decays: no sound dies faster than its room lets it."""
    span = round(DECAY / period)
    if len(levels) < 20 * span:
        return None
    windows = np.lib.stride_tricks.sliding_window_view(levels, span)
    time = (np.arange(span) - (span - 1) / 2) * period
    slopes = windows[windows[:, 0] > np.quantile(levels, 0.97) - 15] @ time / (time @ time)
    steepest = np.quantile(slopes, 0.02)
    return float(-60 / steepest) if steepest < -10 else None


def _on_clipping(listener: Listener) -> list[str]:
    if listener.clipped < MANY_CLIPPED:
        return []
    return [f"The input clips ({listener.clipped} samples), and clipped sound cannot be cancelled. Record 10 dB lower."]


def _on_directions(listener: Listener) -> list[str]:
    audio = listener.excerpt[1]
    if len(audio) < 2 * listener.rate:
        return []
    heard = seat(measure([audio[:, : listener.channels]], listener.rate, listener.channels)).heard.sum(1)
    if np.count_nonzero(heard >= FEWEST_MOMENTS) >= 2:
        return []
    return [
        "The voices reach the microphones from one direction, or nearly. If several people speak, seat them to either "
        "side of the microphones, or give each their own."
    ]


def on_separation(listener: Listener) -> list[str]:
    advice = _on_directions(listener) + _on_clipping(listener)
    readings = [reverberation(track, listener.period) for track in listener.levels.T[listener.channels :]]
    if (rt60 := min(filter(None, readings), default=0)) > LONG_REVERBERATION:
        advice.append(
            f"The room has a long reverberation, of roughly {rt60:.1f} s. Move each microphone closer to its talker, "
            "or use a smaller or softer room."
        )
    return advice


def on_echo(listener: Listener, found: bool) -> list[str]:
    missing = ["No echo of the reference was found. Check that it is the signal that the loudspeaker played."]
    return missing * (not found) + _on_clipping(listener)
