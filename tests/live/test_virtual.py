"""rtsep live --virtual"""

import signal

import numpy as np

from tests.live.audio import found_in, noise
from tests.live.sound_server import finish, take, wait_for
from tests.support import at


def virtual_sources(server):
    return sorted(name for name in server.pactl("list", "short", "sources").split() if "_talker" in name)


def test_each_talker_has_a_microphone_from_the_first_start_to_the_end(server, tmp_path):
    modules, audio = server.pactl("list", "short", "modules"), noise(2.5, 3)
    live = server.live(tmp_path, "--input", "rack", "--channels", "1,2,3", "--output", "phones", "--virtual")
    names = virtual_sources(server)
    assert names == ["rtsep_talker1", "rtsep_talker2", "rtsep_talker3"]
    assert "Description: rtsep talker2\n" in server.pactl("list", "sources")
    captures = [server.capture(name, 1) for name in names]
    server.play("rack", audio).wait()
    heard = [capture() for capture in captures]
    live.send_signal(signal.SIGINT)
    summary, _ = finish(live)
    assert (summary["virtual_microphones"], summary["dropouts"]) == (names, 0)
    assert server.pactl("list", "short", "modules") == modules
    microphones, separated = take(tmp_path)
    tracks = found_in(np.c_[microphones, separated], audio[: at(0.5)])[:, 3:]
    for track, sound in zip(tracks.T[..., None], heard, strict=True):
        assert track.any()
        assert np.array_equal(found_in(sound, track), track)


def test_leftovers_are_removed_and_a_running_session_is_spared(server, tmp_path):
    modules = server.pactl("list", "short", "modules")
    first, second = ["rtsep_talker1", "rtsep_talker2"], ["rtsep2_talker1", "rtsep2_talker2"]
    together = [server.rtsep("live", "--input", "desk", "--virtual", "--json") for _ in range(2)]
    for live in together:
        assert "Listening" in live.stderr.readline()
    assert virtual_sources(server) == second + first
    killed, spared = sorted(together, key=lambda live: first[0] not in live.stderr.readline())
    killed.kill()
    wait_for(lambda: server.pactl("list", "clients").count('application.name = "rtsep ') == 1)

    again = server.live(tmp_path, "--input", "desk", "--virtual")
    assert virtual_sources(server) == second + first
    for live, names, left in (again, first, second), (spared, second, []):
        live.terminate()
        assert finish(live)[0]["virtual_microphones"] == names
        assert virtual_sources(server) == left
    assert server.pactl("list", "short", "modules") == modules


def test_it_never_comes_to_listen_to_its_own_microphones(server, tmp_path):
    server.add_device("usual", "")
    server.pactl("set-default-source", "desk.monitor")
    live, audio = server.live(tmp_path, "--input", "usual", "--virtual"), noise(1, 2)
    server.pactl("set-default-source", "rtsep_talker1")
    server.play("desk", np.pad(audio, ((0, at(1)), (0, 0)))).wait()
    live.terminate()
    finish(live)
    assert np.array_equal(found_in(take(tmp_path)[0], audio), audio)


def test_errors_remove_them_too(server, tmp_path):
    (tmp_path / "file").touch()
    refused = server.rtsep("live", "--input", "desk", "--virtual", "--record", tmp_path / "file")
    assert "cannot record in" in refused.communicate()[1]
    assert not virtual_sources(server)

    live = server.live(tmp_path, "--input", "desk", "--virtual")
    (desk,) = (line for line in server.pactl("list", "short", "modules").splitlines() if "sink_name=desk" in line)
    server.pactl("unload-module", desk.split()[0])
    assert '("desk") stopped delivering audio' in finish(live, 1)[1]
    assert not virtual_sources(server)


def test_without_a_server_it_says_what_to_install(server):
    server.process.kill()
    server.process.wait()
    live = server.rtsep("live", "--input", "desk", "--virtual")
    messages = live.communicate()[1]
    assert (live.returncode, messages.count("\n")) == (1, 1)
    assert all(name in messages for name in ("pipewire-pulse", "BlackHole"))
