import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile as sf
from fast_bss_eval import bss_eval_sources

from rtsep.evaluation.adaptation import ideal_filters
from rtsep.evaluation.quality import Judge
from rtsep.evaluation.scene import Scene
from rtsep.evaluation.tir import tir, tir_over_time
from tests.support import RATE, VOICES, at, power_db, refused, results, scene, upsampled


@pytest.fixture
def saved(cli):
    scene().save(Path("scene"), [], False)
    return "scene"


def test_tir_is_each_talker_over_the_other_in_their_own_channel():
    signals = np.zeros((100, 3, 2), np.float32)
    signals[:, 1], signals[:, 2] = [10, 1], [1, 100]
    np.testing.assert_allclose(tir(signals), [20, 40])
    signals[50:, 2, 0] = 10
    np.testing.assert_allclose(tir_over_time(signals, 50), [[20, 40], [0, 40]], atol=1e-9)


def test_ideal_filters_are_the_ratio_of_the_paths():
    first, second = np.zeros((2, 20, 2))
    first[3, 0], first[8, 1], second[4, 1], second[3, 0] = 1, 0.5, 2, 0.6
    expected = np.zeros((2, 16))
    expected[0, 1], expected[1, 7] = 0.3, 0.5
    np.testing.assert_allclose(ideal_filters(first, second, 16, lead=2), expected, atol=1e-3)


@pytest.mark.parametrize("order", [1, -1])
def test_sdr_and_sir_agree_with_fast_bss_eval(order):
    references = scene().references[: at(5)]
    outputs = np.roll(references + 0.2 * scene().mix[: at(5)], 9, 0)[:, ::order]
    sdr, sir, _, _ = bss_eval_sources(references.T.astype(float), outputs.T.astype(float))
    found = Judge(references, RATE).quality(outputs)
    np.testing.assert_allclose([found.sdr, found.sir], [sdr, sir], atol=0.01)
    assert found.swapped == (order < 0)


def test_perfect_and_silent_outputs_have_finite_scores():
    judge = Judge(upsampled(scene().references[: at(2)], 32000), 32000)
    found = judge.quality(upsampled(scene().references[: at(2)], 32000) * [1, 0])
    assert found.sdr[0] > 80
    assert found.sdr[1] == -100


def test_simulate_repeats_with_its_seed_and_follows_its_options(cli):
    for name, seed in ("a", 1), ("b", 1), ("c", 2):
        results(cli("simulate", *VOICES, "-o", name, "--rt60", 0.15, "--noise", 20, "--seed", seed, "--json"))
    a, b, c = (Scene.load(Path(name)) for name in "abc")
    assert np.array_equal(a.mix, b.mix)
    assert not np.array_equal(a.mix, c.mix)
    np.testing.assert_allclose(power_db(a.references) - power_db(a.mix - a.talker1 - a.talker2), 20, atol=0.1)
    assert tir(a.signals).min() > 8


def test_simulate_with_measured_responses_at_another_rate(cli, saved):
    responses = "scene/response1.wav", "scene/response2.wav"
    results(cli("simulate", *VOICES, "-o", "again", "--responses", *responses, "--rate", 32000, "--json"))
    again = Scene.load(Path("again"))
    assert (again.rate, len(again.mix)) == (32000, 2 * len(scene().mix))
    assert np.corrcoef(again.talker2[::2, 0], scene().talker2[:, 0])[0, 1] > 0.999


def test_a_moving_scene_leaves_no_stale_responses(cli, saved):
    results(cli("simulate", *VOICES, "-o", saved, "--rt60", 0, "--movement", 0.01, "--force", "--json"))
    assert Scene.load(Path(saved)).response1 is None


def test_evaluate_reports_exact_tir_and_the_rest(cli, saved):
    (result,) = results(cli("evaluate", saved, "--method", "vss-adf", "--skip", 5, "--json"))
    assert result["input_tir_db"] == pytest.approx(tir(scene().signals[at(5) :]), abs=1e-3)
    assert min(result["tir_db"]) > 8
    assert min(result["sdr_db"]) > max(result["input_sdr_db"]) + 4
    assert min(result["stoi"]) > max(result["input_stoi"])
    errors = np.array(result["over_time"]["filter_error_db"])
    assert errors.shape == (15, 2)
    assert (errors[-1] < errors[0]).all()


def test_evaluate_scores_another_tool(cli, saved):
    sf.write("theirs.wav", (scene().references + 0.1 * scene().references[:, ::-1])[:, ::-1], RATE, "FLOAT")
    (result,) = results(cli("evaluate", saved, "--outputs", "theirs.wav", "--json"))
    assert result["tir_db"] is None
    assert result["swapped"]
    assert result["sir_db"] == pytest.approx([20, 20], abs=0.2)
    assert result["snr_db"] == pytest.approx([20, 20], abs=0.2)


def test_the_table_keeps_names_as_text(cli, saved):
    shutil.move(saved, "[bold]take")
    assert "[bold]take" in cli("evaluate", "[bold]take").stdout


def test_bad_scenes_and_options_are_named(cli, saved):
    refused(cli("evaluate", "nowhere"), "not a scene", "mix.wav")
    refused(cli("evaluate", saved, "--skip", 60), "15.0 s")
    refused(cli("simulate", *VOICES, "-o", "s", "--spacing", 9), "do not fit")
    refused(cli("simulate", *VOICES, "-o", "s", "--rt60", 50), "RT60")
    refused(cli("simulate", *VOICES, "-o", saved, "--rt60", 0), "--force")
    assert not Path("s").exists()
