"""Separates every recording in a folder, on any executor."""

import logging
import os
import re
import stat
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from rtsep.audio.cards import Header, Recording, recordings_among, with_outer_mixdowns
from rtsep.audio.drafts import sweep
from rtsep.audio.lineup import Picks
from rtsep.audio.writing import FOREIGN, FORMATS, is_audio_name
from rtsep.core.names import names_somebody
from rtsep.errors import InputError
from rtsep.jobs.clips import Clips
from rtsep.jobs.job import Job
from rtsep.jobs.records import normal, recorded_outputs
from rtsep.jobs.rerun import bring_up_to_date
from rtsep.separation.settings import Settings

log = logging.getLogger("rtsep")

OWN_OUTPUT = re.compile(r"\.talker[1-8]$")


def _is_hidden(path: Path) -> bool:
    """On Windows that is an attribute, which a card's recycle bin has."""
    with suppress(OSError):
        if getattr(path.lstat(), "st_file_attributes", 0) & stat.FILE_ATTRIBUTE_HIDDEN:
            return True
    return path.name.startswith(".")


def _walk(top: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder once, with its files, but nothing hidden. Links are followed last, and never to a folder above."""
    seen, starts = set(top.resolve().parents), deque([top])
    while starts:
        for parent, folders, names in os.walk(starts.popleft(), onerror=_say_left_out):
            if (real := Path(parent).resolve()) in seen:
                folders.clear()
                continue
            seen.add(real)
            folders[:] = sorted(name for name in folders if not _is_hidden(Path(parent, name)))
            starts += (Path(parent, name) for name in folders if Path(parent, name).is_symlink())
            yield Path(parent), sorted(name for name in names if not _is_hidden(Path(parent, name)))


def _say_left_out(error: OSError) -> None:
    log.warning("%s is left out: %s", error.filename, error.strerror)


def _named_for(stem: str, given: Path, folder: Path, below: Path) -> Path:
    """A recording's own file for an option that names one: beside its tracks, unless the option names a folder too."""
    return (folder if given.parent == Path() else given.absolute().parent / below) / f"{stem}.{given.name.lstrip('.')}"


def _is_derived(path: Path, stems: set[str], reference: Path | None) -> bool:
    """Whether it is another file's reference, or a track, a mix or a clip that a run on one recording has made."""
    if reference and (path.name.endswith(f".{reference.name}") or path.resolve() == reference.resolve()):
        return True
    heads = [
        path.stem[: dot.start()] for dot in re.finditer(r"\.", path.stem) if names_somebody(path.stem[dot.end() :])
    ]
    ours = stems.intersection(heads) or any(Clips(path.parent, head).table.is_file() for head in heads)
    return bool(OWN_OUTPUT.search(path.stem) or (ours and Header.of(path).mono))


def recordings_in(top: Path, output: Path | None = None, reference: Path | None = None) -> list[Recording]:
    """Those in the folder and below it, but not hidden files or earlier outputs."""
    folders = list(_walk(top))
    mirrors = [(output or top) / parent.relative_to(top) for parent, _ in folders]
    outputs = {path for folder in {*mirrors, *(parent for parent, _ in folders)} for path in recorded_outputs(folder)}
    found = []
    for parent, names in folders:
        paths = (parent / name for name in names if normal(parent / name) not in outputs)
        audio = [path for path in paths if path.suffix.lower() in (*FORMATS, *FOREIGN) and not path.is_fifo()]
        stems = {path.stem for path in audio}
        found += recordings_among([path for path in audio if not _is_derived(path, stems, reference)])
    return with_outer_mixdowns(found)


def _job_for(recording: Recording, folder: Path, below: Path, shares_stem: bool, template: Job) -> Job:
    inputs, take = [path.absolute() for path in recording.files], recording.take
    job = replace(template, inputs=inputs, output=folder, threads=1, split=True, shares_stem=shares_stem, take=take)

    def own(given: Path) -> Path:
        return _named_for(job.stem, given, folder, below)

    reference = job.reference and job.reference.absolute()
    if reference and (beside := inputs[0].with_name(f"{job.stem}.{reference.name}")).exists():
        reference = beside
    report, mix, clips = (path and own(path) for path in (job.report, job.mix, job.clips))
    return replace(job, reference=reference, report=report, mix=mix, clips=clips, labels=tuple(map(own, job.labels)))


def folder_jobs(folder: Path, output: Path | None, template: Job) -> list[Job]:
    """A job for each recording, with files of its own in place of those that the template names."""
    if output and is_audio_name(output):
        raise InputError(f"the outputs of a folder go in a folder, not in {output}")
    if not (recordings := recordings_in(folder, output, template.reference)):
        raise InputError(f"{folder} holds no recordings")
    stems = [(found.files[0].parent, (found.take or found.files[0].stem).casefold()) for found in recordings]
    counts, jobs = Counter(stems), []
    for recording, (parent, stem) in zip(recordings, stems, strict=True):
        below = parent.relative_to(folder)
        jobs.append(
            _job_for(recording, ((output or folder) / below).absolute(), below, counts[parent, stem] > 1, template)
        )
    return jobs


def _failure(job: Job, message: str) -> dict[str, Any]:
    return {"status": "failed", "inputs": list(job.inputs), "error": message}


def _attempt(job: Job) -> dict[str, Any]:
    try:
        return bring_up_to_date(job)
    except InputError as error:
        return _failure(job, str(error))
    except OSError as error:
        return _failure(job, f"cannot read {error.filename or job.inputs[0]}: {error.strerror}")


def _result(job: Job, future: Future[dict[str, Any]]) -> dict[str, Any]:
    """A task that was cancelled, or whose worker died, must not end the other files."""
    if future.cancelled():
        return _failure(job, f"{job.inputs[0]}: its task was cancelled")
    return _failure(job, f"{job.inputs[0]}: {error!r}") if (error := future.exception()) else future.result()


def _next(ended: SimpleQueue[Future[dict[str, Any]]]) -> Future[dict[str, Any]]:
    """In short waits, because on Windows Ctrl-C does not end one."""
    while True:
        with suppress(Empty):
            return ended.get(timeout=0.1)


def run_jobs(jobs: list[Job], executor: Executor) -> Iterator[dict[str, Any]]:
    """One result for each job, as it ends."""
    for folder in {job.output for job in jobs if job.output}:
        sweep(folder)
    futures, ended = {}, SimpleQueue[Future[dict[str, Any]]]()
    try:
        for job in jobs:
            futures[future := executor.submit(_attempt, job)] = job
            future.add_done_callback(ended.put)  # as_completed would wait for ever for one that was cancelled
        for future in (_next(ended) for _ in jobs):
            yield _result(futures[future], future)
    finally:
        for future in futures:
            future.cancel()


def separate_folder(
    folder: str | Path,
    output: str | Path | None,
    executor: Executor,
    settings: Settings | None = None,
    *,
    channels: Picks | None = None,
    force: bool = False,
    names: Sequence[str] | None = None,
    align: bool = False,
    reference: str | Path | None = None,
    labels: str | Path | Sequence[str | Path] = (),
    report: str | Path | None = None,
    mix: str | Path | None = None,
    clips: str | Path | None = None,
) -> list[dict[str, Any]]:
    """Separates every recording in `folder` into a mono file for each talker, in `output` or beside it.

    Each recording is one task, of one thread, on `executor`; its workers must see the same paths. Returns a result for
    each, whose "status" is "done", "skipped" (its outputs are up to date) or "failed" (with an "error"). The keyword
    arguments are the options of `rtsep separate`.
    """
    output, reference, report, mix, clips = (Path(p) if p else None for p in (output, reference, report, mix, clips))
    template = Job(
        [],
        settings=settings or Settings(),
        channels=channels,
        force=force,
        reference=reference,
        names=[names] if isinstance(names, str) else names,
        align=align,
        report=report,
        labels=tuple(map(Path, [labels] if isinstance(labels, str | Path) else labels)),
        mix=mix,
        clips=clips,
    )
    return list(run_jobs(folder_jobs(Path(folder), output, template), executor))
