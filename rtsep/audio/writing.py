"""The one writer: audio files in the input's sample format, or a WAV stream on standard output."""

import errno
import io
import logging
import os
import struct
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

import numpy as np
import soundfile as sf

from rtsep.audio.decoding.sndfile import SAMPLE_BYTES
from rtsep.audio.metadata import Metadata, append
from rtsep.audio.reading import STANDARD_STREAM, Source
from rtsep.audio.staging import Staging
from rtsep.core.arrays import Floats
from rtsep.core.blocks import BLOCK
from rtsep.errors import InputError

log = logging.getLogger("rtsep")

FORMATS = {
    **dict.fromkeys((".wav", ".wave", ".bwf"), "WAV"),
    **dict.fromkeys((".aif", ".aiff", ".aifc"), "AIFF"),
    **dict.fromkeys((".ogg", ".oga", ".opus"), "OGG"),
    **{f".{name.lower()}": name for name in ("RF64", "W64", "CAF", "AU", "FLAC", "MP3")},
}
# What ffmpeg reads for rtsep, and nothing writes.
FOREIGN = (
    *(".m4a", ".m4b", ".aac", ".ac3", ".eac3", ".mka", ".weba", ".wma", ".amr", ".mp2", ".wv", ".ape", ".tta", ".3ga"),
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".3gp", ".avi", ".wmv", ".flv", ".mxf", ".ogv", ".mpg", ".mpeg"),
    *(".ts", ".mts", ".m2ts"),
)
UNBOUNDED = "FLOAT", "DOUBLE"
LOSSY = "VORBIS", "OPUS", "MPEG_LAYER_III"
LARGEST_WAV = 2**32 - 2**20  # bytes of audio; more needs RF64
FASTEST_VORBIS = 200_000  # Hz; past this, the encoder takes the process down


@dataclass(frozen=True)
class Encoding:
    """What an output takes from its input."""

    rate: int
    subtype: str = "FLOAT"
    metadata: Metadata = field(default_factory=Metadata)

    @classmethod
    def like(cls, source: Source) -> "Encoding":
        return cls(source.rate, source.subtype, source.metadata).with_tracks(source.track_names)

    def with_tracks(self, names: tuple[str, ...]) -> "Encoding":
        return replace(self, metadata=replace(self.metadata, track_names=names))

    def subtype_in(self, suffix: str) -> str:
        """The input's sample format, or the nearest that this kind of file has."""
        container = FORMATS[suffix]
        if container in ("OGG", "MP3"):
            opus = suffix == ".opus" or self.subtype == "OPUS"
            return "MPEG_LAYER_III" if container == "MP3" else "OPUS" if opus else "VORBIS"
        own = [self.subtype] * (self.subtype in (*SAMPLE_BYTES, "ULAW", "ALAW"))
        deep = ["PCM_24"] * (SAMPLE_BYTES.get(self.subtype, 0) > 2 or self.subtype.endswith(("_20", "_24", "_32")))
        return next(subtype for subtype in (*own, *deep, "PCM_16") if sf.check_format(container, subtype))


class Sink(Protocol):
    def write(self, block: Floats) -> None: ...


def share_out(block: Floats, sinks: Sequence[Sink]) -> None:
    """All channels to one sink, or each to its own."""
    for sink, channels in zip(sinks, np.split(block, len(sinks), 1), strict=True):
        sink.write(channels)


def is_audio_name(path: Path) -> bool:
    """Whether `-o path` names one file, and not a folder."""
    if path.suffix.lower() in FOREIGN:
        raise InputError(f"rtsep cannot write {path.suffix} files; use one of {' '.join(sorted(FORMATS))}")
    return path == STANDARD_STREAM or (path.suffix.lower() in FORMATS and not path.is_dir())


def named_after(source: Source, part: str, shares_stem: bool = False) -> str:
    """The name of an input's output: interview.flac gives interview.PART.flac, and what ffmpeg decodes gives WAV.

    Where another input has the same stem, interview.mp4 gives interview.mp4.PART.wav.
    """
    if (path := source.path) == STANDARD_STREAM:
        return f"stdin.{part}.wav"
    kind = FORMATS.get(path.suffix.lower())
    if kind == "WAV" or (kind and not source.converted):
        return f"{path.stem}.{part}{path.suffix}"
    return f"{path.name if shares_stem else path.stem}.{part}.wav"


class _Spool:
    """Keeps the audio as floats until its length and peak are known: they decide the header and the level."""

    def __init__(self, folder: Path, channels: int) -> None:
        self.file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self.channels, self.frames, self.peak = channels, 0, 0.0

    def write(self, block: Floats) -> None:
        samples = np.ascontiguousarray(block, np.float32)
        self.file.write(samples.data)
        self.frames += len(samples)
        self.peak = max(self.peak, float(samples.max(initial=0)), -float(samples.min(initial=0)))

    def blocks(self) -> Iterator[Floats]:
        self.file.seek(0)
        while data := self.file.read(4 * self.channels * BLOCK):
            yield np.frombuffer(data, np.float32).reshape(-1, self.channels)


@contextmanager
def write_errors(path: Path) -> Iterator[None]:
    """Turns libsndfile's failures into the system's."""
    try:
        yield
    except (sf.LibsndfileError, AssertionError) as error:  # soundfile asserts that a write was whole
        number = sf._ffi.errno
        if number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EPIPE):
            raise OSError(number, os.strerror(number)) from None
        raise InputError(f"cannot write {path}: {getattr(error, 'error_string', 'the write was cut short')}") from None


