"""Where microphones and talkers stand in a simulated room. Metres, with the origin amid the microphones."""

import math
from dataclasses import dataclass

Point = tuple[float, float, float]

MOUTH = 0.12  # above the microphones
PATTERNS = {
    "omni": 0.0,
    "cardioid": 0.5,
    "hypercardioid": 0.75,
}  # the share of a microphone's gain that has a direction


@dataclass(frozen=True)
class Layout:
    """The microphones stand on a circle; two of them lie along the first axis."""

    room: Point
    rt60: float  # seconds
    spacing: float  # between neighbouring microphones
    distance: float  # of each talker
    angle: float  # degrees from along the circle, toward the outside
    own_microphones: bool  # distance and angle count from each talker's microphone, not from the middle

    def _placed(self, talker: int, count: int, outward: float, along: float, height: float) -> Point:
        x, y = (-round(turn(2 * math.pi * talker / count), 12) for turn in (math.cos, math.sin))
        along *= math.copysign(1, x)  # so that two talkers sit on the same side of their microphones
        return outward * x - along * y, outward * y + along * x, height

    def _radius(self, count: int) -> float:
        return self.spacing / 2 / math.sin(math.pi / count)

    def microphones(self, count: int = 2) -> list[Point]:
        return [self._placed(k, count, self._radius(count), 0, 0) for k in range(count)]

    def seat(self, talker: int, turned: float, reach: float, count: int = 2) -> Point:
        """`turned` is added to the angle, and `reach` multiplies the distance."""
        angle, distance = math.radians(self.angle + turned), self.distance * reach
        outward = distance * math.sin(angle) + (self._radius(count) if self.own_microphones else 0)
        return self._placed(talker, count, outward, distance * math.cos(angle), MOUTH)


LAYOUTS = {
    "podcast": Layout((4.8, 3.9, 2.6), rt60=0.35, spacing=1.0, distance=0.24, angle=80, own_microphones=True),
    "table": Layout((5.2, 4.3, 2.6), rt60=0.3, spacing=0.1, distance=0.8, angle=40, own_microphones=False),
    "paper": Layout((6.4, 4.4, 2.8), rt60=0.3, spacing=0.21, distance=2.0, angle=38, own_microphones=False),
}
