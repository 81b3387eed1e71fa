"""Scenes of several talkers, of any length, and with people who move and take turns."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import soundfile as sf
from fast_bss_eval import bss_eval_sources
from pystoi import stoi

from rtsep.evaluation import quality
from rtsep.evaluation.layouts import LAYOUTS
from rtsep.evaluation.quality import Judge
from rtsep.evaluation.scene import Scene
from rtsep.evaluation.simulation import heard, simulate
from rtsep.evaluation.tir import tir
from tests.support import RATE, VOICES, at, power_db, refused, results, scene, snr, voice


def write_voices(count, seconds=6):
    for k in range(count):
        sf.write(f"{k}.wav", np.roll(voice(k % 4), at(k // 4 * 7))[: at(seconds)], RATE)
    return [f"{k}.wav" for k in range(count)]


def test_tir_sets_a_talker_against_all_the_others():
    signals = np.zeros((3, 4, 3), np.float32)
    signals[[0, 1, 2], [1, 2, 3]] = [10, 1, 1], [1, 10, 0], [1, 3, 1]  # each speaks in a frame of their own
    np.testing.assert_allclose(tir(signals), [10 * np.log10(50), 10, 0], atol=1e-9)


@pytest.mark.parametrize("count", [3, 8])
def test_everyone_gets_a_microphone_and_a_file(cli, count):
    (result,) = results(cli("simulate", *write_voices(count, 3), "-o", "s", "--rt60", 0, "--json"))
    made = Scene.load(Path("s"))
    assert made.signals.shape == (at(3), 1 + count, count)
    assert [power_db(talker).argmax() for talker in made.talkers] == list(range(count))
    np.testing.assert_allclose(power_db(made.references) - power_db(made.mix - sum(made.talkers)), 40, atol=0.2)
    assert result["input_tir_db"] == pytest.approx(tir(made.signals), abs=1e-3)

    responses = [word for k in range(count) for word in ("--response", f"s/response{k + 1}.wav")]
    results(cli("simulate", *write_voices(count, 3), "-o", "again", *responses, "--json"))
    assert snr(made.references, Scene.load(Path("again")).references).min() > 80
    results(cli("simulate", *VOICES, "-o", "s", "--rt60", 0, "--force", "--json"))
    assert not [path for path in Path("s").iterdir() if "3" in path.name]


def test_blocks_join_without_a_seam():
    truth = heard(voice(0), scene().response1)
    assert snr(truth * np.std(scene().talker1) / np.std(truth), scene().talker1).min() > 90


def test_heads_move_and_microphones_point():
    voices, layout = [voice(k)[: at(4)] for k in range(3)], LAYOUTS["podcast"]
    calm, restless, cardioid = (
        simulate(voices, RATE, layout, movement=movement, directivity=directivity)
        for movement, directivity in ((1e-4, 0), (0.04, 0), (1e-4, 0.5))
    )
    assert snr(calm.talker1, restless.talker1).max() < 25
    assert (tir(cardioid.signals) > tir(calm.signals) + 3).all()


def test_a_conversation_takes_turns_at_one_level(cli):
    options = "-o", "s", "--conversation", 60, "--rt60", 0, "--microphones", "cardioid", "--json"
    results(cli("simulate", *write_voices(3), *options))
    seconds = power_db(Scene.load(Path("s")).references.reshape(60, RATE, 3).swapaxes(0, 1))
    assert np.ptp(seconds.max(0)) < 4
    assert 0.9 < np.mean((seconds > seconds.max() - 12).sum(1)) < 1.5
    refused(cli("simulate", *write_voices(8), "-o", "brief", "--conversation", 2), "no turn")


def test_impossible_scenes_are_named(cli):
    refused(cli("simulate", *[VOICES[0]] * 9, "-o", "s"), "2 to 8")
    refused(cli("simulate", *VOICES, VOICES[0], "-o", "s", "--layout", "table"), "a pair")
    refused(cli("simulate", *VOICES, "-o", "s", "--movement", 1), "0.15")
    assert cli("simulate", VOICES[0], "-o", "s").exit_code == 2


def test_three_outputs_in_any_order_are_scored_as_bss_eval_does(cli):
    results(cli("simulate", *write_voices(3, 4), "-o", "s", "--rt60", 0, "--json"))
    made = Scene.load(Path("s"))
    outputs = (made.references + 0.2 * made.mix)[:, [1, 2, 0]]
    sf.write("theirs.wav", outputs, RATE, "FLOAT")
    (result,) = results(cli("evaluate", "s", "--outputs", "theirs.wav", "--json"))
    sdr, sir, _, _ = bss_eval_sources(made.references.T.astype(float), outputs.T.astype(float))
    np.testing.assert_allclose([result["sdr_db"], result["sir_db"]], [sdr, sir], atol=0.02)
    assert (result["swapped"], result["order"]) == (True, [3, 1, 2])

    sf.write("s/talker2.wav", 0 * made.talker2, RATE)
    (result,) = results(cli("evaluate", "s", "--outputs", "theirs.wav", "--json"))
    assert (result["order"], result["sdr_db"][1], result["input_tir_db"][1]) == ([3, None, 2], None, None)
    assert len(cli("evaluate", "s", "--outputs", "theirs.wav").stdout.splitlines()) == 5


def test_stoi_in_stretches_is_that_of_the_whole(monkeypatch):
    monkeypatch.setattr(quality, "STOI_STRETCH", 6)
    truth = scene("table", 30, True)
    whole = [stoi(truth.references[:, k], truth.mix[:, k], RATE) for k in (0, 1)]
    assert Judge(truth.references, RATE).intelligibility(truth.mix) == pytest.approx(whole, abs=0.015)


def test_memory_does_not_grow_with_a_scene(cli, monkeypatch):
    monkeypatch.setattr(quality, "STOI_STRETCH", 10)
    sf.write("0.wav", voice(0)[::2], RATE // 2), sf.write("1.wav", voice(1)[::2], RATE // 2)
    peaks = []
    for seconds in (50, 50, 150):  # the first run imports
        if peaks:
            tracemalloc.start()
        results(
            cli("simulate", "0.wav", "1.wav", "-o", "s", "--conversation", seconds, "--rt60", 0, "--force", "--json")
        )
        results(cli("evaluate", "s", "--outputs", "s/mix.wav", "--json"))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 4e6  # one more copy of the mixture would be 6 MB


@pytest.mark.parametrize("frames", [1, 300, at(0.49), at(0.5), at(0.7), at(1.01)])
@pytest.mark.parametrize("method", ["iva", "vss-adf"])
def test_a_tiny_scene_is_scored_or_named(cli, frames, method):
    whole = scene()
    part = [audio[at(2) :][:frames] for audio in (whole.mix, *whole.talkers)]
    Scene(RATE, part[0], part[1:], whole.responses).save(Path("s"), [], False)
    report = ("--report", "page.html") * (frames == at(0.5))
    outcome = cli("evaluate", "s", "--method", method, *report, "--json")
    if frames < at(0.5):
        refused(outcome, "too little")
    else:
        assert results(outcome)[0]["input_tir_db"] == pytest.approx(tir(np.stack(part, 1)), abs=1e-3)
