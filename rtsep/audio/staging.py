"""Outputs appear whole and together, or not at all, and replace only what they were allowed to."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from rtsep.audio.drafts import draft_in
from rtsep.errors import InputError

if sys.platform == "win32":
    from rtsep.audio import win32

Stamp = tuple[int, int, int]
Force = bool | Mapping[Path, Stamp]
"""What may be replaced: anything, nothing, or these files as long as they keep these stamps."""


class OutputExistsError(InputError):
    outputs: list[Path]  # all that were asked for


def stamp(path: Path) -> Stamp:
    """Changes whenever the file does."""
    status = path.stat()
    if sys.platform == "win32":
        return status.st_size, status.st_mtime_ns, win32.change_time(path)
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _check_closed(path: Path, destination: Path) -> None:
    if sys.platform == "win32" and win32.stays_open(path):
        raise InputError(f"cannot write {destination}: another program has it open; close it there")


def _may_replace(path: Path, force: Force) -> bool:
    return force if isinstance(force, bool) else path.is_file() and force.get(path) == stamp(path)


def check_outputs(outputs: Iterable[Path], inputs: Iterable[Path], force: Force) -> None:
    """Before the work starts. An input is never replaced, and any other file only by force."""
    outputs, inputs, seen = list(outputs), [path for path in inputs if path.exists()], set()
    for output in outputs:
        if output.resolve() in seen:
            raise InputError(f"two outputs would both be {output}; name another with -o")
        seen.add(output.resolve())
        if os.path.lexists(output):
            if output.exists() and any(output.samefile(path) for path in inputs):
                raise InputError(f"{output} is an input, and rtsep never replaces one; name another output")
            if output.exists() and not output.is_file():
                raise InputError(f"{output} is not a regular file; name another output")
            if not _may_replace(output, force):
                error = OutputExistsError(f"{output} exists; add --force to replace it")
                error.outputs = outputs
                raise error
            _check_closed(output, output)


class Staging:
    """Hands out hidden files beside their destinations, for `staged` to rename or remove."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self.drafts: dict[Path, Path] = {}
        self.new_folders: list[Path] = []
        self.latest: Path | None = None  # the destination that a failure is put down to

    def draft(self, destination: Path) -> Path:
        self.latest = destination
        self.new_folders[:0] = [folder for folder in destination.absolute().parents if not folder.exists()]
        destination.parent.mkdir(parents=True, exist_ok=True)
        self.drafts[destination] = self._stack.enter_context(draft_in(destination.parent))
        return self.drafts[destination]

    def commit(self, force: Force) -> None:
        """Every free name is claimed first. That fails if a file has appeared there, also where links do not exist."""
        with ExitStack() as undo:
            for destination in (path for path in self.drafts if not _may_replace(path, force)):
                try:
                    destination.touch(exist_ok=False)
                except FileExistsError:
                    raise InputError(
                        f"{destination} appeared or changed while rtsep was working, and is left as it is; "
                        "name another output, or add --force to replace it"
                    ) from None
                undo.callback(destination.unlink)
            for destination, draft in self.drafts.items():
                _check_closed(draft, destination)
                _check_closed(destination, destination)
            for destination, draft in self.drafts.items():
                self.latest = destination
                draft.replace(destination)
            undo.pop_all()


@contextmanager
def staged(force: Force) -> Iterator[Staging]:
    """`force` is what `check_outputs` was given."""
    staging = Staging(stack := ExitStack())
    try:
        with stack:
            yield staging
            staging.commit(force)
    except BaseException as error:
        for folder in staging.new_folders:
            if folder.is_dir() and not any(folder.iterdir()):
                folder.rmdir()
        if isinstance(error, OSError) and not isinstance(error, BrokenPipeError):
            where = staging.latest or error.filename or "the output"
            raise InputError(f"cannot write {where}: {os.strerror(error.errno) if error.errno else error}") from None
        raise
