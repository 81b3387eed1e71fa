"""Keeps microphones on devices with clocks of their own in step with each other.

Between two microphones that stand far apart, reflections are as strong as the direct sound, and give a wrong offset.
So every pair of devices is followed, but only the pairs in a spanning tree of near neighbours are believed.
"""

from collections.abc import Callable, Sequence
from itertools import combinations

import numpy as np

from rtsep.clock.follower import Follower
from rtsep.core.arrays import Doubles, Floats

SLACK = -0.001, 0.001  # seconds

Pair = tuple[int, int]  # of inputs, the lower first


class Clocks:
    def __init__(self, inputs: Sequence[int], rate: int, margin: int, steer: Callable[[int, int, float], bool]) -> None:
        """`inputs` is each microphone's, numbered from 0 in the order in which they first appear.

        `steer` adds frames to an input's delay and sets its drift, or returns False if it must be asked again.
        """
        self._rate, self._margin, self._steer, count = rate, margin, steer, max(inputs) + 1
        self._witnesses = [inputs.index(place) for place in range(count)]  # a microphone of each input
        self._followers = {pair: Follower(rate, 0, SLACK, between_seats=True) for pair in combinations(range(count), 2)}
        self._waiting = np.zeros((0, 2, count), np.float32)  # the witnesses' samples, and the inputs' delays
        self._holds, self._drifts = np.zeros(count, int), np.zeros(count)  # as they should be
        self._sent = [(0, 0.0)] * count
        self._unsteered = 0  # frames to come that were made before the last jump
        self.drifts_ppm = [0.0] * (count - 1)  # how fast each other device's clock runs

    @property
    def held_back(self) -> int:
        """Frames by which the first microphone waits for the others."""
        return self._margin + int(self._holds[0])

    def take(self, microphones: Floats, delays: Floats) -> bool:
        """Takes (frames, microphones) and (frames, inputs). True if it made a device jump."""
        news = np.stack([microphones[:, self._witnesses], delays[:, : len(self._witnesses)]], 1)
        news[:, 1, 0] -= self._margin  # which the other inputs have as well, but outside their delays
        self._waiting, jumped = np.concatenate([self._waiting, news]), False
        while len(self._waiting) >= self._rate:
            second, self._waiting = self._waiting[: self._rate], self._waiting[self._rate :]
            jumped |= self._follow(*second.transpose(1, 2, 0))
        self._send()
        return jumped

    def _follow(self, heard: Floats, delays: Floats) -> bool:
        """One second of each input."""
        if self._unsteered > 0:  # it would ask for the same jump again
            self._unsteered -= self._rate
            for follower in self._followers.values():
                follower.skip()
            return False
        changes = {}
        for (a, b), follower in self._followers.items():
            steering = follower.follow(heard[b], heard[a], delays[b] - delays[a])
            jump = round(steering.jump * self._rate) if steering else 0
            changes[a, b] = jump, follower.drift, follower.tracker.drift
        jumps, self._drifts, measured = self._along_tree(changes).T
        self.drifts_ppm = (-1e6 * measured[1:]).tolist()
        self._holds += jumps.astype(int)
        self._holds -= self._holds.min()  # nothing can be had earlier than it comes, so the latest delays the others
        self._unsteered = len(self._waiting) + 1 if jumps.any() else 0
        return bool(jumps.any())

    def _along_tree(self, differences: dict[Pair, tuple[int, float, float]]) -> Doubles:
        """Each input's values against the first's, from each pair's second against its first. Prim's algorithm."""
        nearest = sorted(self._followers, key=lambda pair: -self._followers[pair].nearness)
        reached = {0: np.zeros(3)}
        while pairs := [(a, b) for a, b in nearest if (a in reached) != (b in reached)]:
            a, b = pairs[0]
            known, new, sign = (a, b, 1) if a in reached else (b, a, -1)
            reached[new] = reached[known] + sign * np.array(differences[a, b])
        return np.array([reached[place] for place in sorted(reached)])

    def _send(self) -> None:
        for place, (hold, drift) in enumerate(zip(self._holds.tolist(), self._drifts.tolist(), strict=True)):
            if (hold, drift) != self._sent[place] and self._steer(place, hold - self._sent[place][0], drift):
                self._sent[place] = hold, drift
