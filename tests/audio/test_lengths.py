"""Whatever length a file or a pipe states, all of its audio is read, or it is named as cut short."""

import os
import struct
import threading
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest

from rtsep import InputError
from rtsep.audio.reading import open_file, opened
from tests.audio.making import (
    chunk,
    converted,
    encoded,
    ffmpeg,
    needs_ffmpeg,
    patched,
    read,
    saved,
    sound,
    stating,
    with_chunks,
    words,
)
from tests.support import RATE, WINDOWS, at, snr

PLAIN = [
    {"container": "WAV"},
    {"container": "WAV", "subtype": "PCM_24", "endian": "BIG"},
    {"container": "WAVEX", "subtype": "FLOAT"},
    {"container": "RF64"},
    {"container": "W64"},
    {"container": "AIFF", "subtype": "PCM_24"},
    {"container": "AIFF", "endian": "LITTLE"},
    {"container": "CAF", "subtype": "DOUBLE"},
    {"container": "AU"},
]
each_plain = pytest.mark.parametrize("kind", PLAIN, ids=lambda kind: "-".join(kind.values()))
TAGS = chunk(b"LIST", b"INFO" + chunk(b"INAM", b"Bees\0"))
LOSSY = {"MP3": "MPEG_LAYER_III", "OGG": "VORBIS"}


@each_plain
@pytest.mark.parametrize("size", [0, 4800])
def test_a_header_that_went_stale(kind, size, without_ffmpeg):
    without_ffmpeg()
    assert np.array_equal(read(stating(encoded(**kind), size)), sound())


@pytest.mark.parametrize("size", [0, 0x7FFF0000, 0x7FFFF000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFDB, 0xFFFFFFFF])
@pytest.mark.parametrize("tail", [b"", TAGS])
def test_a_length_that_means_unknown(size, tail):
    assert np.array_equal(read(stating(encoded(), size) + tail), sound())


@pytest.mark.parametrize("size", [0x7FFFF000, 0xFFFFFFFF, 4000])
def test_audio_past_4_gib(size):
    with saved(stating(encoded(), size)).open("r+b") as file:  # sparse
        file.seek(44 + 2**32)
        file.write(b"\1" * 4000)
    source = open_file(Path("take.wav"))
    assert source.frames == 2**30 + 1000
    assert np.array_equal(next(source.blocks())[: len(sound())], sound())
    Path("take.wav").unlink()


@pytest.mark.parametrize(
    "tail",
    [TAGS, TAGS[:15], chunk(b"Xyz1", b"\1" * 3001), b"TAG" + b"x" * 125, bytes(30_000), b"\r\n--boundary--\r\n" * 9],
    ids=["tags", "cut tags", "unknown chunk", "ID3v1", "padding", "junk"],
)
def test_what_follows_the_audio_is_not_taken_for_it(tail):
    assert np.array_equal(read(encoded() + tail), sound())


@pytest.mark.parametrize("padding", [b"", b"\0", b"x"])
def test_an_odd_size_with_or_without_its_padding(padding):
    wav = encoded(sound()[:1001, 0], subtype="PCM_24")[: 44 + 3003]
    assert len(read(with_chunks(wav + padding, TAGS))) == 1001
    assert open_file(Path("take.wav")).metadata.tags == {"title": "Bees"}


@pytest.mark.parametrize("shift", [0, 8], ids=["at the top", "at the bottom"])
def test_24_bits_in_four_bytes(shift):
    words = ((sound().astype(float) * 2**31).astype("<i4") + 256) >> shift
    form = chunk(b"fmt ", struct.pack("<HHIIHH", 1, 2, RATE, 8 * RATE, 8, 24))
    assert np.array_equal(read(chunk(b"RIFF", b"WAVE" + form + chunk(b"data", words.tobytes()))), sound() + 2**-23)


