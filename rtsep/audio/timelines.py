"""Brings a recording onto another's timeline."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

from rtsep.audio.reading import Source
from rtsep.audio.resampling import Ratio, converter_between, resampled
from rtsep.clock.alignment import Alignment, align
from rtsep.clock.follower import LEAD
from rtsep.clock.gaps import with_exact_gaps
from rtsep.clock.narrowband import Narrowband, narrowband
from rtsep.clock.placement import Placement
from rtsep.core.arrays import Floats
from rtsep.core.blocks import Blocks, spliced
from rtsep.errors import InputError
from rtsep.limits import FASTEST_DRIFT

DRIFT_ERROR = 10  # ppm by which a measurement may pass the limit


def narrowband_of(source: Source) -> AbstractContextManager[Narrowband]:
    return narrowband(source.blocks(), source.rate)


def drift_fault(first: Source, second: Source, drift: float) -> str | None:
    if 1e6 * abs(drift) <= FASTEST_DRIFT + DRIFT_ERROR:
        return None
    return (
        f"the clocks of {first.name} and {second.name} are about {round(1e6 * abs(drift), -1):.0f} ppm apart, and "
        f"rtsep follows up to {FASTEST_DRIFT} ppm; one may have been saved at the wrong rate, or had its speed changed"
    )


def placed(source: Source, placement: Placement, rate: int, converter: str) -> Iterator[Floats]:
    """The recording on the timeline, which has this rate."""
    plain = rate / source.rate
    ratio: Ratio = (
        (lambda frames: plain / placement.speed_at(frames / source.rate)) if placement.drifts.any() else plain
    )
    return resampled(spliced(source.blocks(), placement.edits(source.rate)), ratio, converter)


def ratio_back(source: Source, placement: Placement, rate: int) -> Ratio:
    """What undoes that resampling."""
    plain = source.rate / rate
    return (lambda frames: plain * placement.speed_at(frames / rate)) if placement.drifts.any() else plain


@dataclass(frozen=True)
class Reference:
    """What a loudspeaker played, a little ahead of its echo on the microphones' timeline."""

    source: Source
    microphones: Source
    alignment: Alignment | None  # None if no echo was found, or looked for
    lead: float = LEAD

    def blocks(self) -> Iterator[Floats]:
        found = replace(self.alignment, offset=self.alignment.offset + self.lead) if self.alignment else Alignment()
        rate = self.microphones.rate
        return placed(self.source, Placement.on_first(found), rate, converter_between(rate, self.source.rate))


def reference_for(source: Source, microphones: Source, blocks: Blocks | None) -> Reference:
    """`blocks` reads the microphones ahead of time. Without that, or from a pipe, the echo stage finds the delay."""
    if len(source.channels) > 2:
        raise InputError(f"{source.name} has {len(source.channels)} channels; a reference is mono or stereo")
    if blocks is None or microphones.pipe is not None:
        return Reference(source, microphones, None)
    with narrowband((block[:, :1] for block in blocks()), microphones.rate) as heard, narrowband_of(source) as played:
        if found := align(heard, played):
            found = with_exact_gaps(heard, played, found)
    if found and (fault := drift_fault(microphones, source, found.drift)):
        raise InputError(fault)
    return Reference(source, microphones, found)
