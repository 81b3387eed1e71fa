"""Devices with clocks of their own. The test calls the C callbacks itself, so nothing depends on the time."""

import numpy as np
import pytest
from scipy.signal import resample

from rtsep.core.native import ffi, floats, lib, owned
from rtsep.live.clocks import Clocks
from rtsep.live.record import Record
from rtsep.separation.separator import open_stream
from rtsep.separation.settings import Settings
from tests.live.audio import lag, noise, row_of_talkers
from tests.support import RATE, at

BLOCK, MARGIN = 160, 960


class Rig:
    """Microphones on a mono input each, and an output with a clock of its own that plays the first."""

    def __init__(self, microphones):
        self._stream = open_stream(RATE, Settings(stream=True, linear=True, taps=256), microphones=microphones)
        gains = np.eye(1, microphones, dtype=np.float32)
        config = {
            "engine": self._stream.engine,
            "microphones": microphones,
            "inputs": microphones,
            "source": [(k, 0) for k in range(microphones)],
            "input_channels": [1] * microphones,
            "outputs": 1,
            "output": [(1, floats(gains), MARGIN)],
            "margin": MARGIN,
            "backlog": RATE,
            "rate": RATE,
        }
        self.live = owned(lib.rtsep_live_create(ffi.new("rtsep_live_config *", config)), lib.rtsep_live_destroy)
        self.record = Record(self.live, microphones, 0, microphones)
        lib.rtsep_live_bypass(self.live, True)

    def capture(self, place, samples):
        block, data = np.ascontiguousarray(samples, np.float32), lib.rtsep_live_input(self.live, place)
        lib.rtsep_live_capture(floats(block), ffi.NULL, len(block), ffi.NULL, 0, data)

    def play(self, frames):
        out = np.empty(frames, np.float32)
        lib.rtsep_live_play(ffi.NULL, floats(out), frames, ffi.NULL, 0, lib.rtsep_live_player(self.live, 0))
        return out

    def steer(self, place, jump, drift):
        return lib.rtsep_live_steer(self.live, place, ffi.new("rtsep_steering *", {"jump": jump, "drift": drift}))

    @property
    def dropouts(self):
        counts = ffi.new("rtsep_live_counts *")
        lib.rtsep_live_count(self.live, counts)
        return counts.dropouts


def block_at(step, ppm):
    return slice(*(round(BLOCK * (step + k) * (1 + 1e-6 * ppm)) for k in (0, 1)))


@pytest.mark.parametrize("late", [(0, 0.11, -0.05, 0.2), (0, -0.15, -0.02, -0.08)])
def test_four_usb_microphones_are_brought_into_step(late):
    """The first microphone hears the last talker mostly off a wall."""
    (mix, own), ppm = row_of_talkers(4, 40, 2), (0, 200, -100, 50)
    mix = mix + np.outer(np.roll(own[:, 3], at(0.022)), [0.25, 0, 0, 0])
    devices = [np.roll(resample(mix[:, k], len(mix) + len(mix) * ppm[k] // 10**6), at(late[k])) for k in range(4)]
    rig, kept = Rig(4), []
    clocks = Clocks(range(4), RATE, MARGIN, rig.steer)
    for step in range(at(39) // BLOCK):
        for k in reversed(range(4)):
            rig.capture(k, devices[k][block_at(step, ppm[k])])
        if step % 10 == 0:
            frames = rig.record.read()
            clocks.take(frames["microphones"], frames["delays"])
            kept.append(frames["microphones"])
    assert rig.dropouts == 0
    assert clocks.drifts_ppm == pytest.approx(ppm[1:], abs=3)
    assert clocks.held_back == pytest.approx(MARGIN + at(max(late)), abs=BLOCK + at(0.003))
    end = np.concatenate(kept)[-at(8) :]
    assert np.ptp([lag(mix[:, k], end[:, k]) for k in range(4)]) < at(0.001)


def played_through(audio, ppm=0, held_up=range(0)):
    """The first input delivers nothing during the steps that are `held_up`, and then all that it owes."""
    rig, played, sent = Rig(2), [], 0
    for step in range(len(audio) // BLOCK):
        rig.capture(1, np.zeros(BLOCK))
        if step not in held_up:
            rig.capture(0, audio[sent : (sent := (step + 1) * BLOCK)])
        rig.record.read()
        played.append(rig.play(len(range(10**9)[block_at(step, ppm)])))
    return np.concatenate(played), rig.dropouts


@pytest.mark.parametrize("ppm", [-800, 800])
def test_an_output_follows_a_drifting_input_with_no_gap_and_no_growing_delay(ppm):
    """The clocks part by 1500 frames, which is more than the margin."""
    tone = np.sin(2 * np.pi * 440 * np.arange(at(120)) / RATE)
    tone[at(119) :] = 0
    played, dropouts = played_through(tone, ppm)
    steady = played[at(1) : at(118)]
    assert dropouts == 0
    assert np.abs(steady[2:] + steady[:-2] - 2 * np.cos(2 * np.pi * 440 / RATE) * steady[1:-1]).max() < 1e-3
    delay = np.flatnonzero(np.abs(played) > 0.1)[-1] - at(119) * (1 + 1e-6 * ppm) - MARGIN
    assert MARGIN / 2 < delay < 2.2 * MARGIN


def test_an_output_that_runs_dry_counts_it_and_returns_to_its_delay():
    audio = noise(4, 1)[:, 0]
    played, dropouts = played_through(audio, held_up=range(150, 200))
    delay = at(1) - lag(audio, played[at(1) : at(1.2)])
    assert dropouts == 1
    assert np.allclose(played[at(2.1) :], audio[at(2.1) - delay : -delay], atol=1e-6)
