"""What the post-filter keeps, closes and puts back, from files and in streams."""

import numpy as np
import pytest
import soundfile as sf
from scipy.signal import butter, sosfilt, welch

import rtsep
from benchmarks.talks import scores
from rtsep.core.blocks import in_blocks
from rtsep.separation.recording import separate_blocks
from rtsep.separation.settings import Settings
from rtsep.separation.speech import SpeechLog
from tests.quality.record import talk
from tests.support import RATE, at, music, placed, power_db, results, scene, snr, turns, upsampled, voice

both_ways = pytest.mark.parametrize("stream", [False, True], ids=["file", "stream"])


def podcast():
    return scene("podcast", 30, True, movement=0.03, snr=200)


def paused(k, rate=RATE):
    """Well inside the pauses of talker k, after a stream's first seconds."""
    silent = np.convolve(turns(30)[k], np.ones(at(0.9)))[at(0.1) :][: at(30)] == 0
    return np.repeat(silent & (np.arange(at(30)) > at(8)), rate // RATE)


@both_ways
@pytest.mark.parametrize("rate", [RATE, 48000])
@pytest.mark.parametrize("corner", [300, 7000], ids=["rumble", "hiss"])
def test_a_closed_track_holds_its_own_room_tone_without_steps(stream, rate, corner):
    noise = sosfilt(
        butter(1, corner, fs=rate, output="sos"), np.random.default_rng(0).standard_normal((2, 30 * rate))
    ).T
    noise *= [1e-4, 4e-4] / noise.std(0)
    speech = upsampled(podcast().mix, rate)
    speech[3 * rate : 7 * rate // 2] = 0  # the one moment in which the room is heard
    out = rtsep.separate(speech + noise, rate, stream=stream)
    edges = [hertz // 100 for hertz in (100, 400, 1200, 3000, 7000, 16000) if hertz < rate / 2]
    for k in (0, 1):
        heard, room = (x[paused(k, rate), k] for x in (out, noise))
        colours = [np.add.reduceat(welch(x, nperseg=rate // 100, average="median")[1], edges) for x in (heard, room)]
        masked = colours[1].max() / 30
        np.testing.assert_allclose(*(10 * np.log10(colour + masked) for colour in colours), atol=5.5)
        levels = power_db(heard[: len(heard) // (rate // 4) * (rate // 4)].reshape(-1, rate // 4).T)
        assert np.ptp(np.quantile(levels, [0.1, 0.8])) < 3.5


@both_ways
def test_a_closed_track_keeps_its_hum(stream):
    mix = podcast().mix
    noise = 1e-4 * np.random.default_rng(0).standard_normal(mix.shape)
    noise[:, 0] += 3e-3 * np.sin(2 * np.pi * 120 * np.arange(len(mix)) / RATE)
    out = rtsep.separate(mix + noise, RATE, stream=stream)
    assert power_db(out[paused(0), 0]) == pytest.approx(power_db(noise[paused(0), 0]), abs=3)


@pytest.mark.parametrize("kind", ["podcast", "shy guest", "three"])
def test_asides_are_kept_and_pauses_closed(kind):
    found = scores(talk(kind), rtsep.separate(talk(kind).mix, RATE))
    assert found["kept"] >= 85
    assert abs(found["tone"]) < 2
    assert found["harmed"] < 1


@both_ways
@pytest.mark.parametrize("decibels", [-10, -22])
def test_music_under_the_talk_stays_music(stream, decibels):
    tune = music(30) * podcast().references.std() * 10 ** (decibels / 20)
    out = rtsep.separate(podcast().mix + tune[:, None], RATE, stream=stream)
    for k in (0, 1):
        heard, played = out[paused(k), k], tune[paused(k)]
        assert np.corrcoef(heard, played)[0, 1] > 0.7
        assert -6 < power_db(heard) - power_db(played) < 2


@both_ways
@pytest.mark.parametrize("level", [1e-4, 1e3])
def test_level_changes_nothing(stream, level):
    mix = scene("podcast", taking_turns=True).mix[: at(10)]
    plain, scaled = (rtsep.separate(mix * np.float32(gain), RATE, stream=stream) / gain for gain in (1, level))
    assert snr(plain, scaled).min() > 35


@pytest.mark.parametrize(
    "settings", [{}, {"linear": True}, {"stream": True}, {"method": "vss-adf"}], ids=lambda settings: str(settings)
)
def test_reduction_gives_back_that_much_of_what_was_removed(settings):
    mix = scene("podcast", taking_turns=True).mix[: at(6)]
    whole, none, some = (rtsep.separate(mix, RATE, reduction=decibels, **settings) for decibels in (None, 0, 20))
    assert snr(mix, whole).max() < 25
    np.testing.assert_allclose(none, mix, atol=1e-6)
    np.testing.assert_allclose(some, whole + (mix - whole) / 10, atol=1e-6)


def test_reduction_on_the_command_line(cli):
    sf.write("in.wav", mix := scene().mix[: at(3)], RATE, "FLOAT")
    results(cli("separate", "in.wav", "-o", "out.wav", "--reduction", 12, "--json"))
    assert np.array_equal(sf.read("out.wav", dtype="float32")[0], rtsep.separate(mix, RATE, reduction=12))
    assert cli("separate", "in.wav", "--reduction", -1).exit_code == 2
    with pytest.raises(rtsep.InputError, match="reduction"):
        rtsep.separate(mix, RATE, reduction=float("nan"))


@pytest.mark.parametrize("settings", [Settings(), Settings(linear=True), Settings(stream=True)], ids=str)
def test_the_network_says_who_speaks(settings):
    log, found = SpeechLog(2), np.zeros((2, at(30)), bool)
    list(separate_blocks(in_blocks(scene("podcast", 30, True, movement=0.03).mix[:, None]), RATE, settings, speech=log))
    for turn in log.turns():
        found[turn.talker, at(turn.start) : at(turn.end)] = True
    allowed = turns(30) > 0
    assert np.mean(found & ~allowed) < 0.03
    assert np.mean(found[allowed]) > 0.88


def test_a_stream_gives_no_bleed_back_in_a_long_overlap():
    signals = placed((-0.5, 0.6, 0.1), (0.5, 0.6, 0.1), voices=[voice(0, 14), voice(1, 14)])
    linear, full = (
        rtsep.separate(signals[:, 0], RATE, stream=True, linear=linear)[at(5) :] for linear in (True, False)
    )
    own = signals[at(5) :, [1, 2], [0, 1]]
    assert snr(own, full).mean() > snr(own, linear).mean() - 1.5
