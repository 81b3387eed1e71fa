"""Any truncation or damaged header field gives all the audio that is there, or one clear message."""

import io
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from rtsep import InputError
from rtsep.audio.chunks import Bytes
from rtsep.audio.decoding.layout import parts_of
from rtsep.audio.decoding.sndfile import PLAIN
from rtsep.audio.metadata import Metadata
from rtsep.audio.reading import open_file
from tests.audio.making import converted, encoded, needs_ffmpeg, read, saved, sound
from tests.audio.test_metadata import field_recording

UNCOMPRESSED = "WAV", "WAVEX", "RF64", "W64", "AIFF", "CAF", "AU"
COMPRESSED = {"FLAC": "PCM_16", "MP3": "MPEG_LAYER_III", "OGG": "VORBIS"}
MOST_MEMORY = 50e6


def damaged(contents, rng, reach):
    """One field of 1 to 8 bytes, within `reach` of the start, is zero, all ones, random, or off by a bit."""
    width = int(rng.choice([1, 2, 4, 8]))
    place = int(rng.integers(min(reach, len(contents)) - width))
    flipped = int.from_bytes(contents[place : place + width]) ^ 1 << int(rng.integers(8 * width))
    field = [bytes(width), b"\xff" * width, rng.bytes(width), flipped.to_bytes(width)][rng.integers(4)]
    return contents[:place] + field + contents[place + width :]


def outcome(contents):
    """The source and its audio, or None after a message of one line that names the file."""
    tracemalloc.start()
    try:
        source = open_file(saved(contents))
        audio = source.read()
    except InputError as error:
        message = str(error)
    else:
        assert len(audio) == source.frames
        return source, audio
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < MOST_MEMORY
    assert "take.wav" in message
    assert "\n" not in message
    return None


@pytest.mark.parametrize("container", [*UNCOMPRESSED, *COMPRESSED])
def test_any_truncation(container, without_ffmpeg, caplog):
    without_ffmpeg()
    whole = read(contents := encoded(sound(2), container, COMPRESSED.get(container, "PCM_16")))
    for size in (*range(0, 130, 3), *np.random.default_rng(0).integers(len(contents) - 200, size=20)):
        caplog.clear()
        if found := outcome(contents[:size]):
            assert (container, "cut short" in caplog.text) == ("OGG", True), size  # it alone states no length
            assert np.array_equal(found[1], whole[: len(found[1])])


@pytest.mark.parametrize("container", UNCOMPRESSED)
def test_any_damaged_field_before_plain_samples(container, without_ffmpeg):
    without_ffmpeg()
    contents, rng = encoded(container=container), np.random.default_rng(0)
    header = len(contents) - 2 * sound().size
    for trial in range(200):
        if (found := outcome(damaged(contents, rng, min(header, 130)))) and found[0].subtype in PLAIN:
            source, audio = found  # another width or number of channels cannot be told from the truth
            assert audio.size * PLAIN[source.subtype] > 2 * sound().size - 1024, trial


@pytest.mark.parametrize("container", COMPRESSED)
def test_any_damaged_field_before_compressed_audio(container, without_ffmpeg):
    without_ffmpeg()
    contents, rng = encoded(sound(2), container, COMPRESSED[container]), np.random.default_rng(0)
    for trial in range(100):
        if found := outcome(damaged(contents, rng, 64)):
            assert len(found[1]) > len(sound(2)) - 2400, trial


@needs_ffmpeg
@pytest.mark.parametrize(("name", "options"), [("a.m4a", "-movflags faststart"), ("a.mkv", "-c:a flac")])
def test_truncation_and_damage_in_what_ffmpeg_reads(name, options, caplog):
    contents, rng = converted(f"-i in.wav {options}", name, 2), np.random.default_rng(0)
    for size in rng.integers(len(contents) - 20, size=20):
        assert size < 100 or outcome(contents[:size]) is None
    for trial in range(8):
        caplog.clear()
        if found := outcome(damaged(contents, rng, 800)):
            assert found[0].seconds > 1.9 or "damage" in caplog.text, trial


def test_fuzzed_chunks_are_parsed_and_written_again():
    rng, parsed = np.random.default_rng(0), 0
    seeds = [field_recording(sound()[:20]), *(encoded(sound()[:20], kind) for kind in (*UNCOMPRESSED, "NIST", "FLAC"))]
    seeds += [
        b"\0\0\0\x10ftypisom\0\0\0\0\0\0\0\1mdat" + bytes(40),
        b"\x1a\x45\xdf\xa3\x80\x18\x53\x80\x67\x90" + bytes(16),
    ]
    seeds += [encoded(sound()[:20], kind, COMPRESSED[kind])[:300] for kind in ("MP3", "OGG")] + seeds[:1] * 8
    for _ in range(3000):
        contents = b"".join(seeds[k] for k in rng.integers(len(seeds), size=rng.integers(1, 3)))
        for _ in range(rng.integers(1, 9)):
            contents = damaged(contents, rng, len(contents))
        data = Bytes(io.BytesIO(contents[: rng.integers(2 * len(contents))]))
        parts = list(parts_of(data))
        assert all(0 <= part.start <= part.end <= data.size for part in parts)
        metadata = Metadata.of({}, data, parts[0].chunks, 2)
        for container in ("WAV", "AIFF"):
            trailer = metadata.trailer(container, Path("out.wav"), 2, 16)
            assert len(trailer) % 2 == 0
            assert len(trailer) < 2 * data.size + 500
        parsed += bool(metadata.markers)
    assert parsed > 300
