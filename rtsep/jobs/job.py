"""What `rtsep separate` is asked to do with one recording, and what its talkers and outputs are called."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rtsep.audio.cards import Recording
from rtsep.audio.lineup import Picks
from rtsep.audio.reading import STANDARD_STREAM, Source
from rtsep.audio.staging import Force
from rtsep.audio.writing import is_audio_name, named_after
from rtsep.core import names as naming
from rtsep.jobs.clips import Clips
from rtsep.separation.settings import Settings


@dataclass(frozen=True)
class Job:
    inputs: Sequence[Path]  # one file with all the microphones, or a file for each
    output: Path | None = None  # an audio file, or a folder for mono files; by default beside the inputs
    settings: Settings = field(default_factory=Settings)
    channels: Picks | None = None
    force: Force = False
    threads: int = 2
    reference: Path | None = None  # what a loudspeaker played, whose echo is cancelled first
    names: Sequence[str] | None = None  # of the talkers, or just AUTO
    align: bool = False  # mono outputs all follow the first input
    report: Path | None = None
    labels: Sequence[Path] = ()  # who spoke when
    mix: Path | None = None
    clips: Path | None = None  # a folder
    split: bool = False  # `output` is a folder, whatever its name looks like
    shares_stem: bool = False  # another input in the folder has this one's stem
    take: str | None = None  # the name of the take whose tracks the inputs are

    @property
    def stem(self) -> str:
        """The recording's name, in those of files."""
        first = self.inputs[0]
        return self.take or ("stdin" if first == STANDARD_STREAM else first.name if self.shares_stem else first.stem)

    @property
    def title(self) -> str:
        return Recording(self.inputs, self.take).title

    @property
    def single_output(self) -> Path | None:
        """The one file that gets a channel for each talker, if there is such a file."""
        output = self.output or (STANDARD_STREAM if STANDARD_STREAM in self.inputs else None)
        return output if output and not self.split and is_audio_name(output) else None

    @property
    def clip_files(self) -> Clips | None:
        return Clips(self.clips, self.stem) if self.clips else None

    @property
    def extras(self) -> list[Path]:
        """The files besides the tracks, as far as their names are known beforehand."""
        table = self.clip_files.table if self.clip_files else None
        return list(filter(None, [self.mix, *self.labels, self.report, table]))

    def talkers(self, microphones: Sequence[Source]) -> tuple[list[str], list[str]]:
        """Their names; and their names where programs have come to expect talker1 and talker2.

        That is in the file names of a plain pair: two microphones that the user gave, and rtsep did not have to find.
        """
        count = len(microphones)
        if self.names and list(self.names) != [naming.AUTO]:
            names = naming.given(self.names, count)
            return names, names
        names = naming.of_tracks([source.track_names[0] for source in microphones])
        if self.channels:
            plain = all(isinstance(pick, int) for pick in self.channels)
        else:
            plain = len(self.inputs) == 2 or (len(self.inputs) == 1 and len(microphones[0].metadata.track_names) == 2)
        return names, naming.numbered(count) if plain and count == 2 and not (self.take or self.names) else names

    def outputs_for(self, microphones: Sequence[Source]) -> list[Path]:
        if self.single_output:
            return [self.single_output]
        return [
            (self.output or source.path.parent) / named_after(source, naming.in_file_name(name), self.shares_stem)
            for source, name in zip(microphones, self.talkers(microphones)[1], strict=True)
        ]
