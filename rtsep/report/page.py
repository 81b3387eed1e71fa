"""One self-contained HTML page."""

import base64
import io
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import soundfile as sf
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from rtsep import __version__
from rtsep.audio.resampling import ROUGH, resampled
from rtsep.core.arrays import Floats
from rtsep.report import advice, plots
from rtsep.report.listener import Listener
from rtsep.separation.speech import Turn

PLAYER_RATES = 16000, 32000
_encoders = ThreadPoolExecutor(2, "rtsep-mp3")  # they work while the pictures are drawn


@dataclass
class Section:
    title: str
    facts: dict[str, str]
    excerpt: str  # which part of the audio the players and spectrograms have
    players: list[tuple[str, Future[bytes], Future[bytes]]]  # a name, and MP3 before and after
    pictures: dict[str, bytes]  # by heading
    advice: list[str] = field(default_factory=list)


def _clock(seconds: float) -> str:
    return f"{int(seconds // 60)}:{int(seconds % 60):02}"


def _mp3(audio: Floats, rate: int) -> bytes:
    file, played = io.BytesIO(), PLAYER_RATES[rate > PLAYER_RATES[0]]
    samples = np.concatenate(list(resampled([audio[:, None]], played / rate, ROUGH)))
    sf.write(file, samples, played, format="MP3", compression_level=0.4)
    return file.getvalue()


def _section(title: str, listener: Listener, facts: dict[str, str], name: str) -> Section:
    (start, audio), count, rate = listener.excerpt, listener.channels, listener.rate
    titles = [f"{what} {k + 1}" for what in ("Microphone", name) for k in range(count)]
    players = []
    for k in range(count):
        pair = audio[:, [k, count + k]]
        pair *= 0.9 / (np.abs(pair).max() or 1)  # one gain for both, so that they can be compared
        before, after = (_encoders.submit(_mp3, channel, rate) for channel in pair.T)
        players.append((titles[count + k], before, after))
    span = f"{_clock(start)} to {_clock(start + len(audio) / rate)}"
    facts = {"Length": f"{_clock(listener.frames / rate)} at {rate} Hz", **facts}
    return Section(title, facts, span, players, {"Spectrograms": plots.spectrograms(audio, rate, start, titles)})


def separation_section(title: str, listener: Listener, turns: list[Turn], facts: dict[str, str]) -> Section:
    section = _section(title, listener, facts, "Talker")
    for k in range(listener.channels):
        section.facts[f"Talker {k + 1} speaks for"] = _clock(sum(t.end - t.start for t in turns if t.talker == k))
    section.pictures["Who spoke when"] = plots.timeline(turns, listener.channels, listener.frames / listener.rate)
    section.advice = advice.on_separation(listener)
    return section


def echo_section(title: str, listener: Listener, facts: dict[str, str], found: bool) -> Section:
    section = _section(title, listener, facts, "Output")
    section.pictures["Level"] = plots.levels(listener.levels, listener.period)
    section.advice = advice.on_echo(listener, found)
    return section


def render(sections: list[Section]) -> bytes:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined
    )
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    page = environment.get_template("page.html").render(sections=sections, version=__version__)
    return page.encode(errors="replace")  # a file name need not be valid Unicode
