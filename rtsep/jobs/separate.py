"""Separates one recording into files."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from rtsep.audio.microphones import Microphones, OneFile
from rtsep.audio.reading import STANDARD_STREAM, Source, open_file, opened
from rtsep.audio.recorders import Recorders
from rtsep.audio.staging import Force, Staging, check_outputs, staged
from rtsep.audio.timelines import Reference, reference_for
from rtsep.audio.writing import Encoding, is_audio_name, named_after, sink
from rtsep.core.arrays import Floats
from rtsep.core.blocks import Echoed
from rtsep.echo.canceller import before_separation
from rtsep.errors import InputError
from rtsep.limits import check_microphones
from rtsep.report.listener import Listener
from rtsep.report.turns import as_labels, find_turns
from rtsep.separation.recording import separate_blocks
from rtsep.separation.settings import Settings


@dataclass(frozen=True)
class Job:
    """What `rtsep separate` is asked to do with one recording."""

    inputs: Sequence[Path]  # one file with all the microphones, or a file for each
    output: Path | None = None  # an audio file, or a folder for mono files; by default beside the inputs
    settings: Settings = field(default_factory=Settings)
    channels: Sequence[int] | None = None  # counted from 1
    force: Force = False
    threads: int = 2
    reference: Path | None = None  # what a loudspeaker played, whose echo is cancelled first
    report: Path | None = None
    labels: Path | None = None  # who spoke when
    split: bool = False  # `output` is a folder, whatever its name looks like
    shares_stem: bool = False  # another input in the folder has this one's stem

    @property
    def single_output(self) -> Path | None:
        """The one file that gets a channel for each talker, if there is such a file."""
        output = self.output or (STANDARD_STREAM if STANDARD_STREAM in self.inputs else None)
        return output if output and not self.split and is_audio_name(output) else None

    def outputs_for(self, microphones: Sequence[Source]) -> list[Path]:
        if self.single_output:
            return [self.single_output]
        return [
            (self.output or source.path.parent) / named_after(source, f"talker{k}", self.shares_stem)
            for k, source in enumerate(microphones, 1)
        ]

    @property
    def destinations(self) -> list[Path]:
        try:
            source = open_file(self.inputs[0]).pick(self.channels)
        except InputError:
            return [self.inputs[0] / "unreadable"]
        return self.outputs_for([source] * len(source.channels))


def _open_microphones(job: Job, stack: ExitStack) -> Microphones:
    def check(sources: Sequence[Source]) -> None:
        outputs = filter(None, [*job.outputs_for(sources), job.report, job.labels])
        check_outputs(outputs, [*job.inputs, *filter(None, [job.reference])], job.force)

    if len(job.inputs) == 1:
        source = stack.enter_context(opened(job.inputs[0], as_it_arrives=job.settings.streams)).pick(job.channels)
        check([source] * len(source.channels))
        return OneFile.checked(source)
    check_microphones(len(job.inputs), "the recording")
    sources = [stack.enter_context(opened(path)) for path in job.inputs]
    check(sources)
    return Recorders.aligned(sources, job.channels, together=job.single_output is not None)


def _separated(job: Job, microphones: Microphones, far: Reference | None) -> Iterator[tuple[Floats, Floats]]:
    """Blocks of the microphones, each with the same stretch of the talkers."""
    heard, rate = Echoed(microphones.blocks, len(microphones.sources)), microphones.sources[0].rate

    def signals() -> Iterator[Floats]:
        blocks = (block[:, None].take(microphones.working, 2) for block in heard.blocks())
        if far is None:
            return blocks
        return before_separation(blocks, far.blocks(), rate, far.alignment is not None)

    for block in separate_blocks(signals, rate, job.settings, threads=job.threads):
        before = heard.again(len(block))
        after = before.copy()
        after[:, microphones.working] = block[:, 0]
        yield before, after


def _describe(job: Job, microphones: Microphones, listener: Listener, staging: Staging) -> None:
    if job.labels:
        turns = [
            replace(turn, start=microphones.in_first(turn.start), end=microphones.in_first(turn.end))
            for turn in find_turns(listener.levels, listener.period)
        ]
        text = as_labels([turn for turn in turns if turn.end > turn.start], job.labels, job.inputs[0].stem)
        staging.draft(job.labels).write_bytes(text.encode(errors="replace"))
    if job.report:
        from rtsep.report.page import render, separation_section  # Matplotlib takes half a second

        title = ", ".join(path.name for path in job.inputs)
        staging.draft(job.report).write_bytes(
            render([separation_section(title, listener, {"Method": job.settings.method})])
        )


def separate_file(job: Job, progress: Callable[[float], None] = lambda _: None) -> dict[str, Any]:
    """Does the job, and returns what `--json` prints. `progress` is told the share that is done."""
    with ExitStack() as stack:
        microphones = _open_microphones(job, stack)
        first, count, seconds = microphones.sources[0], len(microphones.sources), microphones.seconds
        outputs, done, far = job.outputs_for(microphones.sources), 0, None
        if job.reference:
            ahead = None if job.settings.stream else microphones.blocks
            far = reference_for(stack.enter_context(opened(job.reference)), first, ahead)

        listener = Listener(first.rate, count) if job.report or job.labels else None

        def watched() -> Iterator[tuple[Floats, Floats]]:
            nonlocal done
            for pair in _separated(job, microphones, far):
                yield pair
                if listener:
                    listener.hear(*pair)
                done += len(pair[0])
                progress(min(1, done / first.rate / seconds) if seconds else 0)

        staging = stack.enter_context(staged(job.force))
        encodings = map(Encoding.like, microphones.sources if len(outputs) > 1 else [microphones.whole])
        sinks = [stack.enter_context(sink(staging, path, next(encodings), count // len(outputs))) for path in outputs]
        microphones.write(watched(), sinks)
        if listener:
            _describe(job, microphones, listener, staging)
    summary = {"inputs": list(job.inputs), "outputs": outputs, "method": job.settings.method}
    return {**summary, "rate": first.rate, "seconds": round(done / first.rate, 3), **microphones.facts}
