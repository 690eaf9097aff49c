"""Every peer computes, by Euler-Maruyama, the vp SDE forward from the 8-ring or back to it, or the double
well dX = (X - X^3) dt + sqrt(1 + X^2) / 2 dW from N(0.5, 0.2^2) up to time 2."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

BETA_MIN, BETA_MAX = 0.1, 20.0
MODE_STD = 0.1
WELL_END = 2.0
ANGLES = 2 * np.pi * np.arange(8) / 8
MEANS = 2 * np.stack([np.cos(ANGLES), np.sin(ANGLES)], axis=1)
RING_STD = float(np.sqrt(2 + MODE_STD**2))  # of each component

# The default score network, whose inputs are x and the sines and cosines of the time's code.
SCORE_WIDTHS = [10, 64, 64, 64, 2]
FREQUENCIES = [1.0, 2.0, 4.0, 8.0]

Array = NDArray[np.floating[Any]]
Run = Callable[[], Array]


@dataclass(frozen=True)
class Work:
    task: str  # "forward", "reverse" or "well"
    precision: str
    particles: int
    steps: int

    @property
    def reverse(self) -> bool:
        return self.task == "reverse"

    def start(self) -> Array:
        rng = np.random.default_rng(0)
        if self.task == "well":
            return (0.5 + 0.2 * rng.standard_normal((self.particles, 1))).astype(self.precision)
        x = rng.standard_normal((self.particles, 2))
        if not self.reverse:
            x = MEANS[rng.integers(len(MEANS), size=self.particles)] + MODE_STD * x
        return x.astype(self.precision)

    def schedule(self) -> Array:
        """For each step: beta * dt, and the m and the mode variance of p_t where the step starts."""
        t = np.arange(self.steps) / self.steps
        if self.reverse:
            t = 1 - t
        beta = BETA_MIN + (BETA_MAX - BETA_MIN) * t
        m = np.exp(-t * (BETA_MIN + beta) / 4)
        variance = m**2 * MODE_STD**2 + 1 - m**2
        return np.stack([beta / self.steps, m, variance], axis=1).astype(self.precision)
