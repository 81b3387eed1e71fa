"""How to separate. The commands import this for their help, so it stays free of NumPy."""

from dataclasses import dataclass

from rtsep.errors import InputError
from rtsep.limits import LONGEST_LATENCY, SHORTEST_LATENCY

METHODS = "iva", "vss-adf", "adf", "block-adf"
ECHO_METHODS = "kalman", "diffusion"
LATENCY_MS = 4.0


@dataclass(frozen=True)
class Settings:
    method: str = METHODS[0]
    stream: bool = False  # use only past audio
    taps: int | None = None  # None follows the sample rate
    linear: bool = False  # no post-filter
    latency_ms: float = LATENCY_MS  # of a stream
    reduction: float | None = None  # dB by which the bleed is lowered at most
    published: bool = False  # an ADF method as its paper prints it
    echo_method: str = ECHO_METHODS[0]  # for a reference

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise InputError(f"the methods are {', '.join(METHODS)}, not {self.method!r}")
        if self.published and self.method == METHODS[0]:
            raise InputError(f"only the ADF methods have a published form: {', '.join(METHODS[1:])}")
        if not SHORTEST_LATENCY <= self.latency_ms <= LONGEST_LATENCY:
            raise InputError(f"the latency can be {SHORTEST_LATENCY} to {LONGEST_LATENCY} ms, not {self.latency_ms:g}")
        if self.reduction is not None and not self.reduction >= 0:
            raise InputError(f"the reduction is 0 dB or more, not {self.reduction:g}")

    @property
    def remainder(self) -> float:
        """The share of what was removed that is given back."""
        return 0 if self.reduction is None else 10 ** (-self.reduction / 20)

    @property
    def streams(self) -> bool:
        return self.stream or self.method != "iva"