@contextmanager
def _created(draft: Path, path: Path, encoding: Encoding, channels: int, frames: int) -> Iterator[sf.SoundFile]:
    container, subtype = FORMATS[path.suffix.lower()], encoding.subtype_in(path.suffix.lower())
    if subtype == "VORBIS" and encoding.rate > FASTEST_VORBIS:
        raise InputError(f"cannot write {path}: Ogg Vorbis goes up to {FASTEST_VORBIS} Hz; write a .flac or .wav file")
    metadata, width = encoding.metadata, SAMPLE_BYTES.get(subtype, 1)
    trailer = metadata.trailer(container, path, channels, 8 * width) if frames else b""
    if frames * channels * width + len(trailer) > LARGEST_WAV:
        if container == "AIFF":
            raise InputError(f"{path} would pass AIFF's limit of 4 GiB; write a .wav file")
        container = "RF64" if container == "WAV" else container
    options = {"format": container, "closefd": False, "compression_level": 0.1 if subtype in LOSSY else None}
    with write_errors(path), draft.open("w+b") as raw:
        raw.write(metadata.lead(container))
        raw.flush()
        with sf.SoundFile(raw.fileno(), "w", encoding.rate, channels, subtype, **options) as file:
            metadata.write_to(file)
            yield file
    if trailer:
        with draft.open("r+b") as raw:
            append(raw, trailer)


def _quantised(block: Floats, subtype: str) -> Floats:
    """Rounded to the nearest step, because libsndfile's own conversion rounds down."""
    if subtype not in ("PCM_U8", "PCM_S8", "PCM_16"):
        return block
    steps = np.float32(2 ** (8 * SAMPLE_BYTES[subtype] - 1))
    rounded: Floats = np.rint(block * steps) / steps
    return rounded


@contextmanager
def file_sink(draft: Path, path: Path, encoding: Encoding, channels: int) -> Iterator[Sink]:
    """Writes the draft of `path`."""
    with _created(draft, path, encoding, channels, 0):
        pass  # a format that cannot take this rate, or this many channels, says so now
    spool = _Spool(draft.parent, channels)
    with spool.file:
        yield spool
        with _created(draft, path, encoding, channels, spool.frames) as file:
            gain = 1 if file.subtype in UNBOUNDED or spool.peak <= 1 else 1 / spool.peak
            if gain < 1:
                log.warning("%s is %.2f dB lower than its input, or it would clip", path, -20 * np.log10(gain))
            for block in spool.blocks():
                file.write(_quantised(block if gain == 1 else block * np.float32(gain), file.subtype))


class _PipeSink:
    """libsndfile will not write WAV to a pipe, so this writes the header, with the length left open."""

    def __init__(self, encoding: Encoding, channels: int) -> None:
        if sys.stdout.isatty():
            raise InputError("standard output is a terminal; pipe it into another program, or name a file with -o")
        subtype = encoding.subtype_in(".wav")
        subtype = subtype if subtype in SAMPLE_BYTES else "PCM_16"
        width, kind, open_ended = SAMPLE_BYTES[subtype], 3 if subtype in UNBOUNDED else 1, 0xFFFFFFFF
        layout = kind, channels, encoding.rate, encoding.rate * channels * width, channels * width, 8 * width
        self._header = struct.pack(
            "<4sI8sIHHIIHH4sI", b"RIFF", open_ended, b"WAVEfmt ", 16, *layout, b"data", open_ended
        )
        self._encoded = io.BytesIO()
        self._file = sf.SoundFile(self._encoded, "w", encoding.rate, channels, subtype, "LITTLE", "RAW")
        self.clipped = 0

    def write(self, block: Floats) -> None:
        if self._file.subtype not in UNBOUNDED:
            self.clipped += int(np.count_nonzero(np.abs(block) > 1))
        self._file.write(_quantised(block, self._file.subtype))
        try:
            sys.stdout.buffer.write(self._header + self._encoded.getvalue())
            sys.stdout.buffer.flush()
        except OSError as error:
            if sys.platform == "win32" and error.errno == errno.EINVAL:  # its way of saying that the reader has left
                raise OSError(errno.EPIPE, os.strerror(errno.EPIPE)) from None
            raise
        self._header = b""
        self._encoded.seek(0)
        self._encoded.truncate()


@contextmanager
def sink(staging: Staging, path: Path, encoding: Encoding, channels: int) -> Iterator[Sink]:
    """Integer files are lowered as a whole if they would clip. A pipe cannot be, so it reports what it clipped."""
    if path != STANDARD_STREAM:
        with file_sink(staging.draft(path), path, encoding, channels) as file:
            yield file
        return
    pipe = _PipeSink(encoding, channels)
    yield pipe
    if pipe.clipped:
        log.warning("%d samples were clipped; send float audio (ffmpeg: -c:a pcm_f32le) to avoid that", pipe.clipped)


def write(staging: Staging, path: Path, audio: Floats, encoding: Encoding) -> None:
    """A whole (frames, channels) array."""
    with sink(staging, path, encoding, audio.shape[1]) as file:
        file.write(audio)
