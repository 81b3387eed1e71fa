"""What the streaming methods share: the C engine and its timing."""

from abc import ABC, abstractmethod
from typing import Any, NoReturn

from rtsep.core.arrays import Floats
from rtsep.core.native import ffi, floats, lib, owned
from rtsep.separation.render.post_filter import stream_stage
from rtsep.separation.settings import Settings


def partition_at(rate: int) -> int:
    """The internal hop of a pair's filters: the power of two that lasts 4 to 8 ms."""
    return max(64, 1 << (rate * 8 // 1000).bit_length() - 1)


def whole_partitions(seconds: float, rate: int) -> int:
    partition = partition_at(rate)
    return max(1, round(seconds * rate / partition)) * partition


def pair_config(rate: int, taps: int, delay: int, refresh: float, fade: float) -> list[int]:
    """The fields of rtsep_pair_config. `refresh` and `fade` are in seconds."""
    return [taps, delay, partition_at(rate), whole_partitions(refresh, rate), whole_partitions(fade, rate)]


class Stream(ABC):
    """A running engine. Any thread may read its counts, ask who is speaking, or restart it."""

    def __init__(self, config: Any, settings: Settings, taps: int, latency: int, adf: Any = ffi.NULL) -> None:
        self.microphones: int = config.microphones
        self.taps, self.latency = taps, latency
        self._post = stream_stage(config.rate, self.microphones, config.signals, latency, config.longest_wait, settings)
        self.engine = owned(lib.rtsep_engine_create(config, adf, self._post), lib.rtsep_engine_destroy)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Separator cannot be pickled or copied; make a new one where it is needed")

    def run(self, block: Floats, out: Floats) -> None:
        """Both are contiguous (frames, signals, microphones)."""
        lib.rtsep_engine_process(self.engine, floats(block), floats(out), len(block))

    def catch_up(self) -> None:  # noqa: B027
        """Does whatever learning is due, when something else (an audio callback) runs the engine."""

    def restart(self) -> None:
        """Forgets what has been learned."""
        lib.rtsep_engine_restart(self.engine)

    def speaking(self) -> list[float]:
        """For each track, the probability that its talker is speaking now."""
        speaking = ffi.new("float[]", self.microphones)
        lib.rtsep_post_speaking(self._post, speaking)
        return list(speaking)

    @property
    def glitches(self) -> int:
        """Input samples that were NaN or infinite, and were taken as silence."""
        return int(lib.rtsep_engine_report(self.engine).glitches)

    @property
    def resets(self) -> int:
        """Times that a microphone's filters diverged and were cleared."""
        return int(lib.rtsep_engine_report(self.engine).resets)

    @property
    def late_updates(self) -> int:
        """Sets of a pair's filters that took effect late, because `catch_up` was not called in time."""
        return int(lib.rtsep_engine_report(self.engine).late_updates)

    @property
    def wanted_latency(self) -> int:
        """In frames. More than the latency if a late microphone needs more."""
        return self.latency

    @abstractmethod
    def filters(self) -> Floats:
        """The newest separating filters, as (output, input, taps)."""
