"""rtsep live --names, and the sound check."""

import json
import signal

import numpy as np

from tests.cli.recordings import podcast
from tests.live.sound_server import finish
from tests.support import at


def test_names_reach_the_virtual_microphones_as_text(server, tmp_path):
    names = ["Zoë O'Hara", '蜂" rtsep.run=x \\', "tracks"]
    modules, options = server.pactl("list", "short", "modules"), ("--channels", "1,2,3", "--names", ",".join(names))
    live = server.live(tmp_path, "--input", "rack", "--virtual", *options)
    sources = server.pactl("list", "sources")
    live.send_signal(signal.SIGINT)
    summary, _ = finish(live)
    assert summary["names"] == names
    assert summary["virtual_microphones"] == ["rtsep_Zoe_O_Hara", "rtsep_rtsep_run_x", "rtsep_talker3"]
    assert "Description: rtsep Zoë O\u2019Hara\n" in sources
    assert server.pactl("list", "short", "modules") == modules


def test_a_sound_check_hears_every_input(server):
    check = server.rtsep("inspect", "--input", "rack", "--duration", 4, "--json")
    assert "speak in turn" in check.stderr.readline()
    server.play("rack", np.insert(podcast().mix[at(1) : at(6)], 1, 0, 1)).wait()
    rows = json.loads(check.communicate(timeout=60)[0])["channels"]
    assert [row["role"] for row in rows] == ["microphone", "dead", "microphone", "dead"]
