"""A smoke test of the echo suppressor's training, and that the C runs the network that was trained."""

import numpy as np
import pytest
from click.testing import CliRunner

from rtsep.core.native import floats, lib
from rtsep.echo.canceller import WEIGHTS, EchoSettings, EchoStage
from rtsep.separation.render.network import Network
from tests.echo.support import FAR, echo_of
from tests.support import RATE, VOICES, at, voice

torch = pytest.importorskip("torch", reason="needs the training extra")

from training.echo import calls, examples, network  # noqa: E402
from training.echo.__main__ import main  # noqa: E402


def test_one_command_makes_weights_like_the_packages(tmp_path, monkeypatch):
    monkeypatch.setattr(calls, "SECONDS", 4)
    options = "--calls", 2, "--steps", 2, "--work", tmp_path, "-o", tmp_path / "weights.npz"
    outcome = CliRunner().invoke(main, [str(VOICES[0].parent), *map(str, options)])
    assert outcome.exit_code == 0, outcome.exception
    with np.load(tmp_path / "weights.npz") as made, np.load(WEIGHTS) as packaged:
        assert {name: x.shape for name, x in made.items()} == {name: x.shape for name, x in packaged.items()}
        assert all(np.isfinite(x).all() for x in made.values())


def test_the_c_applies_the_gains_that_training_computes(isa, tmp_path):
    torch.manual_seed(0)
    model = network.Network().half().float()
    with torch.no_grad():
        for values in model.parameters():
            values *= 2
        model.context.bias[-1] = 64  # someone is always speaking, so that the background is left alone
    model.export(tmp_path / "weights.npz")
    weights = Network(tmp_path / "weights.npz")

    class Stage(EchoStage):
        def _network(self):
            return weights.struct

    far, tone = FAR[: at(3)], np.sin(2 * np.pi * 1150 * np.arange(at(3)) / RATE)
    microphone = echo_of(far)[:, 0] + 0.1 * voice(1)[: at(3)]
    stage = Stage(RATE, 1, 1, EchoSettings(), signals=2)
    features = np.zeros((at(3) // examples.STEP, examples.FEATURES, examples.BANDS), np.float32)
    lib.rtsep_echo_take_notes(stage.echo, floats(features))
    carried = stage.run(np.c_[microphone, tone][:, :, None], far)[:, 1, 0]

    gains = model(torch.from_numpy(features)[:, None])[1][:, 0].detach().numpy()
    half_band = np.searchsorted(examples.HALVES, 1150 * examples.SIZE / RATE) - 1
    moments = examples.STEP * (2 + np.arange(len(gains)))
    expected = np.interp(np.arange(at(3)), moments, gains @ examples.spread()[:, half_band])
    missed = np.abs(carried - expected * np.roll(tone, stage.latency))[at(1) :]
    assert np.median(missed) < 0.1 * expected[at(1) :].std(), "the floors under the gains have a say only at times"
