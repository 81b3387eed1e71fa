"""A scene: a mixture, and each talker alone at all microphones. On disk it is a folder of audio files."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

import numpy as np

from rtsep.audio.reading import open_file
from rtsep.audio.resampling import BEST, resampled
from rtsep.audio.staging import Force, check_outputs, staged
from rtsep.audio.writing import Encoding, sink, write
from rtsep.core.arrays import Floats
from rtsep.core.blocks import Blocks, in_blocks, side_by_side
from rtsep.errors import InputError
from rtsep.limits import MOST_MICROPHONES, check_microphones

TALKERS = [f"talker{k + 1}" for k in range(MOST_MICROPHONES)]
RESPONSES = [f"response{k + 1}" for k in range(MOST_MICROPHONES)]
PARTS = ["mix", *TALKERS, *RESPONSES, "far"]
PADDING = 1  # seconds by which another tool's outputs may differ from the scene; a frame or so is usual


def part_path(folder: Path, name: str) -> Path | None:
    return next((path for suffix in ("wav", "flac") if (path := folder / f"{name}.{suffix}").is_file()), None)


def check_scene_outputs(folder: Path, inputs: Sequence[Path], force: Force) -> None:
    check_outputs((folder / f"{name}.wav" for name in PARTS), inputs, force)


def references_in(signals: Floats) -> Floats:
    """(frames, microphones): each talker at their own microphone, which is what the outputs should be."""
    return signals[:, 1:].diagonal(axis1=1, axis2=2).copy()


@dataclass(frozen=True)
class SceneStream:
    """A scene of any length, which is read block by block."""

    rate: int
    frames: int
    microphones: int
    talkers: int  # those past the microphones' number have none of their own
    blocks: Blocks  # of (frames, the mixture and then each talker, microphones)
    responses: Sequence[Floats] | None = None  # (taps, microphones) from each seat, if the talkers sit still
    far: Blocks | None = None  # of (frames, 1 or 2): what a loudspeaker played, if its echo is in the mix

    @classmethod
    def open(cls, folder: Path) -> "SceneStream":
        sources = {name: open_file(path) for name in PARTS if (path := part_path(folder, name))}
        count = len(sources["mix"].channels) if "mix" in sources else 2
        if missing := [f"{name}.wav" for name in ("mix", *TALKERS[:count]) if name not in sources]:
            raise InputError(f"{folder} is not a scene: it lacks {', '.join(missing)}. `rtsep simulate` makes scenes")
        mix, *talkers = parts = [sources[name] for name in takewhile(sources.__contains__, ["mix", *TALKERS])]
        check_microphones(count, mix.name)
        for name, source in sources.items():
            if source.rate != mix.rate or (name in TALKERS and source.frames != mix.frames):
                raise InputError(f"{source.name} and {mix.name} differ in sample rate or length")
            if name != "far" and len(source.channels) != count:
                raise InputError(f"{source.name} has {len(source.channels)} channel(s), but {mix.name} has {count}")

        def blocks() -> Iterator[Floats]:
            return (b.reshape(len(b), len(parts), count) for b in side_by_side(part.blocks() for part in parts))

        still = all(name in sources for name in RESPONSES[: len(talkers)])
        responses = [sources[name].read() for name in RESPONSES[: len(talkers)]] if still else None
        far = sources["far"].blocks if "far" in sources else None
        return cls(mix.rate, mix.frames or 0, count, len(talkers), blocks, responses, far)

    def outputs_in(self, paths: Sequence[Path]) -> Blocks:
        """Blocks of (frames, microphones): what another tool made of the mixture, from one file or from several."""
        sources, seconds = list(map(open_file, paths)), self.frames / self.rate
        for source in sources:
            if abs(source.seconds - seconds) > PADDING:
                raise InputError(f"{source.name} lasts {source.seconds:.1f} s, but the scene {seconds:.1f} s")
        if (count := sum(len(source.channels) for source in sources)) != self.microphones:
            raise InputError(
                f"--outputs needs {self.microphones} channels in all, not {count}; repeat it for each mono file"
            )
        return lambda: side_by_side(resampled(source.blocks(), self.rate / source.rate, BEST) for source in sources)

    def save(self, folder: Path, inputs: Sequence[Path], force: Force) -> list[Path]:
        check_scene_outputs(folder, inputs, force)
        paths, encoding = {name: folder / f"{name}.wav" for name in PARTS}, Encoding(self.rate)
        with staged(force) as staging, ExitStack() as stack:
            names = "mix", *TALKERS[: self.talkers]
            sinks = [stack.enter_context(sink(staging, paths[name], encoding, self.microphones)) for name in names]
            for block in self.blocks():
                for k, part in enumerate(sinks):
                    part.write(block[:, k])
            for name, response in zip(RESPONSES, self.responses or (), strict=False):
                write(staging, paths[name], response, encoding)
            if self.far:
                with sink(staging, paths["far"], encoding, next(iter(self.far())).shape[1]) as played:
                    for block in self.far():
                        played.write(block)
        for path in set(paths.values()) - staging.drafts.keys():  # left by the scene that this one replaces
            path.unlink(missing_ok=True)
        return list(staging.drafts)

    def read(self) -> "Scene":
        mix, *talkers = np.concatenate(list(self.blocks())).swapaxes(0, 1).copy()
        return Scene(self.rate, mix, talkers, self.responses, np.concatenate(list(self.far())) if self.far else None)


@dataclass(frozen=True)
class Scene:
    """A scene in memory."""

    rate: int
    mix: Floats  # (frames, microphones), as is each talker
    talkers: Sequence[Floats]
    responses: Sequence[Floats] | None = None
    far: Floats | None = None

    @property
    def talker1(self) -> Floats:
        return self.talkers[0]

    @property
    def talker2(self) -> Floats:
        return self.talkers[1]

    @property
    def response1(self) -> Floats | None:
        return self.responses[0] if self.responses else None

    @property
    def response2(self) -> Floats | None:
        return self.responses[1] if self.responses else None

    @property
    def signals(self) -> Floats:
        """(frames, 1 + talkers, microphones): the mixture, and the parts to carry along with it."""
        return np.stack([self.mix, *self.talkers], 1)

    @property
    def references(self) -> Floats:
        return references_in(self.signals)

    def blocks(self) -> Iterator[Floats]:
        return iter(in_blocks(self.signals)())

    @property
    def stream(self) -> SceneStream:
        (frames, microphones), far = self.mix.shape, None if self.far is None else in_blocks(self.far)
        return SceneStream(self.rate, frames, microphones, len(self.talkers), self.blocks, self.responses, far)

    def save(self, folder: Path, inputs: Sequence[Path], force: Force) -> list[Path]:
        return self.stream.save(folder, inputs, force)

    @classmethod
    def load(cls, folder: Path) -> "Scene":
        return SceneStream.open(folder).read()
