"""What a file says about itself reaches the outputs, unless it is no longer true of them."""

import struct
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import soundfile as sf

from rtsep.audio import writing
from rtsep.audio.metadata import id3
from rtsep.audio.metadata.markers import Marker
from rtsep.audio.reading import open_file
from rtsep.audio.staging import staged
from rtsep.audio.writing import Encoding, write
from tests.audio.making import chunk, converted, encoded, needs_ffmpeg, saved, sound, with_chunks
from tests.support import results

START = struct.pack("<Q", 1_728_000_000)
IXML = b"""<?xml version="1.0" encoding="UTF-8"?>
<BWFXML><SCENE>12b</SCENE><FILE_UID>ABC123</FILE_UID>
<SPEED><TIMECODE_RATE>25/1</TIMECODE_RATE><AUDIO_BIT_DEPTH>24</AUDIO_BIT_DEPTH></SPEED>
<LOUDNESS><LOUDNESS_VALUE>-23</LOUDNESS_VALUE></LOUDNESS>
<BEXT><BWF_UMID>060A</BWF_UMID><BWF_MAX_TRUE_PEAK_LEVEL>-1</BWF_MAX_TRUE_PEAK_LEVEL></BEXT>
<HISTORY><CURRENT_FILENAME>take.wav</CURRENT_FILENAME></HISTORY>
<TRACK_LIST><TRACK_COUNT>2</TRACK_COUNT>
<TRACK><INTERLEAVE_INDEX>2</INTERLEAVE_INDEX><NAME>Zo\xc3\xab &amp; co</NAME></TRACK>
<TRACK><INTERLEAVE_INDEX>1</INTERLEAVE_INDEX><NAME>Boom</NAME></TRACK></TRACK_LIST></BWFXML>"""
MARKERS = Marker(100, b"cut here", b"caf\xe9"), Marker(9000, b"laugh", length=500), Marker(0)
CYRILLIC = "Пчёлы".encode("cp1251")


def field_recording(audio=None):
    description = b"sSCENE=12b\r\nsTRK1=Boom\r\nsTRK2=Lav\r\n".ljust(256, b"\0")
    bext = description + b"Recorder".ljust(82, b"\0") + START + b"\2\0" + b"U" * 64 + b"\x04\xf7" * 5 + bytes(180)
    points = [struct.pack("<II4sIII", n, frame, b"data", 0, 0, frame) for n, frame in ((7, 100), (3, 9000), (4, 0))]
    labels = chunk(b"labl", b"\7\0\0\0cut here\0") + chunk(b"note", b"\7\0\0\0caf\xe9\0")
    labels += chunk(b"ltxt", struct.pack("<II4s8x", 3, 500, b"rgn ")) + chunk(b"labl", b"\3\0\0\0laugh\0")
    return with_chunks(
        encoded(audio),
        chunk(b"bext", bext),
        chunk(b"iXML", IXML),
        chunk(b"cue ", b"\3\0\0\0" + b"".join(points)),
        chunk(b"LIST", b"adtl" + labels),
        chunk(b"LIST", b"INFO" + chunk(b"INAM", b"Caf\xe9\0") + chunk(b"IENG", CYRILLIC + b"\0")),
        chunk(b"id3 ", id3.from_tags({"album": "Bees", "comment": "iTunNORM 000"})),
    )


def copied(path, name, channels=None):
    source = open_file(Path(path)).pick(channels)
    with staged(force=False) as staging:
        write(staging, Path(name), source.read(), Encoding.like(source))
    return open_file(Path(name))


def body(path, name):
    contents = Path(path).read_bytes()
    start = contents.index(name) + 8
    return contents[start : start + int.from_bytes(contents[start - 4 : start], "little")]


