"""What every peer computes: Euler-Maruyama for the vp SDE, forward from the 8-ring or back to it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

BETA_MIN, BETA_MAX = 0.1, 20.0
MODE_STD = 0.1
ANGLES = 2 * np.pi * np.arange(8) / 8
MEANS = 2 * np.stack([np.cos(ANGLES), np.sin(ANGLES)], axis=1)

Array = NDArray[np.floating[Any]]
Run = Callable[[], Array]


@dataclass(frozen=True)
class Work:
    direction: str  # "forward" or "reverse"
    precision: str
    particles: int
    steps: int

    @property
    def reverse(self) -> bool:
        return self.direction == "reverse"

    def start(self) -> Array:
        rng = np.random.default_rng(0)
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
