"""Holds the kernels of separation from files to NumPy transcriptions."""

from itertools import product

import numpy as np
import pytest
from scipy.linalg import eigh
from scipy.ndimage import uniform_filter1d
from scipy.signal import convolve

import rtsep
from rtsep.core.native import ffi, floats, instruction_sets, lib, select_instruction_set
from rtsep.core.spectra import combined, joined, matched, row, shape_of, split
from rtsep.separation.estimate.excerpt import Workers
from rtsep.separation.estimate.filters import identity, inverse
from rtsep.separation.estimate.sway import Sway, Talker
from tests.support import RATE, scene, snr

FRAMES, BINS = 40, 129


def spectrograms(count):
    rng = np.random.default_rng(count)
    loudness = rng.uniform(0.05, 2, (count, FRAMES, 1))
    return (rng.standard_normal((count, FRAMES, BINS, 2)) @ [1, 1j] * loudness).astype(np.complex64)


def smoothed(y):
    return uniform_filter1d(abs(y).astype(float) ** 2, 3, mode="constant")


def work(rows):
    return floats(np.empty((rows, BINS + 15), np.float32))


@pytest.mark.parametrize("radius", [-1, 1])
def test_iva_step_finds_the_generalised_eigenvectors(isa, radius):
    x = np.einsum("ms,stf->mtf", [[1, 0.5j], [0.6, 1]], spectrograms(2))
    cells = row(abs(x) ** 2).reshape(2, FRAMES, -1, 16).mean(3) + 0.01
    broadband = cells[..., :8].mean(2, keepdims=True)
    variance = (
        broadband + 0 * cells if radius < 0 else uniform_filter1d(cells, 3, mode="constant") ** 0.875 * broadband**0.125
    )
    covariances = np.einsum("ktf,atf,btf->fkab", 1 / np.repeat(variance, 16, 2)[..., :BINS], x, x.conj()) / FRAMES

    demixing, (first, second) = split(np.eye(2)[..., None] * np.ones(BINS)), split(x)
    floors = floats(np.full((2, 9), 0.01, np.float32))
    lib.rtsep_iva_step(shape_of(first), floats(first), floats(second), floors, radius, 8, work(10), floats(demixing))
    for f, k in product(range(BINS), (0, 1)):
        w = eigh(covariances[f, k], covariances[f, 1 - k])[1][:, 0]
        found = joined(demixing)[k, :, f].conj()
        assert abs(found.conj() @ covariances[f, k] @ found) == pytest.approx(1, abs=1e-3)
        assert abs(np.vdot(w, found)) == pytest.approx(np.linalg.norm(w) * np.linalg.norm(found), rel=1e-4)


