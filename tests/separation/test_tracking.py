"""Streams with a microphone each: the cross filters, and what steers them."""

import copy
import multiprocessing
import pickle
import threading
from functools import cache

import numpy as np
import pytest
from scipy.signal import fftconvolve

import rtsep
from rtsep import InputError, Separator
from tests.support import RATE, at, in_pieces, music, power_db, scene, snr, upsampled, voice

SECONDS = 12
TIME = np.arange(at(SECONDS))[:, None] / RATE


@cache
def talk(count=2, bleed=-9, path=2.5, turn=2, seed=0, absent=None):
    """The microphones, and each talker alone at their own. The direct bleed is so many dB down and `path` ms later.

    They take turns that overlap by a third, and every microphone hears the same amount of echo.
    """
    rng, taps = np.random.default_rng(seed), at(0.2)
    echo = rng.standard_normal((count, count, taps)) * np.exp(-np.arange(taps) / at(0.035))
    echo[..., : at(0.006)] = 0
    rooms = echo * 0.25 / np.linalg.norm(echo, axis=2, keepdims=True)
    for j, k in np.ndindex(count, count):
        rooms[j, k, 0 if j == k else at(path / 1000) + 3 * abs(j - k)] = 1 if j == k else 10 ** (bleed / 20)
    places = (TIME.T / turn - np.arange(count)[:, None]) % count
    voices = np.array([voice(k, SECONDS) for k in range(count)]) * np.clip(50 * np.minimum(places, 1.33 - places), 0, 1)
    voices[np.arange(count) == absent] = 0
    images = fftconvolve(voices[:, None], rooms, axes=2)[..., : len(TIME)]
    mix = images.sum(0).T + images[0, 0].std() * 3e-3 * rng.standard_normal((len(TIME), count))
    return mix.astype(np.float32), images.diagonal().astype(np.float32)


def linear(mix, rate=RATE, **settings):
    return rtsep.separate(mix, rate, stream=True, linear=True, **settings)


def gain(mix, own, start=8, end=SECONDS, **settings):
    """dB by which each track is nearer its talker than the microphone was."""
    span = slice(at(start), at(end))
    return snr(own[span], linear(mix, **settings)[span]) - snr(own[span], mix[span])


def late(audio, ms):
    return np.c_[audio[:, 0], np.roll(audio[:, 1], at(ms / 1000))]


def test_every_instruction_set_cancels_the_bleed(isa):
    assert gain(*talk()).min() > 14


@pytest.mark.parametrize(("count", "least"), [(3, 10), (8, 3)])
def test_more_microphones(count, least):
    """Of eight, each has spoken for little more than a second."""
    assert gain(*talk(count, bleed=-12, turn=1)).min() > least


def test_block_sizes_and_carried_signals_change_nothing():
    mix, own = (late(x, 5)[: at(3)] for x in talk(turn=1))
    signals = np.stack([mix, own, mix - own], 1)
    whole = Separator(RATE, linear=True, carried=2).process(signals)
    np.testing.assert_allclose(whole[:, 1] + whole[:, 2], whole[:, 0], atol=1e-5)
    assert np.array_equal(whole[:, 0], Separator(RATE, linear=True).process(mix))
    for audio in mix, talk(3, turn=1)[0][: at(2)]:
        outputs = [in_pieces(Separator(RATE, microphones=audio.shape[1]).process, n, audio) for n in (1, 45, 9999)]
        assert all(np.array_equal(outputs[0], other) for other in outputs[1:])


def test_no_thread_is_needed():
    before, separator = threading.active_count(), Separator(RATE)
    separator.process(talk()[0])
    assert threading.active_count() <= before


def test_the_filters_are_those_in_use():
    mix, own = (late(x, 5) for x in talk())
    separator = Separator(RATE, linear=True, latency_ms=10)
    separator.process(mix)
    delay = abs(separator.filters[0, 0]).argmax()
    out = fftconvolve(separator.filters, mix.T[None], axes=2).sum(1).T[delay : delay + len(mix)]
    assert (snr(own, out) > snr(own, mix) + 12).all()


@pytest.mark.parametrize("gains", [(1e-4, 1e-4), (1, -20), (300, 3)])
def test_gains_and_polarity_do_not_matter(gains):
    assert gain(*(x * np.float32(gains) for x in talk())) == pytest.approx(gain(*talk()), abs=0.5)


def test_the_rate_does_not_matter():
    mix, own = talk()
    out = linear(upsampled(mix, 44100), 44100)
    assert (snr(upsampled(own, 44100)[-176400:], out[-176400:]) > snr(own[at(8) :], linear(mix)[at(8) :]) - 2).all()


@pytest.mark.parametrize("seed", range(6))
def test_tracks_never_swap(seed):
    """The bleed is hardly quieter, either microphone is late and far louder, and the first turn is long."""
    rng = np.random.default_rng(seed)
    lag, order = rng.choice([-1, 1]) * rng.uniform(2, 10), slice(None, None, rng.choice([-1, 1]))
    gains = np.float32([1, 10 ** rng.uniform(-1, 1)])
    mix, own = (late(x[:, order], lag) * gains for x in talk(bleed=-3, path=1, turn=5, seed=seed))
    out = rtsep.separate(mix, RATE, stream=True, linear=True)
    for span in slice(at(1), at(5)), slice(at(7), at(10)):
        k = (own[span] / gains).std(0).argmax()
        assert snr(own[span], out[span])[k] > 5  # were it on the other track, this would be about 0


@pytest.mark.parametrize("ms", [-6, 2.7, 19])
def test_a_late_microphone_is_waited_for(ms):
    assert (gain(*(late(x, ms) for x in talk()), latency_ms=abs(ms)) > gain(*talk()) - 2.5).all()


