"""Outputs replace nothing unasked, and leave nothing behind."""

import os
import subprocess
import sys
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import pytest

from rtsep import InputError
from rtsep.audio.drafts import draft_in, sweep
from rtsep.jobs.separate import Job, separate_file
from tests.audio.making import encoded, saved
from tests.support import refused, results


def test_a_file_that_appears_during_the_run_is_kept():
    with pytest.raises(InputError, match=r"take\.talker2\.wav appeared"):
        separate_file(Job([saved(encoded())]), lambda _: saved(b"mine", "take.talker2.wav"))
    assert sorted(path.name for path in Path().iterdir()) == ["take.talker2.wav", "take.wav"]
    assert Path("take.talker2.wav").read_bytes() == b"mine"


@pytest.mark.windows
@pytest.mark.parametrize("from_the_start", [True, False])
def test_an_output_that_a_player_has_open_keeps_all_as_they_are(from_the_start):
    outputs = [saved(b"old", f"take.talker{k}.wav") for k in (1, 2)]
    with ExitStack() as player:
        play = cache(lambda: player.enter_context(outputs[1].open("rb")))
        if from_the_start:
            play()
        with pytest.raises(InputError, match=r"take\.talker2\.wav: another program has it open"):
            separate_file(Job([saved(encoded())], force=True), lambda _: play())
    assert [path.read_bytes() for path in outputs] == [b"old"] * 2
    assert len(list(Path().iterdir())) == 3


def test_the_next_run_removes_the_drafts_of_a_killed_one_and_no_others(cli):
    code = (
        "import os, pathlib; from rtsep.audio.drafts import *\nwith draft_in(pathlib.Path()): os.kill(os.getpid(), 9)"
    )
    subprocess.run([sys.executable, "-c", code], check=False)
    (abandoned,) = Path().glob("*.part")
    with draft_in(Path()) as in_use:
        saved(b"", abandoned)  # again, as the line above has swept it
        results(cli("separate", saved(encoded()), "--json"))
        assert {path.stem for path in Path().glob(".*")} == {in_use.stem}
        assert in_use.exists()


def test_another_machines_draft_is_given_a_day():
    draft = saved(b"", ".rtsep-0123456789ab.part")
    sweep(Path())
    assert draft.exists()
    os.utime(draft, (0, 0))
    sweep(Path())
    assert not draft.exists()


@pytest.mark.parametrize(("name", "rate"), [("out.ogg", 384_000), ("out.opus", 44_100), ("out.mp3", 96_000)])
def test_a_rate_that_the_format_lacks(cli, name, rate):
    refused(cli("separate", saved(encoded(rate=rate)), "-o", name), f"cannot write {name}")
    assert list(Path().iterdir()) == [Path("take.wav")]
