"""What a shell does for a command elsewhere, and the command must do itself on Windows."""

import glob
import io
import os
import sys


def expanded(word: str) -> list[str]:
    """Only ~, * and ?. Click would also expand brackets, $ and %, which files have in their names."""
    word = os.path.expanduser(word) if word[:2] in ("~/", "~\\") else word  # noqa: PTH111
    matches = glob.glob(word.replace("[", "[[]")) if {"*", "?"} & set(word) else []  # noqa: PTH207
    return sorted(matches) or [word]


def arguments() -> list[str]:
    return [name for word in sys.argv[1:] for name in expanded(word)] if sys.platform == "win32" else sys.argv[1:]


def write_utf8() -> None:
    """Text that is redirected would be in a code page, which lacks most of the letters that a name may have."""
    for stream in sys.stdout, sys.stderr:
        if sys.platform == "win32" and isinstance(stream, io.TextIOWrapper) and "PYTHONIOENCODING" not in os.environ:
            stream.reconfigure(encoding="utf-8", errors=stream.errors)
