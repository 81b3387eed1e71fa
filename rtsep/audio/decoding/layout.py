"""Where a file's audio lies, and whether the length that it states is true. Nothing is decoded here.

Decoders believe headers. So a header that went stale, or a second file joined on, would cost audio without a word.
"""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace

from rtsep.audio.chunks import DIALECTS, KNOWN, PIECE, RIFF, Bytes, Chunk, Dialect, Order
from rtsep.audio.metadata import id3

SLACK = 16  # bytes by which writers miscount
LONGEST_JUNK = 1024  # bytes past a file's stated end that are not taken for audio
LONGEST_PADDING = 1 << 16  # bytes of zeros, with which a file is filled up to a cluster
MPEG_FRAME = rb"\xff[\xe2-\xe7\xf2-\xf7\xfa-\xff][\x00-\xef]"
FLAC_FRAME = rb"\xff[\xf8\xf9]"
_EBML, _SEGMENT = b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67"


class CutShortError(Exception):
    """Its argument, if it has one, is the share of the audio that is there."""


@dataclass(frozen=True)
class Part:
    """One recording, in bytes. Most files are one part; files that were joined end to end are several."""

    start: int
    end: int
    promised: int = 0  # where the header says that the audio ends; 0 if it does not say
    samples: range | None = None  # in the formats that keep them in one run
    chunks: tuple[Chunk, ...] = ()
    stale: bool = False  # the audio goes on past `promised`
    headless: bool = False  # it lacks what says where its audio is
    unfinished: bool = False  # it states no length, and lacks the mark of its end
    has_tracks: bool = False  # it may hold pictures, or several tracks
    kind: bytes = b""  # its first four bytes, if they are known

    @property
    def stated_truly(self) -> bool:
        return bool(self.promised) and not self.stale

    @property
    def open_ended(self) -> bool:
        """A video whose recorder never went back to its header, so that no length in that counts."""
        return self.has_tracks and not self.promised

    @property
    def cut_short(self) -> bool:
        return self.promised > self.end + SLACK


def is_open_ended(size: int) -> bool:
    """Whether a size is what programs write for "unknown": just under 2 or 4 GiB, or the most that 64 bits hold."""
    return size >= 2**62 or any(-(2**16) <= size - edge <= 8 for edge in (0x7F000000, 2**31, 2**32))


def after_tags(data: Bytes, start: int) -> int:
    """Past any ID3, APE and Lyrics3 tags."""
    while start < data.size:
        head = data.at(start, 24)
        if re.match(rb"ID3[\2-\4]\0", head):
            start += id3.HEADER + id3.size_in(head[6:10])
        elif head.startswith(b"TAG"):
            start += 128
        elif head.startswith(b"APETAGEX"):
            start += 32 + int.from_bytes(head[12:16], "little")
        elif head.startswith(b"LYRICSBEGIN"):
            start = data.find(b"LYRICS(END|200)", start) + 9
        else:
            return start
    return data.size


