"""Hidden files for work in progress. Their process holds a lock for each, so those of a killed run can be told apart.

The lock is on a file of its own, because on a Windows share it would keep even its holder from opening the draft.
"""

import secrets
import socket
import sys
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

ABANDONED = 24 * 3600  # seconds after which another machine's draft is given up: its lock may not show from here
_OURS = f".rtsep-{zlib.crc32(socket.gethostname().encode()):08x}-"


def _remove(draft: Path) -> None:
    for path in draft, draft.with_suffix(".lock"):
        with suppress(OSError):
            path.unlink()


if sys.platform == "win32":

    def _hold(lock: BinaryIO) -> None:
        """To be open is enough: until it is closed, it cannot be removed."""

    def _remove_unless_held(draft: Path) -> None:
        draft.with_suffix(".lock").unlink(missing_ok=True)
        _remove(draft)

else:
    import fcntl

    def _hold(lock: BinaryIO) -> None:
        with suppress(OSError):  # where there are no locks, a sweep cannot get one either
            fcntl.flock(lock, fcntl.LOCK_EX)

    def _remove_unless_held(draft: Path) -> None:
        with draft.with_suffix(".lock").open("ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            _remove(draft)


def sweep(folder: Path) -> None:
    """Removes the drafts that no running process holds."""
    for path in (path for path in folder.glob(".rtsep-*") if path.suffix in (".part", ".lock")):
        with suppress(OSError):
            if path.is_file() and (path.name.startswith(_OURS) or time.time() - path.stat().st_mtime > ABANDONED):
                _remove_unless_held(path.with_suffix(".part"))


@contextmanager
def draft_in(folder: Path, mode: int = 0o666) -> Iterator[Path]:
    """An empty file, which is removed afterwards unless it has been renamed."""
    sweep(folder)
    while True:
        draft = folder / f"{_OURS}{secrets.token_hex(6)}.part"
        try:
            with draft.with_suffix(".lock").open("xb") as lock:
                _hold(lock)
                if draft.with_suffix(".lock").exists():  # or else a sweep came before the lock
                    draft.touch(mode, exist_ok=False)
                    yield draft
                    return
        finally:
            _remove(draft)
