from pathlib import Path

import numpy as np
import pytest
import soundfile as sf
from scipy.signal import resample

from rtsep import EchoCanceller, InputError
from rtsep.evaluation.scene import Scene
from rtsep.evaluation.simulation import heard
from tests.echo.support import FAR, HISS, SECONDS, cancelled, echo_of, reduction
from tests.support import RATE, VOICES, at, in_pieces, power_db, refused, results, scene, snr, upsampled, voice


def test_far_end_alone(isa):
    out = cancelled(echo_of(FAR) + HISS)
    assert reduction(echo_of(FAR), HISS, 1, 3, out) > 31
    assert reduction(echo_of(FAR), HISS, 10, out=out) > 39
    np.testing.assert_allclose(power_db(out[at(10) :]), power_db(HISS), atol=3)


@pytest.mark.parametrize("options", [{}, {"decorrelate": False}, {"leak": 1e-4}, {"taps": 4000}])
def test_linear(options):
    assert reduction(echo_of(FAR), HISS, 10, linear=True, **options) > 36


def test_a_large_leak_costs_depth():
    assert 5 < reduction(echo_of(FAR), HISS, 10, linear=True, leak=0.2) < 30


def test_double_talk():
    assert reduction(echo_of(FAR), scene(seconds=SECONDS).talker2 + HISS, 12) > 21


def test_a_soft_talker_is_spared():
    bursts = np.arange(len(FAR))[:, None] // RATE % 4 == 3
    assert reduction(echo_of(FAR), 0.18 * echo_of(voice(1, SECONDS)[:, None] * bursts, "response2") + HISS, 10) > 34


def test_a_loudspeaker_that_distorts():
    far, hiss = FAR[: at(10)], HISS[: at(10), :1]
    unit = far / far.std()
    echo = echo_of(far.std() * (3 * np.tanh(unit / 3) + 0.03 * unit**2))[:, :1]
    assert reduction(echo, 0 * hiss, 5, 10, cancelled(echo + hiss, far, linear=True)) < 25
    out = cancelled(echo + hiss, far)[at(5) :]
    assert -15 < power_db(out) - power_db(hiss) < -3, "the background is lowered, and not silenced"
    talker = echo_of(voice(1, SECONDS)[: at(10), None], "response2")[:, :1] * (np.arange(at(10)) > at(6))[:, None]
    linear, whole = (reduction(echo, talker + hiss, 6, 10, far=far, linear=linear) for linear in (True, False))
    assert whole > linear - 1


def test_a_changed_path():
    later = np.arange(len(FAR))[:, None] > at(10)
    echo = echo_of(FAR * ~later) + echo_of(FAR * later, "response2")
    assert reduction(echo, HISS, 12, 15) > 33
    assert reduction(echo, HISS, 12, 15, linear=True) > 17


@pytest.mark.parametrize(("delay", "ppm"), [(0.12, 100), (0.5, -500), (0.03, 500)])
def test_a_late_and_drifting_echo(delay, ppm):
    played = np.pad(resample(FAR, round(len(FAR) * (1 + ppm / 1e6))), ((at(delay), 0), (0, 0)))[: len(FAR)]
    assert reduction(echo_of(played), HISS, 14, linear=True) > 24


def test_a_stereo_reference():
    far = np.c_[FAR, voice(1, SECONDS)]
    assert reduction(echo_of(far) + echo_of(far[:, 1:], "response2"), HISS, 12, far=far, linear=True) > 30


def test_each_of_eight_microphones_is_cancelled_as_it_would_be_alone():
    far = FAR[: at(4)]
    heard_by_two = echo_of(far) + HISS[: at(4)]
    microphones = np.concatenate([np.roll(heard_by_two, 7 * k, 0) / (1 + k) for k in range(4)], 1)
    out = cancelled(microphones, far)
    assert (power_db(microphones[at(2) :]) - power_db(out[at(2) :])).min() > 30
    assert np.array_equal(out[:, :2], cancelled(microphones[:, :2], far))
    with pytest.raises(InputError, match="1 to 8 microphones"):
        EchoCanceller(RATE, 9)


@pytest.mark.parametrize("rate", [8000, 44100, 48000])
def test_other_rates(rate):
    microphones = upsampled(echo_of(FAR)[: at(10)] + HISS[: at(10)], rate)
    assert (
        power_db(microphones) - power_db(cancelled(microphones, upsampled(FAR[: at(10)], rate), rate)[5 * rate :])
    ).min() > 36


def test_a_silent_or_unheard_reference_leaves_the_microphones_alone():
    near = scene().talker2 + np.float32(0.01)
    assert np.array_equal(cancelled(near, 0 * FAR[: len(near)]), near)
    assert snr(near, cancelled(near, FAR[: len(near)]))[0] > 20


