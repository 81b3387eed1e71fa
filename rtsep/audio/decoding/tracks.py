"""Decoding by ffmpeg: all of a file's audio tracks side by side, each at the times that its stamps give it."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from rtsep.audio.chunks import Bytes
from rtsep.audio.decoding.ffmpeg import FfmpegError, Input, running
from rtsep.audio.decoding.layout import CutShortError, Part
from rtsep.audio.decoding.survey import LONGEST_GAP, Contents, Track, contents_of, selection, survey
from rtsep.audio.metadata import Metadata
from rtsep.audio.metadata.markers import Marker
from rtsep.core.arrays import Floats
from rtsep.core.blocks import BLOCK, Tape, spliced
from rtsep.core.channels import find_faults
from rtsep.errors import InputError
from rtsep.limits import MOST_CHANNELS, check_rate

log = logging.getLogger("rtsep")

LEEWAY = 0.5  # seconds by which a whole track may differ from its stated length
_BY_DEPTH = "PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE"


def _decoded(track: Track) -> Iterator[Floats]:
    arguments, done = [*track.source.arguments, *selection(track.index, track.conversion), "-f", "f32le", "-"], 0
    with running("ffmpeg", arguments) as out:
        while frames := len(samples := out.read(4 * track.channels * BLOCK)) // (4 * track.channels):
            done += frames
            yield np.frombuffer(samples, "<f4", frames * track.channels).reshape(frames, -1)
    if done != track.decoded:
        raise FfmpegError("it changed while it was being read")


@dataclass(frozen=True)
class Tracks:
    parts: list[list[Track]]  # one after another, each with its tracks side by side
    columns: list[tuple[int, int]]  # each channel's track, and its place in that

    @property
    def frames(self) -> int:
        return sum(max(track.frames for track in part) for part in self.parts)

    def blocks(self, channels: Sequence[int]) -> Iterator[Floats]:
        """Only the tracks that are asked for are decoded. Those that end early are followed by silence."""
        columns = [self.columns[channel] for channel in channels]
        for part in self.parts:
            tapes = {k: Tape(spliced(_decoded(part[k]), part[k].edits), part[k].channels) for k, _ in columns}
            frames = max(track.frames for track in part)
            for done in range(0, frames, BLOCK):
                pieces = {k: tape.take(min(BLOCK, frames - done)) for k, tape in tapes.items()}
                yield np.stack([pieces[k][:, place] for k, place in columns], 1)


def check_channels(count: int, name: str) -> int:
    if count > MOST_CHANNELS:
        raise InputError(f"{name} has {count} channels; rtsep reads up to {MOST_CHANNELS}")
    return count


def _input(path: Path, part: Part) -> Input:
    """Only for WAV can ffmpeg be told to disbelieve a length."""
    if part.samples and not part.stated_truly:
        if part.kind in (b"RIFF", b"RIFX", b"RF64", b"BW64"):
            return Input(path, part.start, part.samples.stop, ("-ignore_length", "1"))
        if part.stale:
            raise FfmpegError("its header states too short a length")
    return Input(path, part.start, part.end)


def _tracks(contents: Contents, part: Part, rate: int, first: list[Track] | None, name: str) -> list[Track]:
    """At this rate, and with the channels of the first part's tracks."""
    conversions = [{"-ar": rate} for _ in contents.streams]
    if first and len(first) != len(conversions):
        raise InputError(f"{name} is several files joined, with different tracks; separate them one by one")
    for conversion, stream, model in zip(conversions, contents.streams, first or (), strict=False):
        conversion |= {"-ac": model.channels} if stream.channels != model.channels else {}
    tracks, complaints = survey(contents, conversions, rate)
    for stream, track in zip(contents.streams, tracks, strict=True):
        stated, gaps = 0 if part.open_ended else stream.seconds, sum(size for frame, size in track.edits if frame)
        if track.frames / rate < stated - LEEWAY:
            raise CutShortError(track.frames / rate / stated)
        if stated and gaps / rate > max(stated - track.decoded / rate, 0) + LEEWAY:
            raise InputError(f"{name} is damaged: its timestamps leave gaps for which its length has no room")
        if sum(max(length, 0) for _, length in track.edits) > LONGEST_GAP * rate:
            raise InputError(f"{name} is damaged: its timestamps leave gaps of more than {LONGEST_GAP // 60} minutes")
    if complaints:
        log.warning("%s has damage that ffmpeg passed over: %s", name, complaints[0])
    return tracks


def _tell_of_edits(track: Sequence[Track], rate: int, name: str) -> None:
    steps = [length / rate for part in track for frame, length in part.edits if frame]
    if filled := sum(step for step in steps if step > 0):
        log.info("%s has gaps in its timestamps; %.2f s of silence keeps it in time", name, filled)
    if cut := sum(-step for step in steps if step < 0):
        log.info("%s runs ahead of its timestamps; %.2f s of overlap is left out to keep it in time", name, cut)


def _microphones_in(track: Sequence[Track]) -> Sequence[int]:
    """Screen recorders save a mono microphone as stereo, doubled or beside an empty channel."""
    if track[0].channels != 2:
        return range(track[0].channels)
    return find_faults(block for part in track for block in _decoded(part)).working(2) or [0]


def open_tracks(path: Path, data: Bytes, layout: Sequence[Part], name: str) -> tuple[Tracks, int, str, Metadata]:
    """Also returns the rate and the sample format, which are the highest of the tracks', and the metadata."""
    first = contents_of(_input(path, layout[0]), name)
    rate, several = check_rate(max(stream.rate for stream in first.streams), name), len(first.streams) > 1
    check_channels(sum(stream.channels for stream in first.streams), name)
    parts = [_tracks(first, layout[0], rate, None, name)]
    parts += [_tracks(contents_of(_input(path, part), name), part, rate, parts[0], name) for part in layout[1:]]
    columns = []
    for k, track in enumerate(zip(*parts, strict=True)):
        _tell_of_edits(track, rate, f"Track {k + 1} of {name}" if several else name)
        columns += [(k, place) for place in (_microphones_in(track) if several else range(track[0].channels))]

    metadata = Metadata.of(first.tags, data, layout[0].chunks, len(columns))
    chapters = tuple(Marker(max(0, round(start * rate)), title.encode()) for start, title in first.chapters)
    names = tuple(first.streams[k].title for k, _ in columns) if several else metadata.track_names
    subtype = max((stream.subtype for stream in first.streams), key=_BY_DEPTH.index)
    return (
        Tracks(parts, columns),
        rate,
        subtype,
        replace(metadata, markers=metadata.markers or chapters, track_names=names),
    )
