"""Audio that waits in a temporary file, so that memory does not grow with it."""

import math
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Self

import numpy as np

from rtsep.core.arrays import Floats
from rtsep.core.blocks import BLOCK
from rtsep.errors import InputError


class Spool:
    """Grows at its end, and is sliced like an array of (frames, *frame_shape). Use it in a `with` statement."""

    def __init__(self, *frame_shape: int, folder: Path | None = None) -> None:
        self._folder = folder or Path(tempfile.gettempdir())
        self._file = tempfile.TemporaryFile(buffering=0, prefix="rtsep-", dir=self._folder)  # noqa: SIM115
        self._frames, self._frame_shape = 0, frame_shape
        self._frame_bytes = math.prod(frame_shape) * np.dtype(np.float32).itemsize

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def __len__(self) -> int:
        return self._frames

    def append(self, block: Floats) -> None:
        self._file.seek(self._frames * self._frame_bytes)
        unwritten = np.ascontiguousarray(block, np.float32).reshape(-1).view(np.uint8).data
        try:
            while unwritten:
                unwritten = unwritten[self._file.write(unwritten) :]
        except OSError as error:
            raise InputError(f"cannot keep the audio in {self._folder} while working: {error.strerror}") from None
        self._frames += len(block)

    def extend(self, blocks: Iterable[Floats]) -> Self:
        for block in blocks:
            self.append(block)
        return self

    def __getitem__(self, span: slice) -> Floats:
        start, stop, _ = span.indices(self._frames)
        out = np.empty((max(0, stop - start), *self._frame_shape), np.float32)
        self._file.seek(start * self._frame_bytes)
        self._file.readinto(out.reshape(-1).data)
        return out

    def blocks(self) -> Iterator[Floats]:
        return (self[start : start + BLOCK] for start in range(0, self._frames, BLOCK))

    def mapped(self) -> Floats:
        """All of it as an array. What is read of that stays in memory until the array is dropped."""
        return np.memmap(self._file, np.float32, "r", shape=(self._frames, *self._frame_shape))


Audio = Floats | Spool
