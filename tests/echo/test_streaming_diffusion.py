"""The paper's filter as an echo canceller."""

import numpy as np
import pytest
import soundfile as sf

from rtsep import EchoCanceller, InputError
from tests.echo.support import FAR, HISS, cancelled, echo_of, reduction
from tests.support import RATE, at, in_pieces, refused, results, scene, snr, upsampled, voice

LINEAR = {"method": "diffusion", "linear": True}


def removed(start, end, far=FAR, echo=None, near=HISS, **options):
    """From the first microphone."""
    echo = echo_of(far) if echo is None else echo
    return reduction(echo[: at(end), :1], near[: at(end), :1], start, end, far=far[: at(end)], **LINEAR | options)


def test_it_converges(isa):
    assert removed(1, 3, taps=1536) > 20


def test_it_goes_deep_and_the_suppressor_deeper():
    linear = removed(7, 10)
    assert linear > 33
    assert removed(7, 10, linear=False) > linear + 2


def test_what_each_part_does():
    usual = removed(1, 3)
    assert usual > 26  # 24 with one step for all lags
    assert removed(1, 3, decorrelate=False) < usual - 2
    assert removed(1, 3, nodes=1) < usual - 1
    assert removed(1, 3, nodes=3) > usual - 1 < removed(1, 3, nodes=4)
    assert removed(1, 3, leak=0) == pytest.approx(usual, abs=0.3)
    assert removed(1, 3, leak=0.5) < usual - 2


def test_double_talk_a_changed_path_and_a_late_echo():
    assert removed(8, 12, near=scene(seconds=20).talker2 + HISS) > 15
    later = np.arange(len(FAR))[:, None] > at(4)
    assert removed(6, 9, echo=echo_of(FAR * ~later) + echo_of(FAR * later, "response2")) > 20
    assert removed(4, 6, echo=np.pad(echo_of(FAR), ((at(0.3), 0), (0, 0)))) > 20


def test_a_stereo_reference_and_48_khz():
    far = np.c_[FAR, voice(1, 20)]
    assert removed(4, 6, far, echo_of(far) + echo_of(far[:, 1:], "response2")) > 18
    echo, played = (upsampled(x[: at(4), :1], 48000) for x in (echo_of(FAR), FAR))
    assert snr(echo[96000:], (echo - cancelled(echo, played, 48000, **LINEAR))[96000:]) > 18


def test_level_block_size_and_silence_change_nothing():
    microphone, far = (echo_of(FAR) + HISS)[: at(1.5), :1].astype("f4"), FAR[: at(1.5)]
    first, second = (in_pieces(EchoCanceller(RATE, 1, **LINEAR).process, size, microphone, far) for size in (37, 4096))
    assert np.array_equal(first, second)
    assert snr(first, EchoCanceller(RATE, 1, **LINEAR).process(microphone / 1024, far * 16) * 1024) > 60
    assert np.array_equal(cancelled(microphone, 0 * far, method="diffusion"), microphone)


def test_the_command_runs_it_and_bad_settings_are_refused(cli):
    echo = echo_of(FAR)[: at(4), :1]
    sf.write("mic.wav", echo + HISS[: at(4), :1], RATE, "FLOAT")
    sf.write("far.wav", FAR[: at(4)], RATE, "FLOAT")
    common = "cancel", "mic.wav", "--reference", "far.wav", "--linear", "--json", "-o"
    for method in ("kalman", "diffusion"):
        assert results(cli(*common, f"{method}.wav", "--echo-method", method))[0]["removed_db"] > 20
    assert not np.array_equal(sf.read("kalman.wav")[0], sf.read("diffusion.wav")[0])
    refused(cli(*common, "out.wav", "--nodes", 2), "only the diffusion method")
    refused(cli(*common, "out.wav", "--echo-method", "diffusion", "--nodes", 5), "1 to 4")
    with pytest.raises(InputError, match="kalman, diffusion"):
        EchoCanceller(RATE, method="lms")
