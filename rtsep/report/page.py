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
from rtsep.core.names import numbered
from rtsep.report import advice, plots
from rtsep.report.advice import Finding
from rtsep.report.figures import Figures, Track, clock, measure
from rtsep.report.listener import Listener
from rtsep.separation.speech import Turn

PLAYER_RATES = 16000, 32000
VERSIONS = "before", "after", "removed"
_encoders = ThreadPoolExecutor(2, "rtsep-mp3")  # they work while the pictures are drawn


@dataclass(frozen=True)
class Recording:
    """A passage as MP3."""

    span: str
    start: str
    versions: dict[str, Future[bytes]]  # before, after, and what was removed


@dataclass
class Player:
    name: str
    recordings: list[Recording]  # the excerpt, and then the least certain moments
    figures: Track | None = None
    turns: list[tuple[float, float]] = field(default_factory=list)  # the start and the length, in percent


@dataclass
class Section:
    title: str
    facts: dict[str, str]
    players: list[Player]
    pictures: dict[str, bytes]  # by heading
    ticks: list[str]  # times, evenly from the start to the end
    advice: list[Finding] = field(default_factory=list)
    figures: Figures | None = None


def _mp3(audio: Floats, rate: int) -> bytes:
    file, played = io.BytesIO(), PLAYER_RATES[rate > PLAYER_RATES[0]]
    samples = np.concatenate(list(resampled([audio[:, None]], played / rate, ROUGH)))
    sf.write(file, samples, played, format="MP3", compression_level=0.6, bitrate_mode="CONSTANT")
    return file.getvalue()


def _player(listener: Listener, k: int, name: str) -> Player:
    """One gain serves all that it plays, so that levels can be compared."""
    passages, recordings = listener.passages(k), []
    trios = [np.c_[passage.audio, passage.audio[:, 0] - passage.audio[:, 1]].T for passage in passages]
    gain = np.float32(0.9 / (max(np.abs(trio).max() for trio in trios) or 1))
    for passage, trio in zip(passages, trios, strict=True):
        start, end = clock(passage.start), clock(passage.start + len(passage.audio) / listener.rate)
        encoded = (_encoders.submit(_mp3, gain * audio, listener.rate) for audio in trio)
        recordings.append(Recording(f"{start} to {end}", start, dict(zip(VERSIONS, encoded, strict=True))))
    return Player(name, recordings)


def _section(title: str, listener: Listener, facts: dict[str, str], names: list[str], output: str) -> Section:
    excerpt, seconds = listener.excerpt, listener.frames / listener.rate
    players = [_player(listener, k, name) for k, name in enumerate(names)]
    titles = [f"{what} {k + 1}" for what in ("Microphone", output) for k in range(listener.channels)]
    pictures = {"Spectrograms": plots.spectrograms(excerpt.audio, listener.rate, excerpt.start, titles)}
    facts = {"Length": f"{clock(seconds)} at {listener.rate} Hz", **facts}
    return Section(title, facts, players, pictures, [clock(time) for time in np.linspace(0, seconds, 5)])


def separation_section(
    title: str, listener: Listener, turns: list[Turn], facts: dict[str, str], names: list[str] | None = None
) -> Section:
    names = names or numbered(listener.channels)
    section, percent = _section(title, listener, facts, names, "Track"), 100 * listener.rate / listener.frames
    section.figures = measure(listener, turns, names)
    section.advice = advice.on_separation(listener, section.figures)
    for k, player in enumerate(section.players):
        player.figures = section.figures.tracks[k]
        player.turns = [(percent * turn.start, percent * (turn.end - turn.start)) for turn in turns if turn.talker == k]
    return section


def echo_section(title: str, listener: Listener, facts: dict[str, str], found: bool) -> Section:
    section = _section(title, listener, facts, [f"Output {k + 1}" for k in range(listener.channels)], "Output")
    section.pictures["Level"] = plots.levels(10 * np.log10(listener.powers[:2, 0]), listener.period)
    section.advice = advice.on_echo(listener, found)
    return section


def render(sections: list[Section]) -> bytes:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined
    )
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    environment.filters["clock"] = clock
    page = environment.get_template("page.html").render(sections=sections, version=__version__, colours=plots.COLOURS)
    return page.encode(errors="replace")  # a file name need not be valid Unicode
