"""Says what a recording holds, and what would limit its separation, without separating it."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rtsep.audio.cards import Header, Recording
from rtsep.audio.glance import OPENING, WHOLE, Glance, glance
from rtsep.audio.lineup import IN_STEP, Lineup, Picks, microphones_among
from rtsep.audio.microphones import Microphones, microphones_of, pick_sources
from rtsep.audio.profile import FLOOR, TOP, Profile, profile
from rtsep.audio.reading import Source
from rtsep.audio.roles import Kind, Role
from rtsep.core.arrays import Floats
from rtsep.core.names import of_tracks
from rtsep.errors import InputError
from rtsep.jobs.folder import recordings_in
from rtsep.report import advice
from rtsep.report.advice import Finding
from rtsep.report.figures import decibels, measure
from rtsep.report.listener import Levels
from rtsep.separation.settings import LATENCY_MS
from rtsep.separation.speech import Turn
from rtsep.separation.track import arrivals
from rtsep.separation.track.seating import Seating, seat

SURELY = 0.5  # of the seating's certainty that a talker is heard
MUTED = 0.1  # the share of digital silence that shows a gate
QUIET = -50  # dBFS


def recordings_named(inputs: Sequence[Path]) -> Iterator[Recording]:
    """Several files are one recording, as they are for separating, unless each has several microphones."""
    files = [path for path in inputs if not path.is_dir()]
    headers = [Header.of(path, listening=True) for path in files if len(files) > 1 and path.is_file()]
    if any(header.mono for header in headers):
        yield Recording(files)
    else:
        yield from (Recording([path]) for path in files)
    for folder in (path for path in inputs if path.is_dir()):
        if not (found := recordings_in(folder)):
            raise InputError(f"{folder} holds no recordings")
        yield from found


def _glances(paths: Sequence[Path], stack: ExitStack) -> list[Glance]:
    found = [glance(path, stack) for path in paths]
    lengths = [one.seconds for one in found]
    apart = max(lengths) > WHOLE and max(lengths) - min(lengths) > IN_STEP
    return [glance(path, stack, opening=True) for path in paths] if apart else found


def _levels(heard: Profile, k: int) -> dict[str, Any]:
    """In dBFS. None is digital silence."""
    sound = heard.levels[heard.sounding[:, k], k]
    loud, floor = (decibels(float(np.quantile(sound, share))) if len(sound) else None for share in (TOP, FLOOR))
    peak = float(heard.peaks[:, k].max())
    return {
        "level_db": loud,
        "noise_db": floor,
        "peak_db": decibels(peak**2) if peak else None,
        "clips": bool(heard.clipped[:, k].any()),
        "muted": bool(len(sound) and 1 - len(sound) / len(heard.levels) > MUTED),
    }


def _turns(seating: Seating, moment: float) -> list[Turn]:
    """The moments whose sound came from one talker alone."""
    talkers, moments = np.nonzero(seating.heard > SURELY)
    return [Turn(n * moment, (n + 1) * moment, k) for k, n in zip(talkers.tolist(), moments.tolist(), strict=True)]


def _listen(microphones: Microphones, rows: list[dict[str, Any]]) -> list[Finding]:
    """Adds each working microphone's bleed and lag to its row."""
    rate, working = microphones.whole.rate, microphones.working
    rows, levels = [rows[k] for k in working], Levels(rate, len(working))

    def blocks() -> Iterator[Floats]:
        for block in (block[:, working] for block in microphones.blocks()):
            levels.hear(block, block)
            yield block

    seating = seat(arrivals.measure(blocks(), rate, len(working)))
    turns = _turns(seating, arrivals.moment_at(rate) / rate)
    figures = measure(levels, turns, [row["talker"] for row in rows], typical=np.median)
    lags = 1000 * (seating.lags - seating.lags.min(0))
    for row, track, lag in zip(rows, figures.tracks, lags, strict=True):
        row |= {"bleed_db": track.bleed_before_db, "lag_ms": round(float(np.median(lag)), 1)}

    def those(key: str) -> list[str]:
        return [row["talker"] for row in rows if row[key]]

    findings = advice.on_set_up(figures, those("clips"), levels.powers[0], levels.period)
    findings += advice.on_heavy_bleed(figures)
    if muted := those("muted"):
        remedy = "It cannot be learned from meanwhile. Switch gates off, and separate before any processing."
        findings.append(Finding(f"the input is muted or gated for part of the time ({', '.join(muted)})", remedy))
    if quiet := [row["talker"] for row in rows if (row["level_db"] or 0) < QUIET]:
        findings.append(Finding(f"the input is very quiet ({', '.join(quiet)})", "Raise its gain."))
    if (latest := max(rows, key=lambda row: row["lag_ms"]))["lag_ms"] > LATENCY_MS:
        remedy = f"That does no harm to files. Live, use --latency {np.ceil(latest['lag_ms'] + LATENCY_MS):.0f}."
        findings.append(Finding(f"the microphone of {latest['talker']} is {latest['lag_ms']:.1f} ms late", remedy))
    return findings


