"""Nobody changes track, whatever the recorder does and however many there are."""

import numpy as np
import pytest

import rtsep
from benchmarks.talks import KINDS, Kind, scores
from rtsep.evaluation.acoustics import Hall, Head, Microphone, Talker, unit
from rtsep.evaluation.layouts import LAYOUTS
from rtsep.evaluation.simulation import simulate
from rtsep.separation.track.arrivals import measure
from rtsep.separation.track.seating import seat
from rtsep.separation.track.sides import Moments, decide_sides
from tests.quality.record import talk
from tests.support import RATE, at, music, placed, power_db, scene, snr, turns, voice

CLOSE = Kind(changes=KINDS["wireless, close"].changes)


def voices(count):
    return [voice(k, 30) for k in range(count)]


def late(audio, lags):
    """The last channel, by each of these seconds for an equal share of the time."""
    out = audio.copy()
    for span, lag in zip(np.array_split(np.arange(len(audio)), len(lags)), lags, strict=True):
        out[span, ..., -1] = np.roll(audio[..., -1], at(lag), 0)[span]
    return out


@pytest.mark.parametrize("seed", range(8))
def test_close_wireless_microphones_with_any_lags_and_gains(seed):
    rng, truth = np.random.default_rng(seed), CLOSE.talk(voices(2), 24, seed)
    lags = rng.uniform(-0.012, 0.012) + np.cumsum(rng.choice([-1, 1], 1 + seed % 3) * rng.uniform(0.002, 0.006))
    gains = np.float32([1, rng.choice([-1, 1]) * 10 ** rng.uniform(-1, 1)])
    mix, own = (late(audio * gains, lags) for audio in (truth.mix, truth.own))
    found = seat(measure([mix], RATE, 2)).lags
    thirds = [part[len(part) // 2] for part in np.array_split(found[1] - found[0], len(lags))]
    np.testing.assert_allclose(thirds, lags, atol=8e-4)
    assert snr(own, rtsep.separate(mix, RATE)).min() > 20


def test_one_late_microphone_among_several():
    truth = talk("three")
    mix, own = (late(audio, (0.005, 0.011)) for audio in (truth.mix, truth.own))
    assert snr(own, rtsep.separate(mix, RATE)).mean() > snr(truth.own, rtsep.separate(truth.mix, RATE)).mean() - 2.5


def test_eight_talkers_and_no_more():
    truth = Kind(talkers=8, changes=(("spacing", 0.7), ("distance", 0.18)), movement=0.02).talk(voices(8), 36, 1)
    found = scores(truth, rtsep.separate(truth.mix, RATE))
    assert found["worst"] > 18
    assert found["harmed"] < 1
    with pytest.raises(rtsep.InputError, match="2 to 8 microphones"):
        rtsep.separate(np.zeros((100, 9)), RATE)


@pytest.mark.parametrize("hot", [1, 5])
@pytest.mark.parametrize("empty", [[1], [0, 3]])
def test_an_empty_seat_gives_room_tone(empty, hot):
    taken = [k for k in range(4) if k not in empty]
    dry = np.zeros((4, at(24)))
    for n, k in enumerate(taken):
        dry[k] = voice(n, 30)[: at(24)] * (np.arange(at(24)) // at(3) % len(taken) == n)
    truth = simulate(dry, RATE, LAYOUTS["podcast"], movement=0.03, snr=45)
    gains = np.float32([1, hot, 1, 1])
    out = rtsep.separate(truth.mix * gains, RATE) / gains
    np.testing.assert_allclose(power_db(out)[empty], power_db(truth.mix - sum(truth.talkers))[empty], atol=4)
    assert snr(truth.references, out)[taken].min() > 28


@pytest.mark.parametrize("k", [0, 1])
def test_a_lone_talker_who_changes_seat_is_one_talker_unless_they_change_sides(k):
    side, first_half = 2 * k - 1, np.arange(at(16)) < at(8)
    halves = [voice(0, 30)[: at(16)] * half for half in (first_half, ~first_half)]
    for then, track in (0.9 * side, k), (-0.6 * side, 1 - k):
        signals = placed((0.4 * side, 0.8, 0.1), (then, 0.6, 0.1), voices=halves)
        out = rtsep.separate(signals[:, 0], RATE)
        assert snr(signals[: at(7), 0, k], out[: at(7), k]) > 25
        assert snr(signals[at(9) :, 0, track], out[at(9) :, track]) > 25


def test_a_change_of_seat_in_a_monologue_longer_than_a_window():
    time = np.arange(at(100)) / RATE
    both = ((time < 12) | (time > 88)) & (time // 3 % 2 == 1)
    before, after = (
        placed(seat, (0.6, 0.6, 0.1), voices=[voice(0, 100) * ~both, voice(1, 100) * both], spacing=0.15)
        for seat in ((-0.8, 0.5, 0.1), (-0.35, 0.9, 0.1))
    )
    signals = np.r_[before[: at(50)], after[at(50) :]]
    out = rtsep.separate(signals[:, 0], RATE)
    assert snr(signals[:, [1, 2], [0, 1]], out).min() > 20


@pytest.mark.parametrize("delay", [0.1, 0.5])
@pytest.mark.parametrize("guest", [0, 1])
def test_a_calls_leak_goes_and_the_other_track_is_untouched(guest, delay):
    dry = np.array([voice(0, 30), voice(1, 30)]) * turns(30)
    own = dry.T + 1e-4 * np.random.default_rng(0).standard_normal((at(30), 2))
    mix = own.copy()
    mix[:, guest] += 0.2 * np.diff(np.roll(dry[1 - guest], at(delay)), prepend=0)
    found = snr(own, rtsep.separate(mix, RATE))
    assert found[guest] > 38
    assert found[1 - guest] > 45


@pytest.mark.parametrize("lag", [0, 0.006])
def test_a_music_break_is_left_as_it_is_and_teaches_nothing(lag):
    truth = scene("podcast", 30, True, movement=0.02)
    mix, own = (late(audio, [lag]) for audio in (truth.mix, truth.references))
    tune, cut = np.outer(music(12) * own.std(), [1, 0.9]), slice(at(14), at(26))
    out = rtsep.separate(np.r_[mix[: cut.start], tune, mix[cut.start :]], RATE)
    assert snr(tune, out[cut]).min() > 25
    assert snr(own, np.delete(out, cut, 0)).min() > snr(own, rtsep.separate(mix, RATE)).min() - 4


def test_while_one_recorder_is_off_the_others_are_still_separated():
    truth, off = talk("three"), slice(at(6), at(18))
    mix = truth.mix.copy()
    mix[off, 2] = 0
    out = rtsep.separate(mix, RATE)
    third_silent = np.convolve(truth.own[off, 2] ** 2, np.ones(at(0.5)), "same") < 1e-4
    assert not out[off, 2][at(0.1) : -at(0.1)].any()
    assert snr(*(audio[off][third_silent, :2] for audio in (truth.own, out))).min() > 22


def test_a_batch_of_recordings_is_named():
    with pytest.raises(rtsep.InputError, match="one at a time"):
        rtsep.separate(np.zeros((4, RATE, 2)), RATE)


@pytest.mark.parametrize("bleed", [0.3, 0.7])
@pytest.mark.parametrize("at_once", [False, True])
def test_voices_that_a_mixer_has_panned(bleed, at_once):
    own = (np.array([voice(0, 30), voice(1, 30)]) * (at_once or turns(30))).T[: at(16)]
    mix = own + bleed * own[:, ::-1] + 1e-4 * np.random.default_rng(0).standard_normal(own.shape)
    assert snr(own, rtsep.separate(mix, RATE)).min() > 25


@pytest.mark.parametrize("stream", [False, True])
def test_a_talker_straight_ahead_of_a_pair_is_not_taken_for_music(stream):
    voices = list(np.array([voice(0, 30), voice(1, 30)])[:, : at(20)] * turns(20))
    signals = placed((0, 0.8, 0.1), (0.6, 0.5, 0.1), voices=voices, spacing=0.12)[at(8) * (not stream) :]
    out = rtsep.separate(signals[:, 0], RATE, stream=stream)
    assert snr(signals[-at(10) :, [1, 2], [0, 1]], out[-at(10) :]).min() > (11 if stream else 25)


def test_a_lone_talker_straight_ahead_stays_whole_on_one_track():
    mix = placed((0, 0.8, 0.1), (0.6, 0.6, 0.1), voices=[voice(0), 0 * voice(1)])[:, 0]
    assert snr(mix, rtsep.separate(mix, RATE)).max() > 25


@pytest.mark.parametrize("bleed", [0.3, 0.7])
def test_a_stream_of_panned_voices(bleed):
    own = (np.array([voice(0), voice(1)]) * turns(15, 2)).T
    mix = own + bleed * own[:, ::-1] + 1e-4 * np.random.default_rng(0).standard_normal(own.shape)
    assert snr(own[at(7) :], rtsep.separate(mix, RATE, stream=True)[at(7) :]).min() > 18


@pytest.mark.parametrize(("stream", "at_once", "least"), [(False, False, 22), (False, True, 18), (True, False, 15)])
@pytest.mark.parametrize("spacing", [0, 0.006])
def test_an_xy_pair_whose_capsules_differ_only_in_level(spacing, stream, at_once, least):
    rng, middle = np.random.default_rng(0), np.array([2.4, 1.7, 1.2])
    hall, dry = Hall(np.array([5, 4, 2.7]), 0.25, 0.8, 0), np.array([voice(0), voice(1)]) * (at_once or turns(15, 2))
    pair = [
        Microphone(np.array([2.4 + side * spacing / 2, 1.7, 1]), unit(np.array([side, 0.8, 0])), 0.5)
        for side in (-1, 1)
    ]
    talkers = [
        Talker(Head(np.array([2.4 + side, 2.2, 1.2]), middle, 0, 15, rng), hall, pair, RATE, rng)
        for side in (-0.6, 0.6)
    ]
    images = np.array(
        [np.concatenate(list(talker.heard([x[:, None]]))) for talker, x in zip(talkers, dry, strict=True)]
    )
    mix = images.sum(0) + 3e-3 * images.std() * rng.standard_normal(images.shape[1:])
    out = rtsep.separate(mix, RATE, stream=stream)
    assert snr(images.diagonal(axis1=0, axis2=2)[at(7) :], out[at(7) :]).min() > least


@pytest.mark.parametrize("seed", range(3))
def test_a_codec_that_keeps_few_phases_does_not_make_two_talkers_of_one(seed):
    """Joint stereo at a low rate gives most moments no lead at all, so the few true ones look like another place."""
    rng, numbers = np.random.default_rng(seed), np.arange(150)
    first = numbers % 50 < 6
    lead = np.where(~first & (rng.random(150) < 0.2), -4e-4, 0) + rng.normal(0, 1e-6, 150)
    level = np.where(first, 16, -8) + rng.normal(0, 1, 150)
    sides = decide_sides(Moments(numbers, lead, level, np.zeros(150), np.ones(150), np.ones(150)))
    assert np.array_equal(sides.first, first)


@pytest.mark.parametrize(("lead", "level", "spread"), [(-3.5e-3, 2, 0.5), (0, 15, 2)], ids=["late", "coded"])
def test_a_lone_talker_stays_at_the_louder_microphone(lead, level, spread):
    rng, ones = np.random.default_rng(0), np.ones(20)
    moments = Moments(np.arange(20), rng.normal(lead, 1e-6, 20), rng.normal(level, spread, 20), ones / 10, ones, ones)
    assert decide_sides(moments).first.all()
