"""A file for each microphone, from recorders with their own rates, starts and clocks: onto one timeline, and back."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rtsep.audio.bleed import Bleed, Pairs, without_bleed
from rtsep.audio.lineup import in_step
from rtsep.audio.profile import faults_heard, profile
from rtsep.audio.reading import Source
from rtsep.audio.resampling import Resampler, converter_between, roomy
from rtsep.audio.timelines import drift_fault, narrowband_of, placed, ratio_back
from rtsep.audio.writing import Sink, share_out
from rtsep.clock.alignment import Alignment, align
from rtsep.clock.anchors import REACH
from rtsep.clock.narrowband import Narrowband
from rtsep.clock.placement import Placement, place
from rtsep.core.arrays import Floats
from rtsep.core.blocks import Splicer, Tape, side_by_side, undoing
from rtsep.core.channels import find_faults
from rtsep.errors import InputError
from rtsep.limits import FASTEST_DRIFT

log = logging.getLogger("rtsep")

ONE_RECORDER = 0.025  # seconds of offset that are the room's, or that the filters take in their stride
SHORTEST = 2  # seconds that files need for their clocks to be compared
NOTICEABLE = 0.05  # seconds


def _one_channel(source: Source, example: str) -> Source:
    """Recorders often save one microphone as stereo, doubled or beside an empty channel."""
    if len(source.channels) > 1:
        faults, _ = faults_heard(source.blocks, source.rate, len(source.channels))
        working = [k + 1 for k in faults.working(len(source.channels))]
        if len(working) > 1:
            raise InputError(
                f"{source.name} has {len(working)} different channels; "
                f"with several files, pick one from each, as in --channels {example}"
            )
        source = source.pick(working or [1])
    if not any(np.ptp(block) for block in source.blocks()):
        raise InputError(f"{source.name} is silent; give only the files of working microphones")
    return source


def one_of_each(sources: Sequence[Source], channels: Sequence[int] | None) -> list[Source]:
    example = ",".join("1" * len(sources))
    if channels and len(channels) != len(sources):
        raise InputError(f"with several files, --channels names one channel of each, as in --channels {example}")
    return [_one_channel(source.pick(channels and [channels[k]]), example) for k, source in enumerate(sources)]


def _as_they_lie(found: Alignment, same_rate: bool) -> Alignment:
    """Files that may well be in step already are left so: the tracks of one recorder, and the sides of a call."""
    delays = found.offset + np.cumsum([0, *(size for _, size in found.steps)])
    if found.leak and found.leak[0] - ONE_RECORDER < delays.min() and delays.max() < found.leak[1] + ONE_RECORDER:
        return replace(found, offset=0, steps=[])
    one_recorder = same_rate and abs(found.offset) < ONE_RECORDER and not (found.steps or found.drifts.any())
    return replace(found, offset=0) if one_recorder else found


def _aligned_with(centre: int, tracks: Sequence[Narrowband], unshared: Alignment | None) -> Iterator[Alignment | None]:
    for k, track in enumerate(tracks):
        trivial = k == centre or min(track.seconds, tracks[centre].seconds) < SHORTEST
        yield Alignment() if trivial else align(tracks[centre], track) or unshared


def _placements(sources: Sequence[Source], take: bool) -> list[Placement]:
    """All are aligned with a central recording: the longest, unless another cannot be aligned with that.

    Among the equally long tracks of a take, one that shares no sound, as a caller's does not, is in step too.
    """
    in_one_go = take and len(sources) > 2 and all(in_step(source, sources[0]) for source in sources)
    centres = sorted(range(len(sources)), key=lambda k: -sources[k].seconds)
    strangers, too_fast = list[int](), None
    with ExitStack() as stack:
        tracks = [stack.enter_context(narrowband_of(source)) for source in sources]
        for centre in centres if len(sources) > 2 else centres[:1]:
            alignments = []
            for k, found in enumerate(_aligned_with(centre, tracks, Alignment() if in_one_go else None)):
                if not found:
                    strangers.append(k)
                    break
                if fault := drift_fault(sources[min(centre, k)], sources[max(centre, k)], found.drift):
                    too_fast = too_fast or fault
                    break
                alignments.append(_as_they_lie(found, sources[k].rate == sources[centre].rate))
            else:
                return place(alignments, tracks[centre].seconds)
    raise InputError(too_fast or _no_shared_sound(sources, strangers))


def _no_shared_sound(sources: Sequence[Source], strangers: list[int]) -> str:
    names, steady = [source.name for source in sources], [profile(s.blocks(), s.rate, 1).steady[0] for s in sources]
    if any(steady) and not all(steady):
        return f"{names[steady.index(True)]} is dead, with only hiss; give only the files of working microphones"
    who = f"{names[0]} and {names[1]} share no sound"
    if len(names) > 2:
        who = f"{names[max(strangers, key=strangers.count)]} shares no sound with the other files"
    return (
        f"{who}: one microphone must hear some of another's talker, and the recorders must have started within "
        f"{REACH // 60} minutes of each other, with clocks within {FASTEST_DRIFT} ppm"
    )


class _OwnTrack:
    """Writes a talker on their recorder's own timeline. Only the bleed goes back there, and is taken from the track."""

    def __init__(self, source: Source, placement: Placement, rate: int, sink: Sink) -> None:
        ratio = ratio_back(source, placement, rate)
        self._bleed = Bleed(rate, gated=ratio != 1 and not roomy(rate, source.rate))
        self._resample = Resampler(ratio, converter_between(rate, source.rate, only_bleed=True))
        self._splice = Splicer(undoing(placement.edits(source.rate)))
        self._track, self._sink = Tape(source.blocks(), 1), sink

    def _subtract(self, bleed: Floats) -> None:
        for piece in self._splice(bleed):
            for track in self._track.pieces(len(piece)):
                self._sink.write(without_bleed(track, piece[: len(track)]))
                piece = piece[len(track) :]

    def write(self, heard: Floats, talker: Floats) -> None:
        self._subtract(self._resample(self._bleed(heard, talker)))

    def finish(self) -> None:
        self._subtract(self._resample.rest())
        for track in self._track.rest():
            self._sink.write(track)


