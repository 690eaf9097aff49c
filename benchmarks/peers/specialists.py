"""Scripts with the scheme that a specialist would choose for each problem of steps.py.

Usage: specialists.py PROBLEM STEPS PARTICLES SEED. It prints the means, their standard errors and the
kernel's seconds, as JSON.
"""

import json
import math
import sys
import time
from collections.abc import Callable
from functools import partial

import numba
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
compiled = numba.njit(cache=True, fastmath=True, error_model="numpy")


@compiled
def heston(
    parameters: tuple[float, float, float, float, float, float, float],
    steps: int,
    particles: int,
    rng: np.random.Generator,
) -> Array:
    """The call at the money, by Andersen's quadratic-exponential scheme."""
    start, kappa, theta, xi, rho, r, end = parameters
    h = end / steps
    decay = math.exp(-kappa * h)
    spread_slope = xi**2 * decay * (1 - decay) / kappa
    spread_floor = theta * xi**2 * (1 - decay) ** 2 / (2 * kappa)
    k0 = (r - rho * kappa * theta / xi) * h
    k1 = h / 2 * (kappa * rho / xi - 0.5) - rho / xi
    k2 = k1 + 2 * rho / xi
    k3 = h / 2 * (1 - rho**2)
    log_price, variance = np.zeros(particles), np.full(particles, start)
    for _ in range(steps):
        for i in range(particles):
            v = variance[i]
            mean = theta + (v - theta) * decay
            psi = (spread_slope * v + spread_floor) / mean**2
            if psi <= 1.5:
                c = 2 / psi
                b2 = c - 1 + math.sqrt(c * (c - 1))
                new = mean / (1 + b2) * (math.sqrt(b2) + rng.standard_normal()) ** 2
            else:
                positive, u = 2 / (psi + 1), 1 - rng.random()
                new = mean / positive * math.log(positive / u) if u < positive else 0.0
            log_price[i] += k0 + k1 * v + k2 * new + math.sqrt(k3 * (v + new)) * rng.standard_normal()
            variance[i] = new
    call: Array = 100 * math.exp(-r * end) * np.maximum(np.exp(log_price) - 1, 0)
    return call.reshape(1, particles)


@compiled
def oscillator(steps: int, particles: int, rng: np.random.Generator) -> Array:
    """q² and p² at the end, by BAOAB."""
    gamma, h = 0.1, 100 / steps
    decay = math.exp(-gamma * h)
    noise = math.sqrt(1 - decay**2)
    state = rng.standard_normal((2, particles))
    for _ in range(steps):
        for i in range(particles):
            q, p = state[0, i], state[1, i]
            p -= h / 2 * q
            q += h / 2 * p
            p = decay * p + noise * rng.standard_normal()
            q += h / 2 * p
            state[0, i], state[1, i] = q, p - h / 2 * q
    return state * state


@compiled
def stiff(steps: int, particles: int, rng: np.random.Generator) -> Array:
    """x at the end. The steps of y are exact, and each multiplies x by the exponential of -∫y² dt, by the
    trapezoidal rule. The exponents are summed first."""
    eps, h = 1e-4, 1 / steps
    decay = math.exp(-h / eps)
    noise = math.sqrt(1 - decay**2)
    x = np.empty((1, particles))
    for i in range(particles):
        y = total = 0.0
        for _ in range(steps):
            y = decay * y + noise * rng.standard_normal()
            total += y * y
        x[0, i] = math.exp(-h * (total - y * y / 2))
    return x


KERNELS: dict[str, Callable[[int, int, np.random.Generator], Array]] = {
    "heston": partial(heston, (0.04, 0.5, 0.04, 1.0, -0.9, 0.0, 10.0)),
    "heston-mild": partial(heston, (0.010201, 6.21, 0.019, 0.61, -0.7, 0.0319, 1.0)),
    "oscillator": oscillator,
    "stiff": stiff,
}


def main() -> None:
    kernel = KERNELS[sys.argv[1]]
    steps, particles, seed = map(int, sys.argv[2:])
    rng = np.random.Generator(np.random.SFC64(seed))
    kernel(1, 1, rng)  # loads it from the cache
    start = time.perf_counter()
    samples = kernel(steps, particles, rng)
    seconds = time.perf_counter() - start
    means, errors = samples.mean(axis=1), samples.std(axis=1) / math.sqrt(particles)
    print(json.dumps({"means": means.tolist(), "errors": errors.tolist(), "seconds": seconds}))


if __name__ == "__main__":
    main()
