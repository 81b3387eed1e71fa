"""Holds the ADF engine to a sample-by-sample transcription of its equations (docs/vss-adf.md)."""

import numpy as np
import pytest
from scipy.linalg import solve_toeplitz
from scipy.signal import lfilter

from rtsep import AdfOptions, Separator
from rtsep.core.native import lib
from rtsep.evaluation.tir import tir
from rtsep.separation.adf import adf_config
from tests.support import RATE, at, in_pieces, scene

HOP = 32


def whitened(x, c):
    order, block = c["whitening_order"], c["block"]
    x, y = np.pad(x, ((0, 0), (block, 0))), np.zeros_like(x)
    a, r = np.ones(1), np.zeros(order + 1)
    for start in range(block, x.shape[1], block):
        y[:, start - block : start] = lfilter(a, 1, x[:, start - block : start + block])[:, block:]
        fresh = [
            np.sum(x[:, start : start + block] * x[:, start - lag : start + block - lag]) for lag in range(order + 1)
        ]
        r = np.exp(-block / c["spectrum_memory"]) * r + fresh
        if order:
            a = np.r_[1, -solve_toeplitz(np.r_[r[0] * 1.0001, r[1:-1]], r[1:])]
    return y


def guarded(g, lead):
    size = lib.rtsep_fft_size(2 * g.shape[1])
    spectra = np.fft.rfft(np.roll(np.pad(g, ((0, 0), (0, size - g.shape[1]))), -lead, 1))
    spectra *= np.sqrt(0.8 / np.maximum((spectra[0] * spectra[1]).real, 0.8))
    return np.roll(np.fft.irfft(spectra), lead, 1)[:, : g.shape[1]]


def transcription(x, c):
    """The filters and gains after all of x but its last block, which the engine has yet to reach."""
    n, lead, block = c["taps"], c["lead"], c["block"]
    y = np.pad(whitened(x, c), ((0, 0), (n + 1 + block, 0)))
    v, g, gamma, boost = np.zeros_like(y), np.zeros((2, n)), np.full(2, float(c["gamma"])), c["boost"]
    profile, keep = np.exp(-np.arange(n) / c["step_span"]), np.exp(-HOP / c["power_memory"])
    y_power, v_power, product = np.zeros(2), np.zeros(2), 0

    def last(signal, t):
        """Row i is the other channel's last N samples, newest first."""
        return signal[::-1, t - n + 1 : t + 1][:, ::-1]

    blocks = range(n + 1, y.shape[1] - block, block)
    hops = [start + k for start in blocks for _ in range(c["passes"]) for k in range(0, block, HOP)]
    for done, start in enumerate(hops, 1):
        hop = range(start, start + HOP)
        own = y[:, start - lead : start + HOP - lead]
        ahead = own - np.transpose([(g * last(y, t)).sum(1) for t in hop])
        y_power = keep * y_power + (1 - keep) * (own**2).mean(1)
        v_power = keep * v_power + (1 - keep) * (ahead**2).mean(1)
        product = keep * product + (1 - keep) * (own[0] * own[1]).mean()
        power, learning = max(y_power.sum(), v_power.sum()) + 1e-20, product**2 < 0.999 * y_power.prod()
        boost *= np.exp(-HOP / c["boost_memory"]) if learning else 1
        mu = np.full(2, 2 * c["alpha"] * (1 + boost) * learning / (profile.sum() * power))  # (8)
        if c["energy_weight"] and c["published"]:
            mu *= v_power[::-1] / power  # (25)
        elif c["energy_weight"]:
            mu *= v_power[::-1] / (v_power[::-1] + c["energy_weight"] * v_power + 1e-20)
        y_window, v_window = ((profile * last(signal, start - 1) ** 2).sum(1) for signal in (y, v))
        window = np.maximum(y_window + (own**2).sum(1)[::-1], v_window + (ahead**2).sum(1)[::-1])
        step, slope = np.minimum(gamma * mu, 0.5 / (window + 1e-20)), np.zeros(2)
        for t in hop:
            v[:, t] = y[:, t - lead] - (g * last(y, t)).sum(1)  # (6)
            slope += v[:, t - 1 - lead] * v[:, t] * (profile * last(v, t - 1) * last(y, t)).sum(1)
            g += (step * v[:, t - lead])[:, None] * profile * last(v, t)  # (9)
        rise = c["epsilon"] * mu * slope * v_window / (profile.sum() * power) ** 2  # (26)
        rest = 0 if c["published"] else c["gamma"]
        gamma = np.clip(rest + np.exp(-HOP / c["gamma_memory"]) * (gamma - rest) + rise, 0, c["gamma_max"])
        if c["guard_interval"] and done * HOP % c["guard_interval"] == 0:
            g = guarded(g, lead)
    return g, gamma


