"""Which of a folder's files belong together: a recorder's card has a file for each microphone of a take."""

import re
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import soundfile as sf

from rtsep.audio.decoding import ffmpeg
from rtsep.audio.decoding.sndfile import UNKNOWN_LENGTH, sound_file
from rtsep.audio.roles import Kind, kind_by_name
from rtsep.core.blocks import BLOCK
from rtsep.core.channels import find_faults
from rtsep.limits import MOST_MICROPHONES

ALIKE = 1  # seconds by which a mixdown may differ from its tracks in length
_GAPS = " _.-"
_TRACK = re.compile(  # ZOOM0001_Tr1, MIC2_0005, TRACK03, TASCAM_0001S1, 240101_001_Tr3_4
    r"(.*?)(?:(?<![a-z])(?:tr|trk|track|mic|ch|chan|channel|in|input|iso)[ _-]?|(?<=\d{4})s)"
    r"\d\d?(?:[_+-]\d)?(?!\d)(.*)",
    re.IGNORECASE,
)
_LAST_WORD = re.compile(r"(^|[ _.-])[^ _.-]*$")


@dataclass(frozen=True)
class Recording:
    files: Sequence[Path]
    take: str | None = None  # its name, if it is several files of a folder

    @property
    def title(self) -> str:
        """For messages."""
        return str(self.files[0].parent / self.take) if self.take else ", ".join(map(str, self.files))


@dataclass(frozen=True)
class Header:
    """Zeros if the file cannot be read; separating it will say why."""

    channels: int = 0
    seconds: float = 0
    doubled: bool = False  # one microphone, saved as stereo

    @classmethod
    def of(cls, path: Path, listening: bool = False) -> "Header":
        """Only `listening` finds out whether it is doubled, or asks ffprobe."""
        with suppress(OSError, sf.LibsndfileError), sound_file(path) as (file, _):
            stereo, blocks = listening and file.channels == 2, file.blocks(BLOCK, frames=file.frames, dtype="float32")
            doubled = stereo and len(find_faults(blocks).working(2)) < 2
            return cls(file.channels, round(file.frames / file.samplerate, 2) * (file.frames < UNKNOWN_LENGTH), doubled)
        with suppress(OSError, ffmpeg.FfmpegError):
            if listening and ffmpeg.is_installed():
                facts = ffmpeg.probe(ffmpeg.Input(path, 0, path.stat().st_size))
                channels = sum(stream.get("channels", 0) for stream in facts["streams"])
                return cls(channels, round(float(facts["format"].get("duration", 0)), 2))
        return cls()

    @property
    def mono(self) -> bool:
        return self.channels == 1 or self.doubled


def _in_order(paths: Iterable[Path]) -> list[Path]:
    """Track 10 follows track 9."""
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), path.name.casefold()))


def _take_of(path: Path) -> str | None:
    """Its name without the track's number and the talker's name, if it has such a number."""
    if not (found := _TRACK.fullmatch(path.stem)):
        return None
    return "_".join(filter(None, [found[1].strip(_GAPS), *re.findall(r"\d+", found[2])]))


def _beside(take: str, path: Path) -> bool:
    """Whether its name is that of the take's mixdown or pads."""
    if path.stem in (take, path.absolute().parent.name) or _take_of(path) == take:
        return True
    rest = re.fullmatch(rf"{re.escape(take)}(?!\d)(\D*)|(\D*){re.escape(take)}", path.stem, re.IGNORECASE)
    return bool(rest and (kind_by_name(rest[1] or rest[2] or "") or (rest[1] or "").strip(_GAPS).lower() == "stereo"))


def recordings_among(paths: Sequence[Path]) -> list[Recording]:
    """Of one folder's files. A stereo file is a recording of its own, unless its name and length tie it to a take."""
    if len(paths) < 2:
        return [Recording([path]) for path in paths]
    headers = {path: Header.of(path, listening=_take_of(path) is not None) for path in paths}
    groups: dict[tuple[str, Hashable], list[Path]] = {}
    for path, header in headers.items():
        if (take := _take_of(path)) is not None and (header.mono or not header.channels):
            groups.setdefault((take, path.suffix.lower()), []).append(path)
        elif header.mono:
            groups.setdefault((_LAST_WORD.sub("", path.stem), (path.suffix.lower(), header.seconds)), []).append(path)

    takes = [(take, files) for (take, _), files in groups.items() if len(files) > 1]
    voices = [path for path in paths if headers[path].mono or kind_by_name(path.stem) != Kind.MIX]
    if not takes and 2 <= len(voices) <= MOST_MICROPHONES and all(headers[path].mono for path in voices):
        takes = [("", list(paths))]  # a folder for each take, whatever its recorders were
    left = [path for path in paths if not any(path in files for _, files in takes)]
    for take, files in takes:
        seconds = headers[files[0]].seconds
        files += [path for path in left if _beside(take, path) and abs(headers[path].seconds - seconds) < ALIKE]
        left = [path for path in left if path not in files]

    titles = [take or files[0].absolute().parent.name for take, files in takes]
    found = [
        Recording(_in_order(files), title if titles.count(title) == 1 and title else _in_order(files)[0].name)
        for title, (_, files) in zip(titles, takes, strict=True)
    ]
    return sorted(found + [Recording([path]) for path in left], key=lambda recording: recording.files[0].name)


def with_outer_mixdowns(recordings: Sequence[Recording]) -> list[Recording]:
    """Some desks put a take's mixdown beside the take's folder, under the folder's name."""
    alone = {found.files[0].with_suffix(""): found for found in recordings if not found.take}
    joined, taken = [], []
    for found in recordings:
        outer = alone.get(found.files[0].parent) if found.take else None
        if outer and abs(Header.of(outer.files[0]).seconds - Header.of(found.files[0]).seconds) < ALIKE:
            taken.append(outer)
            found = Recording([*found.files, *outer.files], found.take)
        joined.append(found)
    return [found for found in joined if found not in taken]
