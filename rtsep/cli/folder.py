"""rtsep separate, on a folder."""

import os
import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

import click

from rtsep.cli.options import print_json
from rtsep.cli.progress import progress_bar
from rtsep.cli.workers import processes
from rtsep.errors import InputError
from rtsep.jobs.folder import run_jobs
from rtsep.jobs.job import Job


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: install rtsep with its `dask` extra") from None
    try:
        client = Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        yield client.get_executor(pure=False)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def separate_all(jobs: list[Job], workers: int | None, scheduler: str | None, as_json: bool) -> None:
    counts, failures, unrecorded, summaries = Counter[str](), [], 0, []
    executor = _cluster(scheduler) if scheduler else processes(min(workers or _cores(), len(jobs)))
    with executor as running, progress_bar(f"Separating {len(jobs)} recordings") as progress:
        for result in run_jobs(jobs, running):
            counts[result["status"]] += 1
            failures += [result["error"]] if "error" in result else []
            summaries += [f"{result['title']}: {result['summary']}"] if "summary" in result else []
            unrecorded += "warning" in result
            progress(counts.total() / len(jobs))
            if as_json:
                print_json(result)
    for summary in sorted(summaries):
        click.echo(summary, err=True)
    click.echo(f"{counts['done']} separated, {counts['skipped']} already done, {counts['failed']} failed", err=True)
    if unrecorded:
        click.echo(
            f"{unrecorded} of those done before have no record of their input and options, and were kept as they are; "
            "--force separates all again",
            err=True,
        )
    if failures:
        raise InputError("\n  ".join(["these could not be separated:", *sorted(failures)]))
