"""The choices of `identify --method diffusion`. The command imports this for its help, so it stays free of NumPy."""

from dataclasses import dataclass
from typing import Literal

Topology = Literal["full", "ring", "line", "star", "none"]
Weights = Literal["noise", "uniform", "metropolis"]
Leak = Literal["optimised", "printed", "fixed", "variable", "off"]
Decorrelator = Literal["spectrum", "hmm"]

MOST_TAKES = 16  # the paper's network. The work grows with the square of this


@dataclass(frozen=True)
class NetworkOptions:
    topology: Topology = "full"
    weights: Weights = "noise"
    leak: Leak = "optimised"
    gamma: float = 1e-4  # as a share of the decorrelated input's power
    decorrelator: Decorrelator = "spectrum"
