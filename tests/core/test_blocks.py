import numpy as np
import pytest

from rtsep.core.blocks import spliced, undoing


@pytest.mark.parametrize("seed", range(20))
def test_splicing_does_not_depend_on_the_blocks_and_can_be_undone(seed):
    rng, audio = np.random.default_rng(seed), np.arange(1, 1001, dtype=np.float32)[:, None]
    edits = list(zip(range(0, 900, 150), rng.integers(-99, 99, 6), strict=True))
    expected, kept = audio, audio.copy()
    for frame, length in reversed(edits):
        expected = np.r_[expected[:frame], np.zeros((max(length, 0), 1)), expected[frame + max(-length, 0) :]]
        kept[frame : frame + max(-length, 0)] = 0
    edited = list(spliced(np.split(audio, np.sort(rng.integers(0, 1000, 9))), edits))
    assert np.array_equal(np.concatenate(edited), expected)
    assert np.array_equal(np.concatenate(list(spliced(edited, undoing(edits)))), kept)
