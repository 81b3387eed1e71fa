"""The one reader: any file that libsndfile opens, or a WAV stream on standard input."""

import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import soundfile as sf

from rtsep.audio.metadata import Metadata
from rtsep.core.arrays import Floats
from rtsep.core.blocks import BLOCK
from rtsep.core.samples import check_sound
from rtsep.errors import InputError
from rtsep.limits import MOST_CHANNELS, check_rate

STANDARD_STREAM = Path("-")
PIPE_BLOCK = 0.01  # seconds: how long a pipe's audio waits to be read
HEADER_ONLY = 4096  # bytes: a file with no frames that is larger than this has lost its length
OPEN_ENDED = 0x7FFF0000  # bytes; from here on, a stated length is what pipes write for "unknown"
_SIZES = re.compile(r"(?:data|SSND) : (\d+) \(should be (\d+)\)")  # in libsndfile's log
_UNRECOGNISED, _UNSUPPORTED = 1, 18  # libsndfile's error numbers


@dataclass(frozen=True)
class Source:
    """An opened recording."""

    name: str  # for messages
    path: Path
    rate: int
    channels: tuple[int, ...]  # the file's channels that are read, from 0
    frames: int | None  # None for a pipe
    format: str
    subtype: str
    metadata: Metadata
    pipe: sf.SoundFile | None = None
    converted: bool = False  # decoded by ffmpeg
    saved: Path | None = None

    @property
    def seconds(self) -> float:
        """0 for a pipe."""
        return (self.frames or 0) / self.rate

    def pick(self, channels: Sequence[int] | None) -> "Source":
        """Only these channels, counted from 1. None keeps them all."""
        if channels is None:
            return self
        if not 1 <= min(channels) <= max(channels) <= len(self.channels):
            raise InputError(
                f"{self.name} has {len(self.channels)} channel(s), so --channels cannot pick from {channels}"
            )
        return replace(self, channels=tuple(self.channels[number - 1] for number in channels))

    def blocks(self) -> Iterator[Floats]:
        """(frames, channels) from the start. A file must be free of NaN; in a pipe the engine counts it as a glitch."""
        size, done = round(PIPE_BLOCK * self.rate) if self.pipe is not None else BLOCK, 0
        with (
            _explained(self.name, self.path),
            _open(self.saved or self.path, self.name) if self.pipe is None else self.pipe as file,
        ):
            whole = self.channels == tuple(range(file.channels))
            while len(block := file.read(size, "float32", always_2d=True)):
                block = block if whole else block[:, self.channels]
                if self.pipe is None:
                    check_sound(block, self.rate, self.name, done)
                done += len(block)
                yield block
        if not done:
            raise InputError(f"{self.name} holds no audio")

    def read(self) -> Floats:
        return np.concatenate(list(self.blocks()))


def _convert_command(path: Path) -> str:
    target = path.with_name(f"{path.stem}-converted.wav")
    return shlex.join(["ffmpeg", "-i", str(path), "-vn", "-c:a", "pcm_s24le", "-rf64", "auto", str(target)])


@contextmanager
def _explained(name: str, path: Path) -> Iterator[None]:
    try:
        yield
    except sf.LibsndfileError as error:
        if error.code not in (_UNRECOGNISED, _UNSUPPORTED):
            raise InputError(f"{name} is damaged or cut short: {error.error_string}") from None
        remedy = f"convert it with: {_convert_command(path)}" if name == str(path) else "send it as `-f wav`"
        if error.code == _UNSUPPORTED:
            raise InputError(f"{name} has a sample encoding that rtsep cannot read; {remedy}") from None
        raise InputError(
            f"{name} is not in an audio format that rtsep reads. If it is M4A or a video, {remedy}"
        ) from None
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}") from None


@contextmanager
def _open(path: Path, name: str) -> Iterator[sf.SoundFile]:
    """Through a descriptor, so that the contents decide the format, and the system names any failure."""
    with path.open("rb") as raw:
        if path.is_file() and not path.stat().st_size:
            raise InputError(f"{name} is empty")
        with sf.SoundFile(raw.fileno(), closefd=False) as file:
            yield file


def _describe(file: sf.SoundFile, name: str, path: Path) -> Source:
    if file.channels > MOST_CHANNELS:
        raise InputError(f"{name} has {file.channels} channels; rtsep reads up to {MOST_CHANNELS}")
    rate, channels = check_rate(file.samplerate, name), tuple(range(file.channels))
    return Source(name, path, rate, channels, file.frames, file.format, file.subtype, Metadata.of(file))


def open_file(path: Path, name: str | None = None) -> Source:
    name = name or str(path)
    with _explained(name, path), _open(path, name) as file:
        if not file.frames and path.stat().st_size > HEADER_ONLY:
            raise InputError(
                f"{name} has data, but its header gives no length, as happens in a pipe or a crash. "
                f"Repair it with: {_convert_command(path).replace(' -i ', ' -ignore_length 1 -i ', 1)}"
            )
        if not file.frames:
            raise InputError(f"{name} holds no audio")
        sizes = _SIZES.search(file.extra_info)
        if sizes and int(sizes[2]) + 16 < int(sizes[1]) < OPEN_ENDED:
            raise InputError(
                f"{name} is cut short: it has {int(sizes[2]) / int(sizes[1]):.0%} of the audio that its header "
                f"promises. Copy it again, or keep what there is with: {_convert_command(path)}"
            )
        return _describe(file, name, path)


@contextmanager
def opened(path: Path, as_it_arrives: bool = False) -> Iterator[Source]:
    """A file, or a pipe ("-" is standard input). A pipe is first saved whole, unless it is wanted as it arrives."""
    if path != STANDARD_STREAM and not path.is_fifo():
        yield open_file(path)
        return
    name = "standard input" if path == STANDARD_STREAM else str(path)
    with ExitStack() as stack:
        with _explained(name, path):
            stream = sys.stdin.buffer if path == STANDARD_STREAM else stack.enter_context(path.open("rb"))
            if stream.isatty():
                raise InputError(f"{name} is a terminal; pipe a WAV stream into it")
            if as_it_arrives:
                file = stack.enter_context(sf.SoundFile(stream.fileno(), closefd=False))
                if not file.frames:
                    raise InputError(f"{name} has a header that gives no length; send it as plain WAV, not RF64")
                source = replace(_describe(file, name, path), frames=None, pipe=file)
            else:
                copy = stack.enter_context(tempfile.NamedTemporaryFile(prefix="rtsep-"))
                shutil.copyfileobj(stream, copy)
                copy.flush()
                source = replace(open_file(Path(copy.name), name), path=path, saved=Path(copy.name))
        yield source
