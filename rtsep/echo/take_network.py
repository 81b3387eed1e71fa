"""Estimates an acoustic path by diffusion leaky LMS, with the takes as the nodes. docs/identify.md describes it.

Zayyani et al. pass a node's input and its desired signal through one filter, which leaves the path between them as it
is. Their filter has one tap. The default here has as many as the take, and turns any played signal into steady white
noise, on which LMS converges at one known rate.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Literal, NamedTuple

import numpy as np
from scipy.fft import irfft, rfft
from scipy.ndimage import uniform_filter1d

from rtsep.core.arrays import Doubles
from rtsep.echo.diffusion import diffuse, network_weights
from rtsep.echo.identification import AlignedTake
from rtsep.echo.network_options import NetworkOptions, Topology

# In lengths of the filter: the samples of the first, rough run, and the fewest of the second.
ROUGH_SPAN, SHORTEST_SPAN = 8, 20
SETTLING = 10  # the step's time constants in a run, each of which takes 8.7 dB off the starting error
LARGEST_STEP = 0.7  # the share of a sample's error that its update removes
FLOOR = 1e-3  # of the played signal's mean power. Lifting weaker bands fully would let their noise spoil the rest
LEAK_RANGE = 2.5  # gamma_max over gamma_0, as in the paper
CURVE_POINTS = 500
THREADS = 2  # that the microphones share


class LearningCurve(NamedTuple):
    samples: Doubles  # (points,) that each node has adapted on
    deviation_db: Doubles  # (points, microphones) the nodes' mean |w - reference|^2 / |reference|^2
    leak: Doubles  # (points, microphones) their mean gamma


def links(topology: Topology, nodes: int) -> np.ndarray:
    """Who is linked to whom. The takes stand in the order given, and the first is a star's centre."""
    first, second = np.indices((nodes, nodes))
    apart = np.abs(first - second)
    linked = {
        "full": apart > 0,
        "ring": (apart == 1) | (apart == nodes - 1),
        "line": apart == 1,
        "star": first * second == 0,
        "none": apart == 0,
    }
    return np.asarray(linked[topology])


def _whitener(takes: Sequence[AlignedTake], trust: Doubles) -> Doubles:
    """Gains from 0 to half the rate. One set serves all takes, so that each counts most where it is strongest."""
    grid, power = np.linspace(0, 0.5, 2 * takes[0].taps), np.zeros(2 * takes[0].taps)
    for take, share in zip(takes, trust, strict=True):
        smooth = uniform_filter1d(np.abs(take.played) ** 2, take.size // take.taps)
        power += share * np.interp(grid, np.fft.rfftfreq(take.size), smooth) / (smooth.mean() + 1e-300)
    return np.asarray((power + FLOOR) ** -0.5)


def _node(take: AlignedTake, so_far: Doubles, whitener: Doubles | None, seed: int) -> Doubles:
    """One period of a node's input, at unit power, and then of each microphone's desired signal.

    Where the recording has ended before the sound did, the response so far stands in for it.
    """
    spectra = np.r_[[take.played], rfft(take.error(so_far), take.size) + rfft(so_far, take.size) * take.played]
    if whitener is not None:  # random phases spread each sound over the whole period
        gains = np.interp(np.fft.rfftfreq(take.size), np.linspace(0, 0.5, len(whitener)), whitener)
        spectra *= gains * np.exp(2j * np.pi * np.random.default_rng(seed).random(len(gains)))
    signals: Doubles = irfft(spectra, take.size)
    return np.asarray(signals / (signals[0].std() + 1e-300))


def _run(
    takes: Sequence[AlignedTake], options: NetworkOptions, samples: int, so_far: Doubles, reference: Doubles
) -> tuple[Doubles, LearningCurve]:
    """Every node starts from zero, and goes round its take for this many samples."""
    taps, white = takes[0].taps, options.decorrelator == "spectrum"
    trust = np.ones(len(takes))
    if options.weights == "noise":
        trust = np.array([take.level / take.noise(take.error(so_far)) for take in takes])
    trust /= trust.sum()
    rule: Literal["uniform", "metropolis"] = "metropolis" if options.weights == "metropolis" else "uniform"
    weights = network_weights(links(options.topology, len(takes)), rule) * trust
    weights /= weights.sum(1, keepdims=True)

    whitener = _whitener(takes, trust) if white else None
    signals = np.empty((1 + len(so_far), len(takes), samples), np.float32)
    for k, take in enumerate(takes):
        signals[:, k] = _node(take, so_far, whitener, k).take(np.arange(samples), 1, mode="wrap")
    # A normalised step is not divided by the taps, so the leak that it multiplies has to be.
    step, unit = min(SETTLING * taps / samples, LARGEST_STEP), 1 if white else taps
    response, starts = np.empty_like(so_far), np.unique(np.arange(CURVE_POINTS) * samples // CURVE_POINTS)
    deviation, leak = np.empty((2, len(starts), len(so_far)))

    def learn(k: int) -> None:
        learned = diffuse(
            signals[0],
            signals[1 + k],
            taps,
            weights,
            mu=step * unit / taps,
            leak=options.leak,
            gamma=options.gamma / unit,
            gamma_max=LEAK_RANGE * options.gamma / unit,
            decorrelator=None if white else "estimated",
            normalised=not white,
            truth=reference[k],
        )
        response[k], deviation[:, k] = trust @ learned.weights, learned.deviation[starts]
        leak[:, k] = unit * np.add.reduceat(learned.leak, starts, dtype=np.float64) / np.diff(starts, append=samples)

    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(learn, range(len(so_far))))
    return response, LearningCurve(starts.astype(np.float64) + 1, 10 * np.log10(deviation + 1e-30), leak)


def diffusion(
    takes: Sequence[AlignedTake], options: NetworkOptions, reference: Doubles
) -> tuple[Doubles, LearningCurve]:
    """The response as (microphones, taps). `reference`, of that shape too, is only what the curve is measured from.

    A rough run comes first, to measure each take's noise and to complete any recording that was cut short.
    """
    taps = takes[0].taps
    rough, _ = _run(takes, NetworkOptions(leak="off"), ROUGH_SPAN * taps, np.zeros_like(reference), reference)
    return _run(takes, options, max(SHORTEST_SPAN * taps, *(take.size for take in takes)), rough, reference)
