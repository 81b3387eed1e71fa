"""The one reader: all of the audio in a file or a pipe, or one message that says why not.

libsndfile decodes what it reads whole, and the user's ffmpeg the rest.
"""

import logging
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Protocol

import numpy as np
import soundfile as sf

from rtsep.audio.chunks import Bytes
from rtsep.audio.decoding import ffmpeg
from rtsep.audio.decoding.layout import CutShortError, Part, parts_of
from rtsep.audio.decoding.pipes import Arriving, Pipe, is_pipe, pipe_header
from rtsep.audio.decoding.sndfile import decoder_for, sound_file
from rtsep.audio.decoding.tracks import Tracks, check_channels, open_tracks
from rtsep.audio.drafts import draft_in
from rtsep.audio.metadata import Metadata, tags_of
from rtsep.core.arrays import Floats
from rtsep.core.samples import check_sound
from rtsep.errors import InputError
from rtsep.limits import check_rate

log = logging.getLogger("rtsep")

STANDARD_STREAM = Path("-")
MOST_PARTS = 1000  # files joined end to end; each costs two runs of ffmpeg to open


class Decoder(Protocol):
    def blocks(self, channels: Sequence[int]) -> Iterator[Floats]: ...


@dataclass(frozen=True)
class Source:
    """An opened recording."""

    name: str  # for messages
    path: Path  # as the user named it
    rate: int
    channels: tuple[int, ...]  # the file's channels that are read, from 0
    frames: int | None  # None for a pipe
    format: str
    subtype: str
    metadata: Metadata
    decoder: Decoder

    @property
    def seconds(self) -> float:
        """0 for a pipe."""
        return (self.frames or 0) / self.rate

    @property
    def pipe(self) -> Decoder | None:
        """None for a file, which can be read ahead, and more than once."""
        return self.decoder if self.frames is None else None

    @property
    def converted(self) -> bool:
        """Whether ffmpeg decodes it."""
        return isinstance(self.decoder, Tracks)

    @property
    def track_names(self) -> tuple[str, ...]:
        """What the recorder calls each channel that is read, or ""."""
        return tuple(self.metadata.track_names[channel] for channel in self.channels)

    def named(self, track_names: Sequence[str]) -> "Source":
        """With these names for the channels that are read."""
        new = dict(zip(self.channels, track_names, strict=True))
        names = tuple(new.get(channel, old) for channel, old in enumerate(self.metadata.track_names))
        return replace(self, metadata=replace(self.metadata, track_names=names))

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
        done = 0
        with _explained(self.name):
            for block in self.decoder.blocks(self.channels):
                if self.pipe is None:
                    check_sound(block, self.rate, self.name, done)
                done += len(block)
                yield block
            if self.frames and done < self.frames:
                raise CutShortError(done / self.frames)
        if not done:
            raise InputError(f"{self.name} holds no audio")

    def read(self) -> Floats:
        return np.concatenate(list(self.blocks()))


def _repair_command(path: Path, has_tracks: bool) -> str:
    """It keeps every track, and their timestamps."""
    path = path.absolute() if ":" in str(path) or str(path).startswith("-") else path  # or else ffmpeg sees no file
    how = "-map 0:V? -map 0:a -c copy" if has_tracks else "-vn -c:a pcm_f32le -rf64 auto"
    target = path.with_name(f"{path.stem}-repaired.{'mkv' if has_tracks else 'wav'}")
    join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    return join(["ffmpeg", "-i", str(path), *how.split(), str(target)])


@contextmanager
def _explained(name: str, repair: str | None = None) -> Iterator[None]:
    try:
        yield
    except CutShortError as error:
        share = f"{min(error.args[0], 0.99):.0%}" if error.args else "only some"
        remedy = f". Copy it again, or keep what there is with: {repair}" if repair else ""
        raise InputError(f"{name} is cut short: it has {share} of the audio that its header promises{remedy}") from None
    except (sf.LibsndfileError, ffmpeg.FfmpegError) as error:
        raise InputError(f"{name} is damaged or cut short: {getattr(error, 'error_string', error)}") from None
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}") from None


