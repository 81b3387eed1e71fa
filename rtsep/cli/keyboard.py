"""The keys that `rtsep live` takes."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

KeyReader = Callable[[float], str]


@contextmanager
def keyboard() -> Iterator[KeyReader]:
    """Yields a function that waits so many seconds for keys. A job in the background leaves the terminal alone."""
    with ExitStack() as stack:
        read = _terminal(stack) if sys.stdin.isatty() and sys.stderr.isatty() else _no_keys
        yield lambda seconds: read(seconds).lower()


def _no_keys(seconds: float) -> str:
    time.sleep(seconds)
    return ""


if sys.platform == "win32":
    import msvcrt

    def _terminal(stack: ExitStack) -> KeyReader:
        return _console_keys

    def _console_keys(seconds: float) -> str:
        time.sleep(seconds)
        keys = b""
        while msvcrt.kbhit():
            if (key := msvcrt.getch()) in b"\0\xe0":  # a special key, and a letter follows: Page Down has Q
                msvcrt.getch()
            else:
                keys += key
        return keys.decode(errors="ignore")

else:
    import select
    import termios
    import tty

    def _terminal(stack: ExitStack) -> KeyReader:
        if not _in_foreground():
            return _no_keys
        stack.callback(_restore, termios.tcgetattr(sys.stdin))
        tty.setcbreak(sys.stdin)
        return lambda seconds: "".join(
            os.read(ready, 16).decode(errors="ignore")
            for ready in select.select([sys.stdin.fileno()], [], [], seconds)[0]
        )

    def _in_foreground() -> bool:
        try:
            return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
        except OSError:  # not this process's controlling terminal, so reading it stops nobody
            return True

    def _restore(mode: list[Any]) -> None:
        if sys.stdin.isatty():  # it may have been closed
            termios.tcsetattr(sys.stdin, termios.TCSANOW, mode)
