"""The paths from people in a room to its microphones."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.signal import oaconvolve

from rtsep.core.arrays import Doubles, Floats
from rtsep.errors import InputError
from rtsep.evaluation.acoustics import Hall, Head, Microphone, Talker, unit
from rtsep.evaluation.layouts import MOUTH, Layout, Point

LONGEST_RT60 = 1.2  # seconds; the image method's work grows with its cube
CLEARANCE = 0.05  # metres from a wall

Path = Callable[[Iterable[Floats]], Iterator[Floats]]
"""From blocks of a dry (frames, 1) sound to blocks of (frames, microphones), as many frames in all."""


def through(response: NDArray[np.floating]) -> Path:
    """The path that has this (taps, microphones) response."""

    def heard(sound: Iterable[Floats]) -> Iterator[Floats]:
        ringing = np.zeros((len(response) - 1, response.shape[1]))
        for block in sound:
            whole = oaconvolve(block.astype(np.float64), response, axes=0)
            whole[: len(ringing)] += ringing
            yield whole[: len(block)].astype(np.float32)
            ringing = whole[len(block) :]

    return heard


@dataclass(frozen=True)
class Room:
    """A layout at one of its seeds. Seats and other places count from the origin."""

    layout: Layout
    size: Doubles
    origin: Doubles
    seats: list[Doubles]
    rate: int

    @classmethod
    def draw(cls, layout: Layout, rate: int, rng: np.random.Generator, talkers: int = 2) -> "Room":
        if not 0 <= layout.rt60 <= LONGEST_RT60:
            raise InputError(f"RT60 can be 0 to {LONGEST_RT60:g} s, not {layout.rt60:g}")
        if talkers > 2 and not layout.own_microphones:
            raise InputError(f"this layout has a pair of microphones; {talkers} talkers need one each, as in podcast")
        size = np.array(layout.room) * rng.uniform(1, 1.12, 3)
        origin = np.array([size[0] * rng.uniform(0.44, 0.48), rng.uniform(1.2, 1.5), 1.15])
        if talkers > 2:  # they sit all round
            origin[1] = size[1] * rng.uniform(0.46, 0.49)
        seats = [np.array(layout.seat(k, rng.uniform(-7, 7), rng.uniform(0.94, 1.06), talkers)) for k in range(talkers)]
        return cls(layout, size, origin, seats, rate)

    def _inside(self, places: Sequence[Doubles | Point]) -> Doubles:
        points: Doubles = self.origin + np.array(places)
        if (points < CLEARANCE).any() or (points > self.size - CLEARANCE).any():
            raise InputError(f"microphones {self.layout.spacing:g} m apart do not fit in this layout's room")
        return points

    @property
    def _microphones(self) -> Doubles:
        return self._inside(self.layout.microphones(len(self.seats)))

    def responses(self, places: Sequence[Doubles | Point]) -> list[Doubles]:
        """(taps, microphones) for each place, by the image method. Nothing has a direction."""
        rt60, microphones, points = self.layout.rt60, self._microphones, self._inside(places)

        import pyroomacoustics as pra  # it takes over a second, so bad input goes first

        try:
            absorption, order = pra.inverse_sabine(rt60, self.size) if rt60 else (1.0, 0)
        except ValueError:
            raise InputError(f"no walls give this room an RT60 as short as {rt60:g} s; use 0 for no walls") from None
        responses = []
        for point in points:  # one at a time, because the images of many would fill the memory
            room = pra.ShoeBox(self.size, fs=self.rate, materials=pra.Material(absorption), max_order=order)
            room.add_source(point).add_microphone_array(microphones.T).compute_rir()
            response = np.zeros((round((0.05 + 1.1 * rt60) * self.rate), len(microphones)))
            for k, (taps,) in enumerate(room.rir):
                response[: len(taps), k] = taps[: len(response)]
            responses.append(response)
        return responses

    def head_at(
        self, place: Doubles | Point, movement: float, directivity: float, seconds: float, rng: np.random.Generator
    ) -> Path:
        """A head that faces the middle, heard by microphones that each point at their own seat."""
        aims = unit(self._inside(self.seats) - self._microphones)
        microphones = [Microphone(at, aim, directivity) for at, aim in zip(self._microphones, aims, strict=True)]
        head = Head(self._inside([place])[0], self.origin + np.array([0, 0, MOUTH]), movement, seconds, rng)
        hall, own = Hall(self.size, self.layout.rt60), rng.spawn(1)[0]
        return lambda sound: Talker(head, hall, microphones, self.rate, own).heard(sound)  # its beams are large