def _by_libsndfile(path: Path, name: str, data: Bytes, part: Part) -> Source | None:
    """None if it cannot open the file, or would not get all of its audio."""
    with ExitStack() as stack:
        try:
            file, descriptor = stack.enter_context(sound_file(path))
        except sf.LibsndfileError:
            return None
        rate, count = check_rate(file.samplerate, name), check_channels(file.channels, name)
        metadata = Metadata.of(tags_of(file), data, part.chunks, count)
        if (decoder := decoder_for(path, file, descriptor, data, part)) is None:
            return None
        channels = tuple(range(count))
        return Source(name, path, rate, channels, decoder.frames, file.format, file.subtype, metadata, decoder)


def _by_ffmpeg(path: Path, name: str, data: Bytes, parts: list[Part]) -> Source:
    first = parts[0]
    if first.samples is not None and not first.samples and len(parts) == 1:
        raise InputError(f"{name} holds no audio")
    if first.headless:
        raise InputError(f"{name} is damaged or cut short: its header or index is not complete; copy it again")
    unknown = f"{name} is not in an audio format that rtsep reads"
    if not ffmpeg.is_installed():
        needs = f"{name} needs ffmpeg to be read whole:" if first.kind else f"{unknown} by itself. If it holds sound,"
        raise InputError(f"{needs} {ffmpeg.INSTALL}")
    try:
        tracks, rate, subtype, metadata = open_tracks(path, data, parts, name)
    except ffmpeg.FfmpegError:
        if first.kind:
            raise
        raise InputError(unknown) from None
    return Source(name, path, rate, tuple(range(len(tracks.columns))), tracks.frames, "WAV", subtype, metadata, tracks)


def open_file(path: Path, name: str | None = None) -> Source:
    name = name or str(path)
    with _explained(name), path.open("rb") as file:
        if not (data := Bytes(file)).size:
            raise InputError(f"{name} is empty")
        if len(parts := list(islice(parts_of(data), MOST_PARTS + 1))) > MOST_PARTS:
            raise InputError(f"{name} is more than {MOST_PARTS} files joined end to end; convert it to one first")
        with _explained(name, _repair_command(path, parts[0].has_tracks) if name == str(path) else None):
            if short := next((part for part in parts if part.cut_short and not part.headless), None):
                raise CutShortError(short.end / short.promised)
            simple = len(parts) == 1 and not parts[0].has_tracks
            source = _by_libsndfile(path, name, data, parts[0]) if simple else None
            source = source or _by_ffmpeg(path, name, data, parts)
    if not source.frames:
        raise InputError(f"{name} holds no audio")
    if any(part.stale for part in parts):
        log.info("%s holds more audio than its header states; all %.1f s are read", name, source.seconds)
    if parts[-1].unfinished:
        log.warning("%s was cut short, or never closed by its recorder; it holds %.1f s", name, source.seconds)
    return source


def _as_it_arrives(arriving: Arriving, name: str, path: Path) -> Source | None:
    """None unless the pipe has plain samples."""
    with pipe_header(arriving) as found:
        if found is None:
            return None
        file, chunks, stated = found
        rate, count = check_rate(file.samplerate, name), check_channels(file.channels, name)
        metadata = Metadata.of(tags_of(file), arriving, chunks, count)
        pipe = Pipe.of(name, arriving, file, chunks, stated)
        return Source(name, path, rate, tuple(range(count)), None, file.format, file.subtype, metadata, pipe)


@contextmanager
def opened(path: Path, as_it_arrives: bool = False) -> Iterator[Source]:
    """A file, or a pipe ("-" is standard input). A pipe is first saved whole, unless it is wanted as it arrives."""
    if path != STANDARD_STREAM and not path.is_fifo():
        yield open_file(path)
        return
    name = "standard input" if path == STANDARD_STREAM else str(path)
    with ExitStack() as stack:
        with _explained(name):
            stream = sys.stdin.buffer if path == STANDARD_STREAM else stack.enter_context(path.open("rb"))
            if stream.isatty():
                raise InputError(f"{name} is a terminal; pipe a WAV stream into it")
            source, taken = None, b""
            if as_it_arrives and is_pipe(stream):
                arriving = Arriving(stream.fileno())
                if (source := _as_it_arrives(arriving, name, path)) is None and (taken := bytes(arriving.taken)):
                    log.info("%s is not plain WAV, so it is read to its end first", name)
            if source is None:
                copy = stack.enter_context(draft_in(Path(tempfile.gettempdir()), 0o600))
                with copy.open("wb") as file:
                    file.write(taken)
                    shutil.copyfileobj(stream, file)
                source = replace(open_file(copy, name), path=path)
        yield replace(source, frames=None) if as_it_arrives else source
