"""rtsep inspect"""

from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
import soundfile as sf

from rtsep.audio import glance
from tests.audio.making import ffmpeg, needs_ffmpeg
from tests.cli.recordings import hiss, podcast, save
from tests.support import RATE, at, power_db, refused, results, scene, snr


def test_it_tells_roles_levels_bleed_and_lag(cli):
    a, b = podcast().mix.T
    save("desk.wav", np.c_[a + np.roll(b, 96), a, np.roll(b, 96), hiss(a, 1e-3)], ["", "[red]Ann", "", ""])
    (result,) = results(cli("inspect", "desk.wav", "--json"))
    mix, ann, bob, unused = result["channels"]
    assert [row["role"] for row in (mix, ann, bob, unused)] == ["mix", "microphone", "microphone", "dead"]
    assert (unused["level_db"], ann["peak_db"]) == pytest.approx((-60, power_db([abs(a).max()])), abs=0.5)
    bleed = power_db(podcast().mix - podcast().references) - power_db(podcast().references)
    assert [ann["bleed_db"], bob["bleed_db"]] == pytest.approx(bleed, abs=3)
    assert [ann["lag_ms"], bob["lag_ms"]] == pytest.approx([0, 6], abs=0.5)
    shown = cli("inspect", "desk.wav").stdout
    assert all(words in shown for words in ("[red]Ann", "only hiss", "ms late", "--latency"))
    assert list(Path().iterdir()) == [Path("desk.wav")]


@pytest.mark.parametrize(
    ("audio", "words"),
    [
        (lambda: podcast().mix, None),
        (lambda: podcast().mix[:, 0], "is mono"),
        (lambda: podcast().mix[:, [0, 0]], "same signal"),
        (lambda: np.clip(podcast().mix, -0.15, 0.15), "clips"),
        (lambda: podcast().mix / 300, "very quiet"),
        (lambda: podcast().mix * (np.arange(at(12))[:, None] > [0, at(2)]), "muted"),
        (lambda: scene(angle=0.5, seed=4, spacing=0.03).mix, "one direction"),
    ],
)
def test_it_tells_what_would_limit_the_result(cli, audio, words):
    (result,) = results(cli("inspect", save("a.wav", audio()), "--json"))
    assert words in " ".join(result["limits"]) if words else not result["limits"]


def test_recorders_folders_and_several_recordings(cli):
    mix = podcast().mix
    save("card/Tr1.wav", mix[:, 0]), save("card/Tr2.wav", mix[at(1) :, 1]), save("a.wav", mix[: at(1)])
    for inputs in ["card"], ["card/Tr1.wav", "card/Tr2.wav"]:
        (result,) = results(cli("inspect", *inputs, "--json"))
        assert (result["offset_seconds"], result["limits"]) == (pytest.approx(-1, abs=0.01), [])
    assert len(results(cli("inspect", "a.wav", "a.wav", "--json"))) == 2
    refused(cli("inspect", "missing.wav"), "cannot read missing.wav")
    refused(cli("inspect", "a.wav", "--channels", "1,3"), "2 channel")
    assert cli("inspect").exit_code == 2


@pytest.mark.parametrize("name", ["a.wav", "a.flac", pytest.param("a.mkv", marks=needs_ffmpeg)])
def test_a_long_recording_is_heard_in_excerpts_and_never_decoded_whole(cli, monkeypatch, name):
    for constant, value in ("WHOLE", 5), ("PLACES", 2), ("EXCERPT", 1):
        monkeypatch.setattr(glance, constant, value)
    mix = podcast().mix
    if name == "a.wav":
        save(name, np.r_[mix[: at(6)], [[np.nan, 0]], mix[at(6) + 1 :]])
    else:
        sf.write("a.flac", mix, RATE)
        monkeypatch.setattr(glance, "opened", None)
    if name == "a.mkv":
        tracks = "[0]pan=stereo|c0=c0|c1=c0[a];[0]pan=mono|c0=c1[b]"
        ffmpeg(f"-i a.flac -filter_complex {tracks} -map [a] -map [b] -c:a flac a.mkv")
    with ExitStack() as stack:
        found = glance.glance(Path(name), stack)
        assert found.seconds == 12
        assert snr(np.r_[mix[at(3) : at(4)], mix[at(7) : at(8)]], found.source.read()).min() > 40
