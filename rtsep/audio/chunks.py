"""The named chunks that WAV, RF64, W64, AIFF and CAF files are made of. No size in a file is trusted."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO, Literal, NamedTuple

Order = Literal["little", "big"]

PIECE = 1 << 20  # bytes that are searched at a time
MOST_CHUNKS = 1 << 16
_NAME = re.compile(rb"[ -~]{4}")


class Bytes:
    """Reads anywhere in a file. Past its end there is nothing, and no error."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self.size = file, file.seek(0, os.SEEK_END)

    def at(self, start: int, count: int) -> bytes:
        self._file.seek(min(start, self.size))
        return self._file.read(max(0, min(count, self.size - start)))

    def number(self, start: int, count: int, order: Order = "big") -> int:
        return int.from_bytes(self.at(start, count), order)

    def find(self, pattern: bytes, start: int) -> int:
        """Where a regular expression of up to 16 bytes next matches, or else the size."""
        for first in range(start, self.size, PIECE):
            if found := re.search(pattern, self.at(first, PIECE + 16), re.DOTALL):
                return first + found.start()
        return self.size


class Chunk(NamedTuple):
    name: bytes
    start: int  # of its body
    size: int  # as stated

    @property
    def end(self) -> int:
        return self.start + self.size


@dataclass(frozen=True)
class Dialect:
    order: Order
    first: int = 12  # where the first chunk starts
    name_bytes: int = 4
    size_bytes: int = 4
    alignment: int = 2
    counts_header: bool = False

    def walk(self, data: Bytes, start: int) -> Iterator[Chunk]:
        """Up to the first thing that is not a chunk. The last one may reach past the end of the file."""
        header = self.name_bytes + self.size_bytes
        for _ in range(MOST_CHUNKS):
            if len(head := data.at(start, header)) < header or not _NAME.match(head):
                return
            size = int.from_bytes(head[self.name_bytes :], self.order) - header * self.counts_header
            yield (chunk := Chunk(head[:4], start + header, max(size, 0)))
            start = self.after(data, chunk)

    def after(self, data: Bytes, chunk: Chunk) -> int:
        """Where the next chunk starts. Some writers leave out the padding, and some fill it with what was at hand."""
        padded = chunk.end + -chunk.size % self.alignment
        unpadded = _NAME.match(data.at(chunk.end, 4)) and not _NAME.match(data.at(padded, 4))
        return chunk.end if unpadded or data.at(chunk.end, 4) in KNOWN else padded

    def packed(self, name: bytes, body: bytes) -> bytes:
        return name + len(body).to_bytes(4, self.order) + body + bytes(len(body) % 2)


RIFF, IFF = Dialect("little"), Dialect("big")
DIALECTS = {
    **dict.fromkeys((b"RIFF", b"RF64", b"BW64"), RIFF),
    **dict.fromkeys((b"RIFX", b"FORM"), IFF),
    b"riff": Dialect("little", first=40, name_bytes=16, size_bytes=8, alignment=8, counts_header=True),
    b"caff": Dialect("big", first=8, size_bytes=8, alignment=1),
}

# What is met after the samples. Their names tell them from more samples.
KNOWN = frozenset(
    name.ljust(4)
    for name in b"LIST list cue smpl inst acid plst bext iXML axml chna cart levl fact PEAK DISP JUNK junk PAD FLLR id3"
    b" ID3 _PMX regn umid minf ResU LGWV COMM MARK COMT INST NAME AUTH ANNO APPL pakt free info strg ovvw".split()
)
