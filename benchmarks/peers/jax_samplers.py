"""Each sampler of the vp SDE in JAX, with the ring's exact score and all coefficients computed beforehand."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .with_jax import ring_score
from .work import BETA_MAX, BETA_MIN, MODE_STD, Array, Run, Work


def at_times(t: Array) -> Array:
    """β, m and the variance of a mode, in columns."""
    beta = BETA_MIN + (BETA_MAX - BETA_MIN) * t
    m = np.exp(-t * (BETA_MIN + beta) / 4)
    return np.stack([beta, m, m**2 * MODE_STD**2 + 1 - m**2], axis=1)


def blends(name: str, m: Array) -> Array:
    """The weights of x, of the estimate of x_0, of the last one and of the noise, in columns."""
    sigma = np.sqrt(1 - m**2)
    fall = (sigma / m)[1:] / (sigma / m)[:-1]
    fading = fall if name in ("ddpm", "dpmpp, stochastic") else np.ones_like(fall)
    lead = np.zeros_like(fall)
    if name.startswith("dpmpp"):
        lead[1:-1] = np.log(fall[1:-1]) / np.log(fall[:-2]) / 2
    pull = m[1:] * (1 - fall * fading)
    noise = sigma[1:] * np.sqrt(1 - fading**2)
    return np.stack([sigma[1:] / sigma[:-1] * fading, pull * (1 + lead), -pull * lead, noise], axis=1)


def prepare(name: str, precision: str, particles: int, steps: int) -> Run:
    jax.config.update("jax_enable_x64", precision == "float64")
    t, h = np.linspace(1, 0, steps + 1), 1 / steps
    tables = [at_times(t[:-1]), at_times(t[:-1] - h / 2), at_times(t[1:]), blends(name, at_times(t)[:, 1])]
    inputs = (
        jax.random.split(jax.random.key(1), steps),
        *(jnp.asarray(table, precision) for table in tables),
    )

    def flow(x: jax.Array, at: jax.Array) -> jax.Array:
        return h * at[0] / 2 * (x + ring_score(x, at[1], at[2]))

    def step(state: Any, row: Any) -> tuple[Any, None]:
        (x, last), (key, now, middle, end, blend) = state, row
        if name.startswith("ode"):
            k1 = flow(x, now)
            if name == "ode, rk4":
                k2 = flow(x + k1 / 2, middle)
                k3 = flow(x + k2 / 2, middle)
                return (x + (k1 + 2 * (k2 + k3) + flow(x + k3, end)) / 6, last), None
            return (x + (k1 if name == "ode, euler" else (k1 + flow(x + k1, end)) / 2), last), None
        score = ring_score(x, now[1], now[2])
        z = 0 if name in ("ddim", "dpmpp") else jax.random.normal(key, x.shape, x.dtype)
        if name == "sde":
            return (x + h * now[0] * (x / 2 + score) + jnp.sqrt(h * now[0]) * z, last), None
        x0 = (x + (1 - now[1] ** 2) * score) / now[1]
        x = blend[0] * x + blend[1] * x0 + blend[3] * z
        return ((x, last) if last is None else (x + blend[2] * last, x0)), None

    @jax.jit
    def solve(x: jax.Array) -> jax.Array:
        return jax.lax.scan(step, (x, 0 * x if name.startswith("dpmpp") else None), inputs)[0][0]

    start = jnp.asarray(Work("reverse", precision, particles, steps).start().T)
    return lambda: np.asarray(solve(start)).T
