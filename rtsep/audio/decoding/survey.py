"""What ffmpeg finds in a file: its audio streams, and when each of their packets is to be heard."""

import logging
import re
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rtsep.audio.decoding.ffmpeg import FfmpegError, Input, probe, running
from rtsep.audio.decoding.timestamps import edits_for
from rtsep.errors import InputError

log = logging.getLogger("rtsep")

LONGEST_GAP = 3600  # seconds of silence that a track's timestamps may ask for
_STATE_LENGTHS = "mov", "mxf", "flac", "wv", "ape", "tta", "tak", "dsf"  # ffprobe estimates those of other formats
_SUBTYPES = {"u8": "PCM_U8", "s16": "PCM_16", "s32": "PCM_32", "flt": "FLOAT", "s64": "DOUBLE", "dbl": "DOUBLE"}


def _tags(facts: dict[str, Any]) -> dict[str, str]:
    return {key.lower(): str(text) for key, text in facts.get("tags", {}).items()}


@dataclass(frozen=True)
class Stream:
    """An audio stream, as its header has it."""

    index: int
    rate: int
    channels: int
    subtype: str  # lossy codecs decode to floats, which may pass full scale
    title: str
    seconds: float  # 0 if it is not stated

    @classmethod
    def of(cls, facts: dict[str, Any], file: dict[str, Any]) -> "Stream":
        kind, tags = file["format_name"].split(",")[0], _tags(facts)
        seconds = float(facts.get("duration", 0)) if kind in _STATE_LENGTHS else 0
        if kind == "matroska" and (clock := re.fullmatch(r"(\d{1,9}):(\d\d):(\d\d\.\d+)", tags.get("duration", ""))):
            end = min(3600 * int(clock[1]) + 60 * int(clock[2]) + float(clock[3]), float(file.get("duration", 0)))
            seconds = end - float(facts.get("start_time", 0))
        subtype = _SUBTYPES[facts["sample_fmt"].removesuffix("p")]
        subtype = "PCM_24" if subtype == "PCM_32" and int(facts.get("bits_per_raw_sample", 32)) <= 24 else subtype
        title = tags.get("title", tags.get("name", ""))
        return cls(facts["index"], int(facts["sample_rate"]), facts["channels"], subtype, title, seconds)


@dataclass(frozen=True)
class Contents:
    source: Input
    kind: str
    streams: list[Stream]
    picture: int | None  # the first video stream
    start: float  # seconds; below zero by a codec's delay
    tags: dict[str, str]
    chapters: list[tuple[float, str]]


def contents_of(source: Input, name: str) -> Contents:
    facts = probe(source)
    file, streams = facts["format"], facts["streams"]
    audio = [stream for stream in streams if stream.get("codec_type") == "audio"]
    usable = [s for s in audio if s.get("channels") and s.get("sample_fmt", "").removesuffix("p") in _SUBTYPES]
    if not usable and audio and (codec := audio[0].get("codec_name")):
        raise InputError(f"ffmpeg decodes nothing of {name}: it is cut short, or this ffmpeg lacks the {codec} codec")
    if not usable:
        raise InputError(f"{name} has {'a sample encoding that ffmpeg cannot decode' if audio else 'no audio track'}")
    for number in (number for number, stream in enumerate(audio, 1) if stream not in usable):
        log.warning("Audio track %d of %s is left out: it is empty, or ffmpeg cannot decode it", number, name)
    pictures = (s["index"] for s in streams if s.get("codec_type") == "video" and not s["disposition"]["attached_pic"])
    tags = _tags(usable[0] if file["format_name"] == "ogg" else file)
    return Contents(
        source,
        file["format_name"],
        [Stream.of(stream, file) for stream in usable],
        next(pictures, None),
        float(file.get("start_time", 0)),
        {"date": tags.get("creation_time", "")[:10], "tracknumber": tags.get("track", ""), **tags},
        [(float(chapter["start_time"]), _tags(chapter).get("title", "")) for chapter in facts.get("chapters", [])],
    )


@dataclass(frozen=True)
class Track:
    """A stream, as it turns out to be."""

    source: Input
    index: int
    conversion: dict[str, int]  # ffmpeg's options
    channels: int
    decoded: int  # frames
    edits: list[tuple[int, int]]  # that put them in time

    @property
    def frames(self) -> int:
        return self.decoded + sum(length for _, length in self.edits)


def selection(index: int, conversion: dict[str, int], output: int = 0) -> list[str]:
    """ffmpeg's arguments for making a stream this one of its outputs."""
    return ["-map", f"0:{index}", *(word for k, n in conversion.items() for word in (f"{k}:a:{output}", str(n)))]


def survey(contents: Contents, conversions: Sequence[dict[str, int]], rate: int) -> tuple[list[Track], list[str]]:
    """Decodes every stream once, for the time and the length of each packet. Also returns ffmpeg's complaints.

    Time starts where a video does, and otherwise with the first sound.
    """
    arguments, has_picture = contents.source.arguments, contents.picture is not None
    if not has_picture:
        arguments[:0] = "-dts_delta_threshold", str(LONGEST_GAP)  # by default, a gap of over 10 s may be closed
    for k, (stream, conversion) in enumerate(zip(contents.streams, conversions, strict=True)):
        arguments += selection(stream.index, conversion, k)
    arguments += "-c:a", "pcm_u8", "-f", "framecrc", "-"
    if has_picture and contents.kind in ("mpegts", "mpeg"):  # these start with the first stream that is used
        arguments += "-map", f"0:{contents.picture}", "-frames:v", "1", "-c", "copy", "-f", "null", "-"
    packets, complaints = [array("q") for _ in conversions], list[str]()
    with running("ffmpeg", arguments, complaints) as out:
        for row in (line.split(b",") for line in out if line[:1].isdigit()):
            packets[int(row[0])].extend(map(int, row[2:5]))
    if not all(packets):
        raise FfmpegError(complaints[0] if complaints else "a track holds no audio")

    tables, tracks = [np.array(table).reshape(-1, 3).T for table in packets], []
    zero = round(max(0, -contents.start) * rate) if has_picture else min(stamps[0] for stamps, _, _ in tables)
    for stream, conversion, (stamps, lengths, samples) in zip(contents.streams, conversions, tables, strict=True):
        channels = round(samples.max() / lengths.max()) if lengths.any() else stream.channels
        edits = edits_for(stamps - zero, samples // channels, rate)
        tracks.append(Track(contents.source, stream.index, conversion, channels, int(samples.sum()) // channels, edits))
    return tracks, complaints
