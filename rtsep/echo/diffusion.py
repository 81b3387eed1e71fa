"""Diffusion leaky LMS: a network of nodes, each with its own input and noise, learns one filter together."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from rtsep.core.arrays import Doubles, Floats
from rtsep.core.native import ffi, floats, lib
from rtsep.echo.hmm import HmmSource
from rtsep.errors import InputError

Leak = Literal["off", "fixed", "variable", "optimised", "printed"]
_LEAKS = {
    "off": lib.RTSEP_LEAK_FIXED,
    "fixed": lib.RTSEP_LEAK_FIXED,
    "variable": lib.RTSEP_LEAK_VARIABLE,
    "optimised": lib.RTSEP_LEAK_EXACT,
    "printed": lib.RTSEP_LEAK_PRINTED,
}


def network_weights(links: ArrayLike, rule: Literal["uniform", "metropolis"] = "uniform") -> Doubles:
    """From a symmetric matrix of who is linked to whom: row k is node k's weights, and sums to 1."""
    near = np.asarray(links, bool)
    if near.ndim != 2 or not np.array_equal(near, near.T) or rule not in ("uniform", "metropolis"):
        raise InputError("a network is a symmetric square matrix, with uniform or metropolis weights")
    near = near | np.eye(len(near), dtype=bool)
    degrees = near.sum(1)
    weights: Doubles = near / (degrees[:, None] if rule == "uniform" else np.maximum.outer(degrees, degrees))
    weights += np.diag(1 - weights.sum(1))
    return weights


def _prefiltered(inputs: Floats, desired: Floats, order: int) -> tuple[Floats, Floats]:
    """Both signals through each node's prediction-error filter."""
    filtered = []
    for signal, target in zip(inputs, desired, strict=True):
        lags = np.array([signal[lag:] @ signal[: len(signal) - lag] for lag in range(order + 1)])
        matrix = lags[np.abs(np.subtract.outer(np.arange(order), np.arange(order)))]
        error = np.r_[1, -np.linalg.lstsq(matrix, lags[1:])[0]]
        filtered.append([np.convolve(x, error)[: len(x)] for x in (signal, target)])
    first, second = np.array(filtered, np.float32).swapaxes(0, 1)
    return first, second


@dataclass(frozen=True)
class Learning:
    weights: Floats  # (nodes, taps) at the end
    deviation: Floats  # (samples,) the nodes' mean |w - truth|^2 / |truth|^2; without a truth, |w|^2
    leak: Floats  # (samples,) their mean gamma


def diffuse(
    inputs: ArrayLike,
    desired: ArrayLike,
    taps: int,
    weights: ArrayLike,
    *,
    data_weights: ArrayLike | None = None,
    mu: float = 0.02,
    leak: Leak = "off",
    gamma: float = 0.2,
    gamma_max: float = 0.5,
    eta: float = 0.01,
    decorrelator: HmmSource | Literal["estimated"] | int | None = None,
    normalised: bool = False,
    truth: ArrayLike | None = None,
) -> Learning:
    """Adapt-then-combine diffusion, with the paper's constants by default.

    Args:
        inputs, desired: (nodes, samples).
        weights: c_lk, from network_weights. They are a_lk too, unless `data_weights` is given.
        leak: "fixed" at gamma, "variable" (Lu and Zhao, with eta), or equation (15): "optimised" is its exact form,
            and "printed" the paper's. Those fall back to gamma, and stop at gamma_max.
        decorrelator: the one tap of a given HMM or of one "estimated" from each input; or a linear predictor's order.
        normalised: NLMS. With decorrelator=5 this is the paper's baseline.
        truth: the true filter, for `Learning.deviation`.
    """
    u, d, c = (np.atleast_2d(np.asarray(x, np.float32)) for x in (inputs, desired, weights))
    a = c if data_weights is None else np.asarray(data_weights, np.float32)
    true = np.zeros(taps, np.float32) if truth is None else np.asarray(truth, np.float32)
    nodes, samples = len(u), u.shape[-1]
    if (
        u.ndim != 2
        or u.shape != d.shape
        or not c.shape == a.shape == (nodes, nodes)
        or taps < 1
        or true.shape != (taps,)
    ):
        raise InputError("inputs and desired must be (nodes, samples), the weights (nodes, nodes) and truth (taps,)")
    if leak not in _LEAKS:
        raise InputError(f"the leaks are {', '.join(_LEAKS)}, not {leak!r}")

    tap = np.zeros((nodes, samples), np.float32)
    if isinstance(decorrelator, int):
        u, d = _prefiltered(u, d, decorrelator)
    elif decorrelator:
        tap[:] = [
            (decorrelator if isinstance(decorrelator, HmmSource) else HmmSource.estimate(x)).taps(samples) for x in u
        ]

    padded = -(-taps // 16) * 16
    w, (deviation, leaks) = np.zeros((nodes, padded), np.float32), np.empty((2, samples), np.float32)
    arrays = {
        "data_weights": a,
        "combination_weights": c,
        "inputs": np.pad(u, ((0, 0), (padded, 0))),
        "desired": np.pad(d, ((0, 0), (1, 0))),
        "decorrelator": tap,
        "truth": np.pad(true, (0, padded - taps))[::-1],
        "weights": w,
        "deviation": deviation,
        "leaks": leaks,
        "work": np.zeros((nodes, 2 * padded + 36 * (nodes + 2)), np.float32),
    }
    pointers = {name: floats(np.ascontiguousarray(array)) for name, array in arrays.items()}
    sizes = {"nodes": nodes, "taps": taps, "samples": samples, "padded": padded}
    steps = {"mu": mu, "gamma": 0 if leak == "off" else gamma, "gamma_max": gamma_max, "eta": eta}
    lib.rtsep_diffuse(
        ffi.new("rtsep_diffusion *", {**pointers, **sizes, **steps, "leak": _LEAKS[leak], "normalised": normalised})
    )
    return Learning(w[:, ::-1][:, :taps].copy(), deviation / (true @ true or 1), leaks)
