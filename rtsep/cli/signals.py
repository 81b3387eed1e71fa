"""What a command does when it is asked to end."""

import signal
import sys

if sys.platform == "win32":
    HANG_UP = signal.SIGBREAK  # Ctrl-Break
    FROM_KEYBOARD = signal.SIGINT, signal.SIGBREAK
else:
    HANG_UP = signal.SIGHUP
    FROM_KEYBOARD = (signal.SIGINT,)


def unwind_on_signals() -> None:
    """So that no draft is left behind."""
    for ending in (signal.SIGTERM, HANG_UP):
        if signal.getsignal(ending) == signal.SIG_DFL:
            signal.signal(ending, lambda number, _: sys.exit(128 + number))


def catch_signals() -> list[int]:
    """From now on they are only listed, so that none interrupts the finishing of the files or the tidying up."""
    asked: list[int] = []
    for ending in (signal.SIGINT, signal.SIGTERM, HANG_UP):
        if ending != HANG_UP or signal.getsignal(ending) != signal.SIG_IGN:
            signal.signal(ending, lambda number, _: asked.append(number))
    return asked
