"""The two microphones of a recording, from one file or from two, on one timeline; and the way back."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rtsep.audio.bleed import Pairs, bleeds, without_bleed
from rtsep.audio.reading import Source
from rtsep.audio.resampling import BEST, QUICK, resampled
from rtsep.audio.timelines import edits_of_second, ratio_back, ratio_onto, track_of
from rtsep.audio.writing import Sink
from rtsep.clock.alignment import Alignment, align
from rtsep.core.arrays import Floats
from rtsep.core.blocks import Splicer, Tape, spliced, undoing
from rtsep.core.channels import Fault, find_fault
from rtsep.errors import InputError

ONE_RECORDER = 0.025  # seconds of offset that are the room's, or that the filters take in their stride
ROOMY_RATE = 32000  # from here on, speech has next to nothing in the top tenth of the band
SHORTEST = 2  # seconds that two files need for their clocks to be compared


@dataclass(frozen=True)
class OneFile:
    source: Source

    def __post_init__(self) -> None:
        source, count = self.source, len(self.source.channels)
        if count == 1:
            raise InputError(f"{source.name} is mono; separation needs two microphones, in one file or in two")
        if count > 2:
            raise InputError(f"{source.name} has {count} channels; pick the two microphones, as in --channels 1,2")
        if source.pipe is None and (fault := find_fault(source.blocks())):
            raise InputError(f"in {source.name} {fault.value}; separation needs two working microphones")

    @property
    def sources(self) -> tuple[Source, Source]:
        """What each talker's own output is modelled on."""
        return self.source, self.source

    @property
    def facts(self) -> dict[str, Any]:
        return {}

    def blocks(self) -> Iterator[Floats]:
        return self.source.blocks()

    def write(self, pairs: Pairs, sinks: Sequence[Sink]) -> None:
        """Both talkers to one sink, or each to their own."""
        for _, out in pairs:
            for sink, channels in zip(sinks, np.split(out, len(sinks), 1), strict=True):
                sink.write(channels)


def _one_channel(source: Source) -> Source:
    """Recorders often save one microphone as stereo, doubled or beside an empty channel."""
    if len(source.channels) == 1:
        return source
    fault = find_fault(source.blocks()) if len(source.channels) == 2 else None
    if fault is None:
        raise InputError(
            f"{source.name} has {len(source.channels)} different channels; "
            "with two files, pick one from each, as in --channels 1,1"
        )
    return source.pick([2 if fault is Fault.FIRST_DEAD else 1])


@dataclass(frozen=True)
class TwoFiles:
    """The common timeline is the first file's, with silence put in where it lost samples."""

    sources: tuple[Source, Source]
    alignment: Alignment
    converter: str

    @classmethod
    def aligned(cls, sources: Sequence[Source], channels: Sequence[int] | None, together: bool) -> "TwoFiles":
        if channels and len(channels) != 2:
            raise InputError("with two files, --channels names one channel of each, as in --channels 1,1")
        first, second = (_one_channel(source.pick(channels and [channels[k]])) for k, source in enumerate(sources))
        for source in (first, second):
            if not any(np.ptp(block) for block in source.blocks()):
                raise InputError(f"{source.name} is silent; separation needs two working microphones")
        brief = min(first.seconds, second.seconds) < SHORTEST
        alignment = Alignment() if brief else align((track_of(first), track_of(second)))
        if alignment is None:
            raise InputError(
                f"{first.name} and {second.name} share no sound: each microphone must hear some of the other talker, "
                "and the recorders must have started within 10 minutes of each other"
            )
        if (
            first.rate == second.rate
            and abs(alignment.offset) < ONE_RECORDER
            and not (alignment.steps or alignment.drifts.any())
        ):
            alignment = Alignment()
        # A mono output only has the bleed resampled and taken from it, so the quicker converter costs it no treble.
        roomy = min(first.rate, second.rate) >= ROOMY_RATE
        pair = cls((first, second), alignment, QUICK if roomy and not together else BEST)
        if find_fault(pair.blocks()) is Fault.SAME:
            raise InputError(f"{first.name} and {second.name} hold the same signal; separation needs two microphones")
        return pair

    @property
    def facts(self) -> dict[str, Any]:
        found = self.alignment
        return {
            "offset_seconds": round(found.offset, 6),
            "drift_ppm": round(1e6 * float(found.drifts.mean()), 2),
            "dropouts": [
                {"input": 1 if size > 0 else 2, "at_seconds": round(time, 2), "lost_ms": round(1000 * abs(size), 2)}
                for time, size in found.steps
            ],
        }

    def _edits(self) -> tuple[list[tuple[int, int]], list[tuple[int, int]]]:
        """For each file, in its own frames: what brings it to the common timeline."""
        (first, second), found = self.sources, self.alignment
        own = [(round(time * first.rate), round(size * first.rate)) for time, size in found.steps if size > 0]
        return own, edits_of_second(found, second.rate, [step for step in found.in_second() if step[1] < 0])

    def blocks(self) -> Iterator[Floats]:
        first, second = (
            spliced(source.blocks(), edits) for source, edits in zip(self.sources, self._edits(), strict=True)
        )
        other = Tape(resampled(second, ratio_onto(self.alignment, *self.sources), self.converter), 1)
        return (np.c_[block, other.take(len(block))] for block in first)

    def write(self, pairs: Pairs, sinks: Sequence[Sink]) -> None:
        """Each mono output keeps its own input's rate, length and timing; a two-channel one follows the first input."""
        first, second = self.sources
        own_edits, other_edits = map(undoing, self._edits())
        splice, gated = Splicer(own_edits), min(first.rate, second.rate) < ROOMY_RATE

        def written() -> Pairs:
            for heard, out in pairs:
                for piece in splice(out):
                    sinks[0].write(piece[:, : 2 // len(sinks)])
                yield heard[:, 1:], out[:, 1:]

        rest = written()
        if len(sinks) == 2:  # only the bleed makes the round trip, and is taken from the untouched track
            back = resampled(bleeds(rest, first.rate, gated), ratio_back(self.alignment, first, second), QUICK)
            bleed = Tape(spliced(back, other_edits), 1 + gated)
            for block in second.blocks():
                sinks[1].write(without_bleed(block, bleed.take(len(block))))
        deque(rest, 0)


Microphones = OneFile | TwoFiles
