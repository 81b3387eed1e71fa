"""What the talkers are called. The commands import this for their options, so it stays free of NumPy."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from rtsep.errors import InputError

AUTO = "auto"  # in place of names: those of the recorder's tracks
LONGEST = 80  # bytes of a name in a file name
_UNPRINTABLE = "Cc", "Cs", "Zl", "Zp"
_NOT_IN_FILE_NAMES = re.compile(r'[<>:"/\\|?*]')  # those of Windows include everybody else's
_NOBODY = re.compile(
    r"(tr|trk|track|ch|chan|channel|in|input|mic|microphone|iso|audio|line|mono|stereo|l|r|left|right|talker)?[\W\d_]*",
    re.IGNORECASE,
)


def numbered(count: int) -> list[str]:
    return [f"talker{k + 1}" for k in range(count)]


def printable(text: str) -> str:
    """On one line, and with nothing that steers a terminal."""
    return " ".join("".join(" " if unicodedata.category(c) in _UNPRINTABLE else c for c in text).split())


def in_file_name(name: str) -> str:
    """For the middle of a file name, where Windows reserves no words and minds no dots."""
    return _NOT_IN_FILE_NAMES.sub("_", name).encode()[:LONGEST].decode(errors="ignore")


def _key(name: str) -> str:
    """Equal for names that some file system, or some label format, takes for the same."""
    return unicodedata.normalize("NFC", in_file_name(name)).casefold().replace(" ", "_")


def given(names: Iterable[str], count: int) -> list[str]:
    """The user's names for so many talkers. An empty one stays talkerK."""
    names = list(map(printable, names))
    if len(names) != count:
        raise InputError(f"--names has {len(names)} name(s) for {count} microphones; give one for each")
    names = [name or plain for name, plain in zip(names, numbered(count), strict=True)]
    keys = list(map(_key, names))
    if twice := [name for name, key in zip(names, keys, strict=True) if keys.count(key) > 1]:
        raise InputError(f'"{twice[0]}" and "{twice[1]}" cannot be told apart in a file name; give different --names')
    return names


def names_somebody(track_name: str) -> bool:
    """False for what recorders call a track by themselves, such as Tr1 or MIC 2."""
    return not _NOBODY.fullmatch(printable(track_name))


def of_tracks(track_names: Sequence[str]) -> list[str]:
    """From a recorder's names for its tracks, which may be missing or alike."""
    plain = numbered(len(track_names))
    names = [printable(name) if names_somebody(name) else own for name, own in zip(track_names, plain, strict=True)]
    while len(set(keys := list(map(_key, names)))) < len(names):
        names = [f"{name[: LONGEST // 5]} {k + 1}" if keys.count(keys[k]) > 1 else name for k, name in enumerate(names)]
    return names
