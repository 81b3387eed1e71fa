"""Short conversations, and what desks and recorders make of them."""

from functools import cache
from pathlib import Path

import numpy as np
import soundfile as sf

from rtsep.evaluation.layouts import LAYOUTS
from rtsep.evaluation.simulation import simulate
from tests.audio.making import chunk, encoded, with_chunks
from tests.support import RATE, at, turns, voice


@cache
def podcast():
    return simulate(list(np.array([voice(0, 12), voice(1, 12)]) * turns(12, 3)), RATE, LAYOUTS["podcast"], snr=50)


@cache
def round_table(talkers, seconds):
    """Each speaks once."""
    floor = np.arange(at(seconds)) * talkers // at(seconds)
    return simulate([voice(k, seconds) * (floor == k) for k in range(talkers)], RATE, LAYOUTS["podcast"], snr=50)


def hiss(like, level=1e-4):
    return np.random.default_rng(1).normal(0, level, len(like))


def save(path, audio, names=(), subtype="FLOAT", rate=RATE):
    """With these track names in its iXML."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    tracks = "".join(f"<TRACK><NAME>{name}</NAME></TRACK>" for name in names)
    ixml = [chunk(b"iXML", f"<BWFXML><TRACK_LIST>{tracks}</TRACK_LIST></BWFXML>".encode())] * bool(names)
    Path(path).write_bytes(with_chunks(encoded(audio, subtype=subtype, rate=rate), *ixml))
    return Path(path)


def tracks_of(result):
    return np.column_stack([sf.read(path)[0] for path in result["outputs"]])
