"""The default method on whole recordings."""

import numpy as np
import pytest
from scipy.signal import butter, lfilter, sosfilt

import rtsep
from rtsep.evaluation.layouts import LAYOUTS
from rtsep.evaluation.simulation import simulate
from rtsep.evaluation.tir import tir
from rtsep.separation.settings import METHODS
from tests.support import RATE, at, placed, power_db, scene, snr, turns, upsampled, voice


def own(signals):
    return signals[:, [1, 2], [0, 1]]


def quality(signals, rate=RATE, span=slice(None), **settings):
    return snr(own(signals)[span], rtsep.separate(signals[:, 0], rate, **settings)[span]).mean()


@pytest.mark.parametrize(
    ("layout", "changes"),
    [("podcast", {}), ("table", {}), ("paper", {}), ("table", {"spacing": 0.05}), ("paper", {"spacing": 1})],
)
def test_ten_seconds_are_enough(layout, changes):
    assert quality(scene(layout, **changes).signals[: at(10)]) > 16


@pytest.mark.parametrize("seats", [((0.2, 1, 0.1), (0.8, 0.6, 0.1)), ((-0.8, 0.6, 0.1), (-0.2, 1, 0.1))])
def test_with_both_to_one_side_output_1_is_further_toward_microphone_1(seats):
    assert quality(placed(*seats)) > 15


def test_the_same_voice_twice():
    assert (
        quality(placed((-0.6, 0.6, 0.1), (0.5, 0.7, 0.1), voices=[voice(0, 30)[: at(10)], voice(0, 30)[-at(10) :]]))
        > 15
    )


def test_thumps():
    clicks = np.random.default_rng(2).random((2, at(10))) < 1 / RATE
    thumps = sosfilt(butter(2, [40, 120], "band", fs=RATE, output="sos"), clicks)
    voices = [voice(k, 10) + thumps[k] * 0.04 / thumps[k].std() for k in (0, 1)]
    assert quality(placed((-0.6, 0.6, 0.1), (0.5, 0.7, 0.1), voices=voices, spacing=0.2)) > 15


def test_bleed_goes_and_first_syllables_and_room_tone_stay():
    truth, speaking = scene("podcast", 30, True, movement=0.02), turns(30) > 0
    out = rtsep.separate(truth.signals, RATE)
    hiss = power_db(truth.mix - truth.talker1 - truth.talker2)
    for k in (0, 1):
        silent = np.convolve(speaking[k], np.ones(at(0.5)))[: len(out)] == 0
        silent &= np.roll(silent, -at(0.1))
        starting = speaking[k] & ~np.roll(speaking[k], at(0.15))
        assert power_db(out[silent, 2 - k, k]) < power_db(out[silent, 0, 1 - k]) - 40
        assert power_db(out[silent, 0, k]) == pytest.approx(hiss[k], abs=3)
        assert snr(truth.references[starting, k], out[starting, 1 + k, k]) > 20


def test_the_post_filter_helps_and_can_be_left_out():
    signals = scene("table", 30, True, movement=0.02).signals
    assert quality(signals) - 2 > quality(signals, linear=True) > 20


