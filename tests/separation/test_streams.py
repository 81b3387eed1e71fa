"""What every streaming method promises."""

import threading

import numpy as np
import pytest

import rtsep
from rtsep import InputError, Separator
from rtsep.evaluation.tir import tir
from rtsep.separation.settings import METHODS
from tests.support import RATE, at, in_pieces, power_db, scene, snr, upsampled

each_method = pytest.mark.parametrize("method", METHODS)
main_methods = pytest.mark.parametrize("method", METHODS[:2])


def gain(signals, start, end=None, rate=RATE, **settings):
    span = slice(at(start, rate), end and at(end, rate))
    return (tir(rtsep.separate(signals, rate, stream=True, **settings)[span]) - tir(signals[span])).mean()


@each_method
def test_block_sizes_never_change_a_sample(method):
    audio = scene().mix[: at(2.2)]
    outputs = [in_pieces(Separator(RATE, method).process, size, audio) for size in (1, 37, 4096, len(audio))]
    assert not np.array_equal(outputs[0][-1000:], audio[-1064:-64])
    assert all(np.array_equal(outputs[0], other) for other in outputs[1:])


@main_methods
@pytest.mark.parametrize("latency_ms", [1, 4, 20])
def test_later_input_changes_nothing_earlier_than_the_latency(method, latency_ms):
    audio, cut = scene().mix[: at(4)], at(3) + 11
    altered = np.r_[audio[:cut], audio[cut:, ::-1] * 3]
    first, second = (rtsep.separate(x, RATE, method, stream=True, latency_ms=latency_ms) for x in (audio, altered))
    latency = Separator(RATE, method, latency_ms=latency_ms).latency
    assert latency == at(latency_ms / 1000)
    assert np.array_equal(first[: cut - latency], second[: cut - latency])
    assert not np.array_equal(first[:cut], second[:cut])


@each_method
@pytest.mark.parametrize("rate", [8000, 44100])
def test_microphones_pass_through_at_first(method, rate):
    separator, audio = Separator(rate, method), scene().mix[5000:5800]
    assert separator.latency <= 0.004 * rate
    np.testing.assert_allclose(separator.process(audio)[separator.latency :], audio[: -separator.latency], atol=1e-6)


@each_method
def test_carried_signals_follow_but_do_not_steer(method):
    parts = scene().signals[: at(4)]
    signals = np.concatenate([parts, parts[:, :1] - parts[:, 1:2] - parts[:, 2:]], 1)
    out = Separator(RATE, method, carried=3).process(signals)
    assert np.array_equal(out[:, 0], Separator(RATE, method).process(signals[:, 0]))
    out = Separator(RATE, method, carried=3, linear=True).process(signals)  # which adds no room tone
    np.testing.assert_allclose(out[:, 1:].sum(1), out[:, 0], atol=1e-5)


def test_methods_rank_as_designed():
    gains = {
        method: gain(scene().signals, 8, method=method, taps=None if method == "iva" else 400) for method in METHODS
    }
    assert gains["iva"] - 6 > gains["vss-adf"] > gains["adf"] + 1
    assert min(gains.values()) > 2


@main_methods
def test_outputs_have_their_microphones_level_and_tone(method):
    truth = scene("podcast", taking_turns=True)
    out = rtsep.separate(truth.mix, RATE, method, stream=True)
    assert snr(truth.references[at(7) :], out[at(7) :]).min() > 17


@main_methods
def test_level_does_not_matter(method):
    signals = scene().signals / abs(scene().mix).max()
    assert gain(signals * 1e-3, 5, method=method) == pytest.approx(gain(signals, 5, method=method), abs=0.1)


@main_methods
@pytest.mark.parametrize("rate", [44100, 48000])
def test_rate_does_not_matter(method, rate):
    signals = scene().signals
    assert gain(upsampled(signals, rate), 6, rate=rate, method=method) > gain(signals, 6, method=method) - 1


@main_methods
def test_state_survives_abuse(method):
    signals = scene(seconds=30).signals
    signals[at(8) : at(12)] = 0
    signals[at(13) : at(13.02), 0] += 30 * np.random.default_rng(0).standard_normal((at(0.02), 2), np.float32)
    signals[at(14) : at(15), 0] = np.clip(signals[at(14) : at(15), 0] * 50, -1, 1)
    signals[at(16), 0] = np.nan, np.inf
    signals[at(17) : at(19), 0, 1] = 0
    separator = Separator(RATE, method, carried=2)
    out = separator.process(signals)
    assert separator.glitches == 2
    assert abs(out[at(16) :]).max() < 2
    assert tir(out[at(23) :]).mean() > tir(signals[at(23) :]).mean() + 7


@each_method
@pytest.mark.parametrize("second", [0, 1, -0.5])
def test_one_signal_passes_unharmed(method, second):
    audio = scene().mix[: at(5), :1] * np.float32([1, second])
    np.testing.assert_allclose(rtsep.separate(audio, RATE, method, stream=True), audio, atol=1e-5)


@main_methods
def test_an_offset_is_removed(method):
    truth = scene()
    clean, offset = (rtsep.separate(truth.mix + dc, RATE, method, stream=True)[at(9) :] for dc in (0, [0.2, -0.03]))
    assert snr(truth.references[at(9) :], offset).mean() > snr(truth.references[at(9) :], clean).mean() - 1


@main_methods
def test_relearning_starts_from_nothing(method):
    separator = Separator(RATE, method)
    separator.process(scene().mix[: at(4)])
    assert abs(separator.filters[0, 1]).max() > 0.05
    separator.relearn()
    separator.process(np.zeros((at(0.7), 2)) if method == "iva" else scene().mix[at(4) : at(4.1)])
    assert abs(separator.filters[0, 1]).max() < 0.02


def test_both_talkers_are_separated_within_three_seconds():
    assert gain(scene().signals, 3.2, 5.2) > 10


def test_a_change_of_seat_is_followed_within_five_seconds():
    signals = np.r_[scene(spacing=0.15).signals, scene(spacing=0.15, angle=70, seed=3).signals[: at(7)]]
    assert gain(signals, 20, 22) > 10


@pytest.mark.parametrize("k", [0, 1])
def test_a_lone_talker_stays_intact(k):
    truth = scene()
    audio = truth.mix - truth.signals[:, 2 - k]
    out = rtsep.separate(audio, RATE, stream=True)
    assert snr(truth.references, out)[k] > 30
    assert power_db(out[at(3) :])[1 - k] < power_db(audio)[1 - k] - 20


def test_the_engine_releases_the_gil():
    separator, audio = Separator(RATE, "vss-adf", 16000), np.tile(scene().mix, (3, 1))
    worker, turns = threading.Thread(target=separator.process, args=(audio,)), set()
    worker.start()
    while worker.is_alive():
        turns.add(float(separator.adf_state.gamma[0]))
    assert len(turns) > 10  # states from inside the one call


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Separator(RATE, "ica"), "the methods are"),
        (lambda: Separator(100), "sample rate of 100"),
        (lambda: Separator(RATE, taps=10**9), "taps"),
        (lambda: Separator(RATE, latency_ms=0), "latency"),
        (lambda: Separator(RATE).process(np.zeros((2, 100))), r"\(frames, 2\)"),
        (lambda: Separator(RATE).process(np.zeros((100, 2), np.int16)), "floats"),
        (lambda: rtsep.separate(np.zeros(100), RATE), r"\(frames, microphones\)"),
        (lambda: rtsep.separate(np.array([[0, 0], [0, np.nan]]), RATE), "frame 1, channel 2"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
