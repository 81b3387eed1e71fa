"""Removes a loudspeaker's echo from one to eight microphones."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rtsep.clock.follower import LEAD, Follower
from rtsep.core.arrays import Floats
from rtsep.core.bands import suppressor_bands
from rtsep.core.blocks import Tape, without_latency
from rtsep.core.native import ffi, floats, lib, owned
from rtsep.core.samples import as_frames
from rtsep.core.spectra import nearest_size
from rtsep.errors import InputError
from rtsep.limits import MOST_MICROPHONES, check_rate, check_taps
from rtsep.separation.render.network import Network
from rtsep.separation.settings import ECHO_METHODS


@dataclass(frozen=True)
class _Defaults:
    seconds: float  # of the filter
    leak: float
    nodes: int


DEFAULTS = {"kalman": _Defaults(0.32, 0, 0), "diffusion": _Defaults(0.16, 5e-4, 2)}

# All in seconds.
BLOCK = 0.016
LATENCY = 0.004
SLACK = -0.0045, 0.012
LONGEST_DELAY = 4  # of the reference, drift included
READ_AHEAD = 2  # of a reference that is not live, so that it may be later than its echo
STEERING_TIME = 0.25  # from a second's end to the change that it leads to
BACKLOG = 8
REHEARSAL = 40

INTERPOLATOR = 16  # frames of latency
WEIGHTS = Path(__file__).parent / "suppressor.npz"


@dataclass(frozen=True)
class EchoSettings:
    linear: bool = False  # no suppressor
    taps: int | None = None
    decorrelate: bool = True
    leak: float | None = None  # of a weight, for each whole step; for diffusion, the most. None is the method's own
    method: str = ECHO_METHODS[0]
    nodes: int | None = None  # of the diffusion network

    def __post_init__(self) -> None:
        if self.method not in ECHO_METHODS:
            raise InputError(f"the echo methods are {', '.join(ECHO_METHODS)}, not {self.method!r}")
        if self.leak is not None and not 0 <= self.leak <= 0.5:
            raise InputError(f"the leak can be 0 to 0.5, not {self.leak:g}")
        if self.nodes is not None and self.method != "diffusion":
            raise InputError("only the diffusion method has nodes")
        if self.nodes not in (None, *range(1, lib.RTSEP_MOST_NODES + 1)):
            raise InputError(f"the diffusion method has 1 to {lib.RTSEP_MOST_NODES} nodes, not {self.nodes}")


@cache
def _packaged_network() -> Network:
    return Network(WEIGHTS)


class EchoStage:
    """The C stage, and beside it the follower of the reference's delay and drift."""

    def __init__(self, rate: int, microphones: int, references: int, settings: EchoSettings, signals: int = 1) -> None:
        self._rate = rate = check_rate(rate)
        check_taps(settings.taps, rate)
        if microphones not in range(1, MOST_MICROPHONES + 1) or references not in (1, 2):
            raise InputError(
                f"echo is cancelled from 1 to {MOST_MICROPHONES} microphones, with a mono or stereo reference"
            )
        block = nearest_size(2 * BLOCK * rate) // 2
        reach = 0 if settings.linear else int(LATENCY * rate) - INTERPOLATOR
        bands = suppressor_bands(rate, reach) | {"network": self._network() if reach else ffi.NULL}
        usual = DEFAULTS[settings.method]
        partitions = math.ceil((settings.taps or usual.seconds * rate) / block)
        nodes, leak = int(settings.nodes or usual.nodes), usual.leak if settings.leak is None else settings.leak
        sizes = microphones, references, signals, block, partitions, (LONGEST_DELAY + READ_AHEAD) * rate, BACKLOG * rate
        config = ffi.new("rtsep_echo_config *", [*sizes, nodes, settings.decorrelate, leak, rate, bands])
        self.echo = owned(lib.rtsep_echo_create(config), lib.rtsep_echo_destroy)
        self.latency = int(lib.rtsep_echo_latency(self.echo))
        self.delay = 0.0  # seconds by which the reference is held back
        self.lateness = 0.0  # seconds by which the reference comes too late for its echo
        self._ahead = 0.0  # seconds by which it has been read ahead
        self.follower = Follower(rate, LEAD, SLACK, between_seats=False)
        self._feed, self._fed, self._position = lib.rtsep_echo_feed(self.echo), 0, 0

    def _network(self) -> Any:
        return _packaged_network().struct

    def read_ahead(self, far: Floats) -> None:
        """Before the first block: takes up to READ_AHEAD of the reference, which then stays that far ahead."""
        lib.rtsep_echo_read_ahead(self.echo, floats(np.ascontiguousarray(far, np.float32)), len(far))
        self._ahead = len(far) / self._rate

    def run(self, block: Floats, far: Floats) -> Floats:
        """`block` is (frames, signals, microphones) or (frames, microphones), and `far` (frames, references)."""
        block, far = np.ascontiguousarray(block, np.float32), np.ascontiguousarray(far, np.float32)
        out, step, done = np.empty_like(block), self._rate // 8, 0
        while done < len(block):
            count = min(len(block) - done, step - self._position % step)
            lib.rtsep_echo_process(self.echo, *(floats(x[done:]) for x in (block, far, out)), count)
            done, self._position = done + count, self._position + count
            if self._position % step == 0:
                self.catch_up()
        return out

    def rewind(self) -> None:
        """Forgets the audio so far, but not what it taught."""
        lib.rtsep_echo_rewind(self.echo)
        self._fed = self._position = 0
        self._ahead = 0
        self.follower = Follower(self._rate, LEAD, SLACK, between_seats=False)

    def catch_up(self) -> None:
        """Follows the whole seconds that the stage has fed since the last call."""
        while lib.rtsep_ring_available(self._feed) >= self._rate:
            frames = np.empty((self._rate, 3), np.float32)
            self._fed += lib.rtsep_ring_read(self._feed, floats(frames), self._rate)
            microphone, far, delays = frames.T
            self.delay = float(delays[-1]) / self._rate
            if steering := self.follower.follow(far, microphone, delays):
                jump = round(max(steering.jump, -self.delay - self._ahead) * self._rate)
                due = self._fed + lib.rtsep_ring_lost(self._feed) + round(STEERING_TIME * self._rate)
                lib.rtsep_echo_steer(self.echo, ffi.new("rtsep_steering *", [due, jump, steering.drift, jump != 0]))
            self.lateness = max(0, -(self.follower.seat or 0) - self._ahead)


