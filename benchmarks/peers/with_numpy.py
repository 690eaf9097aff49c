import numpy as np

from .work import MEANS, WELL_END, Array, Run, Work


def prepare(work: Work) -> Run:
    means = MEANS.astype(work.precision)
    start, schedule = work.start().T, work.schedule()

    def run() -> Array:
        rng = np.random.Generator(np.random.SFC64(1))
        x = start.copy()
        z = np.empty_like(x)
        for h, m, variance in schedule:
            rng.standard_normal(out=z, dtype=x.dtype)
            z *= np.sqrt(h)
            if work.reverse:
                # The modes are equally far from the origin, so the logits are linear in x.
                weights = (means * (m / variance)) @ x
                weights -= weights.max(axis=0)
                np.exp(weights.clip(min=-60, out=weights), out=weights)  # subnormal numbers are slow
                z += (m * (means.T @ weights) / weights.sum(axis=0) - x) * (h / variance)
            x *= 1 + h / 2 if work.reverse else 1 - h / 2
            x += z
        return x.T

    return run


def prepare_well(work: Work) -> Run:
    start, h = work.start(), WELL_END / work.steps

    def run() -> Array:
        rng = np.random.Generator(np.random.SFC64(1))
        x = start.copy()
        z = np.empty_like(x)
        for _ in range(work.steps):
            rng.standard_normal(out=z, dtype=x.dtype)
            square = x * x
            z *= np.sqrt((1 + square) * (h / 4))
            x *= 1 + h - h * square
            x += z
        return x

    return run
