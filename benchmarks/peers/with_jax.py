import jax
import jax.numpy as jnp
import numpy as np

from .work import MEANS, WELL_END, Run, Work


def ring_score(x: jax.Array, m: jax.Array, variance: jax.Array) -> jax.Array:
    """The score at the columns of x."""
    means = jnp.asarray(MEANS, x.dtype)
    weights = jax.nn.softmax((means * (m / variance)) @ x, axis=0)
    return (m * (means.T @ weights) - x) / variance


def prepare(work: Work) -> Run:
    jax.config.update("jax_enable_x64", work.precision == "float64")
    start, schedule = jnp.asarray(work.start().T), jnp.asarray(work.schedule())

    def step(x: jax.Array, inputs: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, None]:
        key, (h, m, variance) = inputs
        drift = x / 2 + ring_score(x, m, variance) if work.reverse else -x / 2
        return x + h * drift + jnp.sqrt(h) * jax.random.normal(key, x.shape, x.dtype), None

    @jax.jit
    def solve(x: jax.Array, key: jax.Array) -> jax.Array:
        return jax.lax.scan(step, x, (jax.random.split(key, work.steps), schedule))[0]

    return lambda: np.asarray(solve(start, jax.random.key(1))).T


def prepare_well(work: Work) -> Run:
    jax.config.update("jax_enable_x64", work.precision == "float64")
    start, h = jnp.asarray(work.start()[:, 0]), WELL_END / work.steps

    def step(x: jax.Array, key: jax.Array) -> tuple[jax.Array, None]:
        return x + h * (x - x**3) + jnp.sqrt(h / 4 * (1 + x**2)) * jax.random.normal(
            key, x.shape, x.dtype
        ), None

    @jax.jit
    def solve(x: jax.Array, key: jax.Array) -> jax.Array:
        return jax.lax.scan(step, x, jax.random.split(key, work.steps))[0]

    return lambda: np.asarray(solve(start, jax.random.key(1)))[:, None]
