"""ID3v2 tags, which lead an MP3 file and may be a chunk of a WAV or AIFF file. They hold chapters and cover art too."""

import re
from collections.abc import Mapping

HEADER = 10  # bytes, of the tag and of each frame
_TEXTS = {
    "title": b"TIT2",
    "artist": b"TPE1",
    "album": b"TALB",
    "date": b"TDRC",
    "tracknumber": b"TRCK",
    "genre": b"TCON",
    "copyright": b"TCOP",
    "comment": b"COMM",
}
_UNTRUE_FRAMES = b"RVA2", b"RVAD", b"RGAD", b"TLEN", b"TSIZ", b"TSSE", b"MLLT", b"ASPI", b"SEEK"
_UNTRUE_NOTES = re.compile(rb"replaygain|mp3gain|iTunNORM|iTunSMPB", re.IGNORECASE)


def size_in(field: bytes) -> int:
    """Sizes have seven bits to the byte."""
    return sum((byte & 127) << 7 * k for k, byte in enumerate(reversed(field)))


def _field(size: int) -> bytes:
    return bytes(size >> 7 * k & 127 for k in (3, 2, 1, 0))


def _tag(version: int, frames: list[bytes]) -> bytes:
    return b"ID3%c\0\0" % version + _field(sum(map(len, frames))) + b"".join(frames) if frames else b""


def corrected(tag: bytes) -> bytes:
    """Without what describes the input's loudness and encoding. Nothing, if it is of a rare kind."""
    if not re.match(rb"ID3[\3\4]\0\0", tag):
        return b""
    frames, at = [], HEADER
    while re.fullmatch(rb"[A-Z0-9]{4}", name := tag[at : at + 4]):
        end = at + HEADER + (size_in if tag[3] == 4 else int.from_bytes)(tag[at + 4 : at + 8])
        start = tag[at + HEADER : min(end, at + 64)].replace(b"\0", b"")  # also if it is UTF-16
        if end <= len(tag) and name not in _UNTRUE_FRAMES and not _UNTRUE_NOTES.search(start):
            frames.append(tag[at:end])
        at = end
    return _tag(tag[3], frames)


def from_tags(tags: Mapping[str, str]) -> bytes:
    """In UTF-8. The MP3 encoder's own tags have only Latin-1."""
    bodies = {_TEXTS[k]: b"\3" + b"XXX\0" * (k == "comment") + text.encode() for k, text in tags.items() if k in _TEXTS}
    return _tag(4, [name + _field(len(body)) + bytes(2) + body for name, body in bodies.items()])
