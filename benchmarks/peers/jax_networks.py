"""driftback's default score network in JAX, with each whole loop compiled."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from peers.work import BETA_MAX, BETA_MIN, FREQUENCIES, MEANS, MODE_STD, RING_STD, SCORE_WIDTHS


def levels(t: Any) -> tuple[Any, Any]:
    m = jnp.exp(-t * (BETA_MIN + (BETA_MAX - BETA_MIN) * t / 2) / 2)
    return m, jnp.sqrt(1 - m * m)


def noise_in(layers: Any, x: Any, t: Any) -> Any:
    m, sigma = levels(t)
    width = jnp.hypot(m * RING_STD, sigma)
    angles = jnp.log(sigma / m) / 4 * jnp.array(FREQUENCIES)
    features = jnp.concatenate([jnp.sin(angles), jnp.cos(angles)], axis=-1)
    v = jnp.concatenate([x / width, jnp.broadcast_to(features, (len(x), features.shape[-1]))], axis=1)
    for k, (weight, bias) in enumerate(layers):
        v = (jax.nn.silu(v) if k else v) @ weight + bias
    return (sigma * x / width + m * RING_STD * v) / width


def training(batch: int, steps: int) -> Callable[[], float]:
    rng = np.random.default_rng(0)
    layers = [
        [jnp.array(rng.uniform(-1, 1, size) * np.sqrt(gain / shape[0])) for size in (shape, shape[1])]
        for shape, gain in zip(pairwise(SCORE_WIDTHS), [6, 6, 6, 1], strict=True)
    ]
    optimiser = optax.adam(optax.cosine_decay_schedule(1e-2, steps))

    def loss(layers: Any, key: Any) -> Any:
        keys = jax.random.split(key)
        uniforms, normals = jax.random.uniform(keys[0], (2, batch)), jax.random.normal(keys[1], (2, batch, 2))
        t = 1e-3 + 0.999 * uniforms[0, :, None] ** 2
        m, sigma = levels(t)
        x0 = jnp.array(MEANS)[(len(MEANS) * uniforms[1]).astype(int)] + MODE_STD * normals[0]
        miss = noise_in(layers, m * x0 + sigma * normals[1], t) - normals[1]
        return jnp.mean(miss**2 * (1 + (sigma / (m * RING_STD)) ** 2))

    def step(carried: Any, key: Any) -> Any:
        value, gradient = jax.value_and_grad(loss)(carried[0], key)
        updates, state = optimiser.update(gradient, carried[1])
        return (optax.apply_updates(carried[0], updates), state), value

    run = jax.jit(lambda start, key: jax.lax.scan(step, start, jax.random.split(key, steps))[1])
    return lambda: float(run((layers, optimiser.init(layers)), jax.random.key(0))[-(steps // 5) :].mean())


def sampling(weights: dict[str, Any], particles: int, steps: int) -> Callable[[], Any]:
    layers = [(jnp.array(weights[f"{k}.weight"].T), jnp.array(weights[f"{k}.bias"])) for k in (0, 2, 4, 6)]
    times = jnp.linspace(1, 0, steps + 1)

    def step(x: Any, ends: Any) -> Any:
        (m, sigma), (next_m, next_sigma) = levels(ends[0]), levels(ends[1])
        return next_m / m * x + (next_sigma - next_m / m * sigma) * noise_in(layers, x, ends[0]), None

    run = jax.jit(
        lambda key: jax.lax.scan(step, jax.random.normal(key, (particles, 2)), (times[:-1], times[1:]))[0]
    )
    return lambda: np.asarray(run(jax.random.key(0)))
