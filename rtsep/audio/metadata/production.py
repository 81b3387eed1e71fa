"""What a field recorder notes: Broadcast WAV's bext chunk (EBU Tech 3285) and iXML.

The XML is edited as bytes. Recorders write stray ampersands and old code pages, for which a parser would refuse it all.
"""

import html
import re
from collections.abc import Sequence

# libsndfile's SF_BROADCAST_INFO is the chunk with two bytes of padding before the start time.
_DESCRIPTION_END, _START_TIME, _UMID, _STRUCT_BYTES = 256, slice(338, 346), 64, 864
_NOT_MEASURED = b"\xff\x7f" * 5  # the five loudness fields

_FILE_LINES = re.compile(rb"\b[a-z](?:TRK\d+|FILENAME)=[^\r\n<\0]*\r?\n?")  # as in sTRK1=Boom
_UNTRUE_VALUES = re.compile(
    rb"<(FILE_UID|BWF_UMID|BWF_CODING_HISTORY|\w{0,20}LOUDNESS\w{0,20}|\w{0,20}PEAK_LEVEL|maxPeak|rmsPower)>[^<]*</\1>\s*",
    re.IGNORECASE,
)
_UNTRUE_ATTRIBUTES = b"AudioSpeakerArrangement", b"AudioSampleFormatSize"  # Steinberg's


def broadcast_info(bext: bytes) -> bytes:
    """For libsndfile. The start time and origin stay; the UMID, loudness, track list and coding history do not."""
    bext = bext.ljust(_START_TIME.stop, b"\0")
    description = _FILE_LINES.sub(b"", bext[:_DESCRIPTION_END]).ljust(_DESCRIPTION_END, b"\0")
    origin, version = bext[_DESCRIPTION_END : _START_TIME.start], b"\2\0"
    info = description + origin + bytes(2) + bext[_START_TIME] + version + bytes(_UMID) + _NOT_MEASURED
    return info.ljust(_STRUCT_BYTES, b"\0")


def _elements(xml: bytes, name: bytes) -> list[bytes]:
    """Splits `xml` so that the odd items are the elements of this name."""
    pieces = xml.split(b"<%s>" % name)
    split = [pieces[0]]
    for piece in pieces[1:]:
        inside, closing, after = piece.partition(b"</%s>" % name)
        split += [b"<%s>" % name + inside + closing, after] if closing else [b"", b"<%s>" % name + piece]
    return split


def _value(xml: bytes, name: bytes) -> bytes:
    found = re.search(rb"<%s>([^<]*)</%s>" % (name, name), xml)
    return found[1].strip() if found else b""


def _replaced(xml: bytes, name: bytes, value: bytes | None) -> bytes:
    """With another value in the first such element and without any others. None leaves them all out."""
    before, *rest = _elements(xml, name)
    element = b"<%s>%s</%s>" % (name, value, name) if rest and value is not None else b""
    return before + element + b"".join(rest[1::2])


def _escaped(text: str) -> bytes:
    return html.escape(re.sub(r"[\0-\x1f\ud800-\udfff]", "?", text), quote=False).encode("ascii", "xmlcharrefreplace")


def track_names(ixml: bytes, channels: int) -> list[bytes]:
    """For each of a file's channels, still escaped."""
    tracks = _elements(ixml, b"TRACK")[1::2]
    places = (_value(track, b"INTERLEAVE_INDEX").lstrip(b"0") or b"%d" % k for k, track in enumerate(tracks, 1))
    names = {place: _value(track, b"NAME") for place, track in zip(places, tracks, strict=True)}
    return [names.get(b"%d" % k, b"") for k in range(1, channels + 1)]


def corrected(ixml: bytes, names: Sequence[str], file_name: str, bits: int) -> bytes:
    """The iXML of an output whose tracks have these names, if they are known."""
    track = b"<TRACK><CHANNEL_INDEX>%d</CHANNEL_INDEX><INTERLEAVE_INDEX>%d</INTERLEAVE_INDEX><NAME>%s</NAME></TRACK>"
    tracks = b"".join(track % (k, k, _escaped(name)) for k, name in enumerate(names, 1))
    values = {
        b"TRACK_LIST": b"<TRACK_COUNT>%d</TRACK_COUNT>%s" % (len(names), tracks) if any(names) else None,
        b"CURRENT_FILENAME": _escaped(file_name),
        b"AUDIO_BIT_DEPTH": b"%d" % bits,
        b"FILE_SET": None,
        b"LOUDNESS": None,
    }
    for name, value in values.items():
        ixml = _replaced(ixml, name, value)
    pieces = enumerate(_elements(ixml.rstrip(b"\0"), b"ATTR"))
    ixml = b"".join(piece for k, piece in pieces if not (k % 2 and _value(piece, b"NAME") in _UNTRUE_ATTRIBUTES))
    return _FILE_LINES.sub(b"", _UNTRUE_VALUES.sub(b"", ixml))