def test_level_and_block_size_change_nothing():
    microphones, far = (
        (np.pad(echo_of(FAR), ((at(0.1), 0), (0, 0)))[: at(3)] + HISS[: at(3)]).astype("f4"),
        FAR[: at(3)],
    )
    outputs = [in_pieces(EchoCanceller(RATE).process, size, microphones, far) for size in (1, 37, 4096)]
    assert all(np.array_equal(outputs[0], other) for other in outputs[1:])
    assert snr(outputs[0], EchoCanceller(RATE).process(microphones / 1024, far * 16) * 1024).min() > 60


def test_glitches_are_counted_and_survived():
    microphones, far, canceller = echo_of(FAR) + HISS, FAR.copy(), EchoCanceller(RATE)
    microphones[at(5), 0], far[at(6)] = np.nan, np.inf
    assert power_db(canceller.process(microphones, far)[at(10) :]).max() < power_db(HISS).max() + 3
    assert canceller.glitches == 2
    with pytest.raises(InputError, match="frames"):
        canceller.process(microphones[:5], far[:6])


@pytest.mark.parametrize("delay", [-0.5, 0.3])
def test_the_command_finds_a_reference_that_is_early_or_late_and_at_another_rate(cli, delay):
    echo = np.roll(echo_of(resample(FAR, len(FAR) + 32)[: len(FAR)]), at(delay), 0)
    sf.write("mic.flac", echo + HISS, RATE, "PCM_24")
    sf.write("far.wav", upsampled(FAR, 44100), 44100)
    (result,) = results(cli("cancel", "mic.flac", "--reference", "far.wav", "--json"))
    assert (result["delay_seconds"], result["drift_ppm"]) == (pytest.approx(delay, abs=0.01), pytest.approx(100, abs=1))
    assert reduction(echo, HISS, 1, 19, sf.read("mic.cancelled.flac")[0]) > 36
    refused(cli("cancel", "mic.flac", "--reference", "far.wav", "-o", "far.wav", "--force"), "is an input")


def test_separation_behind_the_echo_stage(cli):
    for k in range(3):
        sf.write(f"{k}.wav", voice(k, 30), RATE)
    common = "simulate", "0.wav", "1.wav", "--layout", "table", "--rt60", 0.22, "--json", "-o"
    results(cli(*common, "loud", "--echo", "2.wav"))
    truth = Scene.load(Path("loud"))
    assert power_db(truth.mix).mean() == pytest.approx(power_db(truth.talker1 + truth.talker2).mean() + 3, abs=0.3)
    results(cli("separate", "loud/mix.wav", "--reference", "loud/far.wav", "-o", "out.wav", "--json"))
    assert snr(truth.references[at(10) :], sf.read("out.wav")[0][at(10) :]).min() > 21


def write_takes(paths, seconds=6):
    names, rng = [], np.random.default_rng(1)
    for k, delay in enumerate((0.05, 0.0613, 0.04)):
        played = FAR[at(k * seconds) :][: at(seconds)]
        recorded = np.pad(heard(np.pad(played[:, 0], (0, RATE)), paths), ((at(delay), 0), (0, 0)))
        names += [f"played{k}.wav", f"recorded{k}.wav"]
        sf.write(names[-2], played, RATE, "FLOAT")
        sf.write(names[-1], recorded + 0.01 * recorded.std() * rng.standard_normal(recorded.shape), RATE, "FLOAT")
    return names


def test_identify_gains_from_every_take_and_feeds_simulate(cli):
    truth, errors = scene().response1, []
    names = write_takes(truth)
    for count in (2, 6):
        (result,) = results(cli("identify", *names[:count], "--force", "--json"))
        found = sf.read("response.wav")[0][at(0.05) :][: len(truth)]
        errors.append(snr(echo_of(voice(1)[:, None]), heard(voice(1), found) / np.linalg.norm(truth[:, 0])).min())
    assert errors[1] > max(errors[0] + 2, 33)
    assert result["fit_db"] == pytest.approx(40, abs=1.5)
    assert result["rt60_seconds"] == pytest.approx(0.22, abs=0.06)
    assert result["delay_seconds"] == pytest.approx(0.05 + abs(truth[:, 0]).argmax() / RATE, abs=1e-4)
    assert Path("response.png").read_bytes().startswith(b"\x89PNG")
    results(cli("simulate", *VOICES, "--responses", "response.wav", "response.wav", "-o", "again", "--json"))
    refused(cli("identify", VOICES[1], names[1], "--force"), "no trace")
