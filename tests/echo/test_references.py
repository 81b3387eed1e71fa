"""References that do not keep time with their echo."""

import numpy as np
import pytest
import soundfile as sf
from scipy.signal import resample

from rtsep import EchoCanceller
from rtsep.echo.canceller import before_separation
from tests.echo.support import FAR, HISS, echo_of, reduction
from tests.support import RATE, at, results, run, upsampled, voice


@pytest.mark.parametrize(
    ("silences", "rate", "ppm"),
    [
        ([(6.31, 9.04), (13.2, 13.37)], RATE, 0),
        ([(0.9, 2.2), (8.13, 9.5), (10.07, 12.9), (18.3, 19.1)], 48000, 100),  # with utterances too short to align
    ],
)
def test_a_loop_back_that_leaves_its_silences_out(cli, silences, rate, ppm):
    played = upsampled(FAR, rate)
    clock = np.arange(len(played)) / rate
    playing = ~np.any([(clock >= start) & (clock < end) for start, end in silences], 0)
    heard = resample(played * playing[:, None], round(len(FAR) * (1 + ppm / 1e6)))[: len(FAR)]
    echo = echo_of(heard)[:, :1]
    near = 0.3 * echo_of(voice(1, 20)[:, None], "response2")[:, :1] + HISS[:, :1]
    sf.write("mic.wav", echo + near, RATE, "FLOAT")
    sf.write("far.wav", played[playing], rate, "FLOAT")
    results(cli("cancel", "mic.wav", "--reference", "far.wav", "--linear", "--json", "-o", "out.wav"))
    assert reduction(echo, near, 0, out=sf.read("out.wav", always_2d=True)[0]) > 22


def late_by(seconds):
    return np.pad(FAR, ((at(seconds), 0), (0, 0)))[: at(8)]


ECHO = echo_of(FAR)[: at(8), :1]


def test_a_reference_may_be_later_than_its_echo_in_a_pipe(tmp_path):
    sf.write(tmp_path / "mic.wav", ECHO + HISS[: at(8), :1], RATE, "FLOAT")
    sf.write(tmp_path / "far.wav", late_by(0.02), RATE, "FLOAT")
    piped = (tmp_path / "mic.wav").read_bytes()
    assert run("cancel", "-", "--reference", "far.wav", "-o", "out.wav", input=piped, cwd=tmp_path).returncode == 0
    assert reduction(ECHO, HISS[: at(8), :1], 4, 7, sf.read(tmp_path / "out.wav", always_2d=True)[0]) > 30


def test_and_by_half_a_second_before_separation():
    out = np.concatenate(list(before_separation([ECHO[:, None].astype("f4")], [late_by(0.5)], RATE, aligned=False)))
    assert reduction(ECHO, 0 * ECHO, 5, 7, out[:, 0]) > 25


@pytest.mark.parametrize("late", [0, 0.04, 0.3])
def test_live_it_cannot_be_and_is_named(late):
    canceller = EchoCanceller(RATE, 1, linear=True)
    canceller.process(ECHO + HISS[: at(8), :1], late_by(late))
    assert canceller.lateness == pytest.approx(late, abs=0.008 if late else 0)