def _aiff_offset(data: Bytes, chunks: list[Chunk], sound: Chunk) -> int:
    """Bytes before the first sample. There are none if the frames that COMM counts leave no room for them."""
    for common in (chunk.start for chunk in chunks if chunk.name == b"COMM"):
        channels, frames, bits = data.number(common, 2), data.number(common + 2, 4), data.number(common + 6, 2)
        if channels * frames * -(-bits // 8) == sound.size - 8:
            return 0
    return data.number(sound.start, 4)


def header(data: Bytes, start: int) -> tuple[tuple[Chunk, ...], Chunk | None]:
    """The chunks before the samples, and the samples as stated, if this kind of file has them. Reads no further."""
    magic, chunks = data.at(start, 4), list[Chunk]()
    if magic in (b".snd", b"dns."):
        order: Order = "big" if magic == b".snd" else "little"
        return (), Chunk(magic, start + data.number(start + 4, 4, order), data.number(start + 8, 4, order))
    if magic == b"NIST":
        text = data.at(start, 1024)
        fields = dict(re.findall(rb"(sample_count|channel_count|sample_n_bytes) -[is]1? (\d{1,18})\s", text))
        if len(fields) < 3 or b"embedded" in text or not text[8:15].strip().isdigit():
            return (), None
        frames, channels, width = map(int, fields.values())
        return (), Chunk(magic, start + int(text[8:15]), frames * channels * width)
    for chunk in DIALECTS[magic].walk(data, start + DIALECTS[magic].first) if magic in DIALECTS else ():
        if chunk.name in (b"data", b"SSND"):
            size = chunk.size
            if chunks and chunks[0].name == b"ds64":
                size = data.number(chunks[0].start + 8, 8, "little") or size
            lead = 8 + _aiff_offset(data, chunks, chunk) if chunk.name == b"SSND" else 4 * (magic == b"caff")
            return tuple(chunks), Chunk(chunk.name, chunk.start + lead, max(size - lead, 0))
        chunks.append(chunk)
    return tuple(chunks), None


def _fills_file(data: Bytes, dialect: Dialect, start: int) -> bool:
    """Whether whole chunks run from here to the end."""
    return any(0 <= data.size - chunk.end < dialect.alignment for chunk in dialect.walk(data, start))


def _is_trailer(data: Bytes, dialect: Dialect, start: int, outer_end: int) -> bool:
    """Whether what follows the stated samples is something other than more samples."""
    rest, name = data.size - start, data.at(start, 4)
    if name in KNOWN or name in DIALECTS or _fills_file(data, dialect, start):
        return True
    if any(0 <= outer_end - chunk.end <= 1 for chunk in dialect.walk(data, start) if chunk.end <= data.size):
        return True
    if rest <= LONGEST_PADDING and not any(data.at(start, rest)):
        return True
    return data.size - after_tags(data, start) <= (SLACK if outer_end > start + SLACK else LONGEST_JUNK)


def _start_of_trailer(data: Bytes, dialect: Dialect, start: int) -> int:
    """Where samples of unknown length end: some programs add their tags even if they cannot go back to the header."""
    first = max(start, data.size - PIECE)
    names = (first + found.start() for found in re.finditer(b"|".join(KNOWN), data.at(first, PIECE)))
    return next((at for at, _ in zip(names, range(64), strict=False) if _fills_file(data, dialect, at)), data.size)


def _one_run(data: Bytes, start: int) -> Part:
    """WAV and its relatives, AIFF, CAF, AU and NIST."""
    (chunks, stated), magic = header(data, start), data.at(start, 4)
    if stated is None or stated.start > data.size:
        headless = stated is not None or (magic != b"NIST" and data.at(start + 8, 4) not in (b"8SVX", b"16SV"))
        return Part(start, data.size, chunks=chunks, headless=headless)
    dialect = DIALECTS.get(magic, RIFF)
    outer = data.number(start + 4, 4, dialect.order) if magic in (b"RIFF", b"RIFX", b"FORM") else 0
    end, promised, stale = stated.end, stated.end, False
    if end > data.size + SLACK and not is_open_ended(stated.size):
        return Part(start, data.size, promised, range(stated.start, data.size), chunks)
    following = dialect.after(data, stated)
    if end > data.size + SLACK or not _is_trailer(data, dialect, following, start + 8 + outer):
        stale = stated.size > 0 and end < data.size
        end = following = _start_of_trailer(data, dialect, min(end, data.size) if stale else stated.start)
        promised = promised if stale else 0
    last = []
    for chunk in dialect.walk(data, following):
        if chunk.name in DIALECTS or chunk.end > data.size:
            break
        last.append(chunk)
    samples = range(stated.start, min(end, data.size))
    whole = min(dialect.after(data, last[-1]) if last else following, data.size)
    return Part(start, whole, promised, samples, (*chunks, *last), stale)


def _mpeg(data: Bytes, start: int, first_frame: int) -> Part:
    """An encoder that can go back puts the stream's size in its first frame."""
    frame, size = data.at(first_frame, 64), 0
    if xing := re.search(rb"(?:Xing|Info)\0\0\0(.)", frame, re.DOTALL):
        size = data.number(first_frame + xing.end() + 4 * (xing[1][0] & 1), 4) if xing[1][0] & 2 else 0
    elif frame[36:40] == b"VBRI":
        size = data.number(first_frame + 46, 4)
    if not size:
        return Part(start, data.size)
    joined = re.match(MPEG_FRAME, data.at(after_tags(data, first_frame + size), 3))
    counted_tags = first_frame - start + 128  # as some encoders do
    return Part(start, first_frame + size if joined else data.size, max(1, first_frame + size - counted_tags))


def _ogg(data: Bytes, start: int) -> Part:
    """Up to the next link of a chain. Each stream flags its first page and its last."""
    at, streams, pages, ended = start, 0, 0, False
    while len(page := data.at(at, 27 + 255)) >= 27:
        if not page.startswith(b"OggS\0"):
            at = data.find(b"OggS\0", at)
            continue
        if page[5] & 2 and pages > streams:
            return Part(start, at, unfinished=not ended, has_tracks=streams > 1)
        at += 27 + page[26] + sum(page[27 : 27 + page[26]])
        streams, pages, ended = streams + bool(page[5] & 2), pages + 1, bool(page[5] & 4) and at <= data.size
    return Part(start, data.size, unfinished=not ended, has_tracks=streams > 1)


def _mp4(data: Bytes, start: int) -> Part:
    """A fragmented file states no length, and can be played up to wherever its recorder stopped."""
    at, promised, seen = start, 0, set[bytes]()
    while re.fullmatch(rb"[ -~]{4}", name := data.at(at + 4, 4)) and not (name == b"ftyp" and b"moov" in seen):
        size = data.number(at, 4)
        size = data.number(at + 8, 8) if size == 1 else size
        at = at + size if size >= 8 else data.size
        promised = at if name in (b"mdat", b"moov") else promised
        seen.add(name)
    end = at if name == b"ftyp" else data.size
    return Part(start, end, 0 if b"moof" in seen else promised, headless=b"moov" not in seen, has_tracks=True)


def _matroska(data: Bytes, start: int) -> Part:
    """The segment's size has as many bytes as leading zeros, plus one. All ones mean "unknown"."""
    at = start + data.at(start, 256).find(_SEGMENT) + 4
    width = 9 - data.number(at, 1).bit_length()
    size = data.number(at, width) % 2 ** (7 * width)
    promised = at + width + size if at > start + 4 and 0 < size < 2 ** (7 * width) - 1 else 0
    end = promised if promised else data.find(_EBML + rb".{1,8}\x42[\x82\x86]", start + 4)
    return Part(start, end if data.at(end, 4) == _EBML else data.size, promised, has_tracks=True)


def _sized_video(data: Bytes, start: int) -> Part:
    """AVI, FLV and ASF (WMA, WMV) state their size in bytes."""
    head, size = data.at(start, 4096), 0.0
    if head.startswith(b"RIFF"):
        riffs = [chunk for chunk in RIFF.walk(data, start) if chunk.name == b"RIFF" and not is_open_ended(chunk.size)]
        size = riffs[-1].end - start if riffs else 0
    elif found := re.search(rb"\x08filesize\0(.{8})", head, re.DOTALL):
        (size,) = struct.unpack(">d", found[1])
    elif found := re.search(rb"\xa1\xdc\xab\x8c\x47\xa9\xcf\x11.{32}(.{8}).{40}(.)", head, re.DOTALL):
        size = 0 if found[2][0] & 1 else int.from_bytes(found[1], "little")  # a broadcast does not know it
    return Part(start, data.size, start + int(size) if 0 < size < 2**62 else 0, has_tracks=True)


def _measured(data: Bytes, start: int, first: int) -> Part | None:
    head = data.at(first, 12)
    if head[8:] == b"AVI " or head.startswith((b"FLV\1", b"\x30\x26\xb2\x75")):
        return _sized_video(data, first)
    if head[:4] in (*DIALECTS, b".snd", b"dns.", b"NIST"):
        return _one_run(data, first)
    if head.startswith(b"fLaC"):
        return Part(first, data.find(rb"fLaC[\0\x80]\0\0\x22", first + 4))
    if head.startswith(b"OggS\0"):
        return _ogg(data, first)
    if head.startswith(_EBML):
        return _matroska(data, first)
    if head[4:8] in (b"ftyp", b"moov", b"mdat", b"wide"):
        return _mp4(data, first)
    return _mpeg(data, start, first) if re.match(MPEG_FRAME, head) else None


def _part(data: Bytes, start: int) -> Part | None:
    first = after_tags(data, start)
    part = _measured(data, start, first)
    return part and replace(part, kind=data.at(first, 4))


def parts_of(data: Bytes) -> Iterator[Part]:
    """At least one. The last takes in whatever follows it."""
    part = _part(data, 0) or Part(0, data.size)
    while part.start < part.end < data.size and (following := _part(data, part.end)):
        yield part
        part = following
    yield replace(part, end=data.size)
