"""What limits a result, in plain words."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rtsep.core.arrays import Floats
from rtsep.report.figures import Figures, Track
from rtsep.report.listener import Levels

LONG_REVERBERATION = 0.55  # seconds
DECAY = 0.24  # seconds of falling level that make one reading of it
MANY_CLIPPED = 10  # samples
MUCH = 0.05  # of the sound
# All in dB against a talker's speech.
NOISY = -20
AUDIBLE, STANDS_OUT = -45, 8  # bleed that is left: at all, and against the room tone
HEAVY = -4  # bleed at a microphone


class Finding(NamedTuple):
    brief: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.brief[0].upper()}{self.brief[1:]}. {self.remedy}"


def reverberation(levels: Floats, period: float) -> float | None:
    """RT60 from one track's steepest decays: no sound dies faster than its room lets it."""
    span = round(DECAY / period)
    if len(levels) < 20 * span:
        return None
    windows = np.lib.stride_tricks.sliding_window_view(levels, span)
    time = (np.arange(span) - (span - 1) / 2) * period
    slopes = windows[windows[:, 0] > np.quantile(levels, 0.97) - 15] @ time / (time @ time)
    steepest = np.quantile(slopes, 0.02) if len(slopes) else 0
    return float(-60 / steepest) if steepest < -10 else None


def _named(tracks: Iterable[Track]) -> str:
    return ", ".join(track.name for track in tracks)


def _on_clipping(clipped: Sequence[str]) -> list[Finding]:
    remedy = "Clipped sound cannot be cancelled: record 10 dB lower."
    return [Finding(f"the input clips ({', '.join(clipped)})", remedy)] * bool(clipped)


def _on_talkers(tracks: Sequence[Track]) -> Iterator[Finding]:
    talkers = [track for track in tracks if track.room_tone_db is not None]
    if len(talkers) < 2:
        yield Finding(
            "only one talker was found" if talkers else "no talker was found",
            "If several people speak, their voices reach the microphones from one direction, or nearly, and cannot be "
            "separated. Seat them to either side of the microphones, or give each their own.",
        )
        return
    if empty := [track for track in tracks if track not in talkers]:
        yield Finding(
            f"no speech was found for {_named(empty)}",
            "If somebody speaks there, their voice is on another track: move that microphone closer to them.",
        )
    if unknown := [track for track in talkers if track.bleed_before_db is None]:
        yield Finding(
            f"the bleed of {_named(unknown)} cannot be measured",
            "That takes moments in which they are silent and somebody else speaks. Judge by ear.",
        )


def on_set_up(figures: Figures, clipped: Sequence[str], powers: Floats, period: float) -> list[Finding]:
    """What microphones and tracks both show. `powers` is (tracks, frames), and `clipped` names the inputs that clip."""
    findings = [*_on_talkers(figures.tracks), *_on_clipping(clipped)]
    if shared := [figures.tracks[k] for k in figures.shared]:
        remedy = "A voice that has no microphone gets no track of its own. A changed seat or crosstalk can look alike."
        findings.append(Finding(f"the speech of {_named(shared)} comes from two places", remedy))
    tones = {k: track.room_tone_db for k, track in enumerate(figures.tracks) if track.room_tone_db is not None}
    if noisy := [figures.tracks[k] for k, tone in tones.items() if tone > NOISY]:
        remedy = "rtsep removes voices, not noise. Move the microphone closer, or switch off fans."
        findings.append(Finding(f"the noise is less than {-NOISY} dB under {_named(noisy)}", remedy))
    readings = [reverberation(10 * np.log10(powers[k]), period) for k, tone in tones.items() if tone <= NOISY]
    if (rt60 := min(filter(None, readings), default=0)) > LONG_REVERBERATION:
        remedy = "Move each microphone closer to its talker, or use a smaller or softer room."
        findings.append(Finding(f"the room has a long reverberation, of roughly {rt60:.1f} s", remedy))
    return findings


def on_heavy_bleed(figures: Figures) -> list[Finding]:
    heavy = [track for track in figures.tracks if track.bleed_before_db is not None and track.bleed_before_db > HEAVY]
    brief = f"other voices are about as loud as {_named(heavy)} at their own microphone, or louder"
    return [Finding(brief, "That can be separated, but a closer microphone gives a cleaner track.")] * bool(heavy)


def on_separation(levels: Levels, figures: Figures) -> list[Finding]:
    def bleeds(track: Track) -> bool:
        left, tone = track.bleed_after_db, track.room_tone_db
        return left is not None and tone is not None and left > max(AUDIBLE, tone + STANDS_OUT)

    findings = []
    if bleeding := list(filter(bleeds, figures.tracks)):
        remedy = (
            "It may be a voice that has no microphone. Otherwise move the microphones closer, keep them still, and "
            "separate before any other processing. --linear, --reduction and the ADF methods leave bleed by design."
        )
        findings.append(Finding(f"other sound remains in the pauses of {_named(bleeding)}", remedy))
    if figures.nobodys > MUCH:
        remedy = "It may be music, laughter, noise, or a voice that has no microphone. Listen to where it went."
        findings.append(Finding(f"{figures.nobodys:.0%} of the sound is no one talker's", remedy))
    clipped = [track.name for track, count in zip(figures.tracks, levels.clipped, strict=True) if count >= MANY_CLIPPED]
    return findings + on_set_up(figures, clipped, levels.powers[1], levels.period)


def on_echo(levels: Levels, found: bool) -> list[Finding]:
    missing = Finding("no echo of the reference was found", "Check that it is the signal that the loudspeaker played.")
    clipped = [f"microphone {k + 1}" for k in np.flatnonzero(levels.clipped >= MANY_CLIPPED)]
    return [missing] * (not found) + _on_clipping(clipped)


def in_one_line(figures: Figures, findings: Sequence[Finding]) -> str:
    measured = [track for track in figures.tracks if track.bleed_after_db is not None]
    changes = ", ".join(f"{t.name} {t.bleed_before_db:.0f} to {t.bleed_after_db:.0f} dB" for t in measured)
    limits = "; ".join(finding.brief for finding in findings)
    since = f" from {figures.skipped} s on" * bool(figures.skipped)
    return f"Bleed{since}: {changes or 'not measured'}" + f". Check: {limits}" * bool(limits)
