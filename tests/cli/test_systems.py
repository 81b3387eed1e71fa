"""What differs between operating systems: names, wildcards, and Ctrl-C."""

import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import soundfile as sf

from rtsep.cli.shell import expanded
from tests.support import ENDINGS, RATE, at, interrupt, run, scene, start


def test_names_with_spaces_accents_and_signs(cli):
    folder = Path("entrevues d'été")
    folder.mkdir()
    for name in "Zoë 東京 [1] $$ 100%%.wav", "Zoë 東京 1 $ 100%.wav":
        sf.write(folder / name, scene().mix[at(1) : at(1.5)], RATE)
    outcome = run("separate", folder / "Zoë 東京 [1] $$ 100%%.wav", "--report", folder / "résumé.html")
    assert outcome.returncode == 0, outcome.stderr
    assert "Zoë 東京 [1] $$ 100%%.talker2.wav" in (outcome.stdout + outcome.stderr).decode()
    assert "Zoë 東京 [1]" in (folder / "résumé.html").read_text("utf-8")
    assert len(list(folder.glob("*.talker?.wav"))) == 2


def test_only_stars_and_question_marks_are_wildcards(cli):
    for name in "take [1] b.wav", "take [1] a.wav", "take 1 a.wav":
        Path(name).touch()
    assert expanded("take [1] ?.wav") == expanded("*[1]*") == ["take [1] a.wav", "take [1] b.wav"]
    assert [expanded(word) for word in ("take [1] a.wav", "*.flac", "~")] == [["take [1] a.wav"], ["*.flac"], ["~"]]
    assert Path(*expanded("~/a.wav")) == Path.home() / "a.wav"


@pytest.mark.parametrize("ending", ENDINGS)
def test_an_interruption_of_a_folder_leaves_no_worker_and_no_file(cli, ending):
    Path("in").mkdir()
    sf.write("in/0.wav", np.tile(scene().mix, (40, 1)), RATE)
    for k in 1, 2, 3:
        Path(f"in/{k}.wav").hardlink_to("in/0.wav")
    process = start("separate", "in", "-o", "out", "--stream", "--jobs", 2)
    while len(list(Path("out").glob(".rtsep-*.part"))) < 4:
        assert process.poll() is None
        time.sleep(0.02)
    interrupt(process, ending)
    assert b"Traceback" not in process.communicate(timeout=60)[1]  # the workers hold this pipe open while they live
    assert process.returncode != 0
    assert not list(Path("out").glob("*"))


@pytest.mark.windows
def test_a_recycle_bin_is_left_alone(cli):
    Path("card/$RECYCLE.BIN").mkdir(parents=True)
    sf.write("card/$RECYCLE.BIN/deleted.wav", scene().mix[: at(1)], RATE)
    subprocess.run(["attrib", "+h", Path("card/$RECYCLE.BIN")], check=True)
    assert "holds no recordings" in cli("separate", "card").stderr