def cancel_blocks(
    blocks: Iterable[Floats], far: Iterable[Floats], rate: int, settings: EchoSettings, rehearsals: int
) -> Iterator[Floats]:
    """Blocks are (frames, signals, microphones), and come out aligned. `far` counts as silent after its end.

    `far` is read ahead, so it may be later than its echo.
    In each rehearsal the filter first learns from the opening, so that it knows the room from the first sample on.
    """
    blocks, far = iter(blocks), iter(far)
    first, played = next(blocks, None), next(far, np.zeros((0, 1), np.float32))
    if first is None:
        return
    stage = EchoStage(rate, first.shape[2], played.shape[1], settings, first.shape[1])
    blocks, tape = chain([first], blocks), Tape(chain([played], far), played.shape[1])
    if rehearsals:
        heard = Tape(blocks, *first.shape[1:])
        opening = np.concatenate(list(heard.pieces(REHEARSAL * rate)))
        played = tape.take(len(opening))
        for _ in range(rehearsals):
            stage.run(opening, played)
            stage.rewind()
        blocks, tape = chain([opening], heard.rest()), Tape(chain([played], tape.rest()), played.shape[1])
    stage.read_ahead(tape.take(READ_AHEAD * rate))
    yield from without_latency(lambda block: stage.run(block, tape.take(len(block))), blocks, stage.latency)


def before_separation(
    blocks: Iterable[Floats], far: Iterable[Floats], rate: int, aligned: bool, method: str = "kalman"
) -> Iterator[Floats]:
    """The linear stage. With people talking over the echo, an `aligned` reference is worth a second rehearsal."""
    return cancel_blocks(blocks, far, rate, EchoSettings(linear=True, method=method), 2 if aligned else 0)


class EchoCanceller:
    """Removes a loudspeaker's echo from a stream, and spares the people near the microphones.

    It finds a delay of up to 500 ms and a clock drift of up to 500 ppm by itself. The sizes of the blocks never change
    the result, and until it has found an echo the microphones come through untouched.

    Args:
        rate: samples a second.
        microphones: 1 to 8.
        references: the loudspeaker signal's channels, 1 or 2. By default the first block says.
        linear: leave out the residual suppressor.
        taps: the filter's length; by default 0.32 s, or 0.16 s for diffusion.
        decorrelate: use the one-tap decorrelator.
        leak: the share of a weight that each whole step forgets; by default none. For diffusion, the cap on the
            optimised leak; by default 0.0005.
        method: "kalman", or "diffusion" for HMM-decorrelated diffusion leaky LMS.
        nodes: of the diffusion network, 1 to 4; by default 2.

    Example:
        >>> canceller = EchoCanceller(16000, microphones=1)
        >>> canceller.process(np.zeros((160, 1)), np.zeros((160, 1))).shape
        (160, 1)
    """

    def __init__(
        self,
        rate: int,
        microphones: int = 2,
        references: int | None = None,
        *,
        linear: bool = False,
        taps: int | None = None,
        decorrelate: bool = True,
        leak: float | None = None,
        method: str = ECHO_METHODS[0],
        nodes: int | None = None,
    ) -> None:
        self._rate, self._microphones, self._references = rate, microphones, references
        self._settings = EchoSettings(linear, taps, decorrelate, leak, method, nodes)
        self._stage = EchoStage(rate, microphones, references or 1, self._settings)

    def process(self, microphones: ArrayLike, far: ArrayLike) -> NDArray[Any]:
        """Takes as many frames of the microphones as of what was played. Returns as many, `latency` frames late."""
        heard, played = as_frames(microphones, (self._microphones,), "the microphone block"), np.asarray(far)
        if self._references is None:
            references = played.shape[1] if played.ndim == 2 else 1
            if references != 1:
                self._stage = EchoStage(self._rate, self._microphones, references, self._settings)
            self._references = references
        played = as_frames(played, (self._references,), "the reference block")
        if len(heard) != len(played):
            raise InputError(f"the microphone block has {len(heard)} frames, but the reference block {len(played)}")
        return self._stage.run(heard, played).astype(heard.dtype, copy=False).reshape(np.shape(microphones))

    @property
    def latency(self) -> int:
        """Frames by which the output lags, all buffering counted."""
        return self._stage.latency

    @property
    def delay(self) -> float:
        """Seconds by which the reference is being held back to meet its echo."""
        return self._stage.delay

    @property
    def lateness(self) -> float:
        """Seconds by which the reference comes after its echo, which then cannot be cancelled. Normally 0."""
        return self._stage.lateness

    @property
    def drift_ppm(self) -> float:
        """How fast the echo is falling behind the reference."""
        return 1e6 * self._stage.follower.tracker.drift

    @property
    def glitches(self) -> int:
        """How many input samples were NaN or infinite. Each was taken as silence."""
        return int(lib.rtsep_echo_glitches(self._stage.echo))
