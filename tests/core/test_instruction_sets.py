from numpy._core._multiarray_umath import __cpu_features__ as features

from rtsep.core.native import instruction_set, instruction_sets


def test_the_widest_kernels_that_the_processor_runs_are_chosen():
    """NumPy is the witness. A compiler's own check can fail silently, and leave only the baseline."""
    avx2 = features.get("AVX2") and features["FMA3"]
    wide = {"avx512": avx2 and features["AVX512F"] and features["AVX512DQ"], "avx2": avx2}
    expected = [name for name, runs in wide.items() if runs] + ["neon" if features.get("ASIMD") else "baseline"]
    assert (instruction_sets(), instruction_set()) == (expected, expected[0])
