"""Separates one recording into files."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from rtsep.audio.bleed import Pairs
from rtsep.audio.lineup import Lineup
from rtsep.audio.microphones import Microphones, microphones_of, pick_sources
from rtsep.audio.reading import STANDARD_STREAM, Source, opened
from rtsep.audio.recorders import Recorders
from rtsep.audio.staging import Staging, check_outputs, staged
from rtsep.audio.timelines import reference_for
from rtsep.audio.writing import FORMATS, LOSSY, Encoding, is_audio_name, sink
from rtsep.core.arrays import Floats
from rtsep.core.blocks import Blocks, Echoed, Tape, in_blocks
from rtsep.core.spool import Spool
from rtsep.echo.canceller import before_separation
from rtsep.errors import InputError
from rtsep.jobs.job import Job as Job
from rtsep.limits import MOST_CHANNELS, MOST_MICROPHONES, check_microphones
from rtsep.report import advice
from rtsep.report.figures import measure
from rtsep.report.labels import NAMED_IN_FULL, as_labels
from rtsep.report.listener import Levels, Listener
from rtsep.separation.recording import separate_blocks
from rtsep.separation.speech import SpeechLog, Turn


def _open_microphones(job: Job, stack: ExitStack) -> Microphones:
    """Whatever can be refused is, before the dear work of aligning."""
    if job.mix and (job.mix == STANDARD_STREAM or not is_audio_name(job.mix)):
        raise InputError(f"--mix takes a file with one of the extensions {' '.join(sorted(FORMATS))}, not {job.mix}")
    if job.clips and job.clips.exists() and not job.clips.is_dir():
        raise InputError(f"--clips takes a folder, and {job.clips} is a file")
    if len(job.inputs) > MOST_CHANNELS:
        check_microphones(len(job.inputs), "the recording")
    one = len(job.inputs) == 1
    files = [stack.enter_context(opened(path, as_it_arrives=one and job.settings.streams)) for path in job.inputs]
    sources = pick_sources(Lineup(files, files[0].name if one else job.title), job.channels, job.take is not None)
    each = Lineup(sources, job.title).channels
    outputs = job.outputs_for(each) if 2 <= len(each) <= MOST_MICROPHONES else []
    earlier_clips = job.clip_files.existing() if job.clip_files else []
    check_outputs([*outputs, *job.extras, *earlier_clips], [*job.inputs, *filter(None, [job.reference])], job.force)
    return microphones_of(sources, job.align or job.single_output is not None, job.take is not None)


def _separated(job: Job, microphones: Microphones, speech: SpeechLog, folder: Path | None) -> Pairs:
    """Blocks of the microphones, each with the same stretch of the talkers.

    Offline separation reads its input more than once, so whatever is dear to make waits on disk, in `folder`.
    """
    first, count, working, blocks = microphones.whole, len(microphones.sources), microphones.working, microphones.blocks
    with ExitStack() as stack:

        def kept(blocks: Blocks, *frame_shape: int) -> Blocks:
            if job.settings.streams:
                return blocks
            return stack.enter_context(Spool(*frame_shape, folder=folder)).extend(blocks()).blocks

        heard = kept(blocks, count) if isinstance(microphones, Recorders) or first.converted else blocks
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


def _encodings(job: Job, microphones: Microphones, names: Sequence[str]) -> list[Encoding]:
    """Of the outputs. One that follows the first input's timing has that input's start time and markers too."""
    sources, first = microphones.sources, Encoding.like(microphones.whole)
    tracks = tuple(names) if job.names else tuple(source.track_names[0] for source in sources)
    if job.single_output:
        return [first.with_tracks(tracks)]
    models = [replace(first, subtype=source.subtype) if job.align else Encoding.like(source) for source in sources]
    return [model.with_tracks((track,)) for model, track in zip(models, tracks, strict=True)]


def _write_labels(job: Job, staging: Staging, sources: Sequence[Source], turns: list[Turn]) -> None:
    in_full, as_in_files = job.talkers(sources)
    for path in job.labels:
        names = in_full if path.suffix.lower() in NAMED_IN_FULL else as_in_files
        text = as_labels(turns, names, path, job.take or job.inputs[0].stem)
        staging.draft(path).write_bytes(text.encode(errors="replace"))


def _write_mix(staging: Staging, path: Path, first: Source, tracks: Spool, turns: list[Turn]) -> float | None:
    from rtsep.jobs.mix import write_mix  # SciPy takes half a second

    encoding = Encoding.like(first).with_tracks(("Mix",))
    lossy = encoding.subtype_in(path.suffix.lower()) in LOSSY
    with sink(staging, path, encoding, 1) as file:
        loudness = write_mix(tracks, first.rate, turns, file, path.parent, lossy)
    return None if loudness is None else round(loudness, 1)


def _page(job: Job, listener: Listener, turns: list[Turn], names: list[str]) -> bytes:
    from rtsep.report.page import render, separation_section  # Matplotlib takes half a second

    title = job.take or ", ".join(path.name for path in job.inputs)
    return render([separation_section(title, listener, turns, {"Method": job.settings.method}, names)])


def separate_file(job: Job, progress: Callable[[float], None] = lambda _: None) -> dict[str, Any]:
    """Does the job, and returns what `--json` prints. `progress` is told the share that is done."""
    with ExitStack() as afterwards, ExitStack() as stack:
        microphones = _open_microphones(job, stack)
        sources, first, seconds = microphones.sources, microphones.whole, microphones.seconds
        outputs, names, count = job.outputs_for(sources), job.talkers(sources)[0], len(sources)
        speech, clips = SpeechLog(count, microphones.working), job.clip_files
        levels = (Listener if job.report else Levels)(first.rate, count, speech, job.settings.streams)
        folder, stale = None if outputs[0] == STANDARD_STREAM else outputs[0].parent, clips.existing() if clips else []

        staging = stack.enter_context(staged(job.force))
        encodings = zip(outputs, _encodings(job, microphones, names), strict=True)
        sinks = [stack.enter_context(sink(staging, path, like, count // len(outputs))) for path, like in encodings]
        tracks = stack.enter_context(Spool(count, folder=folder)) if job.mix or clips else None  # as the first input

        def watched() -> Pairs:
            as_first = microphones.as_first()
            for before, after in _separated(job, microphones, speech, folder):
                yield before, after
                levels.hear(before, after)
                if tracks is not None:
                    tracks.extend(as_first(after))
                progress(min(1, levels.frames / first.rate / seconds) if seconds else 0)

        microphones.write(watched(), sinks)
        turns, made = speech.turns(), dict[str, Any]()
        moved = (replace(t, start=microphones.in_first(t.start), end=microphones.in_first(t.end)) for t in turns)
        labelled = [turn for turn in moved if turn.end > turn.start]
        _write_labels(job, staging, sources, labelled)
        if job.report and isinstance(levels, Listener):
            staging.draft(job.report).write_bytes(_page(job, levels, turns, names))
        if job.mix and tracks is not None:
            made["mix_lufs"] = _write_mix(staging, job.mix, first, tracks, labelled)
        if clips and tracks is not None:
            made["clips"] = clips.write(staging, afterwards, tracks, Encoding.like(first), labelled, names)
        if isinstance(microphones, Recorders) and (microphones.together or tracks is not None):
            microphones.name_what_is_left_out()
        figures = measure(levels, turns, names)
        findings = advice.on_separation(levels, figures)
    for path in set(stale) - set(made.get("clips", ())):
        path.unlink(missing_ok=True)
    return {
        "inputs": list(job.inputs),
        "title": job.title,
        "outputs": outputs,
        "method": job.settings.method,
        "rate": first.rate,
        "seconds": round(levels.frames / first.rate, 3),
        **microphones.facts,
        "microphones": [{"input": source.path, "channel": source.channels[0] + 1} for source in sources],
        "extras": job.extras,
        **made,
        **figures.as_json(),
        "limits": list(map(str, findings)),
        "summary": advice.in_one_line(figures, findings),
    }
