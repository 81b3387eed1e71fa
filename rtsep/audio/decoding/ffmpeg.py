"""Runs the user's own ffmpeg and ffprobe on a local file, and on nothing else."""

import json
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

INSTALL = (
    "install ffmpeg (`sudo apt install ffmpeg`, `brew install ffmpeg` or `winget install ffmpeg`) and run this again"
)

# Formats that hold their own sound. Playlists and scripts, which would have ffmpeg open other files, are not here.
_FORMATS = (
    "mov,matroska,avi,asf,flv,mxf,mpegts,mpeg,dv,rm,nut,wtv,ogg,mp3,flac,aac,loas,ac3,eac3,dts,dtshd,truehd,mlp,"
    "amr,amrnb,amrwb,qcp,dss,oma,wav,w64,aiff,caf,au,nistsphere,voc,wv,ape,tta,tak,shn,mpc,mpc8,dsf,iff"
)


class FfmpegError(Exception):
    """Its argument is the first thing that the program complained of."""


def is_installed() -> bool:
    return bool(shutil.which("ffmpeg") and shutil.which("ffprobe"))


@dataclass(frozen=True)
class Input:
    """Some of a file's bytes, as if they were a file. Whatever its name looks like, it is no address or option."""

    path: Path
    start: int
    end: int
    options: tuple[str, ...] = ()

    @property
    def arguments(self) -> list[str]:
        url = f"subfile,,start,{self.start},end,{self.end},,:file:{self.path.absolute()}"
        return ["-protocol_whitelist", "file,subfile", "-format_whitelist", _FORMATS, *self.options, "-i", url]


@contextmanager
def running(program: str, arguments: Sequence[str], complaints: list[str] | None = None) -> Iterator[IO[bytes]]:
    """The program's output, to be read to its end. It is stopped if the reader gives up."""
    command = [program, "-v", "error", *arguments]
    with (
        tempfile.TemporaryFile() as errors,
        subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors) as process,
    ):
        assert process.stdout
        try:
            yield process.stdout
        except BaseException:
            process.kill()
            raise
        status = process.wait()
        errors.seek(0)
        text = errors.read(8192).decode(errors="replace")
    for url in (argument for argument in arguments if argument.startswith("subfile,")):
        text = text.replace(f"{url}: ", "")
    said = [re.sub(r"\[.*? @ \w+\] ", "", line).strip() for line in text.splitlines()]  # without memory addresses
    if status:
        raise FfmpegError(said[0] if said else f"{program} ended with status {status}")
    if complaints is not None:
        complaints += said


def probe(source: Input) -> dict[str, Any]:
    with running(
        "ffprobe", [*source.arguments, "-of", "json", "-show_format", "-show_streams", "-show_chapters"]
    ) as out:
        text = out.read().decode(errors="replace")
    found: dict[str, Any] = json.loads(text)
    return found