@pytest.mark.parametrize(
    "kind",
    [
        *PLAIN,
        *({"container": name} for name in ("NIST", "VOC", "AVR", "MAT5", "FLAC")),
        {"container": "MP3", "subtype": LOSSY["MP3"]},
    ],
    ids=lambda kind: "-".join(kind.values()),
)
def test_cut_short_is_named(kind, capfd):
    whole = encoded(**kind)
    with pytest.raises(InputError, match="cut short"):
        read(whole[: len(whole) // 2])
    assert not capfd.readouterr().err


def test_a_file_of_3_gib_that_is_cut_short_is_not_taken_for_a_pipes():
    with pytest.raises(InputError, match="is cut short"):
        read(stating(encoded(), 3 * 2**30))


def test_an_ogg_file_that_lacks_its_end_gives_what_it_has_and_says_so(caplog):
    whole = encoded(sound(4), "OGG", "VORBIS")
    assert at(1) < len(read(whole[: len(whole) * 3 // 4])) < at(4)
    assert "cut short" in caplog.text


@needs_ffmpeg
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.m4a", ""),
        ("a.m4a", "-movflags faststart"),
        ("a.mkv", ""),
        ("a.wma", ""),
        ("a.avi", ""),
        ("a.flv", "-c:a aac"),
        ("a.wv", ""),
    ],
)
def test_cut_short_is_named_in_what_ffmpeg_reads(name, options):
    whole = converted(f"-i in.wav {options}", name, 3)
    with pytest.raises(InputError, match="cut short"):
        read(whole[: len(whole) // 2], name)


@needs_ffmpeg
@pytest.mark.parametrize(
    ("name", "options"), [("my take.wav", ""), ("-a.mkv" if WINDOWS else "-a:b.mkv", "-map 0 -map 0 -c:a flac")]
)
def test_the_command_in_the_message_keeps_what_there_is(name, options):
    whole = converted(f"-i in.wav {options}", f"a{Path(name).suffix}", 3)
    with pytest.raises(InputError) as refusal:
        read(whole[: len(whole) // 2], name)
    command = str(refusal.value).partition("with: ffmpeg")[2]
    ffmpeg(command)
    audio = open_file(Path(words(command)[-1])).read()
    assert np.array_equal(audio[: at(1)], np.tile(sound(3)[: at(1)], 2 if options else 1))


def joined(container):
    return b"".join(encoded(half, container, LOSSY.get(container, "PCM_16")) for half in np.split(sound(2), 2))


HARD = {
    **{f"joined {kind}": lambda kind=kind: joined(kind) for kind in ("MP3", "OGG", "FLAC", "WAV")},
    "joined MKV": lambda: b"".join(converted(f"-i in.wav -{cut} 1 -c:a pcm_s16le", "a.mkv", 2) for cut in ("t", "ss")),
    "piped FLAC": lambda: converted("-i in.wav -f flac", seconds=2),
    "stale FLAC": lambda: patched(encoded(sound(2), "FLAC"), 22, ">I", 8192),
    "piped fragments": lambda: converted("-i in.wav -c:a alac -movflags empty_moov -frag_size 9999 -f mp4", seconds=2),
}


@needs_ffmpeg
@pytest.mark.parametrize("kind", HARD)
def test_what_libsndfile_would_cut_short_is_whole_or_asks_for_ffmpeg(kind, without_ffmpeg, capfd):
    audio = read(contents := HARD[kind]())
    assert audio.shape == sound(2).shape
    assert snr(sound(2), audio).min() > (12 if kind[-3:] in LOSSY else 100)
    without_ffmpeg()
    with pytest.raises(InputError, match=r"needs ffmpeg.*apt install ffmpeg"):
        read(contents)
    assert not capfd.readouterr().err


@needs_ffmpeg
def test_mp3_with_no_xing_frame(without_ffmpeg):
    variable, constant = (converted(f"-i in.wav -ar 44100 {how} -f mp3", seconds=3) for how in ("-q:a 4", "-b:a 96k"))
    assert len(read(variable)) / 44100 == pytest.approx(3.04, abs=0.04)
    assert len(read(variable + constant)) / 44100 == pytest.approx(6.08, abs=0.08)
    without_ffmpeg()
    assert len(read(constant + b"TAG" + b"\xff\xfb\x90" * 41 + b"  ")) / 44100 == pytest.approx(3.04, abs=0.04)


@needs_ffmpeg
def test_joined_files_take_the_first_ones_rate_and_channels():
    audio = read(encoded(sound(1), "OGG", "VORBIS") + encoded(sound(1)[::2, 0], "OGG", "OPUS", RATE // 2))
    assert audio.shape == (at(2), 2)


@needs_ffmpeg
@pytest.mark.parametrize("options", ["-f aiff", "-f caf", "-f au", "-f w64", "-rf64 always -f wav"])
def test_files_that_were_written_to_a_pipe(options):
    assert np.array_equal(read(converted(f"-i in.wav {options}")), sound())


@needs_ffmpeg
def test_mp3_in_a_wav_file():
    assert len(read(converted("-i in.wav -c:a mp3", "a.wav", 3))) == pytest.approx(at(3.1), abs=at(0.1))


@needs_ffmpeg
def test_a_stale_header_on_compressed_samples():
    whole = encoded(subtype="IMA_ADPCM")
    assert len(read(stating(whole, 1024))) == len(read(whole))


def through_a_pipe(contents):
    reading, writing = os.pipe()

    def send():
        with suppress(OSError), os.fdopen(writing, "wb") as pipe:
            pipe.write(contents)

    threading.Thread(target=send, daemon=True).start()
    with os.fdopen(reading) as pipe, patch("sys.stdin", pipe), opened(Path("-"), as_it_arrives=True) as source:
        assert source.pipe is not None
        return source.read()


@pytest.mark.posix
def test_a_named_pipe():
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_bytes, args=[encoded()], daemon=True).start()
    with opened(Path("pipe"), as_it_arrives=True) as source:
        assert np.array_equal(source.read(), sound())


@each_plain
@pytest.mark.parametrize("size", [None, 0, 4800])
def test_a_pipe_is_read_to_its_end(kind, size):
    contents = encoded(**kind)
    assert np.array_equal(through_a_pipe(contents if size is None else stating(contents, size)), sound())


@pytest.mark.parametrize(
    "contents", [lambda: with_chunks(encoded(), TAGS * 99), lambda: encoded(container="FLAC")], ids=["tags", "FLAC"]
)
def test_other_things_in_a_pipe(contents):
    assert np.array_equal(through_a_pipe(contents()), sound())


def test_a_pipe_that_ends_early_keeps_its_audio_and_says_so(caplog):
    assert np.array_equal(through_a_pipe(encoded()[: 44 + 4000]), sound()[:1000])
    assert "cut short" in caplog.text


def test_a_file_that_shrinks_after_it_was_opened():
    source = open_file(saved(encoded()))
    os.truncate("take.wav", 4044)
    with pytest.raises(InputError, match="cut short"):
        source.read()
