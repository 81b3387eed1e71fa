"""Runs the examples in the docs and docstrings."""

import doctest
import importlib
import re
import shlex
import shutil
from pathlib import Path

import pytest
import soundfile as sf

from rtsep.audio.reading import open_file
from rtsep.cli import rtsep as commands
from tests.audio.making import ffmpeg, needs_ffmpeg
from tests.cli.recordings import podcast, save, tracks_of
from tests.support import RATE, ROOT, VOICES, at, scene, snr

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
GUIDE = ROOT / "docs" / "guide.md"


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def follow(cli, text, **known):
    """Returns the variables of its Python."""
    for line in (line for block in blocks(text, "sh") for line in block.splitlines()):
        if line.startswith("ffmpeg ") and "|" not in line:
            ffmpeg(line.removeprefix("ffmpeg "))
        elif line.startswith("rtsep "):
            name, *arguments = shlex.split(line, comments=True)[1:]
            if name in ("live", "devices") or {"--scheduler", "--input"} & set(arguments):  # these need a server
                commands.commands[name].make_context("rtsep", arguments)
            else:
                assert cli(name, *arguments).exit_code == 0, line
    shutil.rmtree("separated", ignore_errors=True)
    exec("\n".join(blocks(text, "python")), variables := {"__name__": "__main__", **known})
    return variables


def guide(first, last=None):
    """From the start of one section to that of another, or of the next."""
    return GUIDE.read_text("utf-8").partition(f"\n## {first}")[2].partition(f"\n## {last or ''}")[0]


@pytest.fixture
def files(cli):
    """Every file that the examples name."""
    mix = scene().mix[: at(6)]
    Path("interviews").mkdir()
    audio = {
        "interview": mix,
        "interviews/one": mix,
        "host": mix[:, 0],
        "guest": mix[:, 1],
        "call": mix,
        "recorded": scene().talker1,
    }
    for name, samples in audio.items():
        sf.write(f"{name}.wav", samples, RATE)
    for name, k in ("alice", 0), ("bob", 1), ("speaker", 0), ("played", 0):
        sf.write(f"{name}.wav", *sf.read(VOICES[k]))


@pytest.mark.parametrize("page", [page for page in PAGES if page != GUIDE], ids=lambda page: page.name)
def test_examples_run(cli, files, page):
    follow(cli, page.read_text("utf-8"))


def test_the_guides_episode_from_a_card(cli):
    mix = podcast().mix[: at(8)]
    for part, audio in ("LR", mix @ [[0.7, 0.3], [0.3, 0.7]]), ("Tr1", mix[:, 0]), ("Tr2", mix[:, 1]):
        save(f"card/ZOOM0001_{part}.WAV", audio, subtype="PCM_24")
    follow(cli, text := guide("An episode"))
    promised = re.findall(r"`(episode/.*?)`", text)
    assert sorted(path.as_posix() for path in Path("episode").glob("ZOOM*")) == sorted(promised)
    assert snr(podcast().references[: at(8)], tracks_of({"outputs": promised[:2]})).min() > 20


@needs_ffmpeg
def test_the_guides_video_interview(cli):
    mix = podcast().mix[: at(8)]
    save("host.wav", mix[:, 0]), save("guest.wav", mix[at(1) :, 1]), save("both.wav", mix)
    ffmpeg("-f lavfi -i color=s=16x16:r=2:d=8 -i both.wav -c:v ffv1 -c:a flac interview.mkv")
    follow(cli, guide("A video"))
    tracks = tracks_of({"outputs": ["interview.Host.wav", "interview.Guest.wav"]})
    assert snr(podcast().references[: at(8)], tracks).min() > 20
    assert open_file(Path("finished.mkv")).seconds == pytest.approx(8, abs=0.1)
    assert [sf.info(path).duration for path in Path("aligned").iterdir()] == pytest.approx([8, 8], abs=0.01)


def test_the_guides_transcript(cli):
    """In place of words, this transcriber gives a clip's length."""
    save("interview.wav", podcast().mix[at(0.5) : at(8.5)])
    lines = follow(cli, guide("A transcript"), transcribe=lambda path: round(sf.info(path).duration))["transcript"]
    assert [line.partition(":")[0] for line in lines] == ["Ann", "Bob", "Ann"]
    assert all(2 <= int(line[-1]) <= 4 for line in lines)
    assert Path("speakers.vtt").read_text("utf-8").count("<v ") == 3


def test_the_rest_of_the_guide(cli, files):
    follow(cli, guide("Placing", "the end"))
    assert sf.info("both.flac").channels == 2


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"]\((?!http)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target


def test_the_reference_has_every_option():
    reference = "".join((ROOT / "docs" / f"{page}.md").read_text("utf-8") for page in ("commands", "live", "scenes"))
    options = {
        option for command in commands.commands.values() for parameter in command.params for option in parameter.opts
    }
    assert [option for option in options if option.startswith("--") and option not in reference] == []


@pytest.mark.parametrize("module", ["separation.separator", "echo.canceller", "echo.hmm"])
def test_docstring_examples(module):
    outcome = doctest.testmod(importlib.import_module(f"rtsep.{module}"))
    assert (outcome.failed, outcome.attempted > 0) == (0, True)
