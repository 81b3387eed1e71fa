"""A loudspeaker in a room, and how much of its echo a canceller removes."""

import numpy as np

from rtsep import EchoCanceller
from rtsep.evaluation.simulation import heard
from tests.support import RATE, at, power_db, scene, voice

SECONDS = 20
FAR = voice(0, SECONDS).astype(np.float32)[:, None]
HISS = 5e-4 * np.random.default_rng(0).standard_normal((len(FAR), 2))


def echo_of(far, path="response1"):
    return heard(far[:, 0], getattr(scene(), path) / np.linalg.norm(getattr(scene(), path)[:, 0]))


def cancelled(microphones, far=FAR, rate=RATE, **options):
    canceller = EchoCanceller(rate, microphones.shape[1], **options)
    padding = ((0, canceller.latency), (0, 0))
    assert canceller.latency <= 0.004 * rate
    return canceller.process(np.pad(microphones, padding), np.pad(far, padding))[canceller.latency :]


def reduction(echo, near, start, end=SECONDS, out=None, **options):
    """Damage to the near end counts against it."""
    out, span = cancelled(echo + near, **options) if out is None else out, slice(at(start), at(end))
    return (power_db(echo[span]) - power_db((out - near)[span])).min()