def _place(lineup: Lineup, source: Source) -> int:
    places = ((channel.decoder, channel.channels) for channel in lineup.channels)
    return next(k for k, place in enumerate(places) if place[0] is source.decoder and place[1] == source.channels)


def inspect(
    recording: Recording, picks: Picks | None = None, title: str | None = None, numbers: Sequence[int] | None = None
) -> dict[str, Any]:
    """Returns what `--json` prints. What could not be separated is no error, but the first of the limits.

    A device's recording has a `title`, and the `numbers` of the inputs that its channels came from.
    """
    paths, take, title = recording.files, recording.take is not None, title or recording.title
    with ExitStack() as stack:
        glances = _glances(paths, stack)
        files = [replace(one.source, name=title) if len(paths) == 1 else one.source for one in glances]
        lineup, rows = Lineup(files, title, numbers), list[dict[str, Any]]()
        for file in files:
            heard = profile(file.blocks(), file.rate, len(file.channels))
            rows += [{"input": file.path, **_levels(heard, k)} for k in range(len(file.channels))]
        roles, findings, facts = list(lineup.roles), list[Finding](), {}
        if picks and (take or len(files) == 1):
            lineup.picked(picks)  # a wrong choice is an error
        try:
            sources = pick_sources(lineup, picks, take, announce=False)
            each = Lineup(sources, title).channels
            microphones = microphones_of(sources, together=True, take=take)
            used = [_place(lineup, source) for source in each]
            for k, name in zip(used, of_tracks([source.track_names[0] for source in each]), strict=True):
                rows[k]["talker"] = name
            for k in (used[n] for n in microphones.working):
                roles[k] = roles[k] if k in microphones_among(roles) else Role(Kind.MICROPHONE)
            findings, facts = _listen(microphones, [rows[k] for k in used]), microphones.facts
        except InputError as error:
            partly = len(files) > 1 and max(g.seconds for g in glances) > WHOLE
            remedy = (
                f"No more than {OPENING // 60} minutes of each file were heard; `rtsep separate` hears all." * partly
            )
            findings = [Finding(f"it cannot be separated: {error}", remedy)]
    unknown = dict.fromkeys(("talker", "bleed_db", "lag_ms"))
    return {
        "inputs": list(paths),
        "title": title,
        "rate": files[0].rate,
        "seconds": round(max(one.seconds for one in glances), 3),
        "heard_seconds": round(max(file.seconds for file in files), 3),
        "channels": [
            {
                "channel": lineup.number(k),
                "name": name,
                "role": role.kind,
                "description": lineup.describe(role),
                **unknown,
                **row,
            }
            for k, (name, role, row) in enumerate(zip(lineup.names, roles, rows, strict=True))
        ],
        **facts,
        "limits": [str(finding).strip() for finding in findings],
    }
