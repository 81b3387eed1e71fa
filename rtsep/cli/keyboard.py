"""The keys that `rtsep live` takes."""

import os
import select
import sys
import termios
import tty
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any


@contextmanager
def keyboard() -> Iterator[Callable[[float], str]]:
    """Yields a function that waits so many seconds for keys. A job in the background leaves the terminal alone."""
    with ExitStack() as stack:
        watched = []
        if sys.stdin.isatty() and sys.stderr.isatty() and _in_foreground():
            stack.callback(_restore, termios.tcgetattr(sys.stdin))
            tty.setcbreak(sys.stdin)
            watched.append(sys.stdin.fileno())
        yield lambda seconds: "".join(
            os.read(ready, 16).decode(errors="ignore").lower() for ready in select.select(watched, [], [], seconds)[0]
        )


def _in_foreground() -> bool:
    try:
        return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    except OSError:  # not this process's controlling terminal, so reading it stops nobody
        return True


def _restore(mode: list[Any]) -> None:
    if sys.stdin.isatty():  # it may have been closed
        termios.tcsetattr(sys.stdin, termios.TCSANOW, mode)