def test_reweigh(isa):
    y, change, other = spectrograms(3)
    packed, weights = split(np.array([y, change, other])), row(np.zeros((FRAMES, BINS)))
    arrays = floats(row(abs(other) ** 2)), floats(row(np.full(BINS, 2))), work(2), floats(weights)
    lib.rtsep_reweigh(shape_of(packed), floats(packed[0]), floats(packed[1]), 0.3, *arrays)
    expected = (smoothed(y - 0.3 * change) + 1e-3 * abs(other) ** 2 + 6e-4) ** -0.75
    np.testing.assert_allclose(weights[:, :BINS], expected, rtol=1e-4)
    np.testing.assert_allclose(joined(packed[1]), (y - 0.3 * change) * expected, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize(("count", "terms"), [(1, 1), (7, 40), (38, 5)])
def test_matrix_products(isa, count, terms):
    amounts, rows = np.random.default_rng(0).standard_normal((count, terms), np.float32), spectrograms(1)[0, :terms]
    mixed = combined(amounts, split(rows))
    np.testing.assert_allclose(joined(mixed), amounts @ rows, atol=1e-4)
    np.testing.assert_allclose(matched(mixed, split(rows)), (joined(mixed) @ rows.conj().T).real, atol=1e-2)


@pytest.mark.parametrize("size", [2, lib.RTSEP_POSE_SIZE])
def test_bins_are_solved(isa, size):
    rng = np.random.default_rng(size)
    factors, ridge = rng.standard_normal((BINS, size, 20)), rng.uniform(0.5, 9, (size, BINS + 15)).astype(np.float32)
    matrix, right = factors @ factors.swapaxes(1, 2), spectrograms(1)[0, :size]
    solution, determined = split(right), ridge.copy()
    upper = row(matrix.T[np.triu_indices(size)])
    lib.rtsep_solve_bins(size, BINS + 15, *map(floats, (upper, split(right), ridge, solution, determined)))
    inverse = np.linalg.inv(matrix + ridge.T[:BINS, None] * np.eye(size))
    np.testing.assert_allclose(joined(solution), np.einsum("fij,jf->if", inverse, right), atol=1e-4)
    np.testing.assert_allclose(determined[:, :BINS], np.einsum("fij,fji->if", inverse, matrix), atol=1e-4)


def swaying():
    """Three voices, of which the last is silent; the shares of the others in all outputs; and those outputs."""
    voices, shares = (
        spectrograms(3) * np.float32([1, 1, 0])[:, None, None],
        0.2 * spectrograms(9).reshape(3, 3, FRAMES, -1),
    )
    shares[np.diag_indices(3)], shares[:, 2], shares[:, 1, ::2] = 0, 0, 0
    spans = np.arange(FRAMES, dtype=np.int32), np.arange(1, FRAMES, 2, dtype=np.int32)
    talkers = {
        j: Talker(span, np.ones(len(span), np.float32), {k: split(shares[k, j, span]) for k in range(3) if k != j})
        for j, span in enumerate(spans)
    }
    return Sway(talkers, FRAMES), voices, shares, voices + np.einsum("kjtf,jtf->ktf", shares, voices)


def test_sway_is_undone(isa):
    sway, voices, shares, outputs = swaying()
    cleaned = sway.cleaned(Workers(RATE), split(outputs))
    np.testing.assert_allclose(
        joined(np.array(cleaned)), outputs - np.einsum("kjtf,jtf->ktf", shares, outputs), atol=1e-4
    )

    paths, absence, heard = spectrograms(1)[0, :3], np.zeros((3, FRAMES, 2), np.float32), split(voices[0])
    absence[2, :, 1], (described, _rows) = 0.5, sway.described(cleaned)
    lib.rtsep_sway_restore(shape_of(heard), described, 0, floats(split(paths)), floats(absence), floats(heard))
    expected = voices[0] * (1 + paths[1] * shares[1, 0] + paths[2] * shares[2, 0])
    expected[:, 64:] += (0.5 * paths[2] * joined(cleaned[2]))[:, 64:]
    assert snr(expected.view("f"), joined(heard).view("f")).mean() > 30


def test_sway_evidence_and_the_fit_within_a_frame(isa):
    own, other, share = spectrograms(3)
    frames, presence = np.arange(1, FRAMES, 2, dtype=np.int32), np.linspace(0, 1, FRAMES // 2, dtype="f")
    share, weighted, weights = share[frames], split(own[frames]), row(np.zeros((len(frames), BINS)))
    arrays = split(own), split(other), split(share), presence, row(np.full(BINS, 0.1)), weighted, weights
    lib.rtsep_sway_evidence(shape_of(weighted), ffi.from_buffer("int32_t[]", frames), *map(floats, arrays))
    own, other = own[frames, :64], other[frames, :64]
    expected = presence[:, None] / (3e-4 + ((abs(own) ** 2).mean(1, keepdims=True) + 0.1) / abs(other) ** 2)
    np.testing.assert_allclose(weights[:, :64], expected, rtol=1e-3, atol=1e-6)
    np.testing.assert_allclose(joined(weighted)[:, :64], expected * (share[:, :64] + own / other), 1e-3, 1e-4)

    taps, moved = spectrograms(2)[0, 0, : 2 * lib.RTSEP_SWAY_REACH + 1], split(share)
    arrays = (
        weighted,
        weights,
        np.array([taps.real, taps.imag, abs(taps)]),
        row(np.full(BINS, 3)),
        row(np.zeros((4, BINS))),
    )
    lib.rtsep_sway_follow(shape_of(moved), *map(floats, (*arrays, moved)))
    slope = convolve(joined(weighted) - share * weights[:, :BINS], taps[None, ::-1], "same")
    curvature = 3 + convolve(weights[:, :BINS], abs(taps)[None, ::-1], "same")
    np.testing.assert_allclose(joined(moved), share + slope / curvature, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("size", [2, 5, 8])
def test_filter_matrices_are_inverted(size):
    matrices = identity(size, BINS) + 0.05 * spectrograms(size)[:, :size]
    np.testing.assert_allclose(inverse(matrices).T, np.linalg.inv(matrices.T), atol=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_chains_are_solved_exactly(seed):
    rng = np.random.default_rng(seed)
    votes, links = rng.standard_normal((2, 8), np.float32)
    best = max(map(np.array, product((-1, 1), repeat=8)), key=lambda s: votes @ s + links[:-1] @ (s[1:] * s[:-1]))
    lib.rtsep_best_signs(floats(votes), floats(links), 8)
    assert votes.tolist() == best.tolist()

    costs, path = rng.standard_normal((5, 4), np.float32), ffi.new("int32_t[5]")
    best = min(product(range(4), repeat=5), key=lambda p: costs[range(5), p].sum() + 0.4 * np.count_nonzero(np.diff(p)))
    lib.rtsep_best_path(floats(costs), 5, 4, 0.4, path)
    assert tuple(path) == best


@pytest.mark.parametrize("stream", [False, True])
def test_instruction_sets_agree_on_a_recording(isa, stream):
    audio = scene(taking_turns=True).mix[: 8 * RATE]
    found = rtsep.separate(audio, RATE, stream=stream)
    select_instruction_set(instruction_sets()[-1])
    assert snr(rtsep.separate(audio, RATE, stream=stream), found).min() > 35
