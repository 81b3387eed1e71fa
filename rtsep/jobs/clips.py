"""A file for each turn, for a transcriber, and the table of them."""

import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rtsep.audio.staging import Staging
from rtsep.audio.writing import Encoding, file_sink
from rtsep.core.blocks import BLOCK
from rtsep.core.names import in_file_name
from rtsep.core.spool import Spool
from rtsep.report.labels import as_csv
from rtsep.separation.speech import Turn

# All in seconds.
MARGIN, LONGEST_MARGIN = 0.25, 1  # that a clip has on either side of its turn
QUIET = 0.03  # that are listened to at a time, for a place to cut

AS_QUIET = 4  # times the least power that was found


def _cut(tracks: Spool, rate: int, talker: int, edge: float, neighbour: float) -> int:
    """The frame at which a clip ends beyond an edge of its turn, and before the talker's next turn.

    A label can miss a soft syllable, so this is the first quiet spot past the margin, or else the last one before it.
    """
    way, room, size = (1 if neighbour > edge else -1), abs(neighbour - edge), round(QUIET * rate)
    start, end = (min(max(round((edge + way * far) * rate), 0), len(tracks)) for far in (0, min(room, LONGEST_MARGIN)))
    samples = tracks[min(start, end) : max(start, end)][::way, talker]
    if len(samples) < size or (end in (0, len(tracks)) and len(samples) < LONGEST_MARGIN * rate / 2):
        return end
    powers = samples[: len(samples) // size * size].reshape(-1, size).var(1)
    spots = size * np.flatnonzero(powers <= AS_QUIET * powers.min()) + size // 2
    return start + way * int(next(iter(spots[spots >= min(MARGIN, room / 2) * rate]), spots[-1]))


def _spans(tracks: Spool, rate: int, turns: Sequence[Turn]) -> dict[Turn, list[int]]:
    spans = {}
    for k in {turn.talker for turn in turns}:
        own = [turn for turn in turns if turn.talker == k]
        befores, afters = [-np.inf, *(turn.end for turn in own)], [*(turn.start for turn in own[1:]), np.inf]
        for turn, before, after in zip(own, befores, afters, strict=False):
            spans[turn] = [_cut(tracks, rate, k, *edge) for edge in ((turn.start, before), (turn.end, after))]
    return spans


@dataclass(frozen=True)
class Clips:
    folder: Path
    stem: str  # of the recording

    @property
    def table(self) -> Path:
        return self.folder / f"{self.stem}.clips.csv"

    def existing(self) -> list[Path]:
        """Those of an earlier run, which has left its table."""
        pattern = re.compile(rf"{re.escape(self.stem)}\.\d{{5,}}\..+\.wav")
        return [path for path in self.folder.iterdir() if pattern.fullmatch(path.name)] if self.table.is_file() else []

    @contextmanager
    def _scratch(self, staging: Staging, afterwards: ExitStack) -> Iterator[Path]:
        """One hidden folder for all the drafts: a lock for each would be more files than a process may have open."""
        scratch = staging.draft(self.table).with_suffix(".clips")
        for abandoned in self.folder.glob(".rtsep-*.clips"):
            if not abandoned.with_suffix(".lock").exists():
                shutil.rmtree(abandoned, ignore_errors=True)
        with ExitStack() as on_failure:
            scratch.mkdir()
            on_failure.callback(shutil.rmtree, scratch, ignore_errors=True)
            yield scratch
            afterwards.push(on_failure.pop_all())

    def write(
        self,
        staging: Staging,
        afterwards: ExitStack,
        tracks: Spool,
        like: Encoding,
        turns: Sequence[Turn],
        names: Sequence[str],
    ) -> list[Path]:
        """`afterwards` is closed once the staging has ended. Returns the clips."""
        rate, spans, rows, paths = like.rate, _spans(tracks, like.rate, turns), [], []
        with self._scratch(staging, afterwards) as scratch:
            for number, turn in enumerate(turns, 1):
                (start, end), name = spans[turn], names[turn.talker]
                paths.append(path := self.folder / f"{self.stem}.{number:05}.{in_file_name(name)}.wav")
                staging.drafts[path] = scratch / str(number)
                with file_sink(staging.drafts[path], path, Encoding(rate, like.subtype), 1) as sink:
                    for first in range(start, end, BLOCK):
                        sink.write(tracks[first : min(first + BLOCK, end)][:, [turn.talker]])
                file = path.name if path.name[0].isalnum() else f"./{path.name}"  # still a path, and no formula
                rows.append([file, name, turn.start, turn.end, start / rate, end / rate])
            header = ["file", "talker", "start", "end", "clip_start", "clip_end"]
            staging.drafts[self.table].write_bytes(as_csv([header, *rows]).encode(errors="replace"))
        return paths
