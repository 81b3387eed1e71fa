"""The ADF methods: their settings, and a stream that learns inside the C engine. docs/vss-adf.md has the equations."""

import math
from dataclasses import dataclass

import numpy as np

from rtsep.core.arrays import Doubles, Floats
from rtsep.core.native import ffi, floats, lib
from rtsep.errors import InputError
from rtsep.separation.settings import Settings
from rtsep.separation.stream import Stream, pair_config, whole_partitions

# All in seconds.
FILTER = 0.192
LEAD = 125e-6  # enough to cancel a talker who is a little on the wrong side
PREDICTOR = 1e-3, 4e-3  # the whitener's length, which between these is a fiftieth of the filters'
GUARD = 0.032
REFRESH = 0.128
STEP_SPAN = 0.056  # about the time in which a room's echo falls to 1 / e
POWER_MEMORY, SPECTRUM_MEMORY, GAMMA_MEMORY, BOOST_MEMORY = 0.025, 2, 10, 4

ENERGY_WEIGHT = 3
BOOST = 7
EPSILON = 100  # with (26) over P^2. It is the paper's 4e-4 on audio that is held at P = 500

PAPER_TAPS, PAPER_RHO, PAPER_GAMMA = 400, 0.999994, 2.4  # the last is gamma's mean
PAPER_POWER_MEMORY = 0.05  # seconds


@dataclass(frozen=True)
class AdfOptions:
    """Departures from a method's defaults, for experiments. None keeps the default."""

    energy_gain: bool | None = None  # equation (25)
    gradient_gain: bool | None = None  # equation (26)
    whitening: bool = True
    shaped_steps: bool | None = None  # steps that fall along the filter and over the first seconds
    guard: bool = True
    alpha: float | None = None
    gamma: float | None = None  # gamma(0)
    published: bool = False  # start from the paper's equations and constants, not from ours

    def __post_init__(self) -> None:
        if not all(value is None or 0 <= value < math.inf for value in (self.alpha, self.gamma)):
            raise InputError("alpha and gamma must be finite and not negative")


def adf_config(method: str, rate: int, taps: int, options: AdfOptions) -> dict[str, float]:
    """The fields of rtsep_adf_config."""
    energy, gradient = (
        method == "vss-adf" if choice is None else choice for choice in (options.energy_gain, options.gradient_gain)
    )
    shaped = method == "vss-adf" and not options.published if options.shaped_steps is None else options.shaped_steps
    span = STEP_SPAN * rate if shaped else math.inf
    active_seconds = (span * -math.expm1(-taps / span) if shaped else taps) / rate
    passes = 3 if method == "block-adf" else 1
    # Longer filters than the paper's need more to converge in time.
    gamma = PAPER_GAMMA * max(1, active_seconds / 0.03) if energy else 1
    alpha, lead = 0.0025 if passes > 1 else 0.005, min(round(LEAD * rate), taps // 8)
    gamma_memory, power_memory = float(GAMMA_MEMORY * rate), POWER_MEMORY * rate
    if options.published:
        gamma = 0 if gradient else PAPER_GAMMA if energy else 1
        alpha, lead = 0.0035 if gradient and not energy else alpha, 0
        gamma_memory, power_memory = 1 / (1 - PAPER_RHO) if gradient else math.inf, PAPER_POWER_MEMORY * rate
    gamma = gamma if options.gamma is None else options.gamma
    guard = whole_partitions(GUARD, rate)
    return {
        "taps": taps,
        "lead": lead,
        "block": guard * (2 if passes > 1 else 1),
        "passes": passes,
        "guard_interval": guard if options.guard else 0,
        "whitening_order": math.ceil(np.clip(taps / rate / 50, *PREDICTOR) * rate) - 1 if options.whitening else 0,
        "alpha": alpha if options.alpha is None else options.alpha,
        "energy_weight": ENERGY_WEIGHT if energy else 0,
        "gamma": gamma,
        "gamma_max": max(2.5 * gamma, 6),
        "epsilon": EPSILON if gradient else 0,
        "boost": BOOST if shaped else 0,
        "boost_memory": BOOST_MEMORY * rate,
        "gamma_memory": gamma_memory,
        "power_memory": power_memory,
        "spectrum_memory": SPECTRUM_MEMORY * rate,
        "step_span": span,
        "published": options.published,
    }


@dataclass(frozen=True)
class AdfState:
    """Index 0 belongs to g12, which cancels talker 2 from microphone 1, and index 1 to g21."""

    cross_filters: Floats  # (2, taps)
    lead: int  # tap k has the lag k - lead
    gamma: Doubles  # (2,)
    mu: Doubles  # (2,) before gamma


class AdfStream(Stream):
    def __init__(self, rate: int, signals: int, latency: int, settings: Settings, options: AdfOptions) -> None:
        taps = settings.taps or (PAPER_TAPS if options.published else round(FILTER * rate))
        adf = ffi.new("rtsep_adf_config *", adf_config(settings.method, rate, taps, options))
        latency = min(latency, taps - 1)
        pair = pair_config(rate, taps, latency, REFRESH, fade=0)
        config = ffi.new("rtsep_engine_config *", [rate, 2, signals, taps, latency, pair])
        super().__init__(config, settings, taps, latency, adf)
        self._lead = adf.lead
        if settings.remainder:  # which the post-filter's stage gives back
            self.listen()

    def listen(self) -> None:
        """Starts the network that says who is speaking. It costs several times what ADF does, so it waits for this."""
        lib.rtsep_engine_listen(self.engine)

    def speaking(self) -> list[float]:
        self.listen()
        return super().speaking()

    def state(self) -> AdfState:
        filters, gamma, mu = np.empty((2, self.taps), np.float32), ffi.new("double[2]"), ffi.new("double[2]")
        lib.rtsep_engine_read_adf(self.engine, floats(filters), gamma, mu)
        return AdfState(filters, self._lead, np.array(list(gamma)), np.array(list(mu)))

    def filters(self) -> Floats:
        filters = np.zeros((2, 2, self.taps), np.float32)
        filters[0, 1], filters[1, 0] = -self.state().cross_filters
        filters[0, 0, self._lead] = filters[1, 1, self._lead] = 1
        return filters
