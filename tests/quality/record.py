"""Scores that separation must keep. `python -m tests.quality.record` rewrites the record, and prints what changed."""

import json
from functools import cache
from pathlib import Path

import rtsep
from benchmarks.talks import KINDS, scores
from tests.support import RATE, voice

RECORD = Path(__file__).with_suffix(".json")
SECONDS, SETTLING = 24, 5
MODES = {
    "file": {},
    "file, linear": {"linear": True},
    "stream": {"stream": True},
    "stream, linear": {"stream": True, "linear": True},
}
# How much worse a score may get. Those that hang on a few moments get more than the 0.5 dB of the SNR.
ALLOWED = {"snr": 0.5, "worst": 1, "pauses": 2, "tone": 1, "kept": 20, "harmed": 3}
CASES = [f"{kind} / {mode}" for kind in KINDS for mode in MODES]


@cache
def talk(kind):
    return KINDS[kind].talk([voice(k, 30) for k in range(5)], SECONDS, list(KINDS).index(kind))


def measured(case):
    kind, mode = case.split(" / ")
    tracks = rtsep.separate(talk(kind).mix, RATE, **MODES[mode])
    return {name: round(value, 2) for name, value in scores(talk(kind), tracks, SETTLING * ("stream" in mode)).items()}


def recorded():
    return json.loads(RECORD.read_text())


def losses(before, after):
    """The scores that got worse by more than is allowed, each with both figures."""

    def merit(name, value):
        return -abs(value) if name in ("tone", "harmed") else value

    return {
        name: (before[name], after[name])
        for name, allowed in ALLOWED.items()
        if not merit(name, before[name]) - merit(name, after[name]) < allowed
    }


if __name__ == "__main__":
    old, new = recorded() if RECORD.exists() else {}, {case: measured(case) for case in CASES}
    for case, found in new.items():
        before = old.get(case, found)
        print(f"{case:34} SNR {found['snr']:5.1f} ({found['snr'] - before['snr']:+.1f})", losses(before, found) or "")
    RECORD.write_text("{\n" + ",\n".join(f"{json.dumps(case)}: {json.dumps(new[case])}" for case in CASES) + "\n}\n")
