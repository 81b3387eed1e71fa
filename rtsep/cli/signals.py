"""What a command does when it is asked to end."""

import signal
import sys


def unwind_on_signals() -> None:
    """So that no draft is left behind."""
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) == signal.SIG_DFL:
            signal.signal(ending, lambda number, _: sys.exit(128 + number))


def catch_signals() -> list[int]:
    """From now on they are only listed, so that none interrupts the finishing of the files or the tidying up."""
    asked: list[int] = []
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if ending != signal.SIGHUP or signal.getsignal(ending) != signal.SIG_IGN:
            signal.signal(ending, lambda number, _: asked.append(number))
    return asked
