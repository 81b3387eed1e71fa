"""Small files in every state. The audio is short, because reading and writing are all that is tested with it."""

import io
import re
import shlex
import shutil
import struct
import subprocess
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
import soundfile as sf

from rtsep.audio.reading import open_file
from tests.support import RATE, at, voice

needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")


@cache
def sound(seconds=0.9):
    """Two voices and a little hiss, exact in 16 bits."""
    voices = np.transpose([voice(k)[at(1) : at(1 + seconds)] for k in (0, 1)])
    hiss = np.random.default_rng(0).standard_normal(voices.shape)
    return (np.round(2**15 * (0.5 * voices / abs(voices).max() + 0.003 * hiss)) / 2**15).astype(np.float32)


def encoded(audio=None, container="WAV", subtype="PCM_16", rate=RATE, **options):
    sf.write(file := io.BytesIO(), sound() if audio is None else audio, rate, subtype, format=container, **options)
    return file.getvalue()


def words(line):
    """A backslash in a Windows path stays."""
    return shlex.split(re.sub(r"\b[A-Z]:\\\S+", lambda path: path[0].replace("\\", "/"), line))


def ffmpeg(line, **options):
    command = ["ffmpeg", "-v", "error", "-nostdin", "-y", *words(line)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, **options).stdout


@cache
def converted(line, name="-", seconds=0.9):
    """`sound`, as in.wav, through ffmpeg into a file of this name, or else into a pipe."""
    with TemporaryDirectory() as folder:
        Path(folder, "in.wav").write_bytes(encoded(sound(seconds)))
        return ffmpeg(f"{line} {name}", cwd=folder) or Path(folder, name).read_bytes()


def saved(contents, name="take.wav"):
    Path(name).write_bytes(contents)
    return Path(name)


def read(contents, name="take.wav"):
    """All of the audio, which must be as long as was announced."""
    source = open_file(saved(contents, name))
    audio = source.read()
    assert len(audio) == source.frames
    return audio


def patched(contents, place, form, *values):
    return contents[:place] + struct.pack(form, *values) + contents[place + struct.calcsize(form) :]


def chunk(name, body):
    return name + struct.pack("<I", len(body)) + body + bytes(len(body) % 2)


def with_chunks(wav, *chunks):
    return chunk(b"RIFF", wav[8:] + b"".join(chunks))


def stating(contents, size):
    """The file as if `size` bytes of samples had been written when its header was last brought up to date."""
    magic = contents[:4]
    if magic == b"RF64":
        return patched(contents, 20, "<QQQ", size + 96, size, size // 4)
    if magic == b".snd":
        return patched(contents, 8, ">I", size)
    place = contents.index(b"SSND" if magic == b"FORM" else b"data")
    if magic == b"riff":
        return patched(patched(contents, 16, "<Q", place + 24 + size), place + 16, "<Q", size + 24)
    if magic == b"caff":
        return patched(contents, place + 4, ">Q", size + 4)
    form, size = ("<I" if magic == b"RIFF" else ">I"), size + 8 * (magic == b"FORM")
    return patched(patched(contents, 4, form, min(place + size, 2**32 - 1)), place + 4, form, size)
