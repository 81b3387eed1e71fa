"""Separates every recording in a folder, on any executor."""

import logging
import os
import re
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import Executor, Future
from dataclasses import replace
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from rtsep.audio.drafts import sweep
from rtsep.audio.writing import FOREIGN, FORMATS, is_audio_name
from rtsep.errors import InputError
from rtsep.jobs.records import recorded_outputs
from rtsep.jobs.rerun import bring_up_to_date
from rtsep.jobs.separate import Job
from rtsep.separation.settings import Settings

log = logging.getLogger("rtsep")

OWN_OUTPUT = re.compile(r"\.talker[1-8]$")


def _walk(top: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder once, with its files, but nothing hidden. Links are followed last, and never to a folder above."""
    seen, starts = set(top.resolve().parents), deque([top])
    while starts:
        for parent, folders, names in os.walk(starts.popleft(), onerror=_say_left_out):
            if (real := Path(parent).resolve()) in seen:
                folders.clear()
                continue
            seen.add(real)
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            starts += (Path(parent, name) for name in folders if Path(parent, name).is_symlink())
            yield Path(parent), sorted(name for name in names if not name.startswith("."))


def _say_left_out(error: OSError) -> None:
    log.warning("%s is left out: %s", error.filename, error.strerror)


def _recordings(folder: Path, names: list[str]) -> list[Path]:
    outputs = recorded_outputs(folder)
    paths = (folder / name for name in names if name not in outputs)
    audio = (path for path in paths if path.suffix.lower() in (*FORMATS, *FOREIGN) and not path.is_fifo())
    return [path for path in audio if not OWN_OUTPUT.search(path.stem)]


def folder_jobs(folder: Path, output: Path | None, template: Job) -> list[Job]:
    """A job for each recording in the folder and below it, but not for hidden files or earlier outputs."""
    if output and is_audio_name(output):
        raise InputError(f"the outputs of a folder go in a folder, not in {output}")
    jobs = []
    for parent, names in _walk(folder):
        paths, target = _recordings(parent, names), ((output or folder) / parent.relative_to(folder)).absolute()
        stems = Counter(path.stem.casefold() for path in paths)
        for path in paths:
            shares_stem = stems[path.stem.casefold()] > 1
            jobs.append(
                replace(
                    template, inputs=[path.absolute()], output=target, threads=1, split=True, shares_stem=shares_stem
                )
            )
    if not jobs:
        raise InputError(f"{folder} holds no recordings")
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


def run_jobs(jobs: list[Job], executor: Executor) -> Iterator[dict[str, Any]]:
    """One result for each job, as it ends."""
    for folder in {job.output for job in jobs if job.output}:
        sweep(folder)
    futures, ended = {}, SimpleQueue[Future[dict[str, Any]]]()
    try:
        for job in jobs:
            futures[future := executor.submit(_attempt, job)] = job
            future.add_done_callback(ended.put)  # as_completed would wait for ever for one that was cancelled
        for future in (ended.get() for _ in jobs):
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
    channels: list[int] | None = None,
    force: bool = False,
) -> list[dict[str, Any]]:
    """Separates every recording in `folder` into a mono file for each talker, in `output` or beside it.

    Each file is one task, of one thread, on `executor`; its workers must see the same paths. Returns a result for each
    file, whose "status" is "done", "skipped" (its outputs are up to date) or "failed" (with an "error").
    """
    template = Job([], None, settings or Settings(), channels, force)
    return list(run_jobs(folder_jobs(Path(folder), Path(output) if output else None, template), executor))