@dataclass(frozen=True)
class Recorders:
    """The common timeline has the first file's rate and clock, and silence wherever a recorder was not running."""

    sources: Sequence[Source]
    placements: Sequence[Placement]
    together: bool  # all outputs have the first input's rate and start

    @classmethod
    def aligned(cls, sources: Sequence[Source], together: bool, take: bool = False) -> "Recorders":
        """Each source is one channel."""
        recorders = cls(sources, _placements(sources, take), together)
        for copy, original in find_faults(recorders.blocks()).copies.items():
            names = f"{sources[original].name} and {sources[copy].name}"
            raise InputError(f"{names} hold the same signal; each file must be another microphone")
        return recorders

    @property
    def working(self) -> list[int]:
        return list(range(len(self.sources)))

    @property
    def whole(self) -> Source:
        return self.sources[0]

    @property
    def seconds(self) -> float:
        return max(at.on_timeline(source.seconds) for source, at in zip(self.sources, self.placements, strict=True))

    def in_first(self, time: float) -> float:
        """A time on the common timeline, as the first output has it."""
        return max(0, self.placements[0].in_recording(time))

    def as_first(self) -> Callable[[Floats], Iterable[Floats]]:
        """Likewise for blocks, one after another."""
        return Splicer(undoing(self.placements[0].edits(self.sources[0].rate)))

    @property
    def facts(self) -> dict[str, Any]:
        first = self.placements[0]
        clocks = [
            {
                "offset_seconds": round(first.start * at.speed_at(0) - at.start, 6) + 0.0,
                "drift_ppm": round(1e6 * float(at.drifts.mean()), 2),
            }
            for at in self.placements
        ]
        gaps = sorted((at.on_timeline(time), k, lost) for k, at in enumerate(self.placements) for time, lost in at.gaps)
        dropouts = [
            {"input": k + 1, "at_seconds": round(first.in_recording(time), 2), "lost_ms": round(1000 * lost, 2)}
            for time, k, lost in gaps
        ]
        return {**clocks[1], "dropouts": dropouts, "recorders": clocks}

    def blocks(self) -> Iterator[Floats]:
        rate, tracks = self.sources[0].rate, []
        for source, placement in zip(self.sources, self.placements, strict=True):
            converter = converter_between(rate, source.rate, only_bleed=not self.together)
            tracks.append(placed(source, placement, rate, converter))
        return side_by_side(tracks)

    def name_what_is_left_out(self) -> None:
        first, name = self.placements[0], self.sources[0].name
        before, paused = first.start - min(at.start for at in self.placements), sum(lost for _, lost in first.gaps)
        stretches = (before, "before its start"), (paused, "in its gaps")
        if parts := [f"{seconds:.1f} s {where}" for seconds, where in stretches if seconds > NOTICEABLE]:
            log.warning(
                "What follows the timing of %s leaves out %s; name first a file that ran throughout, or use the mono "
                "outputs without --align, which keep everything",
                name,
                " and ".join(parts),
            )

    def write(self, pairs: Pairs, sinks: Sequence[Sink]) -> None:
        """Unless they are together, mono outputs keep their own input's rate, length and timing."""
        splice, rate, owed = self.as_first(), self.sources[0].rate, self.sources[0].frames or 0
        if self.together:
            for piece in (piece for _, talkers in pairs for piece in splice(talkers)):
                share_out(piece, sinks)
            return
        others = list(zip(self.sources, self.placements, sinks, strict=True))[1:]
        tracks = [_OwnTrack(source, placement, rate, sink) for source, placement, sink in others]
        for heard, talkers in pairs:
            for piece in splice(talkers):
                sinks[0].write(piece[:owed, :1])
                owed = max(0, owed - len(piece))
            for k, track in enumerate(tracks, 1):
                track.write(heard[:, k : k + 1], talkers[:, k : k + 1])
        for track in tracks:
            track.finish()
