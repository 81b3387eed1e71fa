"""Plain samples from a pipe, as they arrive. libsndfile alone would stop at the stated length, 4 GiB at the latest."""

import errno
import io
import logging
import os
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import BinaryIO

import soundfile as sf

from rtsep.audio.chunks import DIALECTS, KNOWN, Bytes, Chunk
from rtsep.audio.decoding.layout import LONGEST_JUNK, SLACK, header, is_open_ended
from rtsep.audio.decoding.sndfile import PLAIN, Samples, picked
from rtsep.core.arrays import Floats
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


@contextmanager
def _decoder(samples: Samples, most: int) -> Iterator[Callable[[bytes], Floats]]:
    """Decodes up to `most` bytes at a time, through a small file.

    On Windows, libsndfile takes a pipe for an empty file. From memory it reads by callbacks, which swallow Ctrl-C.
    """
    with tempfile.TemporaryFile(buffering=0) as shuttle:
        shuttle.truncate(most)
        with samples.open(shuttle.fileno()) as file:

            def decode(data: bytes) -> Floats:
                shuttle.seek(0)
                if shuttle.write(data) < len(data):
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
                file.seek(0)
                return next(samples.read(file, frames := len(data) // samples.frame_bytes, frames))

            yield decode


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
        width = self.samples.frame_bytes
        with _decoder(self.samples, max(self._block * width, LONGEST_JUNK + width)) as decode:
            yield from picked(map(decode, self._arrivals()), channels)

    @property
    def _block(self) -> int:
        return round(PIPE_BLOCK * self.samples.rate)

    def _next(self, frames: int) -> Iterator[bytes]:
        """Up to so many."""
        width = self.samples.frame_bytes
        while len(data := Arriving(self.descriptor).at(0, min(self._block, frames) * width)) >= width:
            frames -= len(data) // width
            yield data

    def _arrivals(self) -> Iterator[bytes]:
        width, done = self.samples.frame_bytes, 0
        if self.stated is not None:
            for data in self._next(self.stated // width):
                done += len(data)
                yield data
            if done + SLACK + width < self.stated:
                log.warning("%s is cut short, at %.0f%% of its stated length", self.name, 100 * done / self.stated)
            following = Arriving(self.descriptor).at(0, wanted := LONGEST_JUNK // width * width + width)
            names = {following[pad : pad + 4] for pad in (0, 1, -self.stated % 8)}
            if names & DIALECTS.keys():
                raise InputError(f"{self.name} holds several files in a row; send them as one WAV stream")
            if len(following) < wanted or names & KNOWN or following.startswith((b"ID3", b"APETAGEX")):
                return
            yield following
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
