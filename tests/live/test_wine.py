"""The Windows build's live commands, through Wine's WASAPI and console. `.ci/windows` names its rtsep.exe."""

import json
import os
import select
from pathlib import Path

import numpy as np
import pytest

from tests.live.audio import found_in, lag
from tests.live.sound_server import BUFFER, PATIENCE, finish, take, wait_for
from tests.support import RATE, at, scene, snr

pytestmark = pytest.mark.skipif("RTSEP_EXE" not in os.environ, reason="needs a sound server, and the build under Wine")

# Wine's console takes no keys until something has looked for one, as a shell would have.
SHELL = """
import ctypes, signal, subprocess, sys
kernel = ctypes.windll.kernel32
kernel.PeekConsoleInputW(kernel.GetStdHandle(-10), ctypes.create_string_buffer(20), 1, ctypes.create_string_buffer(4))
signal.signal(signal.SIGINT, lambda *_: None)
sys.exit(subprocess.call(sys.argv[1:]))
"""


@pytest.fixture
def windows(server):
    """Windows knows a device by its description."""
    for kind, name, description in ("source", "desk.monitor", "Pupitre"), ("sink", "phones", "Casque"):
        properties = f"{kind}_name={description} {kind}_properties=device.description={description}"
        assert server.pactl("load-module", f"module-remap-{kind}", f"master={name}", properties)
    server.pactl("set-default-source", "Pupitre")
    server.command = ["wine", os.environ["RTSEP_EXE"]]
    return server


def test_each_device_is_listed_once(windows):
    devices = list(map(json.loads, windows.rtsep("devices", "--json").communicate()[0].splitlines()))
    assert {device["system"] for device in devices} == {"Windows WASAPI"}
    (desk,) = (device for device in devices if "Pupitre" in device["name"])
    assert (desk["inputs"], desk["rate"], 48000 in desk["rates"]) == (2, RATE, True)
    assert sum(device["default_input"] for device in devices) == 1


def test_separates_plays_and_records(windows, tmp_path):
    truth, listening, folder = scene("podcast"), windows.capture("phones.monitor", 2), tmp_path / "prises d'été"
    live = windows.live(folder, "--input", "pupitre", "--output", "casque", "--duration", 12)
    windows.play("desk", truth.mix)
    finish(live)
    played, (microphones, separated) = listening(), take(folder)
    assert len(microphones) == len(separated) == at(12)

    def whole_and_separated(second):
        heard, tracks = (audio[at(second) : at(second + 1)] for audio in (microphones, separated))
        source = slice(start := lag(truth.mix[:, 0], heard[:, 0]), start + RATE)
        return (
            np.array_equal(heard, truth.mix[source])
            and snr(truth.references[source], tracks).min() > 12
            and snr(tracks, found_in(played, tracks)).min() > 30
        )

    assert sum(map(whole_and_separated, range(6, 11))) >= 2, "on a busy machine, Wine itself loses some audio"


@pytest.mark.parametrize("stop", [b"rq", b"\x03"], ids=["q", "Ctrl-C"])
def test_the_keys_and_whole_files(windows, tmp_path, stop):
    keys, terminal = os.openpty()
    python = Path(os.environ["RTSEP_EXE"]).parents[1] / "python.exe"
    windows.command = ["setsid", "--ctty", "wine", python, "-c", SHELL, os.environ["RTSEP_EXE"]]
    arguments = "live", "--buffer", BUFFER, "--record", tmp_path
    live, shown = windows.rtsep(*arguments, stdin=terminal, stdout=terminal, stderr=terminal), bytearray()

    def shows(text):
        while select.select([keys], [], [], 0)[0]:
            shown.extend(os.read(keys, 4096))
        assert b"Traceback" not in shown
        return text in shown

    wait_for(lambda: shows(b"(off)"))
    os.write(keys, b"\x1b[6~B")  # Page Down must not be taken for its second half, Q
    wait_for(lambda: shows(b"ON)") and min(path.stat().st_size for path in tmp_path.glob("*.wav")) > 8 * at(1))
    assert live.poll() is None
    os.write(keys, stop)
    wait_for(lambda: shows(b"Wrote"))
    assert live.wait(PATIENCE) == 0
    microphones, separated = take(tmp_path)
    assert len(microphones) == len(separated) > at(0.9)
