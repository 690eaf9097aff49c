from typing import Any

import diffrax
import jax
import jax.numpy as jnp
import lineax
import numpy as np

from .with_jax import ring_score
from .work import BETA_MAX, BETA_MIN, MODE_STD, Run, Work


def prepare(work: Work) -> Run:
    jax.config.update("jax_enable_x64", work.precision == "float64")
    start = jnp.asarray(work.start().T)

    # The solver's time s always runs from 0 to 1; backward, t = 1 - s.
    def beta(s: Any) -> Any:
        return BETA_MIN + (BETA_MAX - BETA_MIN) * (1 - s if work.reverse else s)

    def drift(s: Any, x: jax.Array, _: Any) -> Any:
        if not work.reverse:
            return -beta(s) / 2 * x
        m = jnp.exp(-(1 - s) * (BETA_MIN + beta(s)) / 4)
        return beta(s) * (x / 2 + ring_score(x, m, m**2 * MODE_STD**2 + 1 - m**2))

    def diffusion(s: Any, x: jax.Array, _: Any) -> Any:
        return lineax.DiagonalLinearOperator(jnp.full_like(x, jnp.sqrt(beta(s))))

    @jax.jit
    def solve(x: jax.Array, key: jax.Array) -> Any:
        # Fixed steps need no Brownian tree, so this is diffrax's fastest path.
        path = diffrax.UnsafeBrownianPath(x.shape, key)
        terms: Any = diffrax.MultiTerm(diffrax.ODETerm(drift), diffrax.ControlTerm(diffusion, path))
        return diffrax.diffeqsolve(
            terms,
            diffrax.Euler(),
            t0=0.0,
            t1=1.0,
            dt0=1 / work.steps,
            y0=x,
            max_steps=work.steps + 1,
            adjoint=diffrax.ForwardMode(),
        ).ys[0]

    return lambda: np.asarray(solve(start, jax.random.key(1))).T