CASES = [
    ("vss-adf", 400, AdfOptions()),
    ("vss-adf", 75, AdfOptions(whitening=False, shaped_steps=False)),
    ("vss-adf", 160, AdfOptions(energy_gain=False)),
    ("vss-adf", 160, AdfOptions(gradient_gain=False, guard=False)),
    ("vss-adf", 400, AdfOptions(published=True, whitening=False)),
    ("vss-adf", 209, AdfOptions(published=True, gradient_gain=False)),
    ("adf", 400, AdfOptions()),
    ("block-adf", 128, AdfOptions()),
]


@pytest.mark.parametrize(("method", "taps", "options"), CASES)
def test_engine_follows_the_equations(isa, method, taps, options):
    audio, config = scene().mix[4000 : 4000 + 8192], adf_config(method, RATE, taps, options)
    filters, gamma = transcription(audio.T.astype(float), config)
    separator = Separator(RATE, method, taps, adf=options)
    separator.process(audio)
    assert abs(filters).max() > 0.01
    np.testing.assert_allclose(separator.adf_state.cross_filters, filters, atol=2e-3 * abs(filters).max())
    np.testing.assert_allclose(
        separator.adf_state.gamma - config["gamma"], gamma - config["gamma"], rtol=0.02, atol=1e-6
    )
    assert (gamma != config["gamma"]).all() == bool(config["epsilon"])


def test_audio_passes_through_the_learned_filters(isa):
    """Each output is c * (x_i - g_ij * x_j), with c the inverse of the colouring."""
    separator = Separator(RATE, "vss-adf", 256, carried=1)
    audio = np.zeros((4 * 8192 + 1024, 2, 2), np.float32)
    audio[:, 0], audio[-800, 1, 1] = scene().mix[: len(audio)], 1
    separator.process(audio[:-1024])
    state, response = separator.adf_state, separator.process(audio[-1024:])[-800:, 1]
    cross, own = np.fft.rfft(response.T, 2048)
    g12, g21 = np.fft.rfft(np.roll(np.pad(state.cross_filters, ((0, 0), (0, 2048 - 256))), -state.lead, 1))
    np.testing.assert_allclose(cross, -g12 * own, atol=1e-4)
    colouring = 1 - 0.9 * g12 * g21
    assert np.mean(abs(abs(own * colouring) - 1)) < np.mean(abs(abs(colouring) - 1)) / 2


def test_the_published_form_has_the_papers_constants():
    c = adf_config("vss-adf", RATE, 400, AdfOptions(published=True))
    assert (c["alpha"], c["gamma"], c["lead"], c["boost"], c["step_span"]) == (0.005, 0, 0, 0, np.inf)
    assert np.exp(-1 / c["gamma_memory"]) == pytest.approx(0.999994, abs=1e-9)
    assert adf_config("vss-adf", RATE, 400, AdfOptions(published=True, energy_gain=False))["alpha"] == 0.0035
    assert Separator(RATE, "vss-adf", adf=AdfOptions(published=True)).taps == 400


@pytest.mark.parametrize("taps", [32, 129, 400])
def test_published_outputs_are_equation_6(taps):
    separator, audio = Separator(RATE, "vss-adf", taps, adf=AdfOptions(published=True)), scene().mix[: 17 * 2048]
    separator.process(audio[:-2048])
    g, out = separator.adf_state.cross_filters, separator.process(audio[-2048:])
    v = audio - np.transpose([lfilter(g[i], 1, audio[:, 1 - i]) for i in (0, 1)])
    assert abs(v - audio).max() > 1e-3
    np.testing.assert_allclose(out[-1500:], v[: -separator.latency][-1500:], atol=1e-5)


@pytest.mark.parametrize("level", [1e-3, 32768])
def test_the_published_gains_beat_the_baseline_at_any_level(level):
    signals, options = scene().signals * level, AdfOptions(published=True)
    plain, gained = (
        tir(Separator(RATE, method, carried=2, adf=options).process(signals)[at(9) :]).mean()
        for method in ("adf", "vss-adf")
    )
    assert gained > plain + 0.5 > 5


def test_who_is_speaking_is_known_when_first_asked_and_changes_no_sample():
    audio = scene("podcast", taking_turns=True).mix[: at(7)]
    asked, early = Separator(RATE, "vss-adf"), Separator(RATE, "vss-adf")
    assert early.speaking == [0, 0]
    first = asked.process(audio[: at(6) + 5])
    assert asked.speaking[1] > asked.speaking[0] + 0.3
    out = np.r_[first, asked.process(audio[at(6) + 5 :])]
    assert np.array_equal(out, in_pieces(early.process, 1000, audio))
    assert np.array_equal(out, Separator(RATE, "vss-adf").process(audio))
