"""Decoding by libsndfile, for the files that it reads whole."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import soundfile as sf
from numpy.typing import NDArray

from rtsep.audio.chunks import PIECE, Bytes, Chunk
from rtsep.audio.decoding.layout import (
    FLAC_FRAME,
    MPEG_FRAME,
    SLACK,
    CutShortError,
    Part,
    after_tags,
)
from rtsep.core.arrays import Floats
from rtsep.core.blocks import BLOCK

SAMPLE_BYTES = {"PCM_U8": 1, "PCM_S8": 1, "PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4, "DOUBLE": 8}
PLAIN = {**SAMPLE_BYTES, "ULAW": 1, "ALAW": 1}  # can be decoded from any frame on, with no header
UNKNOWN_LENGTH = 2**62  # frames; libsndfile reports at least this many
MPEG_PADDING = 3 * 1152  # frames that encoders may count or not
_SET_RAW_START, _NEEDS_BYTE_SWAP = 0x1090, 0x1110  # commands of libsndfile's that soundfile does not wrap


class _Forward(sf.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        """Or else soundfile seeks after each read, which is slow in compressed audio and fails near damage."""
        return False


@contextmanager
def sound_file(path: Path) -> Iterator[tuple[sf.SoundFile, int]]:
    """With its descriptor. Through that, the contents decide the format, and the system names any failure."""
    with path.open("rb", buffering=0) as raw, _Forward(raw.fileno(), closefd=False) as file:
        yield file, raw.fileno()


@dataclass(frozen=True)
class Samples:
    """How plain samples are laid out, so that they can be read past the length that a header states."""

    rate: int
    channels: int
    subtype: str
    endian: str
    low_24: bool = False  # 24 bits at the bottom of 32, as ALSA has them

    @classmethod
    def of(cls, file: sf.SoundFile, data: Bytes, chunks: Sequence[Chunk], start: int) -> "Samples":
        swapped = bool(sf._snd.sf_command(file._file, _NEEDS_BYTE_SWAP, sf._ffi.NULL, 0))
        found = cls(
            file.samplerate, file.channels, file.subtype, "BIG" if swapped == (sys.byteorder == "little") else "LITTLE"
        )
        form = next((data.at(chunk.start, min(chunk.size, 20)) for chunk in chunks if chunk.name == b"fmt "), b"")
        frame_bytes, bits = int.from_bytes(form[12:14], "little"), form[18:20] or form[14:16]
        if frame_bytes != 4 * file.channels or bits != b"\x18\0" or file.subtype == "FLOAT":
            return found
        steps = range(start, data.size, 4 * max(1024, (data.size - start) // 256))
        words = np.frombuffer(b"".join(data.at(at, min(4096, data.size - at) // 4 * 4) for at in steps), "<u4")
        if np.isin(words >> 24, (0, 255)).all() and (
            (words & 255).any() or (not len(words) and file.subtype == "PCM_24")
        ):
            return replace(found, subtype="PCM_32", low_24=True)
        return found if (words & 255).any() else replace(found, subtype="PCM_32")

    @property
    def frame_bytes(self) -> int:
        return self.channels * PLAIN[self.subtype]

    def open(self, descriptor: int) -> sf.SoundFile:
        return _Forward(descriptor, "r", self.rate, self.channels, self.subtype, self.endian, "RAW", closefd=False)

    def read(self, file: sf.SoundFile, frames: int, size: int) -> Iterator[Floats]:
        for block in _decoded(file, frames, size, "int32" if self.low_24 else "float32"):
            yield (block << 8).astype(np.float32) / np.float32(2**31) if self.low_24 else block


def picked(blocks: Iterator[Floats], channels: Sequence[int]) -> Iterator[Floats]:
    return (block if list(channels) == list(range(block.shape[1])) else block[:, channels] for block in blocks)


def _decoded(file: sf.SoundFile, frames: int, size: int = BLOCK, dtype: str = "float32") -> Iterator[NDArray[Any]]:
    """Never asks for more than `frames`: libsndfile would decode past the stated length, and throw that away."""
    while frames and len(block := file.read(min(size, frames), dtype, always_2d=True)):
        frames -= len(block)
        yield block


@dataclass(frozen=True)
class WholeFile:
    """A file that libsndfile reads to its end."""

    path: Path
    frames: int

    def blocks(self, channels: Sequence[int]) -> Iterator[Floats]:
        with sound_file(self.path) as (file, _):
            yield from picked(_decoded(file, self.frames), channels)


@dataclass(frozen=True)
class SampleRun:
    """Plain samples, wherever their header says that they end."""

    path: Path
    frames: int
    samples: Samples
    start: int

    def blocks(self, channels: Sequence[int]) -> Iterator[Floats]:
        with self.path.open("rb", buffering=0) as raw, self.samples.open(raw.fileno()) as file:
            sf._snd.sf_command(file._file, _SET_RAW_START, sf._ffi.new("int64_t *", self.start), 8)
            file.seek(0)
            yield from picked(self.samples.read(file, self.frames, BLOCK), channels)


def _counted(file: sf.SoundFile, descriptor: int, data: Bytes, part: Part) -> int | None:
    """The frames in compressed audio, which only decoding shows. None if libsndfile does not get them all."""
    flac, mpeg, known = file.format == "FLAC", file.subtype.startswith("MPEG"), file.frames < UNKNOWN_LENGTH
    xing = file.format == "MP3" and part.promised  # without that frame, the length is an estimate
    if flac and not known:
        return None
    try:
        frames = sum(map(len, _decoded(file, file.frames + MPEG_PADDING * bool(xing))))
    except sf.LibsndfileError:
        if flac:
            raise
        return None
    if (flac and frames < file.frames) or (xing and frames < file.frames - MPEG_PADDING):
        raise CutShortError(frames / file.frames)
    if not (flac or mpeg):  # an Ogg file with gaps has fewer than its last page counts
        return None if known and frames < file.frames - file.samplerate // 100 else frames
    unread = after_tags(data, os.lseek(descriptor, 0, os.SEEK_CUR))
    rest = data.at(unread, min(PIECE, (part.samples.stop if part.samples else data.size) - unread))
    return None if re.search(FLAC_FRAME if flac else MPEG_FRAME, rest) else frames


def _logged_as_cut_short(file: sf.SoundFile) -> bool:
    """Of the rare formats, only libsndfile's log knows."""
    sizes = re.findall(r"(?:data :|SSND :|BODY :|Data length) (\d+) \(?should be (\d+)", file.extra_info)
    sizes += [(stated, file.frames) for stated in re.findall(r"(?:Frames|Cols) *: (\d+)", file.extra_info)[-1:]]
    said = re.search("[Ss]eems to be (a )?truncated", file.extra_info)
    return bool(said) or any(int(true) + SLACK < int(stated) for stated, true in sizes)


def decoder_for(
    path: Path, file: sf.SoundFile, descriptor: int, data: Bytes, part: Part
) -> WholeFile | SampleRun | None:
    """What gives all of the file's audio, if libsndfile can."""
    plain = file.subtype in PLAIN and file.format != "FLAC"
    if part.samples is None:
        if plain and _logged_as_cut_short(file):
            raise CutShortError
    elif file.subtype in PLAIN:
        samples = Samples.of(file, data, part.chunks, part.samples.start)
        return SampleRun(path, len(part.samples) // samples.frame_bytes, samples, part.samples.start)
    elif not part.stated_truly and (part.stale or not file.frames or len(part.samples) > 2**30):
        return None
    frames = file.frames if plain else _counted(file, descriptor, data, part)
    return None if frames is None else WholeFile(path, frames)
