"""The real command, through real PortAudio."""

import json
import os
import select
import signal
import sys
import time

import numpy as np
import pytest
from scipy.signal import resample

import rtsep
from benchmarks.live import endurance
from tests.live.audio import lag, noise
from tests.live.sound_server import BUFFER, PATIENCE, finish, take, wait_for
from tests.support import RATE, at, file_size_limit, run, scene, snr, voice


@pytest.mark.parametrize("method", ["iva", "vss-adf"])
def test_separates_plays_and_records(server, tmp_path, method):
    truth, listening = scene("podcast"), server.capture("phones.monitor", 2)
    live = server.live(tmp_path, "--input", "desk", "--output", "phon", "--duration", 12, "--method", method)
    server.play("desk", truth.mix)
    summary, _ = finish(live)
    played = listening()
    microphones, separated = take(tmp_path)
    assert len(microphones) == len(separated) == at(12)
    assert (summary["latency_ms"], summary["wanted_latency_ms"], summary["resets"]) == (4, None, 0)

    late = slice(at(8), at(11))
    played_at = lag(truth.mix[:, 0], microphones[late, 0])
    assert snr(truth.references[played_at:][: at(3)], separated[late]).min() > 14
    heard = played[lag(played[:, 0], separated[late, 0]) :][: at(3)]
    assert (summary["dropouts"], summary["late_updates"]) == (0, 0)
    assert np.array_equal(heard, separated[late])
    assert np.array_equal(separated[:-64], rtsep.separate(microphones, RATE, method, stream=True)[:-64])


def test_two_microphones_on_two_clocks(server, tmp_path):
    truth = scene("podcast", 30, True)
    live = server.live(tmp_path, "--input", "usb_a", "--input", "usb_b", "--duration", 26)
    late = np.r_[np.zeros(at(0.11)), resample(truth.mix[:, 1], at(30) + 96)]
    server.play("usb", np.c_[truth.mix[:, 0], late[: at(30)]])
    summary, _ = finish(live)
    assert summary["drift_ppm"] == pytest.approx(200, abs=3)
    microphones, separated = (audio[at(18) :] for audio in take(tmp_path))
    played_at = lag(truth.mix[:, 0], microphones[:, 0])
    assert abs(lag(truth.mix[:, 1], microphones[:, 1]) - played_at) < at(0.0015)
    assert snr(truth.references[played_at:][: at(8), 0], separated[:, 0]) > 18


def test_the_display_names_the_latency_that_a_late_microphone_needs(server, tmp_path):
    mix = scene("podcast", 30, True).mix[at(2) : at(8)]
    live = server.live(tmp_path, "--input", "desk", "--duration", 7)
    server.play("desk", np.c_[mix[:, 0], np.roll(mix[:, 1], at(0.008))])
    summary, messages = finish(live)
    assert 4 < summary["wanted_latency_ms"] < 12
    assert f"--latency {summary['wanted_latency_ms']:g} would" in messages


def test_a_reference_device_has_its_echo_cancelled(server, tmp_path):
    live = server.live(tmp_path, "--input", "usb_a", "--input", "usb_b", "--reference", "usb_c", "--duration", 12)
    server.play("usb", np.c_[np.roll(scene().talker1, at(0.25), 0), voice(0)])
    finish(live)
    microphones, _, separated = (audio[at(9) :] for audio in take(tmp_path))
    assert np.sum(separated**2) < 0.01 * np.sum(microphones**2)


