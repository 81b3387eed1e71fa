"""Keeps a live stream in step with another, by steering a delay on the audio path."""

from dataclasses import dataclass

import numpy as np

from rtsep.clock.tracker import ClockTracker
from rtsep.core.arrays import Floats

LEAD = 0.005  # seconds by which a reference is kept ahead of its echo, for the converters' ringing
SLIGHTEST_DRIFT = 1.5e-6  # less is left alone, so that streams of one clock are never interpolated
ONE_SEAT = 0.004  # seconds by which a lone talker may be off the middle
ONE_SOUND = 0.02  # the same for a single sound, since the next may come from across the room
SETTLED = 20  # recognised blocks after which one block in three is enough


@dataclass(frozen=True)
class Steering:
    jump: float  # seconds of delay to add
    drift: float


class Follower:
    """Watches a *steered* stream, which the audio path delays, against a *fixed* one."""

    def __init__(self, rate: int, lead: float, slack: tuple[float, float], between_seats: bool) -> None:
        """The steered stream should hear each sound `lead` seconds before the fixed one, give or take `slack`.

        For two microphones, `between_seats` says that this holds midway between their talkers.
        """
        self._rate, self._lead, self._slack, self._between_seats = rate, lead, slack, between_seats
        self.tracker = ClockTracker()
        self._seconds = 0
        self.drift = 0.0  # that the steering has asked for
        self.seat: float | None = None  # the delay at which sound has most often come, once it has come twice

    @property
    def nearness(self) -> float:
        """In dB for each ms: near microphones tell the talkers apart much by level, and little by delay."""
        delays, levels = self.tracker.arrivals(self._seconds)
        return float(levels.std() / (1 + 1000 * delays.std())) if len(delays) else 0

    def skip(self) -> None:
        """Lets one second go by unheard."""
        self._seconds += 1

    def follow(self, steered: Floats, fixed: Floats, delays: Floats) -> Steering | None:
        """Takes one second of both, and the samples by which each steered sample was delayed."""
        self._seconds += 1
        time, applied = self._seconds - 0.5, float(delays[len(delays) // 2]) / self._rate
        resting = self.tracker.matches > SETTLED and self._seconds % 3 and not self.tracker.unsure
        if resting or np.abs(np.diff(delays)).max() > 0.5:
            return None
        self.tracker.observe(steered, fixed, time, applied, float(delays[-1] - delays[0]) / len(delays))

        drift = self.tracker.drift
        sure = self.drift or abs(drift) > SLIGHTEST_DRIFT + 2 * self.tracker.uncertainty
        target, (early, late) = self._target(time)
        error = 0 if target is None else target - applied - self._lead
        jump = 0 if early < error < late else error
        if not jump and (not sure or drift == self.drift):
            return None
        self.drift = drift if sure else 0
        return Steering(jump, self.drift)

    def _target(self, time: float) -> tuple[float | None, tuple[float, float]]:
        """The delay to take out, if any sound has shown it, and how far off it may be before a jump is worth it."""
        seats, arrivals = self.tracker.seats(time), self.tracker.arrivals(time)[0]
        self.seat = seats[0] if seats else None
        newest = float(arrivals[-1]) if len(arrivals) else None
        if not self._between_seats:
            return seats[0] if seats else newest, self._slack
        if not seats:
            return newest, (-ONE_SOUND, ONE_SOUND)
        return self.tracker.midway(time), self._slack if len(seats) > 1 else (-ONE_SEAT, ONE_SEAT)
