"""Hidden files for work in progress. Their process holds a lock on each, so those of a killed run can be told apart."""

import fcntl
import os
import secrets
import socket
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

ABANDONED = 24 * 3600  # seconds after which another machine's draft is given up: its lock may not show from here
_OURS = f".rtsep-{zlib.crc32(socket.gethostname().encode()):08x}-"


def sweep(folder: Path) -> None:
    """Removes the drafts that no running process holds."""
    for path in folder.glob(".rtsep-*.part"):
        with suppress(OSError):
            if path.is_file() and (path.name.startswith(_OURS) or time.time() - path.stat().st_mtime > ABANDONED):
                with path.open("r+b") as file:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    path.unlink()


@contextmanager
def draft_in(folder: Path, mode: int = 0o666) -> Iterator[Path]:
    """An empty file, which is removed afterwards unless it has been renamed."""
    sweep(folder)
    while True:
        path = folder / f"{_OURS}{secrets.token_hex(6)}.part"
        try:
            with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                with suppress(OSError):  # where there are no locks, a sweep cannot get one either
                    fcntl.flock(file, fcntl.LOCK_EX)
                if path.exists():  # or else a sweep came before the lock
                    yield path
                    return
        finally:
            with suppress(OSError):
                path.unlink()
