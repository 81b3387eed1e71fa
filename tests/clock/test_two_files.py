"""Two recorders."""

import re
from pathlib import Path

import numpy as np
import pytest
import soundfile as sf
from scipy.signal import resample

import rtsep
from tests.support import RATE, at, power_db, refused, results, scene, snr, upsampled, voice


def truth():
    return scene("podcast", 30, True, movement=0.02)


def on_another_clock(signal, rate, ppm, earlier):
    """As a recorder that started `earlier` would have it."""
    padded = np.zeros(at(62.5))
    padded[max(at(earlier), 0) :][: len(signal) + min(at(earlier), 0)] = signal[max(-at(earlier), 0) :]
    return resample(padded, round(62.5 * rate * (1 + ppm / 1e6)))[: round((30.5 + earlier) * rate)]


def clean_quality():
    return snr(truth().references, rtsep.separate(truth().mix, RATE))


@pytest.mark.parametrize(("rate", "ppm", "earlier"), [(44100, 120, 7.3), (16000, -500, 20), (48000, 0, -2.5)])
def test_each_track_comes_back_on_its_own_timeline(cli, rate, ppm, earlier):
    second, own = (on_another_clock(audio[:, 1], rate, ppm, earlier) for audio in (truth().mix, truth().talker2))
    sf.write("a.wav", truth().mix[:, 0], RATE, "FLOAT")
    sf.write("b.flac", np.c_[second, second], rate, "PCM_24")
    (result,) = results(cli("separate", "a.wav", "b.flac", "--json"))
    assert (result["offset_seconds"], result["drift_ppm"]) == (
        pytest.approx(earlier, abs=0.011),
        pytest.approx(ppm, abs=1),
    )
    assert result["dropouts"] == []
    (one, _), (two, two_rate) = map(sf.read, ("a.talker1.wav", "b.talker2.flac"))
    assert (len(one), len(two), two_rate) == (at(30), len(second), rate)
    opening = rate // 4  # may fall in the middle of a word, with no past to cancel it by
    assert snr(own[:opening], two[:opening]) > snr(own[:opening], second[:opening]) - 3 or earlier > 0
    found = snr(truth().talker1[at(3) :, 0], one[at(3) :]), snr(own[opening:], two[opening:])
    assert np.mean(found) > clean_quality().mean() - 2

    results(cli("separate", "a.wav", "b.flac", "-o", "both.wav", "--json"))
    both = sf.read("both.wav")[0][at(3) : at(30)]
    assert snr(truth().talker1[at(3) :, 0], both[:, 0]) > 22
    assert np.corrcoef(both[:, 1], truth().talker2[at(3) :, 1])[0, 1] > 0.95  # the offset is known only so well


@pytest.mark.parametrize("losses", [((1, 9.5, 0.02), (1, 17, 0.02), (1, 25.1, 0.02)), ((0, 13, 0.035), (1, 22, 0.25))])
def test_alignment_recovers_after_dropouts(cli, losses):
    def lossy(audio, k):
        return np.delete(
            audio[:, k], [n for which, t, length in losses if which == k for n in range(at(t), at(t + length))]
        )

    for k, name in enumerate("ab"):
        sf.write(f"{name}.wav", lossy(truth().mix, k), RATE, "FLOAT")
    (result,) = results(cli("separate", "a.wav", "b.wav", "--json"))
    assert [(d["input"] - 1, d["lost_ms"]) for d in result["dropouts"]] == [
        (k, pytest.approx(1000 * n, abs=0.1)) for k, _, n in losses
    ]
    outputs = [sf.read(path)[0] for path in result["outputs"]]
    assert np.mean([snr(lossy(truth().references, k), outputs[k]) for k in (0, 1)]) > (24 if len(losses) == 3 else 20)


