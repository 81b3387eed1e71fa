"""What phones, cameras and screen recorders save."""

from pathlib import Path

import numpy as np
import pytest
import soundfile as sf

from rtsep import InputError
from rtsep.audio.decoding.timestamps import edits_for
from rtsep.audio.reading import open_file
from rtsep.audio.writing import named_after
from tests.audio.making import converted, encoded, needs_ffmpeg, patched, read, saved, sound
from tests.support import RATE, WINDOWS, at, refused, results, snr

VORBIS = "vorbis -strict experimental" if WINDOWS else "libvorbis"  # a build for Windows may lack the library
PICTURE = "-f lavfi -i color=size=32x32:rate=25:duration=2"
GAP = "asetnsamples=160,aselect='not(between(t\\,0.5\\,0.995))'"


def lag(audio, truth):
    """Frames by which the first channel is late."""
    size = len(audio) + len(truth)
    correlation = np.fft.irfft(np.fft.rfft(audio[:, 0], size) * np.fft.rfft(truth[:, 0], size).conj(), size)
    return (correlation.argmax() + size // 2) % size - size // 2


@needs_ffmpeg
@pytest.mark.parametrize(
    ("name", "options", "subtype", "least"),
    [
        ("a.m4a", "-c:a aac", "FLOAT", 15),
        ("a.m4a", "-c:a alac -sample_fmt s32p", "PCM_24", 100),
        ("a.mp4", f"{PICTURE} -c:v mpeg4", "FLOAT", 15),
        ("a.mov", f"{PICTURE} -c:v mpeg4 -c:a pcm_s16le", "PCM_16", 100),
        ("a.webm", f"{PICTURE} -c:v libvpx -c:a libopus", "FLOAT", 10),
        ("a.mka", f"-c:a {VORBIS}", "FLOAT", 12),
        ("a.oga", "-c:a flac", "PCM_16", 100),
    ],
)
def test_the_sound_is_in_time_and_gives_wav(name, options, subtype, least, caplog):
    caplog.set_level("INFO")
    source = open_file(saved(converted(f"-i in.wav {options}", name, 2), name))
    audio = source.read()[:: source.rate // RATE]
    late = lag(audio, sound(2))
    assert 0 <= late <= (at(0.007) if name == "a.webm" else 0)  # there the picture waits for Opus's delay
    assert snr(sound(2), audio[late : late + at(2)]).min() > least
    assert (source.subtype, named_after(source, "x"), caplog.text) == (subtype, "a.x.wav", "")


@needs_ffmpeg
def test_a_track_for_each_microphone(cli):
    """One is doubled, one is beside an empty channel and at another rate, and one starts late and ends early."""
    tracks = "[0]pan=stereo|c0=c0|c1=c0[a];[0]pan=stereo|c1=c1,aresample=8000[b];[0]atrim=0.25:0.5,pan=mono|c0=c1[c]"
    line = f"-i in.wav -filter_complex {tracks} -map [a] -map [b] -map [c] -c:a pcm_s16le -metadata:s:0 title=Zoë"
    source = open_file(saved(converted(line, "a.mkv"), "a.mkv"))
    audio, second = source.read(), sound()[:, 1]
    assert (source.rate, source.track_names) == (RATE, ("Zoë", "", ""))
    assert np.array_equal(audio[:, 0], sound()[:, 0])
    assert snr(second, audio[:, 1]) > 10
    assert np.array_equal(audio[:, 2], np.pad(second[at(0.25) : at(0.5)], (at(0.25), at(0.4))))
    results(cli("separate", "a.mkv", "--channels", "1,2", "--json"))
    assert sf.info("a.talker2.wav").frames == len(second)


@needs_ffmpeg
def test_channels_are_not_remixed():
    audio = read(converted("-i in.wav -af channelmap=0|1|1|0:quad -c:a flac", "a.mka"))
    assert np.array_equal(audio, sound()[:, [0, 1, 1, 0]])


@needs_ffmpeg
@pytest.mark.parametrize(
    ("name", "codec"), [("a.mkv", "pcm_s16le"), ("a.m4a", "aac"), ("a.ogg", "libopus -page_duration 20000")]
)
def test_what_follows_a_gap_stays_in_time(name, codec):
    source = open_file(saved(converted(f'-i in.wav -af "{GAP}" -c:a {codec}', name, 2), name))
    audio = source.read()[:: source.rate // RATE]
    assert abs(lag(audio[at(1.2) :], sound(2)[at(1.2) :])) <= 16
    assert abs(lag(audio[: at(0.4)], sound(2)[: at(0.4)])) <= 16


@needs_ffmpeg
@pytest.mark.parametrize(("name", "codec"), [("a.mkv", "flac"), ("a.ts", "mp2")])
def test_sound_that_starts_after_the_picture(name, codec):
    audio = read(converted(f"{PICTURE} -itsoffset 0.5 -i in.wav -c:v mpeg2video -c:a {codec}", name))
    assert abs(lag(audio, sound()) - at(0.5)) <= 16


@needs_ffmpeg
def test_a_damaged_timestamp_does_not_become_silence():
    contents = converted("-i in.wav -c:a pcm_s16le -cluster_time_limit 500 -write_crc32 0", "a.mkv", 2)
    last_stamp = contents.index(b"\xe7\x82", contents.rindex(b"\x1f\x43\xb6\x75")) + 2
    with pytest.raises(InputError, match="timestamps leave gaps"):
        read(patched(contents, last_stamp, ">H", 60_000))


def edits(lateness):
    """For packets of 20 ms, at 1 kHz. As in ffmpeg, a stamp never goes back."""
    stamps = np.maximum.accumulate(20 * np.arange(len(lateness)) + np.array(lateness, int))
    return edits_for(stamps, np.full(len(stamps), 20), 1000)


def test_timestamps():
    assert edits([300] * 50 + [320] * 50) == [(0, 300), (1000, 20)]
    assert edits([0, *np.random.default_rng(0).integers(-25, 25, 2000)]) == [], "jitter is no gap"
    assert edits([0] * 50 + [-1000] * 200) == [], "stamps that start again lose nothing"
    assert edits(np.arange(1000) * -10) == [], "nor do stamps at the wrong speed"
    fast_clock = edits(np.arange(50_000) // -500)
    assert sum(length for _, length in fast_clock) == pytest.approx(-100, abs=16)


@needs_ffmpeg
@pytest.mark.parametrize(
    "name",
    [
        "-i.m4a",
        "a,,b c %d 'é東'.m4a",
        *(pytest.param(name, marks=pytest.mark.posix) for name in ("concat:b|c.m4a", "pipe:0")),
    ],
)
def test_a_name_is_only_a_name(name):
    assert np.array_equal(read(converted("-i in.wav -c:a alac", "a.m4a"), name), sound())


@needs_ffmpeg
@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile other.mp3\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nother.mp3\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_opens_no_other_file(playlist):
    saved(encoded(container="MP3", subtype="MPEG_LAYER_III"), "other.mp3")
    with pytest.raises(InputError, match="not in an audio format"):
        read(playlist.encode(), "a.mp4")


@needs_ffmpeg
def test_a_video_without_sound():
    with pytest.raises(InputError, match="no audio track"):
        read(converted(f"{PICTURE} -c:v mpeg4", "a.mp4"))


@needs_ffmpeg
@pytest.mark.parametrize(
    ("name", "codec"), [("a.m4a", "aac"), ("a.wav", "ac3"), ("a.oga", "flac"), ("a.aifc", "adpcm_ima_ws")]
)
def test_without_ffmpeg_the_message_says_how_to_get_it(cli, name, codec, without_ffmpeg):
    saved(converted(f"-i in.wav -ar 32000 -c:a {codec}", name), name)
    without_ffmpeg()
    refused(outcome := cli("separate", name), name, "install ffmpeg")
    assert "damaged" not in outcome.stderr
    assert list(Path().iterdir()) == [Path(name)]


def test_an_unknown_codec_is_not_called_damage():
    with pytest.raises(InputError, match=r"encoding that ffmpeg cannot decode|install ffmpeg"):
        read(patched(encoded(), 20, "<H", 0x7777))