def test_it_says_how_much_latency_would_help():
    def wanted(ms, latency_ms):
        separator = Separator(RATE, latency_ms=latency_ms)
        separator.process(late(talk()[0], ms)[: at(4)])
        return separator.wanted_latency * 1000 / RATE

    assert (wanted(0, 4), wanted(12, 15)) == (4, 15)
    assert 10 < wanted(12, 4) < 12


@pytest.mark.parametrize("ms", [9, -14])
def test_a_microphone_that_is_later_than_the_latency_still_gives_two_clean_tracks(ms):
    """The bleed is hardly quieter, so only the filters can tell the post-filter who speaks."""
    mix, own = (late(x, ms) for x in talk(bleed=-3, path=1))
    out = rtsep.separate(mix, RATE, stream=True)
    assert (snr(own[at(6) :], out[at(6) :]) > snr(own[at(6) :], mix[at(6) :]) + 4).all()
    pieces = [in_pieces(Separator(RATE).process, size, mix[: at(4)]) for size in (7, 9999)]
    assert np.array_equal(*pieces)


def test_too_late_a_microphone_does_no_harm():
    assert gain(*(late(x, 19) for x in talk())).min() > 0


@pytest.mark.parametrize(
    "upset", [lambda x: late(x, 8), lambda x: late(x, -1), lambda x: late(x, 4) * np.float32([1, 0.3])]
)
def test_a_jump_in_lag_or_gain_is_followed_for_both_talkers(upset):
    """It comes while the first speaks alone, and the second's next turn is clean from its first word."""
    mix, own = (np.where(TIME < 8.7, late(x, 4), upset(x)) for x in talk())
    assert gain(mix, own, 10, latency_ms=10).min() > 11


@pytest.mark.parametrize("hiss", [0, 1e-4])
def test_a_muted_microphone_stays_silent_and_comes_back(hiss):
    mix, own = (x.copy() for x in talk(3, turn=1))
    mix[at(5) : at(7), 2] = hiss * np.random.default_rng(0).standard_normal(at(2))
    out, span = linear(mix), slice(at(5.1), at(7))
    assert power_db(out[span])[2] < power_db(mix[span])[2] + 3
    assert gain(mix, own, 8).min() > 8


def test_music_in_all_channels_passes_and_nothing_is_forgotten():
    mix, own = talk()
    tune, cut = np.float32([0.05, 0.05]) * music(2)[:, None], at(8)
    out = rtsep.separate(np.r_[mix[:cut], tune, mix[cut:]], RATE, stream=True)
    assert snr(tune[at(0.15) : -at(0.01)], out[cut + at(0.15) : cut + at(1.99)]).min() > 60
    assert (gain(np.r_[mix[:cut], tune, mix[cut:]], np.r_[own[:cut], tune, own[cut:]], 10.3, 14) > 10).all()


def test_an_empty_seat_takes_nothing_and_gets_nothing():
    mix, own = talk(3, absent=1, turn=1)
    out = linear(mix)[at(8) :]
    assert (snr(own[at(8) :], out) > snr(own[at(8) :], mix[at(8) :]) + 10)[[0, 2]].all()
    assert power_db(out)[1] < power_db(mix[at(8) :])[1] - 10


def test_filters_that_diverge_are_cleared_and_counted():
    """One microphone falls by 50 dB, so its filters add far more than they take."""
    mix = talk()[0] * np.where(TIME > 8.9, np.float32([1, 3e-3]), 1)
    separator = Separator(RATE, linear=True)
    separator.process(mix[: at(8.9)])
    assert separator.resets == 0
    out = separator.process(mix[at(8.9) :])
    assert separator.resets > 0
    assert (abs(out[separator.latency :]).max(0) < 4 * abs(mix[at(8) :]).max(0)).all()
    assert (power_db(out[at(0.1) :]) < power_db(mix[at(8.9) :]) + 1).all()


def test_it_tells_who_is_speaking():
    separator, mix = Separator(RATE, microphones=3), talk(3)[0]
    heard = np.array([(separator.process(block), separator.speaking)[1] for block in np.split(mix, 10 * SECONDS)])
    for k in range(3):
        alone = heard[68 + 20 * k : 80 + 20 * k].mean(0)
        assert alone[k] > 0.5 > np.delete(alone, k).max()


def test_relearning_forgets_the_cross_filters():
    separator, mix = Separator(RATE), talk()[0]
    separator.process(mix[: at(4)])
    assert abs(separator.filters[0, 1]).max() > 0.2
    separator.relearn()
    separator.process(mix[at(4) : at(4.01)])
    assert abs(separator.filters[0, 1]).max() < 1e-6


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_separator_carries_on():
    """A pair's learner is at work on its thread at that moment."""
    first, second = np.split(scene().mix[: at(3.072)], 2)
    separator, context = Separator(RATE), multiprocessing.get_context("fork")
    separator.process(first)
    results = context.Queue()
    context.Process(target=lambda: results.put(separator.process(second)), daemon=True).start()
    assert np.array_equal(results.get(timeout=60), separator.process(second))


@pytest.mark.parametrize("duplicate", [pickle.dumps, copy.deepcopy])
def test_a_separator_says_that_it_cannot_be_copied(duplicate):
    with pytest.raises(TypeError, match="Separator cannot be pickled or copied"):
        duplicate(Separator(RATE))


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"microphones": 9}, "2 to 8"), ({"microphones": 3, "method": "adf"}, "two microphones, not 3")],
)
def test_a_wrong_count_is_named(settings, message):
    with pytest.raises(InputError, match=message):
        Separator(RATE, **settings)
