"""Separates one recording into files."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from rtsep.audio.bleed import Pairs
from rtsep.audio.microphones import Microphones, OneFile
from rtsep.audio.reading import STANDARD_STREAM, Source, opened
from rtsep.audio.recorders import Recorders
from rtsep.audio.staging import Force, check_outputs, staged
from rtsep.audio.timelines import reference_for
from rtsep.audio.writing import Encoding, is_audio_name, named_after, sink
from rtsep.core.arrays import Floats
from rtsep.core.blocks import Blocks, Echoed, Tape, in_blocks
from rtsep.core.spool import Spool
from rtsep.echo.canceller import before_separation
from rtsep.limits import check_microphones
from rtsep.report.listener import Listener
from rtsep.report.turns import as_labels
from rtsep.separation.recording import separate_blocks
from rtsep.separation.settings import Settings
from rtsep.separation.speech import SpeechLog, Turn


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


def _separated(job: Job, microphones: Microphones, speech: SpeechLog | None, folder: Path | None) -> Pairs:
    """Blocks of the microphones, each with the same stretch of the talkers.

    Offline separation reads its input more than once, so whatever is dear to make waits on disk, in `folder`.
    """
    first, count, working, blocks = microphones.whole, len(microphones.sources), microphones.working, microphones.blocks
    with ExitStack() as stack:

        def kept(blocks: Blocks, *frame_shape: int) -> Blocks:
            if job.settings.streams:
                return blocks
            return stack.enter_context(Spool(*frame_shape, folder=folder)).extend(blocks()).blocks

        heard = kept(blocks, count) if len(job.inputs) > 1 or first.converted else blocks
        echoed = Echoed(heard, count)
        read, again = (echoed.blocks, echoed.again) if job.settings.streams else (heard, Tape(heard(), count).take)

        def picked() -> Iterable[Floats]:
            return (block[:, None].take(working, 2) for block in read())

        signals: Blocks = picked
        if job.reference:
            ahead = None if job.settings.stream else lambda: (block[:, working[:1]] for block in heard())
            far = reference_for(stack.enter_context(opened(job.reference)), first, ahead)
            aligned = far.alignment is not None
            how = first.rate, aligned, job.settings.echo_method
            signals = kept(lambda: before_separation(picked(), far.blocks(), *how), 1, len(working))

        tracks = separate_blocks(signals, first.rate, job.settings, threads=job.threads, speech=speech)
        for block in (piece for window in tracks for piece in in_blocks(window)()):  # a whole window's copies are large
            before = again(len(block))
            after = before.copy()
            after[:, working] = block[:, 0]
            yield before, after


def _labels(job: Job, path: Path, microphones: Microphones, turns: list[Turn]) -> bytes:
    """On the first output's timeline."""
    moved = [replace(t, start=microphones.in_first(t.start), end=microphones.in_first(t.end)) for t in turns]
    return as_labels([t for t in moved if t.end > t.start], path, job.inputs[0].stem).encode(errors="replace")


def _page(job: Job, listener: Listener, turns: list[Turn]) -> bytes:
    from rtsep.report.page import render, separation_section  # Matplotlib takes half a second

    title = ", ".join(path.name for path in job.inputs)
    return render([separation_section(title, listener, turns, {"Method": job.settings.method})])


def separate_file(job: Job, progress: Callable[[float], None] = lambda _: None) -> dict[str, Any]:
    """Does the job, and returns what `--json` prints. `progress` is told the share that is done."""
    with ExitStack() as stack:
        microphones = _open_microphones(job, stack)
        rate, count, seconds = microphones.whole.rate, len(microphones.sources), microphones.seconds
        outputs, done = job.outputs_for(microphones.sources), 0
        listener = Listener(rate, count) if job.report else None
        speech = SpeechLog(len(microphones.working)) if job.report or job.labels else None

        def watched() -> Pairs:
            nonlocal done
            folder = None if outputs[0] == STANDARD_STREAM else outputs[0].parent
            for before, after in _separated(job, microphones, speech, folder):
                yield before, after
                if listener:
                    listener.hear(before, after)
                done += len(before)
                progress(min(1, done / rate / seconds) if seconds else 0)

        staging = stack.enter_context(staged(job.force))
        encodings = map(Encoding.like, microphones.sources if len(outputs) > 1 else [microphones.whole])
        sinks = [stack.enter_context(sink(staging, path, next(encodings), count // len(outputs))) for path in outputs]
        microphones.write(watched(), sinks)
        turns = [replace(turn, talker=microphones.working[turn.talker]) for turn in speech.turns()] if speech else []
        if job.labels:
            staging.draft(job.labels).write_bytes(_labels(job, job.labels, microphones, turns))
        if job.report and listener:
            staging.draft(job.report).write_bytes(_page(job, listener, turns))
    summary = {"inputs": list(job.inputs), "outputs": outputs, "method": job.settings.method}
    return {**summary, "rate": rate, "seconds": round(done / rate, 3), **microphones.facts}
