import numpy as np
import pytest

from rtsep.live.meters import Meters
from tests.live.audio import noise
from tests.support import RATE, at


def read(microphones, tracks, speaking):
    meters = Meters(RATE, microphones.shape[1])
    for start in range(0, len(tracks), at(0.05)):
        meters.take(microphones[start : start + at(0.05)], tracks[start : start + at(0.05)], speaking)
    return meters.reading


def test_only_the_engine_says_who_speaks():
    fan = noise(3, 3) * np.geomspace(1e-3, 1, at(3), dtype=np.float32)[:, None]
    reading = read(fan, fan, [0.1, 0.2, 0.4])
    assert (reading.speaking, reading.separation) == ((False, False, False), None)
    assert read(fan, fan, [0.1, 0.9, 0.6]).speaking == (False, True, True)


def test_the_fall_of_the_bleed_is_judged_while_one_talker_speaks():
    microphones = noise(1, 3) * np.float32([0.3, 1, 0.2])
    assert read(microphones, microphones * np.float32([0.1, 1, 0.1]), [0, 1, 0]).separation == pytest.approx(
        20, abs=0.01
    )


def test_faults_name_their_channels():
    microphones = noise(2.5, 4)[:, [0, 1, 2, 1, 3]] * np.float32([1, 1, 0, 1, 9])
    assert set(read(microphones, microphones, [0] * 5).faults) == {
        "channel 3 is dead",
        "channels 2 and 4 hold the same signal",
        "channel 5 is clipping",
    }
    assert read(0 * microphones, microphones, [0] * 5).faults == ("all channels are silent",)
