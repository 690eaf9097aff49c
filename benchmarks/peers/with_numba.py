import numba
import numpy as np

from .work import MEANS, WELL_END, Array, Run, Work


@numba.njit(fastmath=True)
def forward(x: Array, schedule: Array, rng: np.random.Generator) -> None:
    for step in range(len(schedule)):
        h = schedule[step, 0]
        decay, noise = 1 - h / 2, np.sqrt(h)
        for i in range(len(x)):
            for c in range(2):
                x[i, c] = decay * x[i, c] + noise * rng.standard_normal()


@numba.njit(fastmath=True)
def reverse(x: Array, schedule: Array, means: Array, rng: np.random.Generator) -> None:
    logits = np.empty(len(means), x.dtype)
    for step in range(len(schedule)):
        h, m, variance = schedule[step]
        noise = np.sqrt(h)
        for i in range(len(x)):
            a, b = x[i, 0], x[i, 1]
            top = -np.inf
            for k in range(len(means)):
                logits[k] = (means[k, 0] * a + means[k, 1] * b) * m / variance
                top = max(top, logits[k])
            total = mean_a = mean_b = 0.0
            for k in range(len(means)):
                weight = np.exp(x.dtype.type(logits[k] - top))
                total += weight
                mean_a += weight * means[k, 0]
                mean_b += weight * means[k, 1]
            x[i, 0] += h * (a / 2 + (m * mean_a / total - a) / variance) + noise * rng.standard_normal()
            x[i, 1] += h * (b / 2 + (m * mean_b / total - b) / variance) + noise * rng.standard_normal()


def prepare(work: Work) -> Run:
    start, schedule = work.start(), work.schedule()

    def run() -> Array:
        x, rng = start.copy(), np.random.Generator(np.random.SFC64(1))
        if work.reverse:
            reverse(x, schedule, MEANS.astype(work.precision), rng)
        else:
            forward(x, schedule, rng)
        return x

    return run


@numba.njit(fastmath=True)
def well(x: Array, z: Array, steps: int, constants: Array, rng: np.random.Generator) -> None:
    h, noise, one = constants
    for _ in range(steps):
        for i in range(len(x)):  # apart, so that the update is vectorised
            z[i] = rng.standard_normal()
        for i in range(len(x)):
            square = x[i] * x[i]
            x[i] += h * x[i] * (one - square) + noise * np.sqrt(one + square) * z[i]


def prepare_well(work: Work) -> Run:
    start, h = work.start(), WELL_END / work.steps
    constants = np.array([h, np.sqrt(h) / 2, 1], work.precision)

    def run() -> Array:
        x = start.copy()
        well(
            x.reshape(-1),
            np.empty(len(x), x.dtype),
            work.steps,
            constants,
            np.random.Generator(np.random.SFC64(1)),
        )
        return x

    return run
