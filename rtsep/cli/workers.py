"""The processes that separate a folder's files. However the run ends, they end too, and take their drafts with them.

They watch a pipe from the parent, which closes when the parent gives up or is killed. A signal would not do: on
Windows, it ends another process on the spot.
"""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from rtsep.cli import show_messages
from rtsep.cli.signals import FROM_KEYBOARD

T = TypeVar("T")

GRACE = 5  # seconds that a worker has to remove its drafts
MOST = 61 if sys.platform == "win32" else sys.maxsize  # that Python can wait for at once

_idle, _dismissed = threading.Event(), threading.Event()  # in a worker


def _work(task: Callable[..., T], /, *arguments: Any, **options: Any) -> T:
    try:
        _idle.clear()
        if _dismissed.is_set():  # the pool's loop outlives a task's exit, and takes a queued one
            sys.exit(1)
        return task(*arguments, **options)
    finally:
        _rest()


def _rest() -> None:
    _idle.set()
    signal.signal(signal.SIGTERM, _unwind)


def _unwind(*_: object) -> None:
    """An idle worker waits for the pool to end it. If it left sooner, the pool would kill the rest as they tidy up."""
    if not (_idle.is_set() and _dismissed.is_set()):
        signal.signal(signal.SIGTERM, lambda *_: None)  # a second one would cut the tidying short
        sys.exit(1)


def _watch(line: Any) -> None:
    with suppress(EOFError, OSError):
        line.recv()
    _dismissed.set()
    signal.raise_signal(signal.SIGTERM)
    if parent := multiprocessing.parent_process():
        parent.join(GRACE)
    _idle.wait(GRACE)
    os._exit(1)


def _start(line: Any) -> None:
    """Only the parent answers Ctrl-C."""
    show_messages()
    for key in FROM_KEYBOARD:
        signal.signal(key, signal.SIG_IGN)
    _rest()
    threading.Thread(target=_watch, args=[line], daemon=True).start()


class _Pool(ProcessPoolExecutor):
    def submit(self, task: Callable[..., T], /, *arguments: Any, **options: Any) -> Future[T]:
        return super().submit(_work, task, *arguments, **options)


@contextmanager
def processes(count: int) -> Iterator[Executor]:
    theirs, ours = multiprocessing.Pipe(duplex=False)
    with theirs, ours, _Pool(min(count, MOST), multiprocessing.get_context("spawn"), _start, (theirs,)) as pool:
        try:
            yield pool
        except BaseException:
            ours.close()
            pool.shutdown(cancel_futures=True)
            raise
