import numpy as np
import pytest

from rtsep.core import spectra
from rtsep.core.native import instruction_set, select_instruction_set

pytestmark = pytest.mark.usefixtures("isa")


def noise(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


@pytest.mark.parametrize("size", [128, 192, 256, 384, 512, 768, 1024, 1536, 2048, 6144, 65536])
def test_transform_matches_numpy(size):
    signals = noise(3, size)
    expected = np.fft.rfft(signals.astype(float))
    np.testing.assert_allclose(spectra.rfft(signals), expected, atol=3e-6 * size**0.5)
    np.testing.assert_allclose(spectra.irfft(expected), signals, atol=3e-6)


@pytest.mark.parametrize("overlap", [2, 4])
@pytest.mark.parametrize("length", [1, 255, 256, 3001])
def test_frames_add_up_to_the_signal(overlap, length):
    signal, framing = noise(length), spectra.stft(512, overlap)
    np.testing.assert_allclose(framing.synthesise(framing.analyse(signal), np.empty_like(signal)), signal, atol=1e-5)


def test_blocks_convolve_linearly():
    signal, taps, framing = noise(2000), noise(256), spectra.convolution(256)
    blocks = framing.analyse(signal)
    blocks = spectra.mix([blocks], spectra.rfft(np.roll(np.pad(taps, (0, 256)), -128))[None])
    expected = np.convolve(signal, taps)[128:2128]
    np.testing.assert_allclose(framing.synthesise(blocks, np.empty_like(signal)), expected, atol=1e-4)


def test_sums_over_frames_and_bands():
    a, b = (spectra.rfft(noise(7, 256) + offset) for offset in (0, 1))
    weights = noise(7, 129) ** 2
    found = spectra.cross(spectra.split(a), spectra.split(b), spectra.row(weights))
    np.testing.assert_allclose(found, (a * b.conj() * weights).sum(0), rtol=1e-4, atol=1e-2)
    edges = np.array([0, 1, 4, 37, 129])
    expected = np.add.reduceat(abs(a) ** 2, edges[:-1], 1) / np.diff(edges)
    np.testing.assert_allclose(spectra.band_powers(spectra.split(a), edges), expected, rtol=1e-5)


def test_selection(isa):
    assert instruction_set() == isa
    with pytest.raises(ValueError, match="not mmx"):
        select_instruction_set("mmx")
