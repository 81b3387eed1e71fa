"""`rtsep identify --method diffusion`, on a short path so that it is quick."""

from pathlib import Path

import numpy as np
import pytest
import soundfile as sf
from scipy.signal import chirp

from rtsep.echo.identification import AHEAD, align, fits, least_squares
from rtsep.echo.network_options import NetworkOptions
from rtsep.echo.take_network import diffusion, links
from rtsep.evaluation.simulation import heard
from tests.support import RATE, at, music, refused, results, snr, voice

TAPS, DELAY, LENGTH = 500, at(AHEAD), at(1.5)
PATH = np.random.default_rng(0).standard_normal((400, 2)) * np.exp(-np.arange(400) / 70)[:, None] / 12
PATH[:DELAY], PATH[DELAY] = 0, 1
SPEECH = voice(0)[RATE:][: 4 * LENGTH].reshape(4, -1)


def recordings(played=SPEECH, noises=(0.01,) * 4, tail=TAPS):
    rng, takes = np.random.default_rng(1), []
    for sound, noise in zip(played, noises, strict=False):
        recorded = heard(np.pad(sound, (0, tail)), PATH)
        takes.append((sound, recorded + noise * recorded.std() * rng.standard_normal(recorded.shape)))
    return takes


def learned(takes, **choices):
    aligned, _ = align(takes, RATE, TAPS)
    return diffusion(aligned, NetworkOptions(**choices), least_squares(aligned))


def prediction(response):
    sound = voice(0)[at(8) : at(12)]
    return snr(heard(sound, PATH), heard(sound, response.T)).min()


def test_four_takes_beat_one_and_the_curve_falls():
    (one, _), (four, curve) = learned(recordings()[:1]), learned(recordings())
    assert prediction(four) > max(35, prediction(one) + 2)
    assert curve.deviation_db[-1].max() < -20 < -1 < curve.deviation_db[0].min()


def test_the_reference_only_measures_the_curve():
    aligned, _ = align(recordings()[:2], RATE, TAPS)
    first, second = (diffusion(aligned, NetworkOptions(), np.full((2, TAPS), value))[0] for value in (1.0, -3.0))
    assert np.array_equal(first, second)


def test_links_bring_the_nodes_closer():
    full, line, none = (learned(recordings(), topology=name)[1].deviation_db[-1] for name in ("full", "line", "none"))
    assert not np.array_equal(full, line)
    assert (np.maximum(full, line) < none - 10).all()
    degrees = {name: (links(name, 4) & ~np.eye(4, dtype=bool)).sum(1).tolist() for name in ("ring", "star")}
    assert degrees == {"ring": [2, 2, 2, 2], "star": [3, 1, 1, 1]}


def test_a_noisy_take_does_no_harm():
    takes = recordings(noises=(0.01, 0.01, 0.5))
    assert prediction(learned(takes)[0]) > 35 > prediction(learned(takes, weights="metropolis")[0]) + 5


@pytest.mark.parametrize(("decorrelator", "least"), [("spectrum", 0.75), ("hmm", 0.65)])
def test_a_fixed_leak_shrinks_the_response(decorrelator, least):
    """To 1 / (1 + gamma); further with hmm, which goes on leaking in the silence after the take."""
    takes = recordings(np.random.default_rng(2).standard_normal((1, LENGTH)))
    response, curve = learned(takes, leak="fixed", gamma=0.25, decorrelator=decorrelator)
    assert least < response[:, DELAY].min() <= response[:, DELAY].max() < 0.85
    assert curve.leak == pytest.approx(0.25, rel=1e-3)


SWEEP = chirp(np.arange(LENGTH) / RATE, 20, 1.5, 8000, "log")


@pytest.mark.parametrize(("sound", "fit"), [(SWEEP, 35), (SPEECH[1], 37), (music(1.5), 27)])
@pytest.mark.parametrize("level", [1e-4, 100])
def test_any_sound_at_any_level_in_a_recording_cut_short(sound, fit, level):
    aligned, _ = align(recordings([level * sound], tail=0), RATE, TAPS)
    assert fits(aligned, diffusion(aligned, NetworkOptions(), least_squares(aligned))[0])[0] > fit


def test_the_command(cli):
    names = []
    for k, take in enumerate(recordings()[:2]):
        for name, audio in zip(("played", "recorded"), take, strict=True):
            names.append(f"{name}{k}.wav")
            sf.write(names[-1], audio, RATE, "FLOAT")
    common = "identify", *names, "--taps", TAPS, "--json", "--force"
    (plain,) = results(cli(*common, "-o", "plain.wav"))
    (result,) = results(cli(*common, "--method", "diffusion", "--topology", "ring", "--weights", "uniform"))
    assert (plain["method"], result["method"]) == ("least-squares", "diffusion")
    assert plain["fit_db"] - 1.5 < result["fit_db"] < plain["fit_db"]
    assert prediction(sf.read("response.wav")[0].T) > 35
    assert result["outputs"][2:] == ["response.learning.png"]
    assert Path("response.learning.png").read_bytes().startswith(b"\x89PNG")
    assert cli(*common, "--topology", "ring").exit_code == 2
    refused(cli("identify", *names * 9, "--method", "diffusion", "--force"), "up to 16 takes")
