"""Excerpts from all over a long recording, got by seeking, so that hours take no longer than minutes."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import soundfile as sf

from rtsep.audio.cards import Header
from rtsep.audio.decoding import ffmpeg
from rtsep.audio.decoding.sndfile import PLAIN, SampleRun, picked
from rtsep.audio.decoding.survey import Stream, contents_of
from rtsep.audio.decoding.tracks import check_channels
from rtsep.audio.metadata import Metadata
from rtsep.audio.reading import Source, opened
from rtsep.core.arrays import Floats
from rtsep.core.blocks import BLOCK, Tape, side_by_side
from rtsep.core.channels import find_faults
from rtsep.core.spool import Spool
from rtsep.errors import InputError
from rtsep.limits import check_rate

WHOLE = 150  # seconds up to which all of a recording is heard
PLACES, EXCERPT = 20, 6  # and seconds at each
GOLDEN = 0.618  # its multiples fall evenly between 0 and 1
OPENING = 300  # seconds of separate recorders' files, which cannot be cut alike


@dataclass(frozen=True)
class Kept:
    """A decoder of audio that has been decoded."""

    audio: Spool

    def blocks(self, channels: Sequence[int]) -> Iterator[Floats]:
        return picked(self.audio.blocks(), channels)


@dataclass(frozen=True)
class Glance:
    source: Source  # of the excerpts, joined
    seconds: float  # of the recording


def _spans(seconds: float, opening: bool) -> list[tuple[float, float]]:
    """The start and the length of each excerpt."""
    if opening or seconds <= WHOLE:
        return [(0, min(seconds, OPENING))]
    part = seconds / PLACES  # each has one, at a place of its own: evenly spaced, they could all miss a talker
    return [(int(k * part + (k + 1) * GOLDEN % 1 * (part - EXCERPT)), EXCERPT) for k in range(PLACES)]


def _from_source(source: Source, spans: Iterable[tuple[float, float]]) -> Iterator[Floats]:
    """Plain samples can be read from anywhere. Anything else is read through."""
    tape, run = Tape(source.blocks(), len(source.channels)), source.decoder
    for start, frames in (np.rint(np.multiply(span, source.rate)).astype(int).tolist() for span in spans):
        if isinstance(run, SampleRun):
            excerpt = replace(run, start=run.start + start * run.samples.frame_bytes, frames=frames)
            yield from replace(source, decoder=excerpt, frames=frames).blocks()
        else:
            for _ in tape.pieces(start - tape.position):
                pass
            yield from tape.pieces(frames)


def _from_libsndfile(file: sf.SoundFile, spans: Iterable[tuple[float, float]]) -> Iterator[Floats]:
    for start, length in spans:
        file.seek(round(start * file.samplerate))
        yield from file.blocks(BLOCK, frames=round(length * file.samplerate), dtype="float32", always_2d=True)


def _from_ffmpeg(whole: ffmpeg.Input, stream: Stream, rate: int, spans: list[tuple[float, float]]) -> Iterator[Floats]:
    arguments, graph = list[str](), ""
    for k, (start, length) in enumerate(spans):
        arguments += replace(whole, options=("-ss", str(start), "-t", str(length))).arguments
        graph += f"[{k}:{stream.index}]aresample={rate}:first_pts=0,apad,atrim=end_sample={round(length * rate)}[{k}x];"
    graph += "".join(f"[{k}x]" for k in range(len(spans))) + f"concat=n={len(spans)}:v=0:a=1"
    output = "-filter_complex", graph, "-ac", str(stream.channels), "-vn", "-f", "f32le", "-"
    with ffmpeg.running("ffmpeg", [*arguments, *output]) as out:
        while samples := out.read(4 * stream.channels * BLOCK):
            yield np.frombuffer(samples, "<f4").reshape(-1, stream.channels)


def _source(path: Path, rate: int, names: Sequence[str], blocks: Iterable[Floats], stack: ExitStack) -> Source:
    audio, channels = stack.enter_context(Spool(len(names))).extend(blocks), tuple(range(len(names)))
    metadata = Metadata(track_names=tuple(names))
    return Source(str(path), path, rate, channels, len(audio), "WAV", "FLOAT", metadata, Kept(audio))


def _compressed(path: Path, seconds: float, opening: bool, stack: ExitStack) -> Source | None:
    """The one reader would first decode all of it, to check its length. None leaves the file to that reader."""
    name, spans = str(path), _spans(seconds, opening)
    with suppress(sf.LibsndfileError), path.open("rb") as raw, sf.SoundFile(raw.fileno(), closefd=False) as file:
        if file.subtype in PLAIN and file.format != "FLAC":
            return None
        rate, count = check_rate(file.samplerate, name), check_channels(file.channels, name)
        return _source(path, rate, [""] * count, _from_libsndfile(file, spans), stack)
    with suppress(ffmpeg.FfmpegError, FileNotFoundError):
        streams = contents_of(whole := ffmpeg.Input(path, 0, path.stat().st_size), name).streams
        rate, tracks = check_rate(max(stream.rate for stream in streams), name), []
        check_channels(sum(stream.channels for stream in streams), name)
        for stream in streams:
            titles = [stream.title * (len(streams) > 1)] * stream.channels
            track = _source(path, rate, titles, _from_ffmpeg(whole, stream, rate, spans), stack)
            doubled = len(streams) > 1 and stream.channels == 2
            tracks.append(
                track.pick([k + 1 for k in find_faults(track.blocks()).working(2) or [0]] if doubled else None)
            )
        names = [title for track in tracks for title in track.track_names]
        return _source(path, rate, names, side_by_side(track.blocks() for track in tracks), stack)
    return None


def glance(path: Path, stack: ExitStack, opening: bool = False) -> Glance:
    """Equally long files are heard at the same places. `opening` hears the first minutes instead."""
    stated = Header.of(path, listening=True).seconds if path.is_file() else 0
    with suppress(InputError):  # the reader names the fault better
        if stated > WHOLE and (source := _compressed(path, stated, opening, stack)) and source.frames:
            return Glance(source, stated)
    source = stack.enter_context(opened(path))
    excerpts = _from_source(source, _spans(source.seconds, opening))
    return Glance(
        replace(_source(path, source.rate, source.track_names, excerpts, stack), name=source.name), source.seconds
    )
