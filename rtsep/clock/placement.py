"""One timeline for several recorders. It runs on the first one's clock, and on through everybody's pauses."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from rtsep.clock.alignment import Alignment
from rtsep.clock.tracker import SMALLEST_STEP
from rtsep.core.arrays import Doubles

SAME_MOMENT = 1  # seconds by which two recorders may differ on when a third lost samples
SAME_LOSS = 30  # the same, if they agree on how many


@dataclass(frozen=True)
class Placement:
    """How one recording lies on a timeline. Times and lengths are in the recording's own seconds."""

    start: float = 0  # of silence before it; if negative, that much of it lies before the timeline
    gaps: list[tuple[float, float]] = field(default_factory=list)  # the time and the length of what it lacks
    drifts: Doubles = field(default_factory=lambda: np.zeros(1))  # for each second of the timeline

    @classmethod
    def on_first(cls, found: Alignment) -> "Placement":
        """The second recording on the first one's own timeline. A negative gap is what the first lacks."""
        return cls(-found.offset, [(found.in_second(time), -size) for time, size in found.steps], found.drifts)

    def edits(self, rate: int) -> list[tuple[int, int]]:
        """For a Splicer."""
        return [(max(0, round(time * rate)), round(length * rate)) for time, length in [(0, self.start), *self.gaps]]

    def speed_at(self, time: float) -> float:
        """Its seconds in one of the timeline's."""
        return 1 + float(self.drifts[min(int(time), len(self.drifts) - 1)])

    def on_timeline(self, time: float) -> float:
        lacking = sum(length for at, length in self.gaps if at < time)
        return (self.start + time + lacking) / (1 + float(self.drifts.mean()))

    def in_recording(self, time: float) -> float:
        """The reverse. All of a gap is one moment."""
        time = time * (1 + float(self.drifts.mean())) - self.start
        for at, length in self.gaps:
            time -= min(max(time - at, 0), length)
        return time


@dataclass
class _Loss:
    """Samples that the central recorder lost, as the others saw it."""

    times: list[float]
    lengths: dict[int, float]  # by recorder

    @property
    def time(self) -> float:
        return float(np.median(self.times))

    @property
    def length(self) -> float:
        """A recorder that saw less was itself paused for part of it."""
        seen = np.array(list(self.lengths.values()))
        return float(seen[seen > seen.max() - SMALLEST_STEP].mean())

    def is_also(self, recorder: int, time: float, length: float) -> bool:
        within = SAME_LOSS if abs(length - self.length) < SMALLEST_STEP else SAME_MOMENT
        return recorder not in self.lengths and abs(time - self.time) < within


def _losses(alignments: Sequence[Alignment]) -> list[_Loss]:
    losses: list[_Loss] = []
    for k, found in enumerate(alignments):
        for time, length in ((time, size / (1 + found.drift_at(time))) for time, size in found.steps if size > 0):
            if same := [loss for loss in losses if loss.is_also(k, time, length)]:
                nearest = min(same, key=lambda loss: abs(loss.time - time))
                nearest.times.append(time)
                nearest.lengths[k] = length
            else:
                losses.append(_Loss([time], {k: length}))
    return sorted(losses, key=lambda loss: loss.time)


def place(alignments: Sequence[Alignment], seconds: float) -> list[Placement]:
    """From each recording's alignment with a central one, which lasts `seconds`. That one's own is `Alignment()`.

    The timeline begins with the first recording, or earlier if two others were already running.
    """
    losses, beginnings = _losses(alignments), [-found.offset / (1 + found.drift_at(0)) for found in alignments]
    origin = min(beginnings[0], sorted(beginnings)[1])
    ticks = np.arange(origin, seconds + sum(loss.length for loss in losses) + 1)
    for loss in losses:  # to the central recorder's time
        ticks -= np.clip(ticks - loss.time, 0, loss.length)
    speeds = 1 + np.array([[found.drift_at(time) for time in ticks] for found in alignments])

    placements = []
    for k, found in enumerate(alignments):
        start, gaps = -found.in_second(origin), [(found.in_second(at), -size) for at, size in found.steps if size < 0]
        for loss in losses:
            lacking = (loss.length - loss.lengths.get(k, 0)) * (1 + found.drift_at(loss.time))
            if loss.time < found.span[0] and k not in loss.lengths:
                start += lacking
            elif loss.time < found.span[1] and lacking > SMALLEST_STEP / 2:
                gaps.append((found.in_second(min(loss.times)), lacking))
        placements.append(Placement(start, sorted(gaps), speeds[k] / speeds[0] - 1))
    return placements
