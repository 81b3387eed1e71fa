"""A smoke test of training, and that training and the C agree on the network and on the error."""

import numpy as np
import pytest
from click.testing import CliRunner

from rtsep.core.arrays import aligned
from rtsep.core.native import ffi, floats, lib
from rtsep.core.spectra import joined, power, stft
from rtsep.separation.render.network import FILES, STREAMS, WEIGHTS, Frames, Network
from rtsep.separation.render.post_filter import Decisions, listen
from tests.support import RATE, VOICES, at, scene

torch = pytest.importorskip("torch", reason="needs the training extra")

from training import examples, loss, network, scenes  # noqa: E402
from training.__main__ import main  # noqa: E402


def arrays(path):
    with np.load(path) as stored:
        return dict(stored)


def test_one_seeded_command_makes_weights_like_the_packages_and_resumes(tmp_path, monkeypatch):
    monkeypatch.setattr(scenes, "LENGTHS", (3 << 15,))
    monkeypatch.setattr("training.fitting.HELD_OUT_BATCHES", 1)

    def train(work, out):
        options = "--scenes", 2, "--steps", 2, "--work", tmp_path / work, "-o", tmp_path / out
        outcome = CliRunner().invoke(main, [str(VOICES[0].parent), *map(str, options)])
        assert outcome.exit_code == 0, outcome.exception
        return [arrays(tmp_path / out / f"{design.name}.npz") for design in (FILES, STREAMS)]

    first, afresh, resumed = train("a", "first"), train("b", "afresh"), train("a", "resumed")
    for design, *runs in zip((FILES, STREAMS), first, afresh, resumed, strict=True):
        packaged = arrays(WEIGHTS / f"{design.name}.npz")
        assert {name: part.shape for name, part in runs[0].items()} == {name: x.shape for name, x in packaged.items()}
        assert all(np.array_equal(run[name], runs[0][name]) for run in runs for name in run)
    assert sum(path.stat().st_size for path in WEIGHTS.iterdir()) < 2e6


def heard():
    """A scene, and what a middling linear stage would make of it."""
    truth = scene("podcast", taking_turns=True)
    mix, own = (np.ascontiguousarray(100 * audio[: at(6)].T) for audio in (truth.mix, truth.references))
    return mix, own, own + np.float32(0.1) * np.roll(mix - own, 5, 1)


@pytest.mark.parametrize("design", [FILES, STREAMS])
def test_the_c_network_is_the_trained_one(isa, tmp_path, design):
    torch.manual_seed(0)
    model = network.Network(design).half().float()
    with torch.no_grad():
        for values in model.parameters():
            values *= 4
    model.export(tmp_path / "weights.npz")
    frames, (mix, _, linear) = Frames(design, RATE, 3), heard()
    features, floors = listen(frames, mix[[0, 1, 0]], linear[[0, 1, 1]])
    bands, speaking = aligned(len(floors), 3, 2 * design.knots + 1, 32), aligned(len(floors), 3)
    cut, weights = ffi.new("rtsep_post_frames *", frames.fields), Network(tmp_path / "weights.npz")
    assert lib.rtsep_post_decide(cut, weights.struct, len(floors), *map(floats, (features, floors, bands, speaking)))

    speech, decisions, _ = model(torch.from_numpy(features[..., :24]))
    np.testing.assert_allclose(speaking, speech.sigmoid().detach(), atol=2e-3)
    bleeding = features[:, :, 0, 0] > -2.5
    expected = decisions[:-1].sigmoid().permute(1, 2, 0, 3).detach().numpy()
    assert expected.std() > 0.2
    np.testing.assert_allclose(bands[:, :, :-1, :24][bleeding], expected[bleeding], atol=5e-3)


def test_the_loss_knows_the_error_that_the_product_makes():
    mix, own, linear = heard()
    nothing = np.zeros_like(mix)
    found = examples.describe(scenes.Scene(mix, own, nothing, nothing, np.zeros((2, 300))), linear, FILES)
    batch = {name: torch.from_numpy(part.swapaxes(0, 1)).float() for name, part in vars(found).items()}
    gains = np.float32([[0.5, 0.6, 0.8, 1], [0, 0, 0.05, 0.3]])
    predicted = loss.errors(torch.from_numpy(gains)[..., None, None, None], batch)[0][:, 0].sum().item()

    decisions, out = Decisions.about(mix, linear, RATE), aligned(1, mix.shape[1])
    decisions.bands[:] = np.r_[gains.ravel(), 0][:, None]
    decisions.render(0, mix[:1], linear[:1], out, 0)
    made = power(joined(stft(1024).analyse(out[0] - own[0]))).sum()
    assert 0.7 * predicted < made < 1.02 * predicted  # overlap-add can only lower it