def test_bleed_goes_from_treble_that_the_other_recorder_lacks(cli):
    hiss = np.diff(np.random.default_rng(0).standard_normal(30 * 48000 + 4), 4) / 80
    sf.write("a.wav", truth().mix[:, 0], RATE, "FLOAT")
    sf.write(
        "b.wav",
        second := upsampled(truth().mix[:, 1], 48000) + hiss * upsampled(truth().talker1[:, 1], 48000),
        48000,
        "FLOAT",
    )
    (result,) = results(cli("separate", "a.wav", "b.wav", "--json"))
    before, after = (np.fft.rfft(x[9 * 48000 : 11 * 48000])[20000:] for x in (second, sf.read(result["outputs"][1])[0]))
    assert power_db(abs(after)) < power_db(abs(before)) - 10


def test_tracks_of_one_recorder_are_left_as_they_are(cli):
    for k, name in enumerate("ab"):
        sf.write(f"{name}.wav", truth().mix[:, k], RATE, "FLOAT")
    (result,) = results(cli("separate", "a.wav", "b.wav", "-o", "out.wav", "--json"))
    assert (result["offset_seconds"], result["drift_ppm"]) == (0, 0)
    assert np.array_equal(sf.read("out.wav", dtype="float32")[0], rtsep.separate(truth().mix, RATE))


@pytest.mark.parametrize("paused", [0, 1])
def test_both_sides_of_a_pause_are_separated(cli, paused):
    running = [np.r_[: at(13), at(13 + 4 * (k == paused)) : at(30)] for k in (0, 1)]
    for k, name in enumerate("ab"):
        sf.write(f"{name}.wav", truth().mix[running[k], k], RATE, "FLOAT")
    (result,) = results(cli("separate", "a.wav", "b.wav", "--labels", "turns.txt", "--json"))
    assert result["dropouts"] == [
        {"input": paused + 1, "at_seconds": pytest.approx(13, abs=0.3), "lost_ms": pytest.approx(4000, abs=0.1)}
    ]
    own, track = truth().references[running[paused], paused], sf.read(result["outputs"][paused])[0]
    assert min(snr(own[side], track[side]) for side in np.s_[: at(13), at(13) :]) > clean_quality()[paused] - 6
    last_end = max(float(line.split()[1]) for line in Path("turns.txt").read_text().splitlines())
    assert last_end == pytest.approx(len(running[0]) / RATE, abs=0.5)


def test_one_output_runs_to_the_end_of_the_longest(cli, caplog):
    sf.write("a.wav", truth().mix[at(4) : at(16), 0], RATE, "FLOAT")
    sf.write("b.wav", truth().mix[:, 1], RATE, "FLOAT")
    results(cli("separate", "a.wav", "b.wav", "-o", "out.wav", "--json"))
    assert "4.0 s before its start" in caplog.text
    out = sf.read("out.wav")[0]
    assert len(out) == pytest.approx(at(26), abs=at(0.005))
    assert not out[at(13) :, 0].any()
    assert power_db(out[at(16) : at(20), 1]) == pytest.approx(power_db(truth().mix[at(20) : at(24), 1]), abs=0.5)


@pytest.mark.parametrize("ppm", [608, -1504, 4992])
def test_clocks_too_far_apart_are_refused(cli, ppm):
    sf.write("a.wav", truth().mix[:, 0], RATE, "FLOAT")
    sf.write("b.wav", on_another_clock(truth().mix[:, 1], RATE, ppm, 1), RATE, "FLOAT")
    outcome = cli("separate", "a.wav", "b.wav")
    refused(outcome, "clocks of a.wav and b.wav", "up to 500 ppm")
    assert int(re.search(r"about (\d+) ppm", outcome.stderr)[1]) == pytest.approx(abs(ppm), rel=0.3)


def test_files_that_are_not_two_microphones_are_named(cli):
    for name, audio in ("a", voice(0)), ("b", voice(1)), ("mute", 0 * voice(1)), ("pair", truth().mix):
        sf.write(f"{name}.wav", audio, RATE)
    refused(cli("separate", "a.wav", "b.wav"), "share no sound")
    refused(cli("separate", "a.wav", "a.wav"), "same signal")
    refused(cli("separate", "a.wav", "mute.wav"), "mute.wav is silent")
    refused(cli("separate", "a.wav", "pair.wav"), "--channels")
