import itertools
from typing import Any

import diffrax
import jax
import jax.numpy as jnp
import lineax
import numpy as np

from .with_jax import ring_score
from .work import BETA_MAX, BETA_MIN, MODE_STD, WELL_END, Run, Work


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


def prepare_well(work: Work, name: str = "Euler") -> Run:
    """Each call gives a new sample. Solvers that take a diffusion as a matrix run under vmap."""
    jax.config.update("jax_enable_x64", work.precision == "float64")
    solver = getattr(diffrax, name)()
    is_ito = isinstance(solver, diffrax.AbstractItoSolver)
    area = diffrax.SpaceTimeLevyArea if isinstance(solver, diffrax.AbstractSRK) else diffrax.BrownianIncrement
    singly = "Milstein" in name

    def drift(_t: Any, x: jax.Array, _: Any) -> Any:
        return (1 if is_ito else 7 / 8) * x - x**3

    def diffusion(_t: Any, x: jax.Array, _: Any) -> Any:
        g = jnp.sqrt(1 + x**2) / 2
        return g if singly else lineax.DiagonalLinearOperator(g)

    def solve(x: jax.Array, key: jax.Array) -> Any:
        path = diffrax.UnsafeBrownianPath(x.shape, key, levy_area=area)
        terms: Any = diffrax.MultiTerm(diffrax.ODETerm(drift), diffrax.ControlTerm(diffusion, path))
        steps = {"dt0": WELL_END / work.steps, "max_steps": work.steps + 1}
        return diffrax.diffeqsolve(
            terms, solver, 0.0, WELL_END, y0=x, adjoint=diffrax.ForwardMode(), **steps
        ).ys[0]

    @jax.jit
    def sample(seed: int) -> Any:
        first, key = jax.random.split(jax.random.key(seed))
        x = 0.5 + 0.2 * jax.random.normal(first, (work.particles,), work.precision)
        return jax.vmap(solve)(x, jax.random.split(key, work.particles)) if singly else solve(x, key)

    seeds = itertools.count()
    return lambda: np.asarray(sample(next(seeds)))[:, None]