@pytest.mark.parametrize("largest", [writing.LARGEST_WAV, 1000], ids=["WAV", "RF64"])
def test_a_field_recording(cli, largest, monkeypatch):
    monkeypatch.setattr(writing, "LARGEST_WAV", largest)
    results(cli("separate", saved(field_recording()), "--json"))
    contents, bext = Path("take.talker2.wav").read_bytes(), body("take.talker2.wav", b"bext")
    assert struct.unpack_from(*(("<I", contents, 4) if largest > 1000 else ("<Q", contents, 20))) == (
        len(contents) - 8,
    )
    assert sf.info("take.talker2.wav").frames == len(sound())
    assert (bext[:256].rstrip(b"\0"), bext[256:264], bext[338:346]) == (b"sSCENE=12b\r\n", b"Recorder", START)
    assert (bext[348:412], bext[412:422]) == (bytes(64), b"\xff\x7f" * 5)
    xml = ElementTree.fromstring(body("take.talker2.wav", b"iXML"))
    assert {
        element.tag: element.text for element in xml.iter() if element.text and "\n" not in element.text
    }.items() >= {
        "SCENE": "12b",
        "TIMECODE_RATE": "25/1",
        "AUDIO_BIT_DEPTH": "16",
        "CURRENT_FILENAME": "take.talker2.wav",
    }.items()
    assert [word for word in (b"LOUDNESS", b"UID", b"UMID", b"PEAK", b"Boom", b"iTunNORM") if word in contents] == []
    assert [word for word in (b"Caf\xe9", CYRILLIC, b"Bees") if word not in contents] == []
    assert open_file(Path("take.talker2.wav")).metadata.markers == MARKERS


@pytest.mark.parametrize(("channels", "names"), [([2], ["Zoë & co"]), ([2, 1], ["Zoë & co", "Boom"])])
def test_the_track_list_is_the_outputs(channels, names):
    copied(saved(field_recording()), "out.wav", channels)
    tracks = ElementTree.fromstring(body("out.wav", b"iXML")).find("TRACK_LIST")
    assert [name.text for name in tracks.iter("NAME")] == names
    assert tracks.findtext("TRACK_COUNT") == [index.text for index in tracks.iter("INTERLEAVE_INDEX")][-1]


def test_xml_that_no_parser_takes_is_kept():
    copied(saved(with_chunks(encoded(), chunk(b"iXML", b"<BWFXML><NOTE>Q&A, caf\xe9</NOTE>\0\0"))), "out.wav")
    assert b"Q&A, caf\xe9" in body("out.wav", b"iXML")


def test_markers_pass_between_wav_and_aiff():
    copied(saved(field_recording()), "out.aiff")
    assert sf.info("out.aiff").frames == len(sound())
    assert copied("out.aiff", "back.wav").metadata.markers == tuple(Marker(*marker[:2]) for marker in MARKERS)


@pytest.mark.parametrize("suffix", [".flac", ".ogg", ".mp3", ".aiff", ".caf"])
def test_an_old_code_page_in_other_formats(suffix, caplog):
    copy = copied(saved(with_chunks(encoded(), chunk(b"LIST", b"INFO" + chunk(b"INAM", b"Caf\xe9\0")))), f"a{suffix}")
    assert copy.metadata.tags == copied(copy.path, f"b{suffix}").metadata.tags == {"title": "Café"}
    assert (copy.frames, caplog.text) == (len(sound()), "")


def test_mp3_takes_any_script():
    with sf.SoundFile("take.flac", "w", 16000, 2) as file:
        file.title, file.comment = "Пчёлы", "蜂"
        file.write(sound())
    assert copied("take.flac", "a.mp3").metadata.tags == {"title": "Пчёлы", "comment": "蜂"}


def test_a_format_with_no_place_for_markers_says_so(caplog):
    assert np.array_equal(copied(saved(field_recording()), "out.flac").read(), sound())
    assert caplog.text.count("no place for the input's markers") == 1


@needs_ffmpeg
def test_a_videos_tags_and_chapters():
    chapters = saved(
        b";FFMETADATA1\ntitle=Bees\n[CHAPTER]\nTIMEBASE=1/1000\nSTART=500\nEND=900\ntitle=Two\n", "list.txt"
    )
    video = saved(converted(f"-i in.wav -i {chapters.absolute()} -map_metadata 1 -c:a flac", "a.mkv"), "a.mkv")
    metadata = copied(video, "out.wav").metadata
    assert (metadata.tags, metadata.markers) == ({"title": "Bees"}, (Marker(8000, b"Two"),))