@pytest.mark.parametrize("rate", [RATE, 48000])
@pytest.mark.parametrize(("layout", "least"), [("podcast", 24), ("table", 8.5)])
def test_swaying_talkers_are_separated_while_both_speak(layout, least, rate):
    """Above 2 kHz, where consonants are, fixed filters lose most to sway."""
    treble = butter(4, 2000, "high", fs=rate, output="sos")
    signals, both = upsampled(scene(layout, 40, True, movement=0.04).signals, rate), turns(40).all(0)
    truth, out = (sosfilt(treble, x, axis=0) for x in (own(signals), rtsep.separate(signals[:, 0], rate, linear=True)))
    assert snr(*(x[np.repeat(both, rate // RATE)] for x in (truth, out))).mean() > least


def test_linear_parts_add_up():
    signals = scene(snr=200).signals
    out = rtsep.separate(signals, RATE, linear=True)
    np.testing.assert_allclose(out[:, 1] + out[:, 2], out[:, 0], atol=1e-5)
    assert np.array_equal(out[:, 0], rtsep.separate(signals[:, 0], RATE, linear=True, threads=1))


@pytest.mark.parametrize("seconds", [63.9, 64.3, 70])
def test_the_end_of_a_recording_is_as_good_as_the_rest(seconds):
    signals = scene("podcast", 70, True, movement=0.02).signals[: at(seconds)]
    assert quality(signals, span=slice(at(seconds - 8), None)) > 36


def test_a_change_of_seat():
    signals = np.r_[scene(spacing=0.15).signals, scene(spacing=0.15, angle=70, seed=3).signals]
    assert quality(signals) > 16


@pytest.mark.parametrize("k", [0, 1])
@pytest.mark.parametrize("layout", ["podcast", "table"])
def test_a_lone_talker_stays_intact(layout, k):
    truth = scene(layout)
    audio = truth.mix - truth.signals[:, 2 - k]
    out = rtsep.separate(audio, RATE)
    assert snr(truth.references, out)[k] > 30
    assert power_db(out)[1 - k] < power_db(audio)[1 - k] - 25


def test_whoever_starts_alone_keeps_their_track_through_a_long_recording():
    """Both sit toward microphone 1, so the first talker's side alone would put them on the wrong track."""
    late = np.arange(at(130)) > at(70)
    signals = placed((-0.8, 0.6, 0.1), (-0.25, 1, 0.1), voices=[voice(0, 130) * late, voice(1, 130)])
    out = rtsep.separate(signals[:, 0], RATE)
    for start in range(0, at(130), at(10)):
        assert snr(own(signals)[start : start + at(10)], out[start : start + at(10)])[1] > 14


@pytest.mark.parametrize("gains", [(1e-3, 1e-3), (1, 10), (1, -1)])
def test_gain_polarity_and_offset_do_not_matter(gains):
    truth = scene()
    out = rtsep.separate((truth.mix + np.array([0.1, -0.02])) * gains, RATE) / gains
    assert snr(truth.references, out).mean() == pytest.approx(quality(truth.signals), abs=0.5)


@pytest.mark.parametrize("rate", [22050, 44100, 48000, 96000])
def test_rate_does_not_matter(rate):
    signals = scene().signals
    assert quality(upsampled(signals, rate), rate) > quality(signals) - 1


@pytest.mark.parametrize("stream", [False, True])
def test_the_top_of_the_spectrum_is_kept_and_separated(stream):
    rng, top = np.random.default_rng(0), butter(8, [9000, 20000], "band", fs=48000, output="sos")
    dry = [upsampled(voice(k, 10), 48000) for k in (0, 1)]
    dry = [x + 0.3 * sosfilt(top, abs(x) * rng.standard_normal(len(x))) for x in dry]
    layout = LAYOUTS["table"]
    signals = simulate(dry, 48000, type(layout)(**{**vars(layout), "rt60": 0.2}), snr=55).signals
    before, after = (
        sosfilt(top, x[5 * 48000 :], axis=0) for x in (signals, rtsep.separate(signals, 48000, stream=stream))
    )
    np.testing.assert_allclose(power_db(after[:, 0]), power_db(own(before)), atol=1.5 if stream else 1)
    assert (tir(after) - tir(before)).min() > 6


@pytest.mark.parametrize("late", [-0.02, 0.004, 0.02])
def test_a_late_track_never_swaps_the_talkers(late):
    signals = scene("podcast", 30, True, movement=0.02).signals
    clean = quality(signals)
    signals[:, :, 1] = np.roll(signals[:, :, 1], at(late), 0)
    assert quality(signals) > clean - 2


@pytest.mark.parametrize(("channel", "time", "gain"), [(1, 14, 2), (0, 9.3, 2), (1, 21.7, 0.4)])
def test_a_turned_knob(channel, time, gain):
    signals = scene("podcast", 30, True, movement=0.02).signals
    clean = quality(signals)
    signals[at(time) :, :, channel] *= gain
    assert quality(signals) > clean - 2


def test_a_turn_that_ends_just_after_a_mute_is_kept():
    signals = scene("podcast", 30, True, movement=0.02).signals
    signals[at(10) : at(16.15), :, 1] = 0
    ending = slice(at(16.19), at(16.35))
    assert snr(own(signals)[ending], rtsep.separate(signals[:, 0], RATE)[ending])[1] > 8


def test_one_microphone_without_treble():
    """As after a codec, or from a slower recorder. The filters are wild in the band that it lacks."""
    signals = scene("podcast", 30, True, movement=0.02).signals
    spectra = np.fft.rfft(signals[:, :, 1], axis=0)
    signals[:, :, 1] = np.fft.irfft(spectra[: len(spectra) * 7 // 8], len(signals), axis=0)
    assert quality(signals, linear=True) > 30


def test_a_muted_channel():
    signals = scene("podcast", 30, True, movement=0.02).signals
    outside = np.r_[: at(9.8), at(20.2) : at(30)]
    clean = quality(signals, span=outside)
    signals[at(10) : at(20), :, 1] = 0
    assert quality(signals, span=outside) > clean - 2
    np.testing.assert_allclose(
        rtsep.separate(signals[:, 0], RATE)[at(11) : at(19)], signals[at(11) : at(19), 0], atol=1e-6
    )


@pytest.mark.parametrize(
    ("seconds", "exponent", "floor"), [(0.05, 2 / 3, 0.02), (1, 1, 0.01)], ids=["3:1", "automatic"]
)
def test_processed_tracks(seconds, exponent, floor):
    signals = scene("podcast", 30, True, movement=0.02).signals
    envelope = np.sqrt(lfilter([1 / at(seconds)], [1, 1 / at(seconds) - 1], signals[:, 0] ** 2, axis=0))
    assert quality(signals * np.maximum(envelope / floor, 1)[:, None] ** -exponent) > 17


def test_a_third_voice_stays_audible():
    signals = scene("podcast", 30, True, movement=0.02).signals
    third = np.zeros_like(signals[:, :1])
    third[at(10) : at(13), 0] = scene("paper", spacing=1).talker1[: at(3)] / 2
    signals[:, :1] += third
    out = rtsep.separate(np.concatenate([signals, third], 1), RATE)
    assert power_db(out[:, 3]).max() > power_db(third[:, 0]).min() - 3
    assert snr(own(signals)[at(15) :], out[at(15) :, 0]).min() > 22


@pytest.mark.parametrize("seed", range(24))
def test_any_input_gives_finite_bounded_output_of_its_own_shape(seed):
    rng = np.random.default_rng(seed)
    rate, method = (
        int(rng.choice([8000, 11025, 16000, 22050, 44100, 48000, 192000])),
        rng.choice(METHODS, p=[0.7] + [0.1] * 3),
    )
    frames = int(
        rng.choice([0, 1, 31, rate - 1, rate + 1, rng.integers(5 * rate)], p=[0.05, 0.05, 0.05, 0.1, 0.15, 0.6])
    )
    kinds = (
        upsampled(scene().mix[: at(5)], rate),
        rng.standard_normal((5 * rate, 2)),
        np.sin(np.outer(range(5 * rate), [0.1, 0.1]) + np.r_[0, 1]),
    )
    audio = (kinds[rng.choice(3, p=[0.7, 0.15, 0.15])][:frames] * 10 ** rng.uniform(-5, 2)).astype(
        rng.choice(["f4", "f8"])
    )
    audio[rng.integers(frames + 1) :][: rng.integers(rate)] = 0
    out = rtsep.separate(audio, rate, method, stream=seed % 2 == 1, linear=seed % 3 == 0)
    assert (out.shape, out.dtype) == (audio.shape, audio.dtype)
    assert abs(out).max(initial=0) <= 2 * abs(audio).max(initial=0)


@pytest.mark.parametrize("seed", [*range(4), 6, 26, 38, 51])
def test_any_input_that_is_long_enough_to_sway_stays_finite_and_bounded(seed):
    rng = np.random.default_rng(seed)
    rate = int(rng.choice([8000, 11025, 16000, 44100]))
    audio = upsampled(
        scene(rng.choice(["podcast", "table"]), 40, True, movement=0.04).mix[: at(rng.uniform(9, 25))], rate
    )
    for _ in range(3):
        damaged = audio[rng.integers(len(audio)) :][: rng.integers(5 * rate), rng.integers(2) : 2]
        damaged[:] = [0, damaged * 30, 0.5, np.sin(np.arange(len(damaged)))[:, None]][rng.integers(4)]
    audio *= 10 ** rng.uniform(-5, 2)
    assert abs(rtsep.separate(audio, rate, linear=seed % 2 == 0)).max() <= 2 * abs(audio).max()


def test_a_clip_too_short_to_learn_from_comes_back_as_it_is():
    audio = scene().mix[at(1) : at(1.9)]
    assert np.array_equal(rtsep.separate(audio, RATE), audio)
