"""Brings one recording onto another's timeline."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from rtsep.audio.reading import Source
from rtsep.audio.resampling import BEST, resampled
from rtsep.clock.alignment import Alignment, Track, align
from rtsep.clock.follower import LEAD
from rtsep.core.arrays import Floats
from rtsep.core.blocks import Blocks, spliced
from rtsep.errors import InputError


def track_of(source: Source, blocks: Blocks | None = None) -> Track:
    """All channels together, of the source or of `blocks` that stand in for it."""
    read = blocks or source.blocks
    return Track(lambda: (block.sum(1, keepdims=True) for block in read()), source.rate, source.frames or 0)


def edits_of_second(alignment: Alignment, rate: int, steps: list[tuple[float, float]]) -> list[tuple[int, int]]:
    """What takes the offset, and these of its steps, out of the second recording."""
    return [(max(0, round(time * rate)), -round(size * rate)) for time, size in [(0, alignment.offset), *steps]]


def ratio_onto(alignment: Alignment, first: Source, second: Source) -> float | Callable[[int], float]:
    """For resampling the second recording to the first one's rate and clock."""
    ratio = first.rate / second.rate
    return (lambda frames: ratio / (1 + alignment.drift_at(frames / second.rate))) if alignment.drifts.any() else ratio


def ratio_back(alignment: Alignment, first: Source, second: Source) -> float | Callable[[int], float]:
    ratio = second.rate / first.rate
    return (lambda frames: ratio * (1 + alignment.drift_at(frames / first.rate))) if alignment.drifts.any() else ratio


@dataclass(frozen=True)
class Reference:
    """What a loudspeaker played, a little ahead of its echo on the microphones' timeline."""

    source: Source
    microphones: Source
    alignment: Alignment | None  # None if no echo was found, or looked for
    lead: float = LEAD

    def blocks(self) -> Iterator[Floats]:
        found = replace(self.alignment, offset=self.alignment.offset + self.lead) if self.alignment else Alignment()
        edits = edits_of_second(found, self.source.rate, found.in_second())
        in_step = spliced(self.source.blocks(), edits)
        return resampled(in_step, ratio_onto(found, self.microphones, self.source), BEST)


def reference_for(source: Source, microphones: Source, blocks: Blocks | None) -> Reference:
    """`blocks` reads the microphones ahead of time. Without that, or from a pipe, the echo stage finds the delay."""
    if len(source.channels) > 2:
        raise InputError(f"{source.name} has {len(source.channels)} channels; a reference is mono or stereo")
    if blocks is None or microphones.pipe is not None:
        return Reference(source, microphones, None)
    first = track_of(microphones, lambda: (block[:, :1] for block in blocks()))
    return Reference(source, microphones, align((first, track_of(source))))
