"""Who spoke when, as text for other programs."""

import re
from pathlib import Path

from rtsep.separation.speech import Turn


def as_labels(turns: list[Turn], path: Path, recording: str) -> str:
    """RTTM for a path that ends in .rttm, and Audacity's labels for any other."""
    if path.suffix.lower() != ".rttm":
        return "".join(f"{turn.start:.3f}\t{turn.end:.3f}\ttalker{turn.talker + 1}\n" for turn in turns)
    name = re.sub(r"\s", "_", recording)  # RTTM splits its fields at spaces
    return "".join(
        f"SPEAKER {name} 1 {turn.start:.3f} {turn.end - turn.start:.3f} <NA> <NA> talker{turn.talker + 1} <NA> <NA>\n"
        for turn in turns
    )
