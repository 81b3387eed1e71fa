"""A scene: a mixture, and each talker alone at both microphones. On disk it is a folder of audio files."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from rtsep.audio.reading import Source, open_file
from rtsep.audio.resampling import read_at
from rtsep.audio.staging import check_outputs, staged
from rtsep.audio.writing import Encoding, write
from rtsep.core.arrays import Floats
from rtsep.core.blocks import Tape
from rtsep.errors import InputError
from rtsep.limits import LONGEST_SCENE


def check_length(source: Source, rate: int) -> None:
    if source.seconds * rate > LONGEST_SCENE:
        most = f"{LONGEST_SCENE / rate / 60:.0f} minutes at {rate} Hz"
        raise InputError(
            f"{source.name} lasts {source.seconds / 60:.1f} minutes; a scene is held in memory, and can have {most}"
        )


@dataclass(frozen=True)
class Scene:
    rate: int
    mix: Floats  # (frames, 2), as are the talkers
    talker1: Floats
    talker2: Floats
    response1: Floats | None = None  # (taps, 2), from talker 1's seat to the microphones, if the talkers sit still
    response2: Floats | None = None
    far: Floats | None = None  # (frames, 1 or 2): what a loudspeaker played, if its echo is in the mix

    @property
    def signals(self) -> Floats:
        """(frames, 3, 2): the mixture, and the parts to carry along with it."""
        return np.stack([self.mix, self.talker1, self.talker2], 1)

    @property
    def references(self) -> Floats:
        """(frames, 2): each talker at their own microphone, which is what the outputs should be."""
        return np.stack([self.talker1[:, 0], self.talker2[:, 1]], 1)

    def read_outputs(self, paths: Iterable[Path]) -> Floats:
        """(frames, 2): what another tool made of the mixture, from one file or from two."""
        tracks = []
        for source in map(open_file, paths):
            seconds, own = source.seconds, len(self.mix) / self.rate
            if abs(seconds - own) > 1:  # a frame or so of padding is usual
                raise InputError(f"{source.name} lasts {seconds:.1f} s, but the scene {own:.1f} s")
            tracks.append(Tape([read_at(source, self.rate)], len(source.channels)).take(len(self.mix)))
        outputs = np.concatenate(tracks, 1)
        if outputs.shape[1] != 2:
            raise InputError(
                f"--outputs needs two channels in all, not {outputs.shape[1]}; repeat it for two mono files"
            )
        return outputs

    def save(self, folder: Path, inputs: list[Path], force: bool) -> list[Path]:
        paths = {name: folder / f"{name}.wav" for name in PARTS}
        check_outputs(paths.values(), inputs, force)
        present = {name: path for name, path in paths.items() if getattr(self, name) is not None}
        with staged(force) as staging:
            for name, path in present.items():
                write(staging, path, getattr(self, name), Encoding(self.rate))
        for name in paths.keys() - present.keys():  # left by the scene that this one replaces
            paths[name].unlink(missing_ok=True)
        return list(present.values())

    @classmethod
    def load(cls, folder: Path) -> "Scene":
        sources = {name: open_file(path) for name in PARTS if (path := part_path(folder, name))}
        if missing := [f"{name}.wav" for name in REQUIRED if name not in sources]:
            raise InputError(f"{folder} is not a scene: it lacks {', '.join(missing)}. `rtsep simulate` makes scenes")
        mix = sources["mix"]
        check_length(mix, mix.rate)
        for name, source in sources.items():
            if source.rate != mix.rate or (name in REQUIRED and source.frames != mix.frames):
                raise InputError(f"{source.name} and {mix.name} differ in sample rate or length")
            if name != "far" and len(source.channels) != 2:
                raise InputError(
                    f"{source.name} has {len(source.channels)} channel(s); it needs one for each microphone"
                )
        return cls(mix.rate, **{name: source.read() for name, source in sources.items()})


PARTS = [field.name for field in fields(Scene)[1:]]
REQUIRED = PARTS[:3]


def part_path(folder: Path, name: str) -> Path | None:
    return next((path for suffix in ("wav", "flac") if (path := folder / f"{name}.{suffix}").is_file()), None)
