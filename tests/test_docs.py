"""Runs the examples in the docs and docstrings."""

import doctest
import importlib
import re
import shlex
import shutil
from pathlib import Path

import pytest
import soundfile as sf

from rtsep.cli import rtsep as commands
from tests.support import RATE, ROOT, VOICES, at, scene

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(cli, files, page):
    for line in (line for block in blocks(page, "sh") for line in block.splitlines() if line.startswith("rtsep ")):
        arguments = shlex.split(line, comments=True)[1:]
        if arguments[0] in ("live", "devices") or "--scheduler" in arguments:  # these need a server, so are only parsed
            commands.commands[arguments[0]].make_context("rtsep", arguments[1:])
        else:
            assert cli(*arguments).exit_code == 0, line
    shutil.rmtree("separated", ignore_errors=True)
    exec("\n".join(blocks(page, "python")), {"__name__": "__main__"})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"]\((?!http)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target


def test_the_reference_has_every_option():
    reference = "".join((ROOT / "docs" / f"{page}.md").read_text() for page in ("commands", "live", "scenes"))
    options = {
        option for command in commands.commands.values() for parameter in command.params for option in parameter.opts
    }
    assert [option for option in options if option.startswith("--") and option not in reference] == []


@pytest.mark.parametrize("module", ["separation.separator", "echo.canceller", "echo.hmm"])
def test_docstring_examples(module):
    outcome = doctest.testmod(importlib.import_module(f"rtsep.{module}"))
    assert (outcome.failed, outcome.attempted > 0) == (0, True)
