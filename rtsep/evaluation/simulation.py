"""Makes scenes from dry speech, block by block: in a simulated room, or through measured responses."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.signal import oaconvolve

from rtsep.core.arrays import Doubles, Floats
from rtsep.core.blocks import BLOCK, Blocks, Tape, in_blocks
from rtsep.core.spool import Spool
from rtsep.errors import InputError
from rtsep.evaluation.conversation import Manner, Utterance, arrange, spoken
from rtsep.evaluation.layouts import Layout
from rtsep.evaluation.rooms import Path, through
from rtsep.evaluation.rooms import Room as Room
from rtsep.evaluation.scene import Scene, SceneStream
from rtsep.limits import check_microphones

LEVEL = 0.05  # RMS of each talker at their own microphone
PEAK = 0.98
LARGEST_MOVEMENT = 0.15  # metres
LOUDSPEAKER = 0.05, 0.45, -0.1
ASIDES_FROM = 60  # seconds at the start of each voice

Where = Layout | Sequence[Floats]


def heard(voice: NDArray[np.floating], response: NDArray[np.floating]) -> Doubles:
    """A whole (frames,) voice through a (taps, microphones) response."""
    return np.asarray(oaconvolve(voice[:, None], response, axes=0)[: len(voice)], np.float64)


def _rms(blocks: Iterable[Floats]) -> float:
    """1 for silence, which no gain changes."""
    energy, samples = np.sum([(np.square(block, dtype=np.float64).sum(), block.size) for block in blocks], 0)
    return float(np.sqrt(energy / samples)) or 1


def _part_of(said: Sequence[Utterance], talker: int, voice: Spool, rate: int, frames: int) -> Iterator[Floats]:
    own = [replace(part, talker=0) for part in said if part.talker == talker]
    return (spoken(own, [voice.mapped()], rate, at, min(BLOCK, frames - at)) for at in range(0, frames, BLOCK))


def _padded(blocks: Iterable[Floats], frames: int) -> Iterator[Floats]:
    tape = Tape(blocks, 1)
    return (tape.take(min(BLOCK, frames - at)) for at in range(0, frames, BLOCK))


def _paths(
    where: Where,
    rate: int,
    talkers: int,
    echo: bool,
    seconds: float,
    movement: float,
    directivity: float,
    rng: np.random.Generator,
) -> tuple[list[Path], list[Floats] | None]:
    """For each talker and then the loudspeaker; and the talkers' responses, if they have fixed ones."""
    if not 0 <= movement <= LARGEST_MOVEMENT:
        raise InputError(f"talkers can move up to {LARGEST_MOVEMENT:g} m")
    responses: Sequence[NDArray[np.floating]]
    if isinstance(where, Layout):
        room = Room.draw(where, rate, rng, talkers)
        places = room.seats + [np.array(LOUDSPEAKER)] * echo
        if movement or directivity:
            moves = [movement] * talkers + [0] * echo
            return [room.head_at(at, by, directivity, seconds, rng) for at, by in zip(places, moves, strict=True)], None
        responses = room.responses(places)
    elif movement or directivity:
        raise InputError("measured responses leave no choice of movement or of microphones")
    elif len(responses := where) != talkers + echo:
        raise InputError("give one response for each talker and, with an echo, one for the loudspeaker")
    return list(map(through, responses)), [np.asarray(response, np.float32) for response in responses[:talkers]]


def _mixer(
    images: Sequence[Spool], gains: Sequence[float], echo: Spool | None, snr: float, rng: np.random.Generator
) -> Blocks:
    """Each reading gives the same blocks of (frames, the mixture and then each talker, microphones)."""

    def talk() -> Iterator[Floats]:
        scale = np.array(gains, np.float32)[:, None]
        return (np.stack(parts, 1) * scale for parts in zip(*(image.blocks() for image in images), strict=True))

    echo_gain = _rms(talkers.sum(1) for talkers in talk()) / _rms(echo.blocks()) if echo else 0

    def signals(gain: float = 1) -> Iterator[Floats]:
        hiss, echoes = deepcopy(rng), Tape(echo.blocks() if echo else [], len(images))
        for talkers in talk():
            mix = talkers.sum(1) + echo_gain * echoes.take(len(talkers))
            mix += hiss.standard_normal(mix.shape) * LEVEL * 10 ** (-snr / 20)
            yield np.concatenate([mix[:, None], talkers], 1) * np.float32(gain)

    headroom = min(1, PEAK / max(float(np.abs(block).max()) for block in signals()))
    return lambda: signals(headroom)


@contextmanager
def simulated(
    voices: Sequence[Iterable[Floats]],
    rate: int,
    where: Where,
    *,
    snr: float = 40,
    movement: float = 0,
    directivity: float = 0,
    conversation: float | None = None,
    far: Iterable[Floats] | None = None,
    seed: int = 0,
) -> Iterator[SceneStream]:
    """Mixes 2 to 8 dry voices, each in blocks of (frames, 1). There is a microphone for each.

    Args:
        where: a layout, or a (taps, microphones) response for each talker and, with `far`, one for the loudspeaker.
        snr: dB from a talker at their own microphone down to the hiss.
        movement: metres that each head strays from its seat. It turns too.
        directivity: of the microphones; 0.5 is a cardioid.
        conversation: seconds for which the voices take turns. Without it, all play at once from the start.
        far: for a loudspeaker to play, as loud at the microphones as all talkers together.
    """
    rng, count = np.random.default_rng(seed), check_microphones(len(voices), "the scene")
    with ExitStack() as stack:

        def spooled(blocks: Iterable[Floats], *frame_shape: int) -> Spool:
            return stack.enter_context(Spool(*frame_shape)).extend(blocks)

        dry = [spooled(voice) for voice in voices]
        frames = round(conversation * rate) if conversation else max(map(len, dry))
        paths, responses = _paths(where, rate, count, far is not None, frames / rate, movement, directivity, rng)
        if conversation:
            said = arrange([voice[: ASIDES_FROM * rate] for voice in dry], frames, rate, Manner(), rng)
            sounds = [_part_of(said, k, voice, rate, frames) for k, voice in enumerate(dry)]
            lengths = [0 if part.aside else min(part.end, frames) - part.start for part in said]
            shares = np.bincount([part.talker for part in said], lengths, count) / frames
            if not shares.all():
                raise InputError(f"talker {shares.argmin() + 1} gets no turn in {conversation:g} s; make it longer")
        else:
            sounds, shares = [_padded((b[:, None] for b in voice.blocks()), frames) for voice in dry], np.ones(count)
        images = [spooled(path(sound), count) for path, sound in zip(paths, sounds, strict=False)]
        levels = [_rms(block[:, k] for block in image.blocks()) for k, image in enumerate(images)]
        played = None if far is None else spooled(_padded(far, frames), 1)
        echo = spooled(paths[-1](played.blocks()), count) if played else None
        signals = _mixer(images, (LEVEL * np.sqrt(shares) / levels).tolist(), echo, snr, rng)
        yield SceneStream(rate, frames, count, count, signals, responses, played.blocks if played else None)


def simulate(
    voices: Sequence[NDArray[np.floating]], rate: int, where: Where, *, far: Floats | None = None, **options: Any
) -> Scene:
    """`simulated`, for whole (frames,) arrays."""
    played = None if far is None else in_blocks(far[:, None])()
    with simulated([in_blocks(voice[:, None])() for voice in voices], rate, where, far=played, **options) as scene:
        return scene.read()
