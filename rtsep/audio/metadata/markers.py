"""An editor's markers and regions, in WAV's cue and adtl chunks and in AIFF's MARK chunk."""

import io
import struct
from collections.abc import Sequence
from typing import NamedTuple

from rtsep.audio.chunks import IFF, MOST_CHUNKS, RIFF, Bytes, Dialect


class Marker(NamedTuple):
    """Its texts stay bytes, because nothing says which code page they are in."""

    frame: int
    label: bytes = b""
    note: bytes = b""
    length: int = 0  # frames, of a region
    caption: bytes = b""


def listed(body: bytes, dialect: Dialect) -> list[tuple[bytes, bytes]]:
    """The names and bodies in a LIST chunk."""
    data = Bytes(io.BytesIO(body))
    return [(chunk.name, data.at(chunk.start, chunk.size)) for chunk in dialect.walk(data, 4)]


def from_wav(cue: bytes, adtl: bytes, dialect: Dialect) -> tuple[Marker, ...]:
    about = {(name, body[:4]): body[4:] for name, body in listed(adtl, dialect)}
    count = min(int.from_bytes(cue[:4], dialect.order), (len(cue) - 4) // 24, MOST_CHUNKS)
    markers = []
    for point in (cue[4 + 24 * k : 28 + 24 * k] for k in range(count)):
        label, note, region = (about.pop((name, point[:4]), b"") for name in (b"labl", b"note", b"ltxt"))
        offset, position, length = (int.from_bytes(n, dialect.order) for n in (point[20:], point[4:8], region[:4]))
        label, note, caption = (text.partition(b"\0")[0] for text in (label, note, region[16:]))
        markers.append(Marker(offset or position, label, note, length, caption))
    return tuple(markers)


def from_aiff(mark: bytes) -> tuple[Marker, ...]:
    markers, at = list[Marker](), 2
    while len(markers) < int.from_bytes(mark[:2]) and at + 7 <= len(mark):
        _, frame, size = struct.unpack_from(">HIB", mark, at)
        markers.append(Marker(frame, mark[at + 7 : at + 7 + size].partition(b"\0")[0]))
        at += 8 + size // 2 * 2
    return tuple(markers)


def _numbered(markers: Sequence[Marker], most: int) -> list[tuple[int, Marker]]:
    return list(enumerate([marker for marker in markers if marker.frame < 2**32][:most], 1))


def for_wav(markers: Sequence[Marker]) -> bytes:
    points, texts = [], []
    for number, marker in _numbered(markers, MOST_CHUNKS):
        points.append(struct.pack("<II4s8xI", number, marker.frame, b"data", marker.frame))
        key = number.to_bytes(4, "little")
        if marker.length or marker.caption:
            region = struct.pack("<I4s8x", marker.length, b"rgn ") + (marker.caption and marker.caption + b"\0")
            texts.append(RIFF.packed(b"ltxt", key + region))
        named = (b"labl", marker.label), (b"note", marker.note)
        texts += [RIFF.packed(name, key + text + b"\0") for name, text in named if text]
    cue = RIFF.packed(b"cue ", len(points).to_bytes(4, "little") + b"".join(points)) if points else b""
    return cue + (RIFF.packed(b"LIST", b"adtl" + b"".join(texts)) if texts else b"")


def for_aiff(markers: Sequence[Marker]) -> bytes:
    points = []
    for number, marker in _numbered(markers, 2**15 - 1):
        label = marker.label[:255]
        points.append(struct.pack(">HIB", number, marker.frame, len(label)) + label + bytes(1 - len(label) % 2))
    return IFF.packed(b"MARK", len(points).to_bytes(2) + b"".join(points)) if points else b""
