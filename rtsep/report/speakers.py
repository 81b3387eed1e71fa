"""Gets the turns of a separated recording, whatever separated it."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from rtsep.core.arrays import Floats
from rtsep.core.spool import Spool
from rtsep.separation.settings import Settings
from rtsep.separation.speech import SpeechLog, Turn, speech_in


class Speakers:
    """Offline separation fills `log` as it goes. A stream's tracks, or another tool's, are judged at the end."""

    def __init__(self, stack: ExitStack, rate: int, channels: Sequence[int], settings: Settings | None) -> None:
        """`channels` are those that are separated. `settings` is None for another tool."""
        self._rate, self._channels = rate, list(channels)
        self.log = SpeechLog(len(channels)) if settings and not settings.streams else None
        self._kept = [stack.enter_context(Spool(len(channels))) for _ in range(0 if self.log else 2)]

    def hear(self, before: Floats, after: Floats) -> None:
        for spool, audio in zip(self._kept, (before, after), strict=False):
            spool.append(np.nan_to_num(audio[:, self._channels], posinf=0, neginf=0))

    def turns(self) -> list[Turn]:
        log = self.log or speech_in(self._kept[0].blocks(), self._kept[1].blocks(), self._rate, len(self._channels))
        return [replace(turn, talker=self._channels[turn.talker]) for turn in log.turns()]
