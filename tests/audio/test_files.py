"""What people bring, and what they get back."""

import io
import os
import struct
import subprocess
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import soundfile as sf

import rtsep
from rtsep.audio import writing
from rtsep.audio.metadata import Metadata
from tests.audio import making
from tests.support import (
    COMMAND,
    ENDINGS,
    RATE,
    WINDOWS,
    at,
    file_size_limit,
    interrupt,
    refused,
    results,
    run,
    scene,
    snr,
    start,
)

QUOTE = '"' if WINDOWS else "'"


def mix():
    return scene().mix[: at(8)]


def quality(audio):
    return snr(scene().references[: at(8)], audio).mean()


@pytest.fixture
def take(cli):
    sf.write("take.wav", mix(), RATE, "PCM_16")
    return Path("take.wav")


def nothing_written(*inputs):
    return sorted(Path().iterdir()) == sorted(map(Path, inputs))


@pytest.mark.parametrize(
    ("name", "container", "subtype"),
    [
        ("Café talk.WAV", "WAV", "PCM_16"),
        ("a.wav", "WAVEX", "PCM_24"),
        ("a.wav", "RF64", "PCM_32"),
        ("a.wav", "WAV", "DOUBLE"),
        ("a.flac", "FLAC", "PCM_24"),
        ("a.aif", "AIFF", "PCM_16"),
        ("misnamed.wav", "FLAC", "PCM_16"),
        ("a.ogg", "OGG", "VORBIS"),
        ("a.mp3", "MP3", "MPEG_LAYER_III"),
        ("a.wav", "WAV", "PCM_U8"),
    ],
)
def test_every_format_keeps_its_kind_length_and_quality(cli, name, container, subtype):
    sf.write(name, mix(), RATE, subtype, format=container)
    (result,) = results(cli("separate", name, "--json"))
    assert result["outputs"] == [f"{Path(name).stem}.talker{k}{Path(name).suffix}" for k in (1, 2)]
    assert {sf.info(path).subtype for path in result["outputs"]} == {subtype}
    lossless = subtype not in (*writing.LOSSY, "PCM_U8")
    found = quality(np.transpose([sf.read(path)[0] for path in result["outputs"]]))
    assert found > (quality(rtsep.separate(mix(), RATE)) - 1 if lossless else 8)


def test_channels_picks_two_of_many(cli):
    sf.write("field.wav", np.c_[mix()[:, 1], np.zeros((at(8), 2)), mix()[:, 0]], RATE, "FLOAT")
    refused(cli("separate", "field.wav", "--channels", "1,5"), "4 channel")
    results(cli("separate", "field.wav", "--channels", "4,1", "-o", "out.wav", "--json"))
    assert np.array_equal(sf.read("out.wav", dtype="float32")[0], rtsep.separate(mix(), RATE))


def with_nan():
    audio = mix().copy()
    audio[at(6.5), 1] = np.nan
    return audio


encoded = partial(making.encoded, subtype="FLOAT")


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        (lambda: b"", ["is empty"]),
        (lambda: b"Dear diary\n" * 50, ["not in an audio format"]),
        (lambda: b"\0\0\0\x20ftypM4A " + bytes(500), ["cut short"]),
        (lambda: encoded(mix())[:30], ["damaged"]),
        (lambda: encoded(mix(), container="FLAC", subtype="PCM_16")[:90_000], ["cut short"]),
        (lambda: encoded(mix())[:512_040], ["cut short", "50%", f"ffmpeg -i {QUOTE}my take.wav{QUOTE}"]),
        (lambda: encoded(mix()[:0]), ["no audio"]),
        (lambda: encoded(mix()[:, 0]), ["is mono"]),
        (lambda: encoded(mix()[:, [0, 0]]), ["same signal"]),
        (lambda: encoded(mix() * [1, 0] + 0.01), ["channel 2 is dead"]),
        (lambda: encoded(0 * mix()), ["silent"]),
        (lambda: encoded(with_nan()), ["nan at 6.500 s", "channel 2"]),
        (lambda: encoded(mix(), rate=1234), ["1234 Hz"]),
        (lambda: encoded(np.zeros((10, 500))), ["500 channels"]),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(cli, contents, words):
    Path("my take.wav").write_bytes(contents())
    refused(cli("separate", "my take.wav", "-o", "new/folder"), "my take.wav", *words)
    assert nothing_written("my take.wav")


def test_a_missing_file(cli):
    refused(cli("separate", "gone.wav"), "gone.wav", "No such file")


def test_a_header_that_claims_more_than_there_is(cli, take):
    data = take.read_bytes()
    take.write_bytes(data[:4] + b"\xff" * 4 + data[8:40] + b"\xff" * 4 + data[44:])
    assert results(cli("separate", take, "--json"))[0]["seconds"] == 8


