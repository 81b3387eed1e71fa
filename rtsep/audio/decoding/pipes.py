"""Plain samples from a pipe, as they arrive. libsndfile alone would stop at the stated length, 4 GiB at the latest."""

import io
import logging
import os
import stat
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import BinaryIO

import soundfile as sf

from rtsep.audio.chunks import DIALECTS, KNOWN, Bytes, Chunk
from rtsep.audio.decoding.layout import LONGEST_JUNK, SLACK, header, is_open_ended
from rtsep.audio.decoding.sndfile import PLAIN, Samples, picked
from rtsep.core.arrays import Floats
from rtsep.core.blocks import BLOCK
from rtsep.errors import InputError

log = logging.getLogger("rtsep")

PIPE_BLOCK = 0.01  # seconds: how long a pipe's audio waits to be read
LONGEST_HEADER = 1 << 24  # bytes


def is_pipe(stream: BinaryIO) -> bool:
    """On Windows, a pipe claims to be seekable."""
    with suppress(io.UnsupportedOperation):
        if stat.S_ISFIFO(os.fstat(stream.fileno()).st_mode):
            return True
    return not stream.seekable()


class Arriving(Bytes):
    """The start of a pipe. It takes only what is asked for, and keeps it."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor, self.taken, self.size = descriptor, bytearray(), 0

    def at(self, start: int, count: int) -> bytes:
        while (missing := min(start + count, LONGEST_HEADER) - len(self.taken)) > 0:
            if not (more := os.read(self.descriptor, missing)):
                break
            self.taken += more
        return bytes(self.taken[start : start + count])


@dataclass(frozen=True)
class Pipe:
    """Plain samples as they arrive, for as long as they do. They can be read once."""

    name: str
    descriptor: int
    samples: Samples
    stated: int | None  # bytes

    @classmethod
    def of(cls, name: str, arriving: Arriving, file: sf.SoundFile, chunks: Sequence[Chunk], stated: Chunk) -> "Pipe":
        size = None if not stated.size or is_open_ended(stated.size) else stated.size
        return cls(name, arriving.descriptor, Samples.of(file, arriving, chunks, stated.start), size)

    def blocks(self, channels: Sequence[int]) -> Iterator[Floats]:
        return picked(self._arrivals(), channels)

    def _decoded(self, data: bytes) -> Iterator[Floats]:
        with self.samples.open(io.BytesIO(data)) as file:
            yield from self.samples.read(file, len(data) // self.samples.frame_bytes, BLOCK)

    def _next(self, frames: int) -> Iterator[Floats]:
        """Up to so many. libsndfile is not given the descriptor: on Windows it would take a pipe for an empty file."""
        size, width = round(PIPE_BLOCK * self.samples.rate), self.samples.frame_bytes
        while len(data := Arriving(self.descriptor).at(0, min(size, frames) * width)) >= width:
            frames -= len(data) // width
            yield from self._decoded(data)

    def _arrivals(self) -> Iterator[Floats]:
        width, done = self.samples.frame_bytes, 0
        if self.stated is not None:
            for block in self._next(self.stated // width):
                done += len(block) * width
                yield block
            if done + SLACK + width < self.stated:
                log.warning("%s is cut short, at %.0f%% of its stated length", self.name, 100 * done / self.stated)
            following = Arriving(self.descriptor).at(0, wanted := LONGEST_JUNK // width * width + width)
            names = {following[pad : pad + 4] for pad in (0, 1, -self.stated % 8)}
            if names & DIALECTS.keys():
                raise InputError(f"{self.name} holds several files in a row; send them as one WAV stream")
            if len(following) < wanted or names & KNOWN or following.startswith((b"ID3", b"APETAGEX")):
                return
            yield from self._decoded(following)
        yield from self._next(sys.maxsize)


@contextmanager
def pipe_header(arriving: Arriving) -> Iterator[tuple[sf.SoundFile, tuple[Chunk, ...], Chunk] | None]:
    """Takes a pipe up to its first sample, and shows libsndfile that header. None if plain samples do not follow."""
    chunks, stated = header(arriving, 0)
    if stated is None or len(arriving.at(0, stated.start)) != stated.start or len(arriving.taken) != stated.start:
        yield None
        return
    with tempfile.TemporaryFile(buffering=0) as copy:
        copy.write(arriving.taken + bytes(4096))
        copy.seek(0)
        try:
            file = sf.SoundFile(copy.fileno(), closefd=False)
        except sf.LibsndfileError:
            yield None
            return
        with file:
            yield (file, chunks, stated) if file.subtype in PLAIN else None
