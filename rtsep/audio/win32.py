"""The calls on Windows' file handles that Python does not wrap."""

import ctypes
import msvcrt
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from ctypes import wintypes
from pathlib import Path

assert sys.platform == "win32"

PATIENCE = 2  # seconds for which a virus scanner or an indexer may keep a file open

_READ_ATTRIBUTES, _DELETE, _SHARE_NOTHING, _SHARE_ALL, _OPEN_EXISTING = 0x80, 0x10000, 0, 7, 3
_SHARING_VIOLATION, _BASIC_INFO, _PROTECT_FROM_CLOSE = 32, 0, 2

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateFileW.restype = ctypes.c_ssize_t


@contextmanager
def _opened(path: Path, access: int, sharing: int) -> Iterator[wintypes.HANDLE]:
    if (handle := _kernel.CreateFileW(str(path), access, sharing, None, _OPEN_EXISTING, 0, None)) == -1:
        raise OSError(None, ctypes.FormatError(code := ctypes.get_last_error()), str(path), code)
    try:
        yield wintypes.HANDLE(handle)
    finally:
        _kernel.CloseHandle(wintypes.HANDLE(handle))


def change_time(path: Path) -> int:
    """What st_ctime is elsewhere, in ticks: here that is the time of creation. 0 where it is not kept."""
    times = (ctypes.c_int64 * 5)()  # created, read, written, changed; and the attributes
    with _opened(path, _READ_ATTRIBUTES, _SHARE_ALL) as handle:
        _kernel.GetFileInformationByHandleEx(handle, _BASIC_INFO, times, ctypes.sizeof(times))
    return int(times[3])


def stays_open(path: Path) -> bool:
    """Whether a program keeps the file open, so that it cannot be renamed or replaced."""
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        try:
            with _opened(path, _DELETE, _SHARE_NOTHING):
                return False
        except OSError as error:
            if error.winerror != _SHARING_VIOLATION:
                return False
        time.sleep(0.05)
    return True


def protect_handle(descriptor: int) -> None:
    """The handle stays valid for those who have it, even if the descriptor is pointed elsewhere."""
    with suppress(OSError):
        handle = wintypes.HANDLE(msvcrt.get_osfhandle(descriptor))
        _kernel.SetHandleInformation(handle, _PROTECT_FROM_CLOSE, _PROTECT_FROM_CLOSE)