def test_nothing_is_replaced_unasked_and_an_input_never(cli, take):
    Path("out.wav").write_text("precious")
    os.link(take, "link.wav") if WINDOWS else Path("link.wav").symlink_to(take)
    refused(cli("separate", take, "-o", "out.wav"), "--force")
    refused(cli("separate", take, "-o", "link.wav", "--force"), "is an input")
    refused(cli("separate", take, "--labels", take, "--force"), "is an input")
    refused(cli("separate", take, "-o", "out.m4a"), "cannot write .m4a")
    assert Path("out.wav").read_text() == "precious"
    results(cli("separate", take, "-o", "out.wav", "--force", "--json"))
    assert sf.info("out.wav").frames == at(8)


@pytest.mark.posix
@pytest.mark.parametrize("limit", [100_000, 600_000])
def test_a_full_disk_leaves_nothing(cli, limit):
    sf.write("take.wav", mix(), RATE, "DOUBLE")
    outcome = run("separate", "take.wav", preexec_fn=file_size_limit(limit))
    assert (outcome.returncode, outcome.stderr.count(b"\n")) == (1, 1)
    assert b"cannot write" in outcome.stderr
    assert nothing_written("take.wav")


@pytest.mark.parametrize("ending", ENDINGS)
def test_an_interruption_leaves_nothing(cli, ending):
    sf.write("take.wav", np.tile(mix(), (60, 1)), RATE)
    process = start("separate", "take.wav", "--stream")
    while len(list(Path().glob(".rtsep-*.part"))) < 2:
        assert process.poll() is None
        time.sleep(0.02)
    interrupt(process, ending)
    assert b"Traceback" not in process.communicate()[1]
    assert process.returncode != 0
    assert nothing_written("take.wav")


def test_integer_output_is_lowered_and_not_clipped_and_float_is_left_alone(cli, caplog):
    loud = 1.5 * mix() / abs(rtsep.separate(mix(), RATE)).max()
    sf.write("loud.wav", loud, RATE, "FLOAT")
    for name in ("out.wav", "out.flac"):
        results(cli("separate", "loud.wav", "-o", name, "--json"))
    assert abs(sf.read("out.wav")[0]).max() == pytest.approx(1.5, abs=1e-3)
    np.testing.assert_allclose(sf.read("out.flac")[0], sf.read("out.wav")[0] / 1.5, atol=1e-3)
    assert "3.52 dB lower" in caplog.text


def test_a_wav_past_4_gib_becomes_rf64(cli, take, monkeypatch):
    monkeypatch.setattr(writing, "LARGEST_WAV", 1000)
    results(cli("separate", take, "-o", "out.wav", "--json"))
    assert (sf.info("out.wav").format, sf.info("out.wav").frames) == ("RF64", at(8))


def test_start_time_and_tags_survive(cli):
    origin = struct.pack("<Q", 1_728_000_000)
    with sf.SoundFile("take.wav", "w", RATE, 2) as file:
        Metadata({"title": "Bees", "artist": "Zoë"}, (bytes(340) + origin).ljust(864, b"\0")).write_to(file)
        file.write(mix())
    results(cli("separate", "take.wav", "--json"))
    data = Path("take.talker2.wav").read_bytes()
    assert data[data.index(b"bext") + 8 + 338 :][:8] == origin
    assert sf.SoundFile("take.talker2.wav").copy_metadata() == {"title": "Bees", "artist": "Zoë"}


def test_a_pipe_is_separated_as_it_arrives(take):
    data, expected = take.read_bytes(), rtsep.separate(sf.read(take, dtype="float32")[0], RATE, stream=True)
    process = subprocess.Popen([*COMMAND, "separate", "-", "--stream", "-o", "-"], stdin=-1, stdout=-1)
    os.write(process.stdin.fileno(), data[:40] + b"\xff" * 4 + data[44 : 44 + 4 * at(0.1)])
    early = b""
    while len(early) < 44 + 4 * at(0.09):  # while the input is still open
        early += os.read(process.stdout.fileno(), 10_000)
    whole = early + process.communicate(data[44 + 4 * at(0.1) :])[0]
    np.testing.assert_allclose(sf.read(io.BytesIO(whole))[0], expected, atol=2**-15)


def test_a_reader_that_leaves_is_no_error_to_report(take):
    process = start("separate", take, "--stream", "-o", "-", stdout=subprocess.PIPE)
    assert process.stdout.read(4) == b"RIFF"
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == (b"", 1)


def test_a_pipe_can_be_separated_offline(take):
    out = sf.read(io.BytesIO(run("separate", "-", input=take.read_bytes()).stdout))[0]
    np.testing.assert_allclose(out, rtsep.separate(sf.read(take, dtype="float32")[0], RATE), atol=2**-15)
