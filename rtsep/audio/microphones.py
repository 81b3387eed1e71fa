"""The microphones of a recording, from one file or from several, on one timeline; and the way back."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from rtsep.audio.bleed import Pairs
from rtsep.audio.lineup import Lineup, Picks, microphones_among
from rtsep.audio.profile import faults_heard
from rtsep.audio.reading import Source
from rtsep.audio.recorders import Recorders, one_of_each
from rtsep.audio.roles import Kind, Role
from rtsep.audio.writing import Sink, share_out
from rtsep.core.arrays import Floats
from rtsep.errors import InputError
from rtsep.limits import MOST_MICROPHONES, check_microphones

log = logging.getLogger("rtsep")


def _working_channels(source: Source) -> list[int]:
    """Dead channels do no harm, as long as two microphones work."""
    numbers = [channel + 1 for channel in source.channels]
    faults, hiss = faults_heard(source.blocks, source.rate, len(numbers))
    working = faults.working(len(numbers))
    causes = [f"channels {numbers[a]} and {numbers[b]} hold the same signal" for b, a in faults.copies.items()]
    dead = [f"channel {numbers[k]} is dead" + ", with only hiss" * (k in hiss) for k in faults.dead]
    causes += dead if working else ["all channels are silent"]
    what = f"in {source.name} {' and '.join(causes)}"
    if len(working) < 2:
        raise InputError(f"{what}; separation needs two working microphones")
    if faults.copies:
        picked = ",".join(str(numbers[k]) for k in working)
        raise InputError(f"{what}; pick the microphones, as in --channels {picked}")
    if causes:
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

    def as_first(self) -> Callable[[Floats], Iterable[Floats]]:
        return lambda block: [block]

    @property
    def facts(self) -> dict[str, Any]:
        return {}

    def blocks(self) -> Iterator[Floats]:
        return self.source.blocks()

    def write(self, pairs: Pairs, sinks: Sequence[Sink]) -> None:
        for _, talkers in pairs:
            share_out(talkers, sinks)


Microphones = OneFile | Recorders


def pick_sources(lineup: Lineup, picks: Picks | None, take: bool, announce: bool = True) -> list[Source]:
    """One source that has all the microphones, or one for each. The channels of a `take` are those of one recorder."""
    files, loose = lineup.files, len(lineup.files) > 1 and not take
    if picks and loose and all(isinstance(pick, int) for pick in picks):
        return one_of_each(files, list(map(int, picks)))
    if picks:
        return lineup.sources(lineup.picked(picks))
    if len(lineup.channels) <= 2 or files[0].pipe is not None or (loose and len(files) == 2):
        return one_of_each(files, None) if len(files) > 1 else list(files)
    roles = lineup.roles
    if loose:  # a file that was named is wanted, unless it is surely no microphone
        roles = [Role(Kind.MICROPHONE) if role.kind == Kind.UNCLEAR else role for role in roles]
    if fault := lineup.fault(roles):
        raise InputError(fault)
    if announce:
        log.info("%s", lineup.choice(roles))
    return lineup.sources(microphones_among(roles), roles)


def microphones_of(sources: Sequence[Source], together: bool, take: bool) -> Microphones:
    """`together` puts all outputs on the first one's timeline."""
    if len(sources) == 1:
        return OneFile.checked(sources[0])
    check_microphones(len(sources), "the recording")
    return Recorders.aligned(sources, together, take)
