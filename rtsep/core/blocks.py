"""Audio as a sequence of blocks, each an array whose first axis is time."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, count, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtsep.core.arrays import Floats

BLOCK = 1 << 16  # frames

Blocks = Callable[[], Iterable[Floats]]
"""Reads a recording from its start. It may be called more than once."""


def in_blocks(audio: NDArray[Any]) -> Blocks:
    return lambda: (np.asarray(audio[start : start + BLOCK], np.float32) for start in range(0, len(audio), BLOCK))


def without_latency(process: Callable[[Floats], Floats], blocks: Iterable[Floats], latency: int) -> Iterator[Floats]:
    """Runs a process that lags by `latency` frames, so that its output lines up with the input and is as long."""
    skip, block = latency, None
    for block in blocks:
        yield process(block)[skip:]
        skip = max(0, skip - len(block))
    if block is not None:
        yield process(np.zeros((latency, *block.shape[1:]), np.float32))[skip:]


class Tape:
    """Hands out a sequence of blocks in pieces of any other size."""

    def __init__(self, blocks: Iterable[Floats], *frame_shape: int) -> None:
        self._blocks = iter(blocks)
        self._pending: Floats = np.zeros((0, *frame_shape), np.float32)
        self.position = 0  # frames handed out, without the silence after the end

    @property
    def ended(self) -> bool:
        while not len(self._pending):
            following = next(self._blocks, None)
            if following is None:
                return True
            self._pending = following
        return False

    def pieces(self, frames: int) -> Iterator[Floats]:
        """The next `frames`, or what is left, without copying."""
        while frames > 0 and not self.ended:
            piece, self._pending = self._pending[:frames], self._pending[frames:]
            frames, self.position = frames - len(piece), self.position + len(piece)
            yield piece

    def rest(self) -> Iterator[Floats]:
        return self.pieces(sys.maxsize)

    def take(self, frames: int) -> Floats:
        """Exactly `frames`, with silence after the end."""
        out, done = np.zeros((frames, *self._pending.shape[1:]), np.float32), 0
        for piece in self.pieces(frames):
            out[done : done + len(piece)] = piece
            done += len(piece)
        return out


def side_by_side(sequences: Iterable[Iterable[Floats]], size: int = BLOCK) -> Iterator[Floats]:
    """Blocks with the channels of all the sequences, to the end of the longest."""
    tapes = [Tape(chain([first], rest), *first.shape[1:]) for rest in map(iter, sequences) for first in islice(rest, 1)]
    for done in count(0, size):
        if all(tape.ended for tape in tapes):
            return
        block = np.concatenate([tape.take(size) for tape in tapes], -1)
        yield block[: max(tape.position for tape in tapes) - done]


class Splicer:
    """At each (frame, length), in rising order, puts in that much silence, or takes that much out if it is negative."""

    def __init__(self, edits: Iterable[tuple[int, int]]) -> None:
        self._edits, self._end, self._kept_from = deque(edits), 0, 0

    def __call__(self, block: Floats) -> Iterator[Floats]:
        """What becomes of the sequence's next block."""
        start, self._end = self._end, self._end + len(block)
        while self._edits and self._edits[0][0] < self._end:
            frame, length = self._edits.popleft()
            yield block[max(0, self._kept_from - start) : max(0, frame - start)]
            self._kept_from = max(self._kept_from, frame) + max(0, -length)
            for done in range(0, length, BLOCK):
                yield np.zeros((min(BLOCK, length - done), *block.shape[1:]), np.float32)
        yield block[max(0, self._kept_from - start) :]


def spliced(blocks: Iterable[Floats], edits: Iterable[tuple[int, int]]) -> Iterator[Floats]:
    return filter(len, chain.from_iterable(map(Splicer(edits), blocks)))


def undoing(edits: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """The edits that give a spliced sequence its old timing back."""
    reverse, added = [], 0
    for frame, length in edits:
        reverse.append((frame + added, -length))
        added += length
    return reverse


class Echoed:
    """Keeps what a process has read, to be set beside the process's output when that comes."""

    def __init__(self, blocks: Blocks, channels: int) -> None:
        self._read, self._kept = blocks, deque[Floats]()
        self._tape = Tape((self._kept.popleft() for _ in count()), channels)

    def blocks(self) -> Iterator[Floats]:
        """For one reading."""
        for block in self._read():
            self._kept.append(block)
            yield block

    def again(self, frames: int) -> Floats:
        return self._tape.take(frames)
