"""How an ADF method's filters and step sizes move through a scene."""

from dataclasses import dataclass
from itertools import count

import numpy as np

from rtsep.core.arrays import Doubles, Floats
from rtsep.core.blocks import Tape
from rtsep.evaluation.scene import Scene, SceneStream
from rtsep.evaluation.tir import decibels
from rtsep.separation.separator import Separator


def ideal_filters(response1: Floats, response2: Floats, taps: int, lead: int) -> Doubles:
    """g*_ij = H_ij / H_jj at lags -lead to taps - lead: g12 cancels talker 2, and g21 talker 1."""
    size = 4 * max(len(response1), len(response2), taps)
    first, second = (np.fft.rfft(response.T.astype(np.float64), size) for response in (response1, response2))
    across, own = np.array([second[0], first[1]]), np.array([second[1], first[0]])
    strength = np.abs(own) ** 2
    ratio = across * own.conj() / (strength + 1e-4 * strength.mean(1, keepdims=True) + 1e-300)  # H_jj has nulls
    return np.roll(np.fft.irfft(ratio, size), lead, 1)[:, :taps]


@dataclass(frozen=True)
class Adaptation:
    """One row at the end of each step of time, one column for each cross filter."""

    gamma: Doubles
    mu: Doubles
    filter_error_db: Doubles | None  # |g - g*|^2 / |g*|^2, where the scene has its responses


def follow_adaptation(scene: Scene | SceneStream, separator: Separator, step: int) -> Adaptation:
    """Runs a fresh separator through the scene, and looks at it every `step` frames."""
    gamma, mu, errors, ideal = [], [], [], None
    if scene.responses:
        ideal = ideal_filters(scene.responses[0], scene.responses[1], separator.taps, separator.adf_state.lead)
    mix = Tape((block[:, 0] for block in scene.blocks()), 2)
    for end in count(step, step):
        block = mix.take(step)
        if mix.position < end:
            break
        separator.process(block)
        state = separator.adf_state
        gamma.append(state.gamma)
        mu.append(state.mu)
        if ideal is not None:
            errors.append(decibels(((state.cross_filters - ideal) ** 2).sum(1), (ideal**2).sum(1)))
    return Adaptation(np.reshape(gamma, (-1, 2)), np.reshape(mu, (-1, 2)), np.array(errors) if errors else None)
