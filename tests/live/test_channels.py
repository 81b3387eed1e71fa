"""Devices with more channels than two, on a sound server that would like to mix them."""

import signal

import numpy as np
import pytest

import rtsep
from tests.live.audio import found_in, noise, row_of_talkers
from tests.live.sound_server import finish, take
from tests.support import RATE, at, snr


def run_through(server, folder, sink, audio, *arguments):
    """Returns the summary, the messages, and the take."""
    live = server.live(folder, *arguments)
    server.play(sink, np.pad(audio, ((0, at(1)), (0, 0)))).wait()
    live.send_signal(signal.SIGINT)
    return *finish(live), *take(folder)


def test_two_channels_of_four_hear_nothing_of_the_rest_and_reach_only_their_own_outputs(server, tmp_path):
    audio, heard = noise(1, 4), server.capture("surround.monitor", 4)
    arguments = "--input", "rack", "--output", "surround", "--output-channels", "4,2"
    summary, messages, microphones, separated = run_through(server, tmp_path, "rack", audio, *arguments)
    assert "Two of its 4 inputs" in messages
    assert (summary["rate"], summary["dropouts"]) == (RATE, 0)
    assert np.array_equal(found_in(microphones, audio), audio[:, :2])
    played, tracks = heard(), found_in(separated, audio)[: at(0.5)]
    assert np.array_equal(found_in(played[:, [3, 1]], tracks), tracks)
    assert not played[:, [0, 2]].any()


def test_one_channel_of_a_stereo_device_is_not_mixed_with_the_other(server, tmp_path):
    audio = noise(1, 2)
    microphones = run_through(server, tmp_path, "desk", audio, "--input", "desk", "--input", "usb_a")[2]
    assert np.array_equal(found_in(microphones, audio)[:, 0], audio[:, 0])


def test_four_talkers_are_separated_as_from_a_file_and_spread_over_stereo(server, tmp_path):
    (mix, own), order, heard = row_of_talkers(4, 8, 1), [2, 0, 3, 1], server.capture("phones.monitor", 2)
    arguments = "--input", "rack", "--channels", "3,1,4,2", "--output", "phones"
    summary, _, microphones, separated = run_through(server, tmp_path, "rack", mix, *arguments)
    assert [summary[key] for key in ("microphones", "dropouts", "late_updates", "resets")] == [4, 0, 0, 0]
    assert np.array_equal(found_in(microphones, mix[:, order]), mix[:, order])
    assert np.array_equal(separated, rtsep.separate(microphones, RATE, stream=True))

    tracks = found_in(separated, own[:, order])
    truth, before, after = (audio[at(4) :] for audio in (own[:, order], mix[:, order], tracks))
    assert (snr(truth, after) - snr(truth, before)).min() > 6
    stereo = tracks[: at(7)] @ np.sqrt([[3, 0], [2, 1], [1, 2], [0, 3]]) / np.sqrt(3)
    assert found_in(heard(), stereo) == pytest.approx(stereo, abs=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--input rack --channels 1,5", "has 4 input(s), so no channel 5"),
        ("--input rack --channels 1,2,3,4,5,6,7,8,9", "2 to 8 microphones, not 9"),
        ("--input usb_a", "is mono"),
        ("--input usb_a --input usb_b --channels 1,1,1", "one channel of each"),
        ("--input desk --output phones --output-channels 3", "has 2 output(s), so no channel 3"),
        ("--input rack --channels 1,2,3 --method adf", "two microphones"),
    ],
)
def test_what_cannot_be_routed_is_named(server, arguments, message):
    live = server.rtsep("live", *arguments.split())
    messages = live.communicate()[1]
    assert (live.returncode, messages.count("\n")) == (1, 1)
    assert message in messages
