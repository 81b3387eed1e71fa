"""Who spoke when, as text for other programs. A name is never markup or a formula in it."""

import csv
import html
import io
import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from rtsep.separation.speech import Turn

NAMED_IN_FULL = ".json", ".csv", ".srt", ".vtt"  # the other formats call the talkers what their files do
_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_SRT_MARKUP = str.maketrans("<>{}\\", "\uff1c\uff1e\uff5b\uff5d\uff3c")  # SRT has no escapes, so these look alike


def as_csv(rows: Iterable[Sequence[object]]) -> str:
    def cell(value: object) -> str:
        return f"{value:.3f}" if isinstance(value, float) else "'" * bool(_FORMULA.match(str(value))) + str(value)

    csv.writer(file := io.StringIO(), lineterminator="\n").writerows(map(cell, row) for row in rows)
    return file.getvalue()


def _cue(turn: Turn, decimal_mark: str) -> str:
    times = (round(1000 * seconds) for seconds in (turn.start, turn.end))
    clocks = (f"{ms // 3_600_000:02}:{ms // 60_000 % 60:02}:{ms // 1000 % 60:02}.{ms % 1000:03}" for ms in times)
    return " --> ".join(clocks).replace(".", decimal_mark)


def as_labels(turns: Sequence[Turn], names: Sequence[str], path: Path, recording: str) -> str:
    """In the format of the path's extension, and else in Audacity's."""
    match path.suffix.lower():
        case ".json":
            rows = [{"talker": names[t.talker], "start": round(t.start, 3), "end": round(t.end, 3)} for t in turns]
            return "[" + ",".join(f"\n {json.dumps(row)}" for row in rows) + "\n]\n"
        case ".csv":
            return as_csv([["talker", "start", "end"], *([names[t.talker], t.start, t.end] for t in turns)])
        case ".srt":
            texts = [name.translate(_SRT_MARKUP) for name in names]
            return "".join(f"{n}\n{_cue(t, ',')}\n{texts[t.talker]}\n\n" for n, t in enumerate(turns, 1))
        case ".vtt":
            texts = ["<v {0}>{0}".format(html.escape(name, quote=False)) for name in names]
            return "WEBVTT\n\n" + "".join(f"{_cue(t, '.')}\n{texts[t.talker]}\n\n" for t in turns)
        case ".rttm":
            title, *texts = (re.sub(r"\s", "_", text) for text in (recording, *names))  # its fields end at spaces
            line = "SPEAKER {} 1 {:.3f} {:.3f} <NA> <NA> {} <NA> <NA>\n"
            return "".join(line.format(title, t.start, t.end - t.start, texts[t.talker]) for t in turns)
    return "".join(f"{t.start:.3f}\t{t.end:.3f}\t{names[t.talker]}\n" for t in turns)
