"""How a folder's outputs were made, so that a rerun knows what is up to date, and what the user has edited since.

Each recording has a small JSON file in a hidden folder beside its outputs.
"""

import hashlib
import json
import os
from collections.abc import Iterable
from dataclasses import MISSING, asdict, dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any

from rtsep.audio.staging import Stamp, staged, stamp

FOLDER = ".rtsep"


@dataclass(frozen=True)
class Fingerprint:
    sha256: str
    stamp: Stamp

    @classmethod
    def of(cls, path: Path, earlier: "Fingerprint | None" = None) -> "Fingerprint":
        """The file is read only if its stamp has changed, as it also does in a copy."""
        now = stamp(path)
        if earlier and earlier.stamp == now:
            return earlier
        with path.open("rb") as file:
            return cls(hashlib.file_digest(file, "sha256").hexdigest(), now)


def chosen(options: Any, leaving_out: Iterable[str] = ()) -> dict[str, Any]:
    """A dataclass's fields as JSON would give them back. Defaults are left out, so a new option changes nothing."""
    found = {}
    for field in (field for field in fields(options) if field.name not in leaving_out):
        value = getattr(options, field.name)
        if value != (field.default if field.default_factory is MISSING else field.default_factory()):
            found[field.name] = chosen(value) if is_dataclass(value) else json.loads(json.dumps(value, default=str))
    return found


def normal(path: Path) -> Path:
    return Path(os.path.normpath(path.absolute()))


def seen_from(folder: Path, path: Path) -> str:
    """The way there, if there is one: Windows has none from one drive to another."""
    return (Path(os.path.relpath(path, folder)) if normal(path).drive == normal(folder).drive else path).as_posix()


def places_of(path: Path, folder: Path) -> list[str]:
    """Where an input is, in two ways. One still holds if the outputs are moved, and the other if all is."""
    return [str(path.resolve()), seen_from(folder.resolve(), path.resolve())]


@dataclass(frozen=True)
class Record:
    places: list[str]  # of the first input
    options: dict[str, Any]
    inputs: dict[str, Fingerprint]  # by name
    outputs: dict[str, Fingerprint]  # the tracks, by name
    extras: dict[str, Fingerprint]  # labels, clips and so on, by their way from the tracks
    outdated: list[str]  # those of the extras that the last run did not make

    @classmethod
    def load(cls, folder: Path, name: str) -> "Record | None":
        """None if there is none that can be understood. The outputs then count as the user's."""
        try:
            saved = json.loads((folder / FOLDER / f"{name}.json").read_bytes())
            inputs, outputs, extras = (
                {name: Fingerprint(file["sha256"], tuple(file["stamp"])) for name, file in files.items()}
                for files in (saved["inputs"], saved["outputs"], saved.get("extras", {}))
            )
            outputs = {Path(name).name: file for name, file in outputs.items()}
            places, outdated = list(map(str, saved["places"])), list(map(str, saved.get("outdated", ())))
            return cls(places, saved["options"], inputs, outputs, extras, outdated) if outputs else None
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            return None

    def save(self, folder: Path, name: str) -> None:
        with staged(force=True) as staging:
            staging.draft(folder / FOLDER / f"{name}.json").write_text(json.dumps(asdict(self), indent=1))


def recorded_outputs(folder: Path) -> set[Path]:
    """All the files that a folder's run has made for the recordings whose tracks are here."""
    records = (Record.load(folder, path.stem) for path in (folder / FOLDER).glob("*.json"))
    return {normal(folder / name) for record in records if record for name in (*record.outputs, *record.extras)}