@pytest.mark.parametrize("ending", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_signal_leaves_whole_files(server, tmp_path, ending):
    live = server.live(tmp_path, "--input", "desk")
    wait_for(lambda: min(path.stat().st_size for path in tmp_path.glob("*.wav")) > 8 * at(1.5))
    live.send_signal(signal.Signals[ending])
    if ending == "SIGKILL":
        live.wait()
    else:
        finish(live)
    lengths = [len(audio) for audio in take(tmp_path)]
    assert min(lengths) > at(1)
    assert ending == "SIGKILL" or lengths[0] == lengths[1]


def test_the_death_of_the_server_ends_the_command(server, tmp_path):
    live = server.live(tmp_path, "--input", "desk", "--output", "phones")
    server.process.kill()
    summary, messages = finish(live, 1)
    assert "stopped delivering audio" in messages
    assert [len(audio) / RATE for audio in take(tmp_path)] == pytest.approx([summary["seconds"]] * 2, abs=1e-3)


def test_a_device_may_sleep_after_its_first_blocks(server, tmp_path):
    """An idle null sink does: it takes a new stream's first buffers, and then nothing for up to two seconds."""
    live = server.live(tmp_path, "--input", "desk", "--output", "phones", "--duration", 1)
    server.process.send_signal(signal.SIGSTOP)
    time.sleep(2)
    server.process.send_signal(signal.SIGCONT)
    assert finish(live)[0]["seconds"] == 1


@pytest.mark.usefixtures("pulseaudio")
def test_four_microphones_lose_nothing_while_every_core_is_busy():
    results = endurance(3, RATE, BUFFER)
    assert [results[key] for key in ("Dropouts", "Frames unlike those played", "Frames unlike separate --stream")] == [
        0
    ] * 3


def test_a_full_disk_keeps_what_was_recorded(server, tmp_path):
    limit = 200_001
    live = server.live(
        tmp_path,
        "--input",
        "desk",
        preexec_fn=file_size_limit(limit),
    )
    assert "cannot record in" in finish(live, 1)[1]
    first, second = take(tmp_path)
    assert len(first) == len(second) > limit / 8 - at(0.5)


def test_takes_never_repeat_and_faults_are_named(server, tmp_path):
    server.play("desk", np.clip(40 * noise(PATIENCE, 1)[:, [0, 0]], -1, 1))
    sessions = [
        server.rtsep("live", "--input", "desk", "--record", tmp_path, "--duration", 3, "--json") for _ in range(2)
    ]
    for summary, messages in map(finish, sessions):
        assert {"channel 1 is clipping", "both channels hold the same signal"} <= set(summary["faults"])
        assert "Channel 2 is clipping" in messages
    assert len(take(tmp_path)) == 4


def test_the_terminal_display_and_its_keys(server):
    keys, terminal = os.openpty()
    live, shown = server.rtsep("live", "--input", "desk", stdin=terminal, stderr=terminal), b""
    for awaited, key in (b"bypass (off)", b"b"), (b"bypass (ON)", b"rq"):
        while awaited not in shown:
            assert select.select([keys], [], [], PATIENCE)[0]
            shown += os.read(keys, 4096)
        os.write(keys, key)
    assert live.wait(PATIENCE) == 0
    assert all(word in shown for word in (b"--record DIR", b"Microphone 2", b"Talker 1", b"latency", b"dropouts"))


def test_devices_are_listed_and_wrong_ones_named(server):
    listed = {
        device["name"]: device
        for device in map(json.loads, server.rtsep("devices", "--json").communicate()[0].splitlines())
    }
    assert RATE in listed["desk"]["rates"]
    assert (listed["rack"]["inputs"], listed["rack"]["rate"], listed["phones"]["outputs"]) == (4, RATE, 2)
    for arguments, message in (("--input", "piano"), "`rtsep devices`"), (("--input", "usb"), "give its number"):
        live = server.rtsep("live", *arguments)
        assert message in live.communicate()[1]
        assert live.returncode == 1


def test_no_device(server):
    code = "import sounddevice, rtsep.cli; sounddevice.query_devices = list; rtsep.cli.main()"
    live = server.start(sys.executable, "-c", code, "live", stderr=-1, text=True)
    assert "no sound device" in live.communicate()[1]
    assert live.returncode == 1


def test_without_portaudio_only_live_audio_is_refused(tmp_path):
    (tmp_path / "sounddevice.py").write_text("raise OSError('PortAudio library not found')")
    environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
    for command in ("live", "devices"):
        outcome = run(command, env=environment)
        assert (outcome.returncode, outcome.stderr.count(b"\n")) == (1, 1)
        assert b"libportaudio2" in outcome.stderr
    assert run("demo", "-o", tmp_path, env=environment).returncode == 0
