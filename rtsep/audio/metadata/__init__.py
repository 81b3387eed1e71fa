"""What a file says about itself, carried from an input to its outputs, without what is no longer true of them."""

import html
import logging
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import soundfile as sf

from rtsep.audio.chunks import DIALECTS, IFF, RIFF, Bytes, Chunk
from rtsep.audio.metadata import id3, markers, production
from rtsep.audio.metadata.markers import Marker

log = logging.getLogger("rtsep")

MOST_BYTES = 1 << 24  # of a file's metadata that are read
TAGS = "title", "artist", "album", "date", "tracknumber", "genre", "copyright", "comment", "license"
WAV_KINDS = "WAV", "WAVEX", "RF64"
_SET_BROADCAST = 0x10F1  # a command of libsndfile's that soundfile does not wrap
_WAV_TEXTS = dict(zip(b"INAM IART IPRD ICRD ITRK IGNR ICOP ICMT".split(), TAGS, strict=False))
_AIFF_TEXTS = {b"NAME": "title", b"AUTH": "artist", b"(c) ": "copyright", b"ANNO": "comment"}
_READ = b"bext", b"iXML", b"cue ", b"LIST", b"MARK", b"id3 ", b"ID3 ", *_AIFF_TEXTS


def _text(raw: bytes, code_page: str = "cp1252") -> str:
    """Text that is not UTF-8 is taken to be Western."""
    with suppress(UnicodeDecodeError):
        return raw.partition(b"\0")[0].decode()
    return raw.partition(b"\0")[0].decode(code_page, "replace")


def tags_of(file: sf.SoundFile) -> dict[str, str]:
    """soundfile's own reading of these replaces whatever is not UTF-8."""
    texts = {name: sf._snd.sf_get_string(file._file, sf._str_types[name]) for name in TAGS}
    return {name: _text(sf._ffi.string(text)) for name, text in texts.items() if text}


def _bodies(data: Bytes, chunks: Sequence[Chunk]) -> dict[bytes, bytes]:
    """By name, and a list by its kind. A leading ID3 tag counts as a chunk."""
    bodies, allowance = {}, MOST_BYTES
    leading = [Chunk(b"id3 ", 0, id3.HEADER + id3.size_in(data.at(6, 4)))] if data.at(0, 3) == b"ID3" else []
    for chunk in (*leading, *chunks):
        if chunk.name in _READ and chunk.size <= allowance:
            body, allowance = data.at(chunk.start, chunk.size), allowance - chunk.size
            bodies[body[:4] if chunk.name == b"LIST" else chunk.name] = body
    return bodies


@dataclass(frozen=True)
class Metadata:
    tags: dict[str, str] = field(default_factory=dict)
    broadcast: bytes | None = None  # holds the start time, by which editors line tracks up
    ixml: bytes = b""
    markers: tuple[Marker, ...] = ()
    track_names: tuple[str, ...] = ()  # of the channels; "" for one that has none
    # The tags as each format had them. Between files of one format they pass as bytes, so any code page survives.
    wav_tags: bytes = b""
    aiff_tags: bytes = b""
    id3_tag: bytes = b""

    @classmethod
    def of(cls, tags: Mapping[str, str], data: Bytes, chunks: Sequence[Chunk], channels: int) -> "Metadata":
        """`tags` are the decoder's."""
        bodies, dialect = _bodies(data, chunks), DIALECTS.get(data.at(0, 4), RIFF)
        aiff = {name: bodies[name] for name in _AIFF_TEXTS if name in bodies}
        info = [(name, body) for name, body in markers.listed(bodies.get(b"INFO", b""), dialect) if name != b"ISFT"]
        tags = {
            **tags,
            **{_WAV_TEXTS[name]: _text(body) for name, body in info if name in _WAV_TEXTS},
            **{_AIFF_TEXTS[name]: _text(body, "mac_roman") for name, body in aiff.items()},
        }
        ixml = bodies.get(b"iXML", b"")
        cues = markers.from_wav(bodies.get(b"cue ", b""), bodies.get(b"adtl", b""), dialect)
        return cls(
            {name: tags[name] for name in TAGS if tags.get(name)},
            production.broadcast_info(bodies[b"bext"]) if b"bext" in bodies else None,
            ixml,
            cues or markers.from_aiff(bodies.get(b"MARK", b"")),
            tuple(html.unescape(_text(name[:256])) for name in production.track_names(ixml, channels)),
            RIFF.packed(b"LIST", b"INFO" + b"".join(RIFF.packed(*item) for item in info)) if info else b"",
            b"".join(IFF.packed(name, body) for name, body in aiff.items()),
            id3.corrected(bodies.get(b"id3 ") or bodies.get(b"ID3 ", b"")),
        )

    def lead(self, container: str) -> bytes:
        """What goes before all that libsndfile writes."""
        return (self.id3_tag or id3.from_tags(self.tags)) if container == "MP3" else b""

    def write_to(self, file: sf.SoundFile) -> None:
        """What libsndfile writes, before any audio. Formats that have no place for these go without."""
        wav, aiff = file.format in WAV_KINDS, file.format == "AIFF"
        if (wav and not self.wav_tags) or (aiff and not self.aiff_tags) or file.format in ("CAF", "FLAC", "OGG"):
            for name, text in self.tags.items():
                setattr(file, name, text)
        if self.broadcast and wav:
            sf._snd.sf_command(file._file, _SET_BROADCAST, sf._ffi.from_buffer(self.broadcast), len(self.broadcast))

    def trailer(self, container: str, path: Path, channels: int, bits: int) -> bytes:
        """The chunks that go after all that libsndfile writes."""
        if container not in (*WAV_KINDS, "AIFF"):
            if self.markers or self.ixml:
                log.warning("%s has no place for the input's markers or iXML; a .wav file keeps them", path)
            return b""
        names = self.track_names if len(self.track_names) == channels else ()
        ixml = production.corrected(self.ixml, names, path.name, bits)
        if container == "AIFF":
            dialect, own, tag_name = IFF, self.aiff_tags + markers.for_aiff(self.markers), b"ID3 "
        else:
            dialect, own, tag_name = RIFF, self.wav_tags + markers.for_wav(self.markers), b"id3 "
        bodies = {b"iXML": ixml + b" " * (len(ixml) % 2), tag_name: self.id3_tag}
        return own + b"".join(dialect.packed(name, body) for name, body in bodies.items() if body)


def append(file: BinaryIO, chunks: bytes) -> None:
    """Adds chunks to a finished WAV, RF64 or AIFF file."""
    file.seek(0)
    magic = file.read(4)
    file.write(bytes(file.seek(0, os.SEEK_END) % 2) + chunks)
    size, (place, width) = file.tell() - 8, (20, 8) if magic == b"RF64" else (4, 4)
    file.seek(place)
    file.write(size.to_bytes(width, DIALECTS[magic].order))
