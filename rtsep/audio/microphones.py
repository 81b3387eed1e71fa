"""The microphones of a recording, from one file or from several, on one timeline; and the way back."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rtsep.audio.bleed import Pairs
from rtsep.audio.reading import Source
from rtsep.audio.recorders import Recorders
from rtsep.audio.writing import Sink
from rtsep.core.arrays import Floats
from rtsep.core.channels import find_faults
from rtsep.errors import InputError
from rtsep.limits import MOST_MICROPHONES, check_microphones

log = logging.getLogger("rtsep")


def _working_channels(source: Source) -> list[int]:
    """Dead channels do no harm, as long as two microphones work."""
    faults, numbers = find_faults(source.blocks()), [channel + 1 for channel in source.channels]
    working = faults.working(len(numbers))
    causes = [f"channels {numbers[a]} and {numbers[b]} hold the same signal" for b, a in faults.copies.items()]
    causes += [f"channel {numbers[k]} is dead" for k in faults.dead] if working else ["all channels are silent"]
    what = f"in {source.name} {' and '.join(causes)}"
    if len(working) < 2:
        raise InputError(f"{what}; separation needs two working microphones")
    if faults.copies:
        picked = ",".join(str(numbers[k]) for k in working)
        raise InputError(f"{what}; pick the microphones, as in --channels {picked}")
    if faults.dead:
        log.warning("%s; such a channel is passed on as it is", what[0].upper() + what[1:])
    return working


@dataclass(frozen=True)
class OneFile:
    source: Source
    working: list[int]  # the channels to separate, from 0

    @classmethod
    def checked(cls, source: Source) -> "OneFile":
        count = len(source.channels)
        if count == 1:
            raise InputError(f"{source.name} is mono; separation needs two microphones, in one file or in two")
        try:
            check_microphones(count, source.name)
        except InputError as error:
            raise InputError(f"{error}: pick up to {MOST_MICROPHONES} channels, as in --channels 1,2,5") from None
        return cls(source, _working_channels(source) if source.pipe is None else list(range(count)))

    @property
    def sources(self) -> Sequence[Source]:
        """What each talker's own output is modelled on."""
        return [self.source.pick([k + 1]) for k in range(len(self.source.channels))]

    @property
    def whole(self) -> Source:
        """What one output for all talkers is modelled on."""
        return self.source

    @property
    def seconds(self) -> float:
        return self.source.seconds

    def in_first(self, time: float) -> float:
        return time

    @property
    def facts(self) -> dict[str, Any]:
        return {}

    def blocks(self) -> Iterator[Floats]:
        return self.source.blocks()

    def write(self, pairs: Pairs, sinks: Sequence[Sink]) -> None:
        """All talkers to one sink, or each to their own."""
        for _, out in pairs:
            for sink, channels in zip(sinks, np.split(out, len(sinks), 1), strict=True):
                sink.write(channels)


Microphones = OneFile | Recorders
