"""Separates one recording into files."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rtsep.audio.microphones import Microphones, OneFile, TwoFiles
from rtsep.audio.reading import STANDARD_STREAM, opened
from rtsep.audio.staging import Staging, check_outputs, staged
from rtsep.audio.timelines import Reference, reference_for
from rtsep.audio.writing import Encoding, is_audio_name, named_after, sink
from rtsep.core.arrays import Floats
from rtsep.core.blocks import Blocks, Echoed
from rtsep.echo.canceller import before_separation
from rtsep.errors import InputError
from rtsep.report.listener import Listener
from rtsep.report.turns import as_labels, find_turns
from rtsep.separation.recording import separate_blocks
from rtsep.separation.settings import Settings


@dataclass(frozen=True)
class Job:
    """What `rtsep separate` is asked to do with one recording."""

    inputs: Sequence[Path]  # one two-channel file, or two mono files
    output: Path | None = None  # an audio file, or a folder for two mono files; by default beside the inputs
    settings: Settings = field(default_factory=Settings)
    channels: Sequence[int] | None = None  # counted from 1
    force: bool = False
    threads: int = 2
    reference: Path | None = None  # what a loudspeaker played, whose echo is cancelled first
    report: Path | None = None
    labels: Path | None = None  # who spoke when
    split: bool = False  # `output` is a folder, whatever its name looks like

    @property
    def destinations(self) -> list[Path]:
        output = self.output or (STANDARD_STREAM if STANDARD_STREAM in self.inputs else None)
        if output and not self.split and is_audio_name(output):
            return [output]
        sources = self.inputs[0], self.inputs[-1]
        return [(output or path.parent) / named_after(path, f"talker{k}") for k, path in enumerate(sources, 1)]


def _open_microphones(job: Job, stack: ExitStack) -> Microphones:
    if not 1 <= len(job.inputs) <= 2:
        raise InputError(f"a recording is one file or two, not {len(job.inputs)}")
    live = job.settings.streams and len(job.inputs) == 1
    sources = [stack.enter_context(opened(path, as_it_arrives=live)) for path in job.inputs]
    check_outputs(
        filter(None, [*job.destinations, job.report, job.labels]),
        [*job.inputs, *filter(None, [job.reference])],
        job.force,
    )
    if len(sources) == 1:
        return OneFile(sources[0].pick(job.channels))
    return TwoFiles.aligned(sources, job.channels, together=len(job.destinations) == 1)


def _separated(job: Job, microphones: Blocks, far: Reference | None, rate: int) -> Iterator[tuple[Floats, Floats]]:
    """Blocks of the microphones, each with the same stretch of the talkers."""
    heard = Echoed(microphones, 2)

    def signals() -> Iterator[Floats]:
        blocks = (block[:, None] for block in heard.blocks())
        if far is None:
            return blocks
        return before_separation(blocks, far.blocks(), rate, far.alignment is not None)

    for block in separate_blocks(signals, rate, job.settings, threads=job.threads):
        yield heard.again(len(block)), block[:, 0]


def _describe(job: Job, listener: Listener, staging: Staging) -> None:
    if job.labels:
        text = as_labels(find_turns(listener.levels, listener.period), job.labels, job.inputs[0].stem)
        staging.draft(job.labels).write_bytes(text.encode(errors="replace"))
    if job.report:
        from rtsep.report.page import render, separation_section  # Matplotlib takes half a second

        title = " and ".join(path.name for path in job.inputs)
        staging.draft(job.report).write_bytes(
            render([separation_section(title, listener, {"Method": job.settings.method})])
        )


def separate_file(job: Job, progress: Callable[[float], None] = lambda _: None) -> dict[str, Any]:
    """Does the job, and returns what `--json` prints. `progress` is told the share that is done."""
    with ExitStack() as stack:
        microphones, outputs = _open_microphones(job, stack), job.destinations
        first, done, far = microphones.sources[0], 0, None
        if job.reference:
            ahead = None if job.settings.stream else microphones.blocks
            far = reference_for(stack.enter_context(opened(job.reference)), first, ahead)

        listener = Listener(first.rate, 2) if job.report or job.labels else None

        def watched() -> Iterator[tuple[Floats, Floats]]:
            nonlocal done
            for pair in _separated(job, microphones.blocks, far, first.rate):
                yield pair
                if listener:
                    listener.hear(*pair)
                done += len(pair[0])
                progress(done / first.frames if first.frames else 0)

        staging = stack.enter_context(staged())
        encodings = map(Encoding.like, microphones.sources)
        sinks = [stack.enter_context(sink(staging, path, next(encodings), 2 // len(outputs))) for path in outputs]
        microphones.write(watched(), sinks)
        if listener:
            _describe(job, listener, staging)
    summary = {"inputs": list(job.inputs), "outputs": outputs, "method": job.settings.method}
    return {**summary, "rate": first.rate, "seconds": round(done / first.rate, 3), **microphones.facts}
